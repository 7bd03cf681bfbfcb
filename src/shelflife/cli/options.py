"""Options that several commands share. Those with no panel lead the help, so keep them to what most people need."""

import inspect
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shelflife.cells.options import ReadOptions
from shelflife.cli.console import check_outputs, deliver, show, tell
from shelflife.errors import InputError

if TYPE_CHECKING:
    from shelflife.report.result import Reportable

COLUMNS, MODEL, RUNNING, SCRIPTS = "More columns", "More about the model", "Running", "For scripts"


def option(help_text: str, metavar: str | None = None, *names: str, panel: str | None = None) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False)


def _column(help_text: str, metavar: str = "COL") -> Any:
    return option(help_text, metavar, panel=COLUMNS)


def _model(help_text: str, metavar: str) -> Any:
    return option(help_text, metavar, panel=MODEL)


def _reading(help_text: str, metavar: str | None, *names: str) -> Any:
    return option(help_text, metavar, *names, panel="Reading the file")


def search_current_folder() -> None:
    """For the user's own modules. It comes last, so that a stray file there cannot stand in for a library."""
    sys.path.append(str(Path.cwd()))


def _trusted(types: list[str] | None) -> list[str] | None:
    if types:  # they may be where --model found them
        search_current_folder()
    return types


Files = Annotated[
    list[str],
    typer.Argument(
        help="CSV, TSV, Parquet, xlsx or JSON Lines; several files or a glob; - for standard input."
    ),
]
ModelFile = Annotated[str, typer.Argument(metavar="MODEL.shelf", help="A file from `shelflife train`.")]
Trust = Annotated[
    list[str] | None,
    typer.Option(
        help="A type in your own estimator that may be loaded. Repeatable.",
        metavar="TYPE",
        rich_help_panel=RUNNING,
        show_default=False,
        callback=_trusted,
    ),
]
Jobs = Annotated[int, option("Cores to use. Default: all.", "N", panel=RUNNING)]
TOLERANCE = 0.1  # the library's default, whose module is too slow to import for help
Tolerance = Annotated[
    float, _model(f"The rise in loss that ends the shelf life. Default: {TOLERANCE}.", "SHARE")
]
Volume = Annotated[float | None, _model("The decisions in one horizon, for counts and prices.", "N")]
FailUnlessOk = Annotated[
    bool,
    option(
        "Exit with 1 unless the verdict is to use or keep the model.", None, "--fail-unless-ok", panel=SCRIPTS
    ),
]
Gap = Annotated[str | None, _model("How late labels arrive: 500 (rows) or 30d.", "SPAN")]
Silence = Annotated[str | None, _model("The class of a row with no label once --gap is over.", "CLASS")]
Check = Annotated[
    str | None, option("Draw this share of the side that gets no labels for a check.", "2%|CLASS=2%")
]
Margin = Annotated[float, _model("Safety margin from 0 to 1: close calls go to the watched class.", "SHARE")]


@dataclass(frozen=True)
class Reading:
    sheet: Annotated[str | None, _reading("The sheet of a workbook.", "NAME")] = None
    encoding: Annotated[str | None, _reading("If not UTF-8, UTF-16 or Windows-1252.", "NAME")] = None
    separator: Annotated[str | None, _reading("The character between cells.", "CHAR")] = None
    decimal: Annotated[str | None, _reading("The decimal mark: . or ,", "CHAR")] = None
    date_format: Annotated[str | None, _reading("Such as %d/%m/%Y.", "FORMAT")] = None
    no_header: Annotated[bool, _reading("Columns are named 1, 2, 3, ...", None, "--no-header")] = False

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(
            self.sheet, self.encoding, self.separator, self.decimal, self.date_format, not self.no_header
        )


@dataclass(frozen=True)
class Columns:
    label: Annotated[str, option("The class to predict.", "COL")]
    time: Annotated[
        list[str] | None,
        option(
            "Dates or numbers. Repeat it for year, month and day, or nested orders. Default: row order.",
            "COL",
        ),
    ] = None
    amount: Annotated[str | None, _column("Multiplies the cost of a miss.")] = None
    weight: Annotated[str | None, _column("How many rows each one stands for.")] = None
    group: Annotated[
        str | None, _column("Rows to keep together, such as a board or a customer, unless they recur.")
    ] = None
    ignore: Annotated[
        list[str] | None, option("Leave out, as if unknown when deciding. Repeatable.", "COL")
    ] = None
    features: Annotated[list[str] | None, _column("Use only these as features. Repeatable.")] = None
    categorical: Annotated[list[str] | None, _column("Numbers that are really codes. Repeatable.")] = None
    known: Annotated[
        list[str] | None, _column("Known when deciding, so never a suspected leak. Repeatable.")
    ] = None
    privileged: Annotated[
        list[str] | None, _column("Known only afterwards: never a feature; SVM+ learns from it. Repeatable.")
    ] = None
    correcting_group: Annotated[str | None, _column("The groups of SVM+. Default: --group.")] = None
    correcting_periods: Annotated[
        int | None, _column("Use this many time periods as the groups of SVM+.", "N")
    ] = None


@dataclass(frozen=True)
class Costing:
    cost: Annotated[
        list[str] | None,
        option("The cost of missing a class, or TRUE:PREDICTED=N. Others cost 1.", "CLASS=N"),
    ] = None
    catch_at_least: Annotated[
        list[str] | None, option("In place of costs, such as defect=98%.", "CLASS=SHARE")
    ] = None
    flag_at_most: Annotated[
        list[str] | None, option("In place of costs, such as fraud=5% of all rows.", "CLASS=SHARE")
    ] = None


@dataclass(frozen=True)
class Publishing:
    report: Annotated[str | None, option("Write the report here.", "FILE.html")] = None
    json_file: Annotated[
        str | None,
        option("Write the result as JSON; - for standard output.", "FILE", "--json", panel=SCRIPTS),
    ] = None

    def check(self, inputs: list[str]) -> None:
        check_outputs([self.report, self.json_file], inputs)
        if self.report == self.json_file == "-":
            raise InputError("Only one of --report and --json can go to standard output.")

    def publish(self, result: Reportable) -> None:
        (tell if "-" in (self.report, self.json_file) else show)(str(result))
        if self.json_file:
            deliver(json.dumps(result.to_dict(), indent=2) + "\n", self.json_file)
        if self.report:
            deliver(result.to_html(), self.report)
            if self.report != "-":
                tell(f"\nReport: {self.report}")


def objection_to(result: Reportable) -> str | None:
    """What fails --fail-unless-ok."""
    verdict = result.summary().verdict
    return None if verdict.approves else f'the verdict is "{verdict.headline}"'


def fail_gates(failures: list[str | None]) -> None:
    if failed := [f"Gate failed: {failure}." for failure in failures if failure]:
        tell("\n".join(failed))
        raise typer.Exit(1)


@dataclass(frozen=True)
class Modelling:
    model: Annotated[
        list[str] | None,
        option("auto (default), boost, fuzzy, svm, logistic, or package.module:name.", "NAME"),
    ] = None
    rules: Annotated[
        str | None, _model("An edited rule file whose pins and bans a fuzzy model keeps.", "FILE")
    ] = None
    horizon: Annotated[
        str | None, _model("How far to forecast: 500 (rows) or 30d. Default: a tenth.", "SPAN")
    ] = None
    gap: Gap = None
    silence: Silence = None
    max_rows: Annotated[
        int | None, _model("Thin larger tables to this. Default: 200,000, or fewer for svm.", "N")
    ] = None
    random_state: Annotated[int, _model("The seed. Default: 0.", "N")] = 0
    n_jobs: Jobs = -1
    cluster: Annotated[
        str | None, option("Run the fits on the Dask scheduler at this address.", "ADDRESS", panel=RUNNING)
    ] = None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter of a command as the options that are its fields."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = inspect.signature(parameter.annotation).parameters  # type: ignore[arg-type]
        parameters += groups[name].values() if name in groups else [parameter]

    @wraps(command)
    def flat(**arguments: Any) -> None:
        for name, fields in groups.items():
            arguments[name] = command.__annotations__[name](
                **{field: arguments.pop(field) for field in fields}
            )
        command(**arguments)

    keyword_only = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    flat.__signature__ = inspect.Signature(keyword_only)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat
