"""The commands `demo` and `audit`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from shelflife.cli.console import check_outputs
from shelflife.cli.options import (
    SCRIPTS,
    TOLERANCE,
    Columns,
    Costing,
    FailUnlessOk,
    Files,
    Modelling,
    Publishing,
    Reading,
    Tolerance,
    Volume,
    fail_gates,
    objection_to,
    option,
    with_option_groups,
)
from shelflife.errors import InputError

DEMO_REPORT = "shelflife-demo.html"


def _asking(help_text: str, metavar: str | None, *names: str) -> Any:
    return option(help_text, metavar, *names, panel="Questions")


@dataclass(frozen=True)
class Asking:
    question: Annotated[
        list[str] | None,
        _asking("drift, forecast, shelf_life, learning_curve or window. Default: all.", "NAME"),
    ] = None
    folds: Annotated[list[int] | None, _asking("The k of k-fold, once for each --time. Default: 5.", "K")] = (
        None
    )
    drift_test: Annotated[str, _asking("permutation (default) or paired.", "NAME")] = "permutation"
    label_price: Annotated[float | None, _asking("What one more label costs.", "N")] = None
    retrain_cost: Annotated[float | None, _asking("What one retraining costs.", "N")] = None
    volume: Volume = None
    blocks: Annotated[
        list[int] | None, _asking("Blocks for the window checks. Default: 2, 4 and 8.", "M")
    ] = None
    overlap: Annotated[float, _asking("The share by which those blocks overlap.", "SHARE")] = 0.0
    periodic: Annotated[bool, _asking("The first block may follow the last.", None, "--periodic")] = False


def demo(
    data: Annotated[
        str | None, option("Also write the simulated table, to try other commands on.", "FILE")
    ] = None,
) -> None:
    """Audit a simulated inspection line whose gauge drifts, and write the report here."""
    check_outputs([DEMO_REPORT, data], [])
    from shelflife import auditing
    from shelflife.files.writer import write_table
    from shelflife.simulation import inspection_line

    line = inspection_line()
    if data:
        write_table([line], data)
    result = auditing.audit(line.drop("verdict"), line["verdict"], time="inspected_at", costs={"defect": 10})
    notes = ("The data are simulated: a solder-joint inspection line whose height gauge drifts.",)
    Publishing(DEMO_REPORT).publish(
        replace(result, data=replace(result.data, notes=notes + result.data.notes))
    )


@with_option_groups
def audit(
    files: Files,
    columns: Columns,
    costing: Costing,
    modelling: Modelling,
    asking: Asking,
    reading: Reading,
    publishing: Publishing,
    tolerance: Tolerance = TOLERANCE,
    fail_unless_ok: FailUnlessOk = False,
    fail_on_drift: Annotated[
        bool, option("Exit with 1 if drift is detected.", None, "--fail-on-drift", panel=SCRIPTS)
    ] = False,
    max_loss: Annotated[
        float | None, option("Exit with 1 if the forecast is above this.", "N", panel=SCRIPTS)
    ] = None,
) -> None:
    """Say whether cross-validation flatters a classifier, what errors will cost next, and what to do."""
    publishing.check(files)
    if max_loss is not None and not max_loss >= 0:
        raise InputError(f"--max-loss must be zero or more, got {max_loss}.")
    from shelflife import auditing
    from shelflife.backtest.cluster import connected
    from shelflife.cli.training_table import estimator_of, read_training_table

    gated = ["drift"] * fail_on_drift + ["forecast"] * (fail_unless_ok or max_loss is not None)
    options = {
        name: value for name, value in vars(asking).items() if name != "question" and value is not None
    }
    with connected(modelling.cluster):
        estimator = estimator_of(modelling)
        table = read_training_table(files, reading, columns, costing, modelling)
        questions = asking.question and asking.question + gated
        result = auditing.audit(
            table.X,
            table.y,
            estimator=estimator,
            questions=questions,
            tolerance=tolerance,
            **table.roles,
            **table.settings,
            **options,
        )
    publishing.publish(result)

    failures = [objection_to(result) if fail_unless_ok else None]
    if fail_on_drift and result.drift and result.drift.detected:
        failures.append("drift was detected")
    if max_loss is not None and result.forecast and result.forecast.loss > max_loss:
        failures.append(f"the forecast of {result.forecast.loss:.4g} is above {max_loss:g}")
    if (fail_on_drift and result.data.one_sided) or (max_loss is not None and not result.forecast):
        failures.append("the labels cover only one kind of row, so its figure cannot be known")
    fail_gates(failures)
