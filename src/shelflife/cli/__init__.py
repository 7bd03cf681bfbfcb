"""The command line. Commands import their libraries when they run, so that help answers at once."""

import signal
import sys

import typer

from shelflife.cli import auditing, models, service
from shelflife.cli.console import tell
from shelflife.errors import InputError

app = typer.Typer(
    help="Find out how a classifier will hold up on data that moves, then train, serve and retrain it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can print users' data
)
for command in (auditing.demo, auditing.audit, models.train, models.predict, models.rules):
    app.command()(command)
for command in service.COMMANDS:
    app.command(rich_help_panel="Service")(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"shelflife {version('shelflife')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    if context.invoked_subcommand != "serve":  # which has its own orderly stop
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that workers and drafts go


def main() -> None:
    try:
        app()
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(2)
