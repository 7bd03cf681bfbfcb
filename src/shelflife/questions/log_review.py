"""How has a model done in service? Nothing is fitted here."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np

from shelflife._support.arrays import Ints
from shelflife.data.folds import even_cuts
from shelflife.data.spans import Span
from shelflife.errors import InputError
from shelflife.evaluation.decay import Cause, can_tell, find_decay
from shelflife.evaluation.estimate import CostEstimate, estimate_awaited
from shelflife.evaluation.figures import Figure, Figures, figures_of
from shelflife.evaluation.grouped import grouped_figures, grouped_limit_check, margin_of_mean
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.monitoring import LimitCheck
from shelflife.evaluation.objective import LossKind
from shelflife.evaluation.one_sided import OneSided
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import TradeOff, trade_off
from shelflife.evaluation.shortfall import ForecastCheck, held_to
from shelflife.history.findings import Finding
from shelflife.questions.answers import Estimate
from shelflife.study.log import Log, as_stated

_PERIODS, _MOST_PERIODS, _BLOCKS = 10, 500, 20
_RECENT = 0.3  # of the rows, for a new threshold where there is no break


@dataclass(frozen=True, kw_only=True)
class Stretch(Figures):
    """The figures of some consecutive rows, and their loss."""

    start: float | datetime
    end: float | datetime
    loss: float | None  # None if one side has no labels
    limit_checks: tuple[LimitCheck, ...]


@dataclass(frozen=True)
class NewThreshold:
    """For the newest rows. The `saving` per row is measured on other rows than chose the threshold."""

    threshold: float
    tie_share: float  # of the rows with that very score
    saving: Estimate
    now: Stretch
    then: Stretch  # at the new threshold


@dataclass(frozen=True)
class Baseline:
    """Present practice on the same rows, and what the model saves on it per row."""

    figures: Stretch
    saving: Estimate


@dataclass(frozen=True, kw_only=True)
class LogReview:
    decayed: bool = False
    can_tell: bool = False  # whether the labels are enough for `decayed` to mean anything
    since: float | datetime | None = None  # the log's start, if it had decayed by then
    cause: Cause | None = None
    gradual: bool = False
    overall: Stretch
    before: Stretch | None = None
    after: Stretch | None = None
    periods: tuple[Stretch, ...] = ()
    trade_off: TradeOff | None = None
    threshold: float | None  # at which scores were turned into decisions
    flags_below: bool  # the score rises with safety, so rows under the threshold are flagged
    is_saved_model: bool
    forecast: ForecastCheck | None = None  # a saved model's own
    new_threshold: NewThreshold | None = None
    baseline: Baseline | None = None
    estimate: CostEstimate | None = None  # for the rows that have no label yet
    one_sided: OneSided | None = None
    labels: int  # `overall.rows` counts the rows that they stand for
    classes: tuple[Any, ...]
    limits: tuple[Limit, ...]
    loss_kind: LossKind
    constant_loss: float | None = None  # of the best single decision for all rows
    time_unit: str
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]


def review(log: Log, period: Span | None) -> LogReview:
    if log.unseen:
        return _one_sided_review(log)
    table, timeline = log.predictions, log.timeline

    def groups(start: int = 0, stop: int | None = None) -> Ints | None:
        return None if log.groups is None else log.groups[start:stop]

    def stretch(start: int, stop: int, source: Predictions = table) -> Stretch:
        own = source[start:stop]
        moments = timeline.moment(start), timeline.moment(stop - 1)
        if (among := groups(start, stop)) is None:
            figures = figures_of(own, log.classes)
            checks = tuple(LimitCheck.of_table(limit, own) for limit in own.objective.limits)
        else:
            figures = grouped_figures(own, log.classes, among)
            checks = tuple(grouped_limit_check(limit, own, among) for limit in own.objective.limits)
        found = Stretch(**vars(figures), start=moments[0], end=moments[1], loss=own.loss, limit_checks=checks)
        if log.everyone is None or source is not table:
            return found
        times = log.everyone.times
        return _with_all_flags(found, log.everyone[(times >= own.times[0]) & (times <= own.times[-1])], log)

    is_enough, scores = can_tell(table), table.probabilities[:, table.costs.positive]
    decay = find_decay(table, log.groups) if is_enough else None
    forecast = None
    if log.promised and can_tell(unseen := table[log.seen :]):
        forecast = held_to(log.promised, unseen, stretch(log.seen, len(table)), groups(log.seen))
    cause = decay.cause if decay else forecast.cause if forecast else None
    overall, recent = stretch(0, len(table)), decay.start if decay else round((1 - _RECENT) * len(table))
    after = stretch(recent, len(table)) if recent < len(table) else None
    new_threshold = baseline = None
    if log.has_scores and table.has_threshold and after and can_tell(table[recent:]):
        own = table[recent:]
        threshold = own.best_threshold(scores=scores[recent:])
        crossed = own.at_best_threshold(np.arange(len(own)) * _BLOCKS // len(own) % 2, scores[recent:])
        retuned = table.at_threshold(threshold, scores)
        stated = as_stated(threshold, table, log.flags_below)
        new_threshold = NewThreshold(
            stated.value,
            stated.tie_share,
            _saving(own, crossed, groups(recent)),
            after,
            stretch(recent, len(table), retuned),
        )
    if log.baseline is not None:
        decided = replace(
            table,
            decided=log.baseline,
            probabilities=np.eye(len(log.classes), dtype=np.float32)[log.baseline],
        )
        baseline = Baseline(stretch(0, len(table), decided), _saving(decided, table, log.groups))
    return LogReview(
        decayed=cause is not None,
        can_tell=is_enough,
        since=timeline.moment(decay.start if decay else log.seen) if cause else None,
        cause=cause,
        gradual=bool(decay and decay.gradual),
        overall=overall,
        before=stretch(0, recent) if decay else None,
        after=after if decay else None,
        periods=tuple(stretch(*ends) for ends in pairwise(_period_bounds(log, period))),
        trade_off=trade_off(scores, table.labels == table.costs.positive, table.weights)
        if log.has_scores and table.has_threshold
        else None,
        forecast=forecast,
        new_threshold=new_threshold,
        baseline=baseline,
        estimate=None
        if log.awaited is None
        else estimate_awaited(log.awaited, table[:0] if log.seen else table, log.track_record, log.classes),
        constant_loss=table.objective.without_model(table)[1],
        **_as_given(log),
    )


def _one_sided_review(log: Log) -> LogReview:
    """The share flagged needs no label, and the precision only those of flagged rows. Nothing else can be had."""
    assert log.everyone is not None
    table, figures = log.predictions, figures_of(log.predictions, log.classes)
    start, end = map(log.timeline.moment_of, log.everyone.times[[0, -1]])
    known = Stretch(
        label=figures.label,
        precision=Figure() if log.unseen.flagged or figures.label is None else figures.precision,
        rows=len(log.everyone),
        start=start,
        end=end,
        loss=None,
        limit_checks=tuple(LimitCheck(limit, None, is_broken=False) for limit in table.objective.limits),
    )
    is_flagged = table.costs.watched[log.everyone.decisions]
    return LogReview(
        overall=_with_all_flags(known, log.everyone, log),
        one_sided=OneSided.of(log.unseen, table, float(is_flagged.mean()), _base_rate(log)),
        **_as_given(log),
    )


def _base_rate(log: Log) -> float:
    """Only to plan checks by: what the scores expect, or else the bad rows that are known of."""
    assert log.everyone is not None
    watched, scores = log.predictions.costs.watched, log.everyone.probabilities
    if log.has_scores and scores.min() >= 0 and scores.max() <= 1:
        return float(scores[:, watched].sum(axis=1).mean())
    return max(int(watched[log.predictions.labels].sum()), 1) / len(log.everyone)


def _as_given(log: Log) -> dict[str, Any]:
    objective = log.predictions.objective
    return {
        "threshold": log.threshold,
        "flags_below": log.flags_below,
        "is_saved_model": log.is_saved_model,
        "labels": len(log.predictions),
        "classes": tuple(log.classes.tolist()),
        "limits": objective.limits,
        "loss_kind": objective.loss_kind,
        "time_unit": log.timeline.unit,
        "findings": log.findings,
        "notes": log.notes,
    }


def _with_all_flags(stretch: Stretch, rows: Predictions, log: Log) -> Stretch:
    """The share flagged is counted on all rows, with a label or without."""
    if stretch.label is None:
        return stretch
    flags = int(np.sum(rows.decisions == log.classes.tolist().index(stretch.label)))
    checks = (
        own if own.limit.is_catch else LimitCheck.of(own.limit, flags, len(rows))
        for own in stretch.limit_checks
    )
    return replace(stretch, flagged=Figure.of_share(flags / len(rows), len(rows)), limit_checks=tuple(checks))


def _saving(old: Predictions, new: Predictions, groups: Ints | None) -> Estimate:
    saved = old.losses - new.losses
    mean, margin = old.mean(saved), margin_of_mean(old, saved, groups)
    return Estimate(mean, mean - margin, mean + margin)


def _period_bounds(log: Log, period: Span | None) -> list[int]:
    if period is None:
        return even_cuts(log.timeline.edges, int(np.clip(len(log.timeline) // 50, 1, _PERIODS)))
    bounds = [0]
    while bounds[-1] < len(log.timeline):
        if len(bounds) > _MOST_PERIODS:
            raise InputError(f"Periods of {period} would be more than {_MOST_PERIODS}. Choose longer ones.")
        bounds.append(log.timeline.period_end(bounds[-1], period))
    return bounds
