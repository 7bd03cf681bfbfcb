"""A saved model's decisions on labelled rows, as a log."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from shelflife.data.frames import columns_of, has_names
from shelflife.data.roles import columns_named
from shelflife.data.timeline import Timeline
from shelflife.data.times import time_values
from shelflife.evaluation.costs import class_index
from shelflife.evaluation.shortfall import Promised
from shelflife.learners.base import Inputs
from shelflife.model.trained import TrainedModel
from shelflife.study.log import Log, baseline_codes, priced
from shelflife.study.log_rows import Labelling, log_rows


def log_of_model(
    model: TrainedModel,
    inputs: Inputs,
    X: Any,
    y: Any,
    labelling: Labelling,
    time: Any,
    amounts: Any,
    baseline: Any,
) -> Log:
    """The time and the amounts are by default the columns of X that they were in training."""
    recipe, present = model.recipe, columns_of(X) if has_names(X) else {}
    if time is None and recipe.roles.time and set(recipe.roles.time) <= present.keys():
        time = list(recipe.roles.time)
    amounts = columns_named(
        X, recipe.roles.amount if amounts is None and recipe.roles.amount in present else amounts
    )
    weight = labelling.sample_weight
    weight = recipe.roles.weight if weight is None and recipe.roles.weight in present else weight
    labelling = replace(labelling, sample_weight=columns_named(X, weight))
    y, usable = columns_named(X, y) if isinstance(y, str) else y, pl.repeat(True, len(inputs), eager=True)
    rows, awaited, awaited_times = log_rows(
        y, labelling, time_values(X, time), usable, least_classes=1, zone=recipe.zone
    )
    order = rows.timeline.rows
    labels = np.array([class_index(label, recipe.classes) for label in rows.classes.tolist()])[rows.labels]
    decisions = model.decide(inputs, amounts if recipe.roles.amount_known else None)
    every = model.predictions(decisions, np.zeros(len(inputs), dtype=np.int64), np.arange(len(inputs)))
    table = every[order] if rows.weights is None else replace(every[order], weights=rows.weights)
    paid = (
        table.amounts
        if amounts is None
        else priced(amounts, len(inputs), order, recipe.costs.watched[labels])
    )
    notes = list(rows.notes)
    if seen := _seen_in_training(model, rows.timeline):
        notes.append(
            f"{seen:,} of the rows are from the time that the model was trained on, which flatters it."
        )
    promised = None
    if forecast := model.forecast:
        # Amounts that only one side has put the two losses in different units.
        is_alike = (amounts is None) == (recipe.typical_amount is None)
        promised = Promised(forecast, forecast.loss, forecast.low, forecast.high, is_alike)
    else:
        notes.append("This model has no forecast, so decay from before these rows cannot be seen.")
    return Log(
        predictions=replace(table, labels=labels, times=rows.timeline.times, amounts=paid),
        timeline=rows.timeline,
        classes=recipe.classes,
        is_saved_model=True,
        threshold=model.policy.threshold,
        baseline=baseline_codes(baseline, len(inputs), order, recipe.classes, recipe.costs, recipe.classes),
        awaited=replace(every[awaited], times=awaited_times) if len(awaited) else None,
        silent=None if rows.silent is None else rows.silent[order],
        gap=labelling.gap
        if labelling.gap.unit == "rows"
        else model.data.as_measured(labelling.gap, rows.timeline.unit),
        as_given=every,
        track_record=model.track_record,
        promised=promised,
        seen=seen,
        findings=rows.findings,
        notes=tuple(notes),
    )


def _seen_in_training(model: TrainedModel, timeline: Timeline) -> int:
    if timeline.unit == "rows" or timeline.unit != model.data.span.unit:
        return 0
    return timeline.after(model.data.end)
