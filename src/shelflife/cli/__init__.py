"""The command line. Commands import their libraries when they run, so that help answers at once."""

import atexit
import gc
import logging
import os
import signal
import sys
import traceback
import warnings
from contextlib import suppress
from typing import NoReturn

import typer

from shelflife.cli import auditing, judging, models, service
from shelflife.cli.console import as_option, tell
from shelflife.errors import InputError, arguments_spelt

app = typer.Typer(
    help="Find out how a classifier will hold up on data that moves, then train, serve and retrain it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can print users' data
)
for command in (
    auditing.demo,
    auditing.audit,
    judging.compare,
    models.train,
    models.update,
    models.predict,
    judging.evaluate,
    models.rules,
):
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
    # Looking for cycles among the libraries' objects, as they load and at the end, took a quarter of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logging.lastResort.addFilter(_is_worth_logging)  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings(), arguments_spelt(as_option):
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            app()
    except InputError as error:
        _fail(str(error))
    except (OSError, MemoryError) as error:
        _fail(_cause(error))
    except (Exception, KeyboardInterrupt) as error:
        if _is_interruption(error):
            sys.exit(130)
        traceback.print_exc()
        sys.exit(3)  # Python's own status is 1, which would pass for a failed gate
    except SystemExit as stop:  # Click turns a closed pipe into status 1 as well
        if isinstance(stop.__context__, OSError):
            _fail(_cause(stop.__context__))
        raise
    finally:  # a store is closed at exit, which may take a while
        atexit.register(setattr, sys, "unraisablehook", _tell_unless_interrupted)


def _is_interruption(error: BaseException | None) -> bool:
    """Ctrl-C and SIGTERM can strike a library anywhere, and its cleaning up may then fail."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _is_interruption(error.__context__))


def _is_worth_logging(record: logging.LogRecord) -> bool:
    return not (record.exc_info and _is_interruption(record.exc_info[1]))


def _tell_unless_interrupted(failure: sys.UnraisableHookArgs) -> None:
    if not _is_interruption(failure.exc_value):
        sys.__unraisablehook__(failure)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'the output'}: {error.strerror or error}."
    return "There is not enough memory. Lower --max-rows or leave out columns."


def _fail(message: str) -> NoReturn:
    with suppress(OSError):
        tell(f"Error: {message}")
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # or Python would try again as it ends, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(2)
