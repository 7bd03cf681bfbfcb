"""The commands `train`, `update`, `predict` and `rules`."""

import os
import warnings
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from shelflife.cli.console import check_model_output, check_outputs, deliver, show, tell
from shelflife.cli.options import (
    TOLERANCE,
    Check,
    Columns,
    Costing,
    Files,
    Jobs,
    Margin,
    ModelFile,
    Modelling,
    Reading,
    Tolerance,
    Trust,
    option,
    with_option_groups,
)
from shelflife.cli.service import open_store
from shelflife.errors import HistoryWarning, InputError, ShockWarning

if TYPE_CHECKING:
    import polars as pl

    from shelflife.adaptive import AdaptiveClassifier
    from shelflife.model.batch import BatchPrediction

_STORING = "Storing the decisions"


class RuleFormat(StrEnum):
    text = "text"
    sql = "sql"
    c = "c"


@with_option_groups
def train(
    files: Files,
    columns: Columns,
    costing: Costing,
    modelling: Modelling,
    reading: Reading,
    output: Annotated[str, option("Where to write the model.", "MODEL.shelf")],
    tolerance: Tolerance = TOLERANCE,
) -> None:
    """Train the model that the audit advises, and save it with its forecast and shelf life."""
    check_model_output(output, [*files, modelling.rules or ""])
    from shelflife.adaptive import AdaptiveClassifier
    from shelflife.backtest.cluster import connected
    from shelflife.cli.training_table import estimator_of, read_training_table

    # The summary shows the findings.
    with connected(modelling.cluster), warnings.catch_warnings(action="ignore", category=HistoryWarning):
        estimator = estimator_of(modelling)
        table = read_training_table(files, reading, columns, costing, modelling)
        model = AdaptiveClassifier(estimator, tolerance=tolerance, **table.settings).fit(
            table.X, table.y, **table.roles, progress=True
        )
    _save_and_show(model, output)
    tell(f"\nModel: {output}")


@with_option_groups
def update(
    model: ModelFile,
    files: Files,
    reading: Reading,
    output: Annotated[str, option("Where to write the model. It may replace the old one.", "MODEL.shelf")],
    label: Annotated[str | None, option("The true class. Default: as in training.", "COL")] = None,
    force: Annotated[
        bool, option("Replace an existing file even after a shock in the new rows.", None, "--force")
    ] = False,
    n_jobs: Jobs = -1,
    trust: Trust = None,
) -> None:
    """Take in new labels, in a fraction of the time of `train`. Give the history so far, old rows included."""
    check_model_output(output, files)
    from shelflife.adaptive import AdaptiveClassifier
    from shelflife.cli.training_table import label_of
    from shelflife.model.file import read_model
    from shelflife.study.later import read_later_table

    old = read_model(model, trust or ())
    time = list(old.recipe.roles.time) or [column.name for column in old.recipe.derived_from]
    X, y = read_later_table(files, reading.options, old.recipe, label_of(old.recipe, label), time)
    with warnings.catch_warnings(action="ignore", category=HistoryWarning):
        if Path(output).exists() and not force:
            warnings.simplefilter("error", ShockWarning)
        try:
            new = (
                AdaptiveClassifier.of(old).set_params(n_jobs=n_jobs).update(X, y, time or None, progress=True)
            )
        except ShockWarning as shock:
            raise InputError(
                f"{shock} {output} stays as it was. Mend or delete those rows; if they are right, pass --force."
            ) from None
    _save_and_show(new, output)
    tell(f"\nModel: {output}, with {new.data_.rows - old.data.rows:+,} labelled rows.")


def _save_and_show(model: AdaptiveClassifier, output: str) -> None:
    from shelflife.report.audit import model_summary
    from shelflife.report.text import summary_text
    from shelflife.saving import save

    save(model, output)
    show(summary_text(model_summary(model.model_)))


@with_option_groups
def predict(
    model: ModelFile,
    files: Files,
    reading: Reading,
    output: Annotated[
        str | None, option("CSV, TSV or Parquet, by its ending. Default: standard output.", "FILE")
    ] = None,
    keep: Annotated[
        list[str] | None, option("Copy this column, such as an id, to the output. Repeatable.", "COL")
    ] = None,
    margin: Margin = 0.0,
    check: Check = None,
    reasons: Annotated[int, option("Add each row's N strongest reasons.", "N")] = 0,
    top: Annotated[
        str | None, option("Only this share or number of rows, most urgent first.", "5%|N")
    ] = None,
    store: Annotated[
        str | None,
        option("Store each decision here, and decide by its active version.", "PATH|URL", panel=_STORING),
    ] = None,
    id_column: Annotated[
        str | None, option("With --store: the column of ids.", "COL", "--id", panel=_STORING)
    ] = None,
    trust: Trust = None,
) -> None:
    """Write a label and probabilities for every row of a file, in the file's order, and estimate their cost."""
    store = os.environ.get("SHELFLIFE_STORE") if store is None and id_column else store
    check_outputs([output], [model, *files, *([store, f"{store}-wal", f"{store}-shm"] if store else [])])
    if (store is None) != (id_column is None):
        raise InputError(
            "--store and --id go together: labels find their decisions by the ids. "
            "To copy ids to the output, use --keep."
        )
    from shelflife.files.writer import write_table
    from shelflife.model.batch import BatchPrediction, Wanted
    from shelflife.model.file import read_with_bytes
    from shelflife.model.queue import Queue
    from shelflife.model.random_checks import RandomChecks
    from shelflife.report.estimate import estimate_answer
    from shelflife.report.words import LossWords

    file, trained = read_with_bytes(model, trust or ())
    queue = None if top is None else Queue.parse(top)
    if check and queue:
        raise InputError("--top would leave out the rows that --check draws. Give one of them.")
    wanted = Wanted(keep or [], margin, reasons, queue is not None, RandomChecks.parse(check, trained.recipe))
    prediction = BatchPrediction(trained, wanted)
    if store is not None and id_column is not None:
        database = open_store(store, create=True)
        from shelflife.service.admission import recognise
        from shelflife.service.batch_log import LoggedPrediction
        from shelflife.service.registry import Registry

        recognise(registry := Registry(database, trust or ()), file, trained)
        prediction = LoggedPrediction(registry, id_column, wanted)
        trained = prediction.model
        tell(f"Version {prediction.version} of {database.name} decides.")
    batches = map(prediction, prediction.batches(files, reading.options))
    urgent = queue(batches) if queue else []
    write_table(urgent or batches, output)
    if queue and queue.tied_out:
        tell(
            f"Note: the model cannot tell {queue.tied_out:,} more rows from the last of these. Earlier rows went first."
        )
    for name, count in prediction.unseen.items():
        tell(
            f"Note: {count:,} of {prediction.rows:,} rows have a value of {name!r} that training never "
            "saw; it counts as missing."
        )
    if prediction.timeless:
        tell(f"Warning: {trained.timeless_note(prediction.timeless, prediction.rows)}")
    estimate = trained.estimate(prediction.expected)
    if estimate and urgent:  # the estimate is of the model's own flags, which are not the rows written
        tell(_queue_outlook(urgent[0], prediction))
    elif estimate:
        answer = estimate_answer(estimate, LossWords.of(trained.data), trained.data.classes, "these {} rows")
        tell(f"{answer.headline}. {answer.detail}")


def _queue_outlook(urgent: pl.DataFrame, prediction: BatchPrediction) -> str:
    from shelflife.data.frames import text_of
    from shelflife.evaluation.estimate import BLIND_SPOT
    from shelflife.report.words import counted, joined, label

    recipe = prediction.model.recipe
    assert prediction.expected is not None
    watched = recipe.classes[recipe.costs.watched].tolist()
    held = sum(urgent[f"probability_{text_of(own)}"].sum() for own in watched)
    return (
        f"Wrote the most urgent {len(urgent):,} of {counted(prediction.rows, 'row')}. By their probabilities they hold "
        f"about {held:,.0f} of the {prediction.expected.rows[recipe.costs.watched].sum():,.0f} "
        f"{joined([label(own) for own in watched])} to expect in all. {BLIND_SPOT}"
    )


def rules(
    model: ModelFile,
    rule_format: Annotated[
        RuleFormat, option("text (default, editable), sql, or c for a header.", "NAME", "--format")
    ] = RuleFormat.text,
    table: Annotated[str, option("The table that the SQL reads. Default: rows.", "NAME")] = "rows",
    edited: Annotated[
        str | None, option("Make a model that follows this edited rule file exactly.", "FILE")
    ] = None,
    output: Annotated[
        str | None, option("Where to write the rules, or with --edited the model.", "FILE")
    ] = None,
) -> None:
    """Show the rules of a fuzzy model, export them or a logistic model, or apply your edits."""
    from shelflife import rule_models
    from shelflife.saving import load, save

    if not edited:
        check_outputs([output], [model])
        deliver(rule_models.export_rules(load(model), rule_format.value, table), output)
        return
    if rule_format != RuleFormat.text:
        raise InputError("--edited writes a model, so it takes no --format. Export that model afterwards.")
    check_model_output(output, [edited])
    from shelflife.cli.training_table import read_rule_file

    with warnings.catch_warnings(action="always", category=UserWarning):
        save(rule_models.with_rules(load(model), read_rule_file(edited), edited), str(output))
    tell(
        f"Model: {output}. It has no forecast: to get one, pin your rules and run `shelflife train --rules {edited}`."
    )
