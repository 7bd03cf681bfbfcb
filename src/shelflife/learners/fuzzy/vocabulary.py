"""The fuzzy sets that a classifier starts from."""

import numpy as np
from scipy.special import xlogy

from shelflife._support.arrays import Ints, Mask
from shelflife.data.column import Column
from shelflife.learners.fuzzy.cuts import entropy_of, halved, optimal_ladder
from shelflife.learners.fuzzy.labelled_rows import WeightedRows
from shelflife.learners.fuzzy.ordered import OrderedColumn
from shelflife.learners.fuzzy.rules import Edge, rounded_edge
from shelflife.learners.fuzzy.sets import QUANTILES, ColumnSets, edges_of

MOST_COLUMNS = 500
_LEAST_TERMS = 5
_SHARPNESS = 2.0 ** np.arange(6)  # by how much an edge may be narrowed
_SHARPER_BY = 12.0  # nats. A cut is placed where the data look sharpest, so chance alone gains a few
_EXACT_BOUNDARIES = 128  # soft edges gain nothing from a finer search


def learn_sets(training: WeightedRows, max_terms: int, shape: str, rule_text: str) -> tuple[ColumnSets, ...]:
    """Entropy cuts for each column, filled up to five sets. Of very many, only the promising and the named get any."""
    found, promising = [], _promising(training)
    for column, values, wanted in zip(
        training.features.schema.columns, training.features.values.T, promising, strict=True
    ):
        if column.kind == "category":
            known = ~np.isnan(values)
            totals = np.bincount(
                values[known].astype(np.intp), training.weights[known], len(column.categories)
            )
            found.append(ColumnSets(column, (), totals / (totals.sum() or 1.0)))
            continue
        if not wanted and column.name.casefold() not in rule_text.casefold():
            found.append(ColumnSets(column, (), np.empty(0)))
            continue
        ordered = OrderedColumn.of(values, training.codes, training.weights, len(training.classes))
        if not len(ordered.values):
            found.append(ColumnSets(column, (), np.empty(0)))
            continue
        ladder = optimal_ladder(ordered, max_terms, _EXACT_BOUNDARIES)
        places = halved(ordered, ladder.places[ladder.by_description_length()], min(_LEAST_TERMS, max_terms))
        found.append(ColumnSets(column, _edges(column, ordered, places, shape), ordered.quantiles(QUANTILES)))
    return tuple(found)


def _promising(training: WeightedRows) -> Mask:
    """The columns whose fifths, with the missing values as a sixth part, leave the classes least mixed."""
    values, n_classes = training.features.values, len(training.classes)
    if values.shape[1] <= MOST_COLUMNS:
        return np.ones(values.shape[1], dtype=bool)
    entropies = []
    for cells in np.array_split(values.T, values.shape[1] // 100):
        ordered, known = np.sort(cells), (~np.isnan(cells)).sum(axis=1, keepdims=True)
        cuts = np.take_along_axis(ordered, known * np.arange(1, 5) // 5, axis=1)
        parts = np.where(np.isnan(cells), 5, sum(cells > cut[:, None] for cut in cuts.T))
        keys = (6 * np.arange(len(cells))[:, None] + parts) * n_classes + training.codes
        counts = np.bincount(keys.ravel(), np.tile(training.weights, len(cells)), 6 * len(cells) * n_classes)
        entropies.append(entropy_of(counts.astype(float).reshape(-1, 6, n_classes)).sum(axis=1))
    return np.asarray(np.concatenate(entropies).argsort(kind="stable").argsort() < MOST_COLUMNS)


def _edges(column: Column, ordered: OrderedColumn, places: Ints, shape: str) -> tuple[Edge, ...]:
    edges = edges_of(ordered.cuts_at(places), ordered.values[0], ordered.values[-1], shape)
    if shape == "ramp":
        edges = tuple(_sharpened(edge, ordered) for edge in edges)
    rounded = (rounded_edge(edge, dates=column.kind == "date") for edge in edges)
    return tuple(sorted({edge.at: edge for edge in rounded}.values()))


def _sharpened(edge: Edge, ordered: OrderedColumn) -> Edge:
    """Narrow a ramp if the classes clearly change faster than it does, as they do at a legal limit."""
    grid = np.linspace(-1, 1, 129)
    places = np.searchsorted(ordered.values, edge.at + edge.spread * grid, "right")
    counts = np.diff(ordered.counts_before(places), axis=0)
    left, right = (half.sum(axis=0) + 1e-9 for half in np.split(counts, 2))
    middles = (grid[:-1] + grid[1:]) / 2
    rises = (0.5 + _SHARPNESS[:, None] * middles / 2).clip(0, 1)[..., None]
    # Each half's class shares are a blend of those at the ramp's two ends. Undo the blend.
    centre = (right / right.sum() + left / left.sum()) / 2
    half_step = (right / right.sum() - left / left.sum()) / 2
    tilts = 2 * rises - 1
    shares = (centre + half_step * tilts / np.abs(tilts).mean(axis=1, keepdims=True)).clip(1e-6)
    fits = xlogy(counts, shares / shares.sum(axis=2, keepdims=True)).sum(axis=(1, 2))
    return Edge(edge.at, edge.spread / _SHARPNESS[np.argmax(fits > fits.max() - _SHARPER_BY)])
