"""The door for a log: a live model's scores or decisions, and the labels, become a table of predictions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.column import Column
from shelflife.data.frames import as_frame, as_series, check_length, factorised, has_names, text_of
from shelflife.data.schema import Schema
from shelflife.data.timeline import Timeline
from shelflife.data.times import Times
from shelflife.errors import InputError, argument, listing
from shelflife.evaluation.amounts import checked_amounts, filled, typical_of
from shelflife.evaluation.costs import Costs, class_index
from shelflife.evaluation.estimate import TrackRecord
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.objective import Objective
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import BACKWARDS_AUC, Ranking
from shelflife.history.findings import Finding
from shelflife.study.checks import with_believable_times
from shelflife.study.labels import checked_labels, coded, timeline_of_labelled
from shelflife.study.rows import LabelledRows

_REFERENCE = 0.3  # the share of the oldest rows on which a threshold is set, if none is known
_FLAGS = {"true": 1, "false": 0, "1": 1, "0": 0}


@dataclass(frozen=True, eq=False, kw_only=True)
class Log:
    predictions: Predictions
    timeline: Timeline
    classes: Array
    has_scores: bool = True
    is_saved_model: bool = False
    threshold: float | None = None
    baseline: Ints | None = None
    awaited: Predictions | None = None  # the rows with no label yet, whose `labels` mean nothing
    track_record: TrackRecord | None = None  # a saved model's own
    is_seen: bool = False  # whether that model was trained on some of the rows
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Pricing:
    costs: Any = None
    catch_at_least: Any = None
    flag_at_most: Any = None
    watched: Any = None

    def named_class(self, classes: Array) -> int | None:
        stated = [self.watched] if self.watched is not None else []
        for given in (self.catch_at_least, self.flag_at_most):
            stated += list(given) if isinstance(given, Mapping) else []
        return class_index(stated[0], classes) if stated else None


def labelled_rows(
    y: Any, time: Any, usable: pl.Series, least_classes: int = 2, zone: str | None = "UTC"
) -> LabelledRows:
    """The rows that have a label, a believable time, and whatever else makes them `usable`."""
    labels = checked_labels(y, len(usable))
    if len(usable) and not usable.any():
        raise InputError("No row has a score or a decision.")
    if len(usable) and not labels.count():
        raise InputError(
            "No row has a label yet. To estimate their cost from a saved model, use `shelflife predict` or "
            "model.estimate(X)."
        )
    times = Times.of(y, time).on_clock(zone)
    timeline, _ = timeline_of_labelled(
        times.columns, labels.set(~usable, None) if not usable.all() else labels
    )
    classes, codes = coded(labels, y, timeline.rows, least_classes)
    rows = LabelledRows(
        timeline=timeline, classes=classes, labels=codes, features=pl.DataFrame(), notes=times.notes
    )
    if unused := len(labels) - len(timeline):
        rows = replace(
            rows, notes=(*rows.notes, f"Left out {unused:,} rows with no label, time, score or decision.")
        )
    return with_believable_times(rows)


def awaited_rows(y: Any, usable: pl.Series) -> Ints:
    return np.flatnonzero((checked_labels(y, len(usable)).is_null() & usable).to_numpy())


def log_of(
    scores: Any, y: Any, time: Any, pricing: Pricing, amounts: Any, threshold: float | None, baseline: Any
) -> Log:
    table = _as_table(scores)
    is_decided = table.width == 1 and _holds_decisions(table.to_series(), y)
    numbers = None if is_decided else _numbers(table)
    usable = table.to_series().is_not_null() if numbers is None else pl.Series(~np.isnan(numbers.sum(axis=1)))
    rows, awaited = labelled_rows(y, time, usable), awaited_rows(y, usable)
    order, classes, labels, notes = rows.timeline.rows, rows.classes, rows.labels, list(rows.notes)
    watched = pricing.named_class(classes)
    if numbers is not None and table.width == 1 and len(classes) > 2:
        classes, labels, watched = _against_the_rest(classes, labels, watched, pricing)
    objective = Objective.parse(
        pricing.costs,
        pricing.catch_at_least,
        pricing.flag_at_most,
        classes,
        np.bincount(labels),
        with_amounts=amounts is not None,
    )
    costs = objective.costs
    if watched is None and pricing.costs is None and len(classes) == 2:
        watched = _likely_class(
            classes, labels, None if numbers is None or table.width > 1 else numbers[order, 0], costs
        )
    is_named = objective.limits or amounts is not None or isinstance(pricing.costs, Mapping)
    if pricing.watched is not None and is_named and not costs.watched[watched]:
        raise InputError(
            f"{argument('watched')} names another class than the costs or the limit do. Leave it out, and give a "
            f"score that rises with {classes[costs.positive].item()!r}, such as this one's negative."
        )
    if watched is not None:
        costs = replace(costs, watched=np.arange(len(classes)) == watched)
    objective = replace(objective, costs=costs, typical_amount=None if amounts is None else 1.0)

    if numbers is not None and table.width == 1:
        notes.append(
            f"The scores are taken to rise with {classes[costs.positive].item()!r}. If not, give {argument('watched')}."
        )

    def predictions_of(own: Ints, labels: Ints, times: Array) -> Predictions:
        decided = None
        if numbers is None:
            decided = decision_codes(table.to_series().gather(own), classes, costs)
            values: Floats = np.eye(len(classes), dtype=np.float32)[decided]
        elif table.width == 1:
            values = np.where(costs.watched, numbers[own], 1 - numbers[own])
        else:
            names = table.columns if has_names(scores) else None
            values = numbers[own][:, _columns_by_class(names, table.width, classes)]
        paid = priced(amounts, len(table), own, costs.watched[labels])
        return objective.predictions(times, labels, values, amounts=paid, decided=decided)

    predictions = predictions_of(order, labels, rows.timeline.times)
    later = predictions_of(awaited, np.full(len(awaited), costs.positive), awaited) if len(awaited) else None
    if numbers is not None:
        predictions, used = _decided(predictions, _checked(threshold, predictions), notes)
        later = None if later is None else _decided(later, used, [])[0]
        threshold = used.value if used else None
    return Log(
        predictions=predictions,
        timeline=rows.timeline,
        classes=classes,
        has_scores=numbers is not None,
        threshold=threshold if numbers is not None else None,
        baseline=baseline_codes(baseline, len(table), order, classes, costs, rows.classes),
        awaited=later,
        findings=rows.findings,
        notes=tuple(notes),
    )


def priced(amounts: Any, n_rows: int, order: Ints, is_watched: Array) -> Floats | None:
    if amounts is None:
        return None
    check_length(n_rows, len(amounts), "amounts")
    values = checked_amounts(amounts, "amounts")[order]
    typical = typical_of(values, is_watched)
    return filled(values, 1.0 if typical is None else typical)


def baseline_codes(
    baseline: Any, n_rows: int, order: Ints, classes: Array, costs: Costs, every: Array
) -> Ints | None:
    """`every` holds the classes of the labels, of which `classes` may have merged some."""
    if baseline is None:
        return None
    cells = as_series(
        baseline if hasattr(baseline, "__len__") and not isinstance(baseline, str) else [baseline] * n_rows,
        "baseline",
    )
    check_length(n_rows, len(cells), "baseline decisions")
    if (cells := cells.gather(order)).has_nulls():
        raise InputError(
            f"The baseline has no decision for {cells.null_count():,} rows. Fill them in, or drop those rows."
        )
    if len(every) > len(classes) and not cells.dtype.is_numeric() and cells.dtype != pl.Boolean:
        return np.where(decision_codes(cells, every, costs) == class_index(classes[1], every), 1, 0)
    return decision_codes(cells, classes, costs)


def decision_codes(cells: pl.Series, classes: Array, costs: Costs) -> Ints:
    """Decisions are classes; or, with two classes that are words, flags for the watched one."""
    if cells.dtype == pl.String:
        distinct, places = factorised(cells)
    else:
        values, places = np.unique(cells.to_numpy(), return_inverse=True)
        distinct = values.tolist()
    column = Column("", "category", tuple(map(text_of, classes.tolist())))

    def code(cell: Any) -> int:
        if (known := column.codes.get(column.category(cell))) is not None:
            return int(known)
        if len(classes) == 2 and (flag := _FLAGS.get(text_of(cell).strip().lower())) is not None:
            return costs.positive if flag else 1 - costs.positive
        raise InputError(
            f"{cells.name.capitalize()} must be numbers or classes, and {cell!r:.60} is neither. "
            f"The classes are {listing(classes.tolist())}."
        )

    return np.array([0 if cell is None else code(cell) for cell in distinct])[places]


def _as_table(scores: Any) -> pl.DataFrame:
    if isinstance(scores, str) or not hasattr(scores, "__len__"):
        raise InputError(f"Scores must be numbers or decisions, one for each row. Got {scores!r:.60}.")
    is_table = len(scores.shape if hasattr(scores, "shape") else np.shape(scores[:1])) == 2
    return as_frame(scores) if is_table else as_series(scores, "scores").to_frame()


def _holds_decisions(cells: pl.Series, y: Any) -> bool:
    """Truths and words are decisions, as are numbers that are all classes or all 0 and 1."""
    some = cells.alias("").drop_nulls()
    if not cells.dtype.is_numeric():
        has_decimals = some.head(1000).cast(pl.String).str.contains(r"^\s*[+-]?(\d*[.,]\d|\d+ ?%)")
        return bool(2 * has_decimals.sum() <= len(has_decimals))
    if not (some.head(1000) % 1 == 0).all():
        return False
    distinct = set(map(text_of, some.unique().head(1000)))
    return distinct <= {"0", "1"} or distinct <= set(map(text_of, as_series(y).unique()))


def _numbers(table: pl.DataFrame) -> Floats:
    try:
        spelt = Schema.infer(table).by_name if pl.String in table.dtypes else {}
        columns = (
            own if (own := spelt.get(name)) and own.kind == "number" else Column(name, "number")
            for name in table.columns
        )
        return np.column_stack([column.encode(table[column.name])[0] for column in columns])
    except InputError as error:
        raise InputError(f"Scores must be numbers. {error}") from None


def _against_the_rest(
    classes: Array, labels: Ints, watched: int | None, pricing: Pricing
) -> tuple[Array, Ints, int]:
    if watched is None and isinstance(pricing.costs, Mapping) and len(pricing.costs) == 1:
        watched = class_index(next(iter(pricing.costs)), classes)
    if watched is None:
        raise InputError(
            f"There are {len(classes)} classes and one score. Say whose it is with {argument('watched')}, "
            "or give one for each."
        )
    name = text_of(classes[watched].item())
    return np.array([f"not {name}", name]), (labels == watched).astype(np.int64), 1


def _likely_class(classes: Array, labels: Ints, scores: Floats | None, costs: Costs) -> int:
    """1 or True where that is a class, else the rarer; but the other if the oldest scores plainly rise with that."""
    code = 1 if classes.dtype.kind != "U" and classes[1] == 1 else costs.positive
    oldest = slice(max(round(_REFERENCE * len(labels)), 100))
    return (
        1 - code
        if scores is not None and Ranking.of(scores[oldest], labels[oldest] == code).auc < BACKWARDS_AUC
        else code
    )


def _columns_by_class(names: list[str] | None, width: int, classes: Array) -> list[int]:
    if width != len(classes):
        raise InputError(
            f"There are {width} columns of scores, and the labels have {len(classes)} classes. Give one for each."
        )
    spelt = [text_of(label).lower() for label in classes.tolist()]

    def class_in(name: str) -> str | None:
        """The longest that ends it, since p_not_fraud also ends in fraud."""
        ending = (own for own in spelt if re.search(rf"(?<![^\W_]){re.escape(own)}\W*$", name.lower()))
        return max(ending, key=len, default=None)

    named = list(map(class_in, names or ()))
    found = [[at for at, name in enumerate(named) if name == own] for own in spelt]
    return [at for (at,) in found] if all(len(own) == 1 for own in found) else list(range(width))


def _checked(threshold: float | None, table: Predictions) -> Threshold | None:
    if threshold is not None and not (
        table.has_threshold and isinstance(threshold, Real) and np.isfinite(threshold)
    ):
        raise InputError(f"{argument('threshold')} must be a number, and needs two classes or a limit.")
    return None if threshold is None else Threshold(float(threshold))


def _decided(
    table: Predictions, threshold: Threshold | None, notes: list[str]
) -> tuple[Predictions, Threshold | None]:
    """At the user's threshold; else probabilities at the least expected cost; else at one from the oldest rows."""
    scores = table.probabilities[:, table.costs.positive]
    are_probabilities = table.probabilities.min() >= 0 and table.probabilities.max() <= 1
    if (
        threshold is None
        and table.has_threshold
        and (table.objective.has_fixed_threshold or not are_probabilities)
    ):
        threshold = table.best_threshold(slice(max(round(_REFERENCE * len(table)), 1)), scores)
        notes.append(
            f"The threshold of {threshold} was set on the oldest {_REFERENCE:.0%} of the rows, "
            f"which flatters those. Give the one in use as {argument('threshold')}."
        )
    if threshold:
        return table.at_threshold(threshold, scores), threshold
    if not are_probabilities:
        return replace(table, decided=table.probabilities.argmax(axis=1)), None
    stakes, is_fixed = table.costs.stakes(1)[0], table.has_threshold and table.amounts is None
    implied = Threshold(float(1 - stakes[table.costs.positive] / stakes.sum())) if is_fixed else None
    return replace(table, decided=table.decisions), implied
