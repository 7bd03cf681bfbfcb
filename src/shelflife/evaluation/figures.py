"""The figures that people report, from a table of predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Array, Floats
from shelflife.evaluation.costs import Costs
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import Ranking
from shelflife.evaluation.statistics import t_quantile

NAMES = ("caught", "false_alarms", "precision", "flagged", "base_rate", "roc_auc", "average_precision")
FLAGGED = NAMES.index("flagged")
RANKING = [NAMES.index("roc_auc"), NAMES.index("average_precision")]
_TRACE = 1e-9


@dataclass(frozen=True)
class Figure:
    """A figure with its 90% interval. `value` is None where there is nothing to take a share of."""

    value: float | None = None
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of_share(cls, share: float, count: float) -> Self:
        """Wilson's interval for a share of `count` rows."""
        if np.isnan(share) or not count > 0:
            return cls()
        doubt = t_quantile(np.inf) ** 2 / count
        middle, margin = share + doubt / 2, np.sqrt(doubt * share * max(1 - share, 0) + doubt**2 / 4)
        return cls(
            float(share),
            float(np.clip((middle - margin) / (1 + doubt), 0, share)),
            float(np.clip((middle + margin) / (1 + doubt), share, 1)),
        )


@dataclass(frozen=True, kw_only=True)
class ClassFigures:
    """One class against the rest. To *flag* a row is to decide that class for it."""

    label: Any = None
    caught: Figure = Figure()  # the share of its rows that are flagged: recall
    false_alarms: Figure = Figure()  # the share of the other rows that are flagged
    precision: Figure = Figure()
    flagged: Figure = Figure()  # the share of all rows
    base_rate: Figure = Figure()
    roc_auc: Figure = Figure()
    average_precision: Figure = Figure()


@dataclass(frozen=True, kw_only=True)
class Figures(ClassFigures):
    """Those of the one watched class; or, with `label` None, the plain means over `by_class`."""

    rows: int = 0
    confusion: tuple[tuple[float, ...], ...] = ()  # of those rows: by true class, then by decision
    by_class: tuple[ClassFigures, ...] = ()  # where there are more than two


@dataclass(frozen=True, eq=False)
class Tally:
    """For each reported class and each of NAMES: its value, and the number of independent rows that this is worth."""

    confusion: Floats  # as shares of the rows
    values: Floats
    counts: Floats

    @classmethod
    def of(cls, table: Predictions) -> Self:
        sums, squares = cell_sums(table)
        rankings = (
            Ranking.of(table.probabilities[:, code], table.labels == code, table.weights)
            for code in table.costs.reported
        )
        return cls.of_cells(
            table.costs, sums, squares, np.array([(own.auc, own.average_precision) for own in rankings])
        )

    @classmethod
    def of_cells(cls, costs: Costs, sums: Array, squares: Array, ranking: Floats) -> Self:
        """From the sums of the rows' weights, and of their squares, in each cell of the confusion matrix."""
        codes, confusion = costs.reported, sums / sums.sum()
        values, counts = shares_of(confusion)[codes], np.zeros((len(codes), len(NAMES)))
        values[:, RANKING] = ranking
        counts[:, :5] = effective_rows(sums, squares)[codes]
        for own, (auc, _) in zip(counts, ranking, strict=True):
            own[RANKING] = auc_rows(auc, *own[:2]), own[0]
        return cls(confusion, values, counts)


def figures_of(table: Predictions, classes: Array) -> Figures:
    tally = Tally.of(table)
    return assembled(
        table.costs,
        classes,
        tally,
        float(table.weights.sum()),
        lambda *at: Figure.of_share(tally.values[at], tally.counts[at]),
    )


def assembled(
    costs: Costs, classes: Array, tally: Tally, rows: float, figure: Callable[[int, int], Figure]
) -> Figures:
    """`figure(row, column)` gives the one for that place in the tally's values."""
    each = [
        ClassFigures(label=classes[code].item(), **{name: figure(row, at) for at, name in enumerate(NAMES)})
        for row, code in enumerate(costs.reported)
    ]
    watched = np.flatnonzero(costs.watched)
    if len(each) == 1 or len(watched) == 1:
        main = vars(each[watched[0] if len(each) > 1 else 0])
    else:
        main = {name: _mean([getattr(own, name) for own in each]) for name in NAMES}
    confusion = tuple(map(tuple, (tally.confusion * rows).tolist()))
    return Figures(
        **main, rows=round(rows), confusion=confusion, by_class=tuple(each) if len(each) > 1 else ()
    )


def shares_of(confusion: Floats) -> Floats:
    """For every class, the values of NAMES that a confusion matrix settles. The others are NaN."""
    values = np.full((len(confusion), len(NAMES)), np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        values[:, :5] = _parts(confusion) / _wholes(confusion)
    return values.clip(0, 1)


def cell_sums(table: Predictions) -> tuple[Array, Array]:
    """Of the rows' weights, and of their squares, by true class and then by decision."""
    n_classes = len(table.costs.matrix)
    cells = table.labels.astype(np.int64) * n_classes + table.decisions
    sums, squares = (np.bincount(cells, own, n_classes**2) for own in (table.weights, table.weights**2))
    return sums.reshape(n_classes, -1), squares.reshape(n_classes, -1)


def effective_rows(sums: Floats, squares: Floats) -> Floats:
    """For every class and the first five of NAMES: how many unweighted rows would give as sure a share.

    This is Kish's count, taken apart for the rows inside the share and those outside. Misses that were found by a
    sample weigh far more than hits, and they set the doubt even if none was found.
    """
    trace = _TRACE * sums.max()  # in every cell, so that an empty one has its typical weight
    padded = sums + trace, squares + trace * _typical_weights(sums, squares)
    inside, outside = ([_parts(own) for own in padded], [_wholes(own) - _parts(own) for own in padded])
    share = inside[0] / _wholes(padded[0])
    return np.asarray(_wholes(sums) / ((1 - share) * inside[1] / inside[0] + share * outside[1] / outside[0]))


def auc_rows(auc: float, positives: float, negatives: float) -> float:
    """The rows whose share would be as uncertain as this AUC, by Newcombe's form of Hanley and McNeil's variance."""
    mean = (positives + negatives) / 2
    return float(
        np.nan_to_num(
            positives * negatives / (1 + max(mean - 1, 0) * ((1 - auc) / (2 - auc) + auc / (1 + auc)))
        )
    )


def _typical_weights(sums: Floats, squares: Floats) -> Floats:
    """Of a row in each cell: a factor for its class, times one for its decision as the commonest class shows that."""
    is_seen, classes = sums > 0, np.arange(len(sums))
    weights = np.divide(squares, sums, out=np.ones(sums.shape), where=is_seen)
    usual, own = sums.sum(axis=1).argmax(), sums.argmax(axis=1)
    by_decision = np.where(is_seen[usual], weights[usual], weights[usual, own[usual]])
    return np.where(is_seen, weights, np.outer(weights[classes, own] / by_decision[own], by_decision))


def _parts(confusion: Array) -> Floats:
    """What each of the first five of NAMES counts."""
    hits, flagged = confusion.diagonal(), confusion.sum(axis=0)
    return np.column_stack([hits, flagged - hits, hits, flagged, confusion.sum(axis=1)])


def _wholes(confusion: Array) -> Floats:
    """What each of the first five of NAMES is a share of."""
    own, everything = confusion.sum(axis=1), np.full(len(confusion), confusion.sum())
    return np.column_stack([own, everything - own, confusion.sum(axis=0), everything, everything])


def _mean(figures: list[Figure]) -> Figure:
    """The ends are averaged too, which errs on the wide side: the classes' errors rise and fall together."""
    known = [(own.value, own.low, own.high) for own in figures if own.value is not None]
    return Figure(*np.mean(known, axis=0).tolist()) if known else Figure()
