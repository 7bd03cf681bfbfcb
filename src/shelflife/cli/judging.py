"""The commands `compare` and `evaluate`."""

from typing import Annotated, Any

import typer

from shelflife.cli.console import tell
from shelflife.cli.options import (
    Columns,
    Costing,
    Files,
    Modelling,
    Publishing,
    Reading,
    Trust,
    Volume,
    option,
    with_option_groups,
)
from shelflife.errors import InputError


@with_option_groups
def compare(
    files: Files,
    columns: Columns,
    costing: Costing,
    modelling: Modelling,
    reading: Reading,
    publishing: Publishing,
    volume: Volume = None,
) -> None:
    """Say which of several models will do best, or that it is too close to call. Give --model for each."""
    publishing.check(files)
    from shelflife import comparing
    from shelflife.backtest.cluster import connected
    from shelflife.cli.training_table import estimators_of, read_training_table

    estimators = estimators_of(modelling)
    if len(estimators) < 2:
        raise InputError("To compare, give --model for each of two or more different models.")
    with connected(modelling.cluster):
        table = read_training_table(files, reading, columns, costing, modelling)
        settings = {name: value for name, value in table.settings.items() if name != "tolerance"}
        publishing.publish(
            comparing.compare(table.X, table.y, estimators, **table.roles, **settings, volume=volume)
        )


@with_option_groups
def evaluate(
    files: Files,
    label: Annotated[str, option("The true class.", "COL")],
    costing: Costing,
    reading: Reading,
    publishing: Publishing,
    time: Annotated[list[str] | None, option("Dates or numbers. Default: row order.", "COL")] = None,
    score: Annotated[
        list[str] | None, option("The watched class's score; or repeat it for each class.", "COL")
    ] = None,
    decision: Annotated[str | None, option("The decisions that were made.", "COL")] = None,
    model_file: Annotated[str | None, option("A model to decide these rows.", "MODEL.shelf")] = None,
    baseline: Annotated[str | None, option("The decisions of present practice.", "COL")] = None,
    amount: Annotated[str | None, option("Multiplies the cost of a miss.", "COL")] = None,
    threshold: Annotated[float | None, option("The score from which a row was flagged.", "N")] = None,
    watched: Annotated[str | None, option("Whose score it is, if no cost or limit says so.", "CLASS")] = None,
    period: Annotated[str | None, option("Such as 1mo, 7d or 5000 (rows). Default: a tenth.", "SPAN")] = None,
    fail_on_decay: Annotated[bool, option("Exit with 1 if it has decayed.", None, "--fail-on-decay")] = False,
    trust: Trust = None,
) -> None:
    """Say how a model has done, from a log of its scores or decisions, or from its file and new rows."""
    publishing.check([*files, model_file or ""])
    if sum(map(bool, (score, decision, model_file))) != 1:
        raise InputError("Give one of --score, --decision and --model-file.")
    import polars as pl

    from shelflife import evaluating
    from shelflife.cli.training_table import pricing_of
    from shelflife.files.reader import load_table, stream_table

    model: Any = None
    if model_file:
        from shelflife.adaptive import AdaptiveClassifier
        from shelflife.model.file import read_model

        if "-" in files:
            raise InputError("With --model-file the table is read twice, so it must be a file.")
        model = AdaptiveClassifier.of(read_model(model_file, trust or ()))
        roles = model.model_.recipe.roles
        amount = amount or roles.amount
        time = time or list(roles.time)
    decided = [name for name in (decision, baseline) if name]
    used = [*(score or ()), *decided, *([amount] if amount else [])]
    table = load_table(files, reading.options, label=label, time=time, categorical=decided, features=used)

    def column(name: str | None) -> Any:
        return table.frame[table.name(name)] if name else None

    if model:
        scores = pl.concat(
            stream_table(files, reading.options, model.model_.needed, time=model.model_.recipe.derived_from),
            how="diagonal",
        )
    else:
        scores = (
            pl.DataFrame(list(map(column, score)))
            if score and len(score) > 1
            else column(decision or (score or [""])[0])
        )
    result = evaluating.evaluate(
        scores,
        column(label),
        list(map(column, time)) if time else None,
        **pricing_of(costing, column(label)),
        amounts=column(amount),
        baseline=column(baseline),
        threshold=threshold,
        watched=watched,
        period=period,
        model=model,
    )
    publishing.publish(result)
    if fail_on_decay and result.decayed:
        tell("Gate failed: the model has decayed.")
        raise typer.Exit(1)
