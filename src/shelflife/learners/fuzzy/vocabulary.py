"""The fuzzy sets that a classifier starts from."""

import numpy as np

from shelflife.arrays import Ints
from shelflife.learners.fuzzy.cuts import halved, optimal_ladder
from shelflife.learners.fuzzy.ordered import OrderedColumn
from shelflife.learners.fuzzy.rules import Edge, rounded_edge
from shelflife.learners.fuzzy.sets import QUANTILES, ColumnSets, edges_of
from shelflife.learners.fuzzy.training import Training
from shelflife.tables.schema import Column

_LEAST_TERMS = 5
_EXACT_BOUNDARIES = 128  # soft edges gain nothing from a finer search


def learn_sets(training: Training, max_terms: int, shape: str) -> tuple[ColumnSets, ...]:
    """Entropy cuts for each column, filled up to five sets."""
    found = []
    for column, values in zip(training.features.schema.columns, training.features.values.T, strict=True):
        if column.kind == "category":
            known = ~np.isnan(values)
            totals = np.bincount(
                values[known].astype(np.intp), training.weights[known], len(column.categories)
            )
            found.append(ColumnSets(column, (), totals / (totals.sum() or 1.0)))
            continue
        ordered = OrderedColumn.of(values, training.codes, training.weights, len(training.classes))
        if not len(ordered.values):
            found.append(ColumnSets(column, (), np.empty(0)))
            continue
        ladder = optimal_ladder(ordered, max_terms, _EXACT_BOUNDARIES)
        places = halved(ordered, ladder.places[ladder.by_description_length()], min(_LEAST_TERMS, max_terms))
        found.append(ColumnSets(column, _edges(column, ordered, places, shape), ordered.quantiles(QUANTILES)))
    return tuple(found)


def _edges(column: Column, ordered: OrderedColumn, places: Ints, shape: str) -> tuple[Edge, ...]:
    edges = edges_of(ordered.cuts_at(places), ordered.values[0], ordered.values[-1], shape)
    rounded = (rounded_edge(edge, dates=column.kind == "date") for edge in edges)
    return tuple(sorted({edge.at: edge for edge in rounded}.values()))
