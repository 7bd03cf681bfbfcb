"""What changed between the early and the late rows?

A feature whose values moved may do no harm. One whose relation to the label moved does. The two are told apart
in the table of period by interval by class. A change in the base rate alone is blamed on no feature.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import chdtrc, xlogy

from shelflife._support.arrays import Floats, Ints
from shelflife.data.column import Column
from shelflife.learners.fuzzy import entropy_cuts
from shelflife.study.study import Study

_SHOWN = 3
_MOST_INTERVALS = 6
_LEAST_EFFECT = 0.01  # as a share of the label's entropy
_LEAST_MOVE = 0.2  # the share of rows that would have to change interval
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Interval:
    """A range or category of a feature: its share of the rows, and the rate of the class in it."""

    name: str
    early_share: float
    late_share: float
    early_rate: float | None  # None where the period has no such rows
    late_rate: float | None


@dataclass(frozen=True)
class FeatureChange:
    feature: str
    label: Any  # the class whose rates are shown
    size: float
    intervals: tuple[Interval, ...]


@dataclass(frozen=True)
class Changes:
    """The first half of the rows against the second."""

    label: Any  # the class whose share moved most
    early_rate: float
    late_rate: float
    relation_changed: tuple[FeatureChange, ...]
    only_moved: tuple[str, ...]


def find_changes(study: Study) -> Changes:
    features = study.stage.examples(study.recipe.derived).inputs.features
    labels, n_classes = study.labels, len(study.classes)
    middle = min(max(study.edge_near(study.data.volume / 2), 1), len(study) - 1)
    late = (np.arange(len(study)) >= middle).astype(np.int64)
    counts = np.bincount(labels)
    entropy = -xlogy(counts, counts / len(labels)).sum()
    bar = _SIGNIFICANCE / len(features.schema.columns)

    changed, moved = [], []
    for column, values in zip(features.schema.columns, features.values.T, strict=True):
        cells, names = _intervals(column, np.ascontiguousarray(values), labels, n_classes)
        table = _crossed(late, cells, labels, (2, len(names), n_classes))
        deviance, freedom, effect = _change_in_relation(table)
        if effect > _LEAST_EFFECT * entropy and chdtrc(freedom, deviance) < bar:
            expected = (
                table.sum(axis=0)
                * table.sum(axis=2, keepdims=True)
                / np.maximum(table.sum(axis=(0, 2)), 1)[:, None]
            )
            shown = (
                study.recipe.costs.positive
                if n_classes == 2
                else int(np.abs(table - expected).sum(axis=(0, 1)).argmax())
            )
            intervals = _described(_crossed(late, cells, labels, table.shape, study.weights), names, shown)
            changed.append(
                FeatureChange(column.name, study.classes.tolist()[shown], float(effect / entropy), intervals)
            )
        elif (distance := _distance(column, values, late)) > _LEAST_MOVE + 3 / np.sqrt(len(values)):
            moved.append((distance, column.name))

    shares = _crossed(late, np.zeros_like(late), labels, (2, 1, n_classes), study.weights)[:, 0]
    shares /= shares.sum(axis=1, keepdims=True)
    shown = study.recipe.costs.positive if n_classes == 2 else int(np.abs(shares[1] - shares[0]).argmax())
    return Changes(
        study.classes.tolist()[shown],
        *shares[:, shown].tolist(),
        relation_changed=tuple(sorted(changed, key=lambda change: -change.size)[:_SHOWN]),
        only_moved=tuple(name for _, name in sorted(moved, reverse=True)[: 2 * _SHOWN]),
    )  # type: ignore[misc]


def _intervals(column: Column, values: Floats, labels: Ints, n_classes: int) -> tuple[Ints, list[str]]:
    """Each row's interval, and their names. The last one holds missing values."""
    missing = np.isnan(values)
    if column.kind == "category":
        codes = np.where(missing, 0, values).astype(np.int64)
        common = np.argsort(-np.bincount(codes[~missing], minlength=len(column.categories)), kind="stable")
        places = np.minimum(np.argsort(common), _MOST_INTERVALS)
        names = [column.categories[code] for code in common[:_MOST_INTERVALS]] + ["(other)"]
        cells = places[codes] if len(places) else codes
    else:
        cuts = entropy_cuts(values, labels, n_classes, _MOST_INTERVALS)
        if not len(cuts) and not missing.all():  # a relation that reversed leaves no trace in the pooled rows
            cuts = np.unique(np.quantile(values[~missing], [1 / 3, 2 / 3]))
        marks = _spelled(column, cuts)
        names = [f"{low} to {high}" for low, high in pairwise(marks)]
        names = [f"up to {marks[0]}", *names, f"above {marks[-1]}"] if marks else ["any"]
        cells = np.searchsorted(cuts, values)
    return np.where(missing, len(names), cells), [*names, "(missing)"]


def _spelled(column: Column, cuts: Floats) -> list[str]:
    """The cuts with as few digits as keep them apart."""
    if column.kind == "date":
        return [str(np.datetime64(int(cut), "D")) for cut in cuts]
    for digits in range(3, 16):
        marks = [f"{float(f'{cut:.{digits}g}'):,.15g}" for cut in cuts]
        if len(set(marks)) == len(marks):
            break
    return marks


def _crossed(
    late: Ints, cells: Ints, labels: Ints, shape: tuple[int, ...], weights: Floats | None = None
) -> Floats:
    flat = np.ravel_multi_index((late, cells, labels), shape)
    return np.bincount(flat, weights, int(np.prod(shape))).reshape(shape).astype(np.float64)


def _change_in_relation(table: Floats) -> tuple[float, int, float]:
    """The deviance of a change in the feature's meaning, its degrees of freedom, and its size in nats.

    Either the feature's link to the label differs by period, or the period tells more about the label when the
    feature is known than when it is not, as under a gauge that has slid.
    """

    def information(*axes: int) -> float:
        margin = table.sum(axis=tuple(axis for axis in range(3) if axis not in axes))
        return float(np.sum(xlogy(margin, margin)))

    interaction = float(xlogy(table, table / np.maximum(_without_interaction(table), 1e-300)).sum())
    given_feature = information(0, 1, 2) + information(1) - information(0, 1) - information(1, 2)
    alone = information(0, 2) + information() - information(0) - information(2)
    freedom = int(np.count_nonzero(table.sum(axis=(0, 2)))) * (table.shape[2] - 1)
    nats = max(interaction, given_feature - alone)
    return 2 * nats, freedom, nats - freedom / 2


def _without_interaction(table: Floats) -> Floats:
    """The table that has the same two-way margins and nothing more, by iterative proportional fitting."""
    fitted = np.ones_like(table)
    for axis in (0, 1, 2) * 15:
        fitted *= table.sum(axis=axis, keepdims=True) / np.maximum(
            fitted.sum(axis=axis, keepdims=True), 1e-300
        )
    return fitted


def _distance(column: Column, values: Floats, late: Ints) -> float:
    """Total variation distance between the two periods, over deciles or the commonest categories."""
    present = values[~np.isnan(values)]
    if not len(present):
        return 0.0
    few = column.kind == "category" and len(column.categories) <= 20
    cuts = (
        np.arange(20) if few else np.quantile(present[:: len(present) // 5000 + 1], np.linspace(0.1, 1, 10))
    )
    cells = np.searchsorted(cuts, values)
    early_shares, late_shares = (
        np.bincount(cells[late == side], minlength=21) / np.sum(late == side) for side in (0, 1)
    )
    return float(np.abs(early_shares - late_shares).sum() / 2)


def _described(table: Floats, names: list[str], shown: int) -> tuple[Interval, ...]:
    totals = table.sum(axis=2)
    shares = totals / totals.sum(axis=1, keepdims=True)
    return tuple(
        Interval(
            name,
            *shares[:, cell].tolist(),
            *(
                float(table[side, cell, shown] / totals[side, cell]) if totals[side, cell] else None
                for side in (0, 1)
            ),
        )
        for cell, name in enumerate(names)
        if totals[:, cell].any()
    )
