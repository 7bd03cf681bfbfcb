"""The commands `compare` and `evaluate`."""

from dataclasses import replace
from typing import Annotated, Any

from shelflife.cli.options import (
    SCRIPTS,
    Columns,
    Costing,
    FailUnlessOk,
    Files,
    Gap,
    Modelling,
    Publishing,
    Reading,
    Silence,
    Trust,
    Volume,
    fail_gates,
    objection_to,
    option,
    with_option_groups,
)
from shelflife.errors import InputError, lacking_argument

_LOG = "More about the log"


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
        publishing.publish(
            comparing.compare(table.X, table.y, estimators, **table.roles, **table.settings, volume=volume)
        )


@with_option_groups
@lacking_argument("ignore")  # it reads only the columns that it needs
def evaluate(
    files: Files,
    *,
    label: Annotated[
        str | None, option("The true class. With --model-file, as in training by default.", "COL")
    ] = None,
    time: Annotated[list[str] | None, option("Dates or numbers. Default: row order.", "COL")] = None,
    score: Annotated[
        list[str] | None,
        option("One model's score for the watched class; or repeat it for each class.", "COL"),
    ] = None,
    decision: Annotated[
        str | None,
        option("Or the decisions that were made. A --score is then the confidence in each.", "COL"),
    ] = None,
    model_file: Annotated[str | None, option("Or a model to decide these rows.", "MODEL.shelf")] = None,
    costing: Costing,
    threshold: Annotated[
        str | None, option("The score from which a row got the watched class: 620 or 20%.", "N")
    ] = None,
    baseline: Annotated[str | None, option("The decisions of present practice.", "COL", panel=_LOG)] = None,
    amount: Annotated[str | None, option("Multiplies the cost of a miss.", "COL", panel=_LOG)] = None,
    group: Annotated[
        str | None, option("Whose row it is, where a customer has several.", "COL", panel=_LOG)
    ] = None,
    weight: Annotated[str | None, option("How many rows each one stands for.", "COL", panel=_LOG)] = None,
    silence: Silence = None,
    gap: Gap = None,
    watched: Annotated[
        str | None,
        option(
            "The class that the score rises with. Default: that of the cost or limit.", "CLASS", panel=_LOG
        ),
    ] = None,
    period: Annotated[
        str | None, option("Such as 1mo, 7d or 5000 (rows). Default: a tenth.", "SPAN", panel=_LOG)
    ] = None,
    categorical: Annotated[
        list[str] | None, option("Read this column, such as the label, as written.", "COL", panel=_LOG)
    ] = None,
    publishing: Publishing,
    fail_unless_ok: FailUnlessOk = False,
    fail_on_decay: Annotated[
        bool, option("Exit with 1 if it has decayed.", None, "--fail-on-decay", panel=SCRIPTS)
    ] = False,
    reading: Reading,
    trust: Trust = None,
) -> None:
    """Say how a model has done, from a log of its scores or decisions, or from its file and new rows."""
    publishing.check([*files, model_file or ""])
    if bool(score or decision) == bool(model_file) or (decision and len(score or ()) > 1):
        raise InputError("Give one of --score, --decision and --model-file.")
    import polars as pl

    from shelflife import evaluating
    from shelflife.cli.log_hints import hints_of
    from shelflife.cli.training_table import label_of, pricing_of
    from shelflife.files.reader import load_table, stream_table

    model: Any = None
    if model_file:
        from shelflife.adaptive import AdaptiveClassifier
        from shelflife.model.file import read_model

        if "-" in files:
            raise InputError("With --model-file the table is read twice, so it must be a file.")
        model = AdaptiveClassifier.of(read_model(model_file, trust or ()))
        roles = model.model_.recipe.roles
        label, amount = label_of(model.model_.recipe, label), amount or roles.amount
        time = time or list(roles.time)
    if not label:
        raise InputError("Name the column of true classes with --label.")
    decided = [name for name in (decision, baseline) if name]
    used = [*(score or ()), *decided, *filter(None, (amount, group, weight))]
    table = load_table(
        files,
        reading.options,
        label=label,
        time=time,
        categorical=[*decided, *filter(None, [group]), *(categorical or ())],
        features=used,
    )
    judged = [table.name(name) for name in (label, *(score or ()), *([decision] if decision else []))]
    if twice := next((name for name in judged if judged.count(name) > 1), None):
        raise InputError(
            f"Column {twice!r} is named twice. The label and each score or decision need their own."
        )

    def column(name: str | None) -> Any:
        return table.frame[table.name(name)] if name else None

    groups, weights = column(group), column(weight)
    if model:
        trained = model.model_.recipe.roles.group
        if groups is None and trained in (*table.left_out, *table.frame.columns):
            groups = load_table(
                files, reading.options, categorical=trained, features=trained
            ).frame.to_series()
        if weights is None and (name := model.model_.recipe.roles.weight) in table.left_out:
            weights = load_table(files, reading.options, features=name).frame.to_series()
        scores = pl.concat(
            stream_table(files, reading.options, model.model_.needed, time=model.model_.recipe.derived_from),
            how="diagonal",
        )
    else:
        outputs = [column(name) for name in (*(score or ()), decision) if name]
        scores = pl.DataFrame(outputs) if len(outputs) > 1 else outputs[0]
    result = evaluating.evaluate(
        scores,
        column(label),
        list(map(column, time)) if time else None,
        **pricing_of(costing, column(label)),
        amounts=column(amount),
        groups=groups,
        sample_weight=weights,
        silence=silence,
        gap=gap,
        baseline=column(baseline),
        threshold=threshold,
        watched=watched,
        period=period,
        model=model,
    )
    hints = hints_of(
        files,
        reading.options,
        list(table.left_out),
        versions=not model,
        groups=groups is None and result.decayed,
    )
    kept = (own for own in result.findings if own.kind not in {hint.kind for hint in hints})
    result = replace(result, findings=(*kept, *hints), notes=(*table.notes, *result.notes))
    publishing.publish(result)
    fail_gates(
        [
            objection_to(result) if fail_unless_ok else None,
            "the model has decayed" if fail_on_decay and result.decayed else None,
            "one side has no labels, so decay cannot be ruled out"
            if fail_on_decay and result.one_sided
            else None,
        ]
    )
