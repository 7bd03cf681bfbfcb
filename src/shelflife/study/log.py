"""The door for a log: a live model's scores or decisions, and the labels, become a table of predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.data.frames import as_series, check_length, text_of
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline
from shelflife.errors import InputError, argument
from shelflife.evaluation.amounts import checked_amounts, filled, typical_of
from shelflife.evaluation.costs import Costs, class_index
from shelflife.evaluation.coverage import Unseen, coverage_of
from shelflife.evaluation.estimate import TrackRecord
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.objective import Objective
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import BACKWARDS_AUC, Ranking
from shelflife.evaluation.shortfall import Promised
from shelflife.history.findings import Finding
from shelflife.study.log_rows import Labelling, log_rows, with_awaited
from shelflife.study.scores import WITH_DECISIONS, Scores, decision_codes, threshold_of

_REFERENCE = 0.3  # the share of the oldest rows on which a threshold is set, if none is known


@dataclass(frozen=True, eq=False, kw_only=True)
class Log:
    predictions: Predictions
    timeline: Timeline
    classes: Array
    has_scores: bool = True
    is_saved_model: bool = False
    threshold: float | None = None  # on the user's own scale
    flags_below: bool = False  # the user's score rises with safety, and `predictions` have 1 minus it
    baseline: Ints | None = None
    groups: Ints | None = None
    gap: Span
    silent: Mask | None = None  # the label is only that no news came
    # Rows in time order, whose `labels` mean nothing:
    awaited: Predictions | None = None  # those with no label yet
    everyone: Predictions | None = None  # all, if the labelled ones are no even sample
    unseen: Unseen = field(default_factory=Unseen)
    as_given: Predictions | None = None  # a saved model's, for every row in the user's order
    track_record: TrackRecord | None = None  # that model's own
    promised: Promised | None = None  # by its forecast
    seen: int = 0  # how many of the oldest rows are from the time that it was trained on
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()

    def take(self, kept: Ints) -> Self:
        """These of the labelled rows."""
        beside = {
            name: own[kept]
            for name in ("baseline", "groups", "silent")
            if (own := getattr(self, name)) is not None
        }
        seen = int(np.searchsorted(kept, self.seen))
        return replace(
            self, predictions=self.predictions[kept], timeline=self.timeline.take(kept), seen=seen, **beside
        )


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


def log_of(
    given: Any,
    y: Any,
    labelling: Labelling,
    time: Any,
    pricing: Pricing,
    amounts: Any,
    threshold: float | str | None,
    baseline: Any,
    *,
    by_calendar: bool = False,
) -> Log:
    """`by_calendar` says that the user takes the times for dates."""
    scores = Scores.of(given, y)
    usable, single = scores.usable, scores.single
    rows, awaited, awaited_times = log_rows(y, labelling, time, usable, by_calendar=by_calendar)
    order, classes, labels, notes = rows.timeline.rows, rows.classes, rows.labels, list(rows.notes)
    watched = pricing.named_class(classes)
    if single is not None and len(classes) > 2:
        classes, labels, watched = _against_the_rest(classes, labels, watched, pricing)
    objective = Objective.parse(
        pricing.costs,
        pricing.catch_at_least,
        pricing.flag_at_most,
        classes,
        np.bincount(labels, rows.weights),
        with_amounts=amounts is not None,
        unlabelled=rows.passed_over,
    )
    costs = objective.costs
    if watched is None and pricing.costs is None and len(classes) == 2:
        watched = _likely_class(classes, labels, None if single is None else single[order], costs)
        if single is not None and rows.passed_over > len(labels):
            watched = _reported_class(labels, single[order], watched)
    is_named = objective.limits or amounts is not None or isinstance(pricing.costs, Mapping)
    flags_below = bool(pricing.watched is not None and is_named and not costs.watched[watched])
    if flags_below and single is None:
        raise InputError(
            f"{argument('watched')} names another class than the costs or the limit do. "
            "It says whose a single score is, so leave it out here."
        )
    if watched is not None and not flags_below:
        costs = replace(costs, watched=np.arange(len(classes)) == watched)
    objective = replace(objective, costs=costs, typical_amount=None if amounts is None else 1.0)
    rising = costs.watched != flags_below
    if single is not None and pricing.watched is None:
        notes.append(
            f"The scores are taken to rise with {classes[costs.positive].item()!r}. If not, give {argument('watched')}."
        )
    values, decided = scores.by_class(np.append(order, awaited), classes, costs, rising, notes)

    def predictions_of(own: Ints, part: slice, labels: Ints, times: Array) -> Predictions:
        paid = priced(amounts, len(usable), own, costs.watched[labels])
        made = None if decided is None else decided[part]
        return objective.predictions(times, labels, values[part], amounts=paid, decided=made)

    predictions = predictions_of(order, slice(len(order)), labels, rows.timeline.times)
    if rows.weights is not None:
        predictions = replace(predictions, weights=rows.weights)
    later = None
    if len(awaited):
        unknown = np.full(len(awaited), costs.positive)
        later = predictions_of(awaited, slice(len(order), None), unknown, awaited_times)
    stated = None
    if decided is None:
        stated = _checked(threshold, predictions, rising, notes)
        # Below a threshold is not at it, so the very score counts as safe.
        used = (
            None if stated is None else Threshold(np.nextafter(1 - stated, np.inf) if flags_below else stated)
        )
        predictions, used = _decided(predictions, used, flags_below, notes, later)
        later = None if later is None else _decided(later, used, flags_below, [])[0]
        if stated is None and used:
            stated = as_stated(used, predictions, flags_below).value
    elif threshold is not None:
        raise InputError(
            f"These are decisions, which no threshold can change. Leave out {argument('threshold')}, or give scores."
        )
    return Log(
        predictions=predictions,
        timeline=rows.timeline,
        classes=classes,
        has_scores=scores.numbers is not None,
        threshold=stated,
        flags_below=flags_below,
        baseline=baseline_codes(baseline, len(usable), order, classes, costs, rows.classes),
        awaited=later,
        gap=labelling.gap,
        silent=None if rows.silent is None else rows.silent[order],
        findings=(*rows.findings, *scores.doubts(len(rows.classes))),
        notes=tuple(notes),
    )


def as_stated(threshold: Threshold, table: Predictions, flags_below: bool) -> Threshold:
    """On the user's scale, where a score from the threshold up is the class that it rises with."""
    if not flags_below:
        return threshold
    if threshold.tie_share < 1:
        return Threshold(1 - threshold.value, 1 - threshold.tie_share if threshold.tie_share else 1)
    scores, value = table.probabilities[:, table.costs.positive], threshold.value
    if (scores == value).any():  # those rows are flagged, so it must lie beyond them
        value = (value + float(scores[scores < value].max(initial=-np.inf))) / 2
    return Threshold(float(1 - value))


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


def _against_the_rest(
    classes: Array, labels: Ints, watched: int | None, pricing: Pricing
) -> tuple[Array, Ints, int]:
    if watched is None and isinstance(pricing.costs, Mapping) and len(pricing.costs) == 1:
        watched = class_index(next(iter(pricing.costs)), classes)
    if watched is None:
        raise InputError(
            f"There are {len(classes)} classes and one score. Say whose it is with {argument('watched')}, "
            f"or give one for each. If it is the confidence in the predicted class, {WITH_DECISIONS}."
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


def _reported_class(labels: Ints, scores: Floats, otherwise: int) -> int:
    """Where low scores have a label only if it is bad news, they seem to be the risky ones. High scores tell."""
    order = np.argsort(scores, kind="stable")
    low, high = order[: len(order) // 10 + 1], order[len(order) // 2 :]
    code = int(np.bincount(labels[low]).argmax())
    is_code = labels == code
    rises = is_code[high].all() or Ranking.of(scores[high], is_code[high]).auc > 0.55
    is_news = rises and is_code[low].mean() > 0.95
    return code if is_news else otherwise


def _are_probabilities(table: Predictions) -> bool:
    return bool(table.probabilities.min() >= 0 and table.probabilities.max() <= 1)


def _checked(given: Any, table: Predictions, rising: Array, notes: list[str]) -> float | None:
    if given is None:
        return None
    if not table.has_threshold:
        raise InputError(f"{argument('threshold')} needs two classes or a limit.")
    value, scores = threshold_of(given, _are_probabilities(table)), table.probabilities[:, rising.argmax()]
    if _are_probabilities(table) and 1 < value <= 100:
        notes.append(
            f"No score reaches {value:g}. For a probability, give {argument('threshold', f'{value:g}%')}."
        )
    elif not scores.min() <= value <= scores.max():
        notes.append(
            f"The threshold lies outside the scores, which run from {scores.min():.4g} to {scores.max():.4g}."
        )
    return value


def _oldest(table: Predictions, awaited: Predictions | None) -> Predictions:
    """The rows to set a threshold on. With no decisions yet, the scores alone show how the labels were sampled."""
    oldest = table[: max(round(_REFERENCE * len(table)), 1)]
    if awaited is None or (oldest.weights != 1).any():
        return oldest
    awaited = awaited[awaited.times <= oldest.times[-1]]
    passed = (
        replace(own, decided=np.full(len(own), table.costs.watched.argmin())) for own in (oldest, awaited)
    )
    everyone, labelled, rows = with_awaited(next(passed), next(passed), None)
    if any(not limit.is_catch for limit in table.objective.limits[:1]):  # that needs no label
        return everyone
    return replace(oldest, weights=coverage_of(rows, table.costs.watched).weights[labelled])


def _decided(
    table: Predictions,
    threshold: Threshold | None,
    flags_below: bool,
    notes: list[str],
    awaited: Predictions | None = None,
) -> tuple[Predictions, Threshold | None]:
    """At the user's threshold; else probabilities at the least expected cost; else at one from the oldest rows."""
    scores = table.probabilities[:, table.costs.positive]
    are_probabilities = _are_probabilities(table)
    if (
        threshold is None
        and table.has_threshold
        and (table.objective.has_fixed_threshold or not are_probabilities)
    ):
        oldest = _oldest(table, awaited)
        threshold = oldest.best_threshold(scores=oldest.probabilities[:, table.costs.positive])
        notes.append(
            f"The threshold of {as_stated(threshold, table, flags_below)} was set on the oldest "
            f"{_REFERENCE:.0%} of the rows, which flatters those. Give the one in use as {argument('threshold')}."
        )
    if threshold:
        return table.at_threshold(threshold, scores), threshold
    if not are_probabilities:
        return replace(table, decided=table.probabilities.argmax(axis=1)), None
    stakes, is_fixed = table.costs.stakes(1)[0], table.has_threshold and table.amounts is None
    implied = Threshold(float(1 - stakes[table.costs.positive] / stakes.sum())) if is_fixed else None
    return replace(table, decided=table.decisions), implied
