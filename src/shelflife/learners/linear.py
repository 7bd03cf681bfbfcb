"""The default blend's linear model: softly clipped numbers, optional bends, and a weight for every category."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife._support.compiled import compiled
from shelflife.data.schema import Features
from shelflife.learners.base import Contrast, Contributions, Inputs, for_each_class, from_scores
from shelflife.learners.read_only import read_only
from shelflife.learners.ridge import fit_ridge

_LIMIT = 3.0  # in standard deviations: no cell, however wild, counts for more
_SAMPLE, _MOST_BENT = 2000, 40
_KNOTS = (0.2, 0.5, 0.8)
_LINE, _BEND, _GAP = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Terms:
    """What gets a weight. A term is a number column's clipped value, its distance from a knot, or its absence.

    A category column has a run of places instead: one for missing, then one for each category.
    """

    columns: Ints  # of each term, in rising order
    forms: Ints
    shapes: Floats  # each term's centre, spread and knot
    category_columns: Ints
    first_places: Ints  # and the end of the last run

    @classmethod
    def of(cls, features: Features) -> Self:
        """They ignore the labels, so later rows leak nothing into earlier fits."""
        schema, values = features.schema, features.values
        numbers, categories = np.flatnonzero(~schema.categorical), np.flatnonzero(schema.categorical)
        sample = np.sort(values[:: len(values) // _SAMPLE + 1].T[numbers])
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        gappy, terms = np.asarray(np.isnan(values).any(axis=0)), []
        for column, cells in zip(numbers.tolist(), sample, strict=True):
            cells = cells[: np.searchsorted(cells, np.nan)]
            if len(cells) and lowest[column] < highest[column]:
                low, centre, high, *knots = cells[
                    (np.array([0.1, 0.5, 0.9, *_KNOTS]) * len(cells)).astype(int)
                ]
                rest = np.abs(cells[cells != centre] - centre)  # of a flag, or of a count that is mostly zero
                spread = (high - low) / 2.56 or (
                    np.median(rest) if len(rest) else highest[column] - lowest[column]
                )
                terms.append((column, _LINE, centre, spread, 0.0))
                inner = {knot for knot in knots if cells[0] < knot < cells[-1] and len(numbers) <= _MOST_BENT}
                terms += [
                    (column, _BEND, centre, spread, _clipped((at - centre) / spread)) for at in sorted(inner)
                ]
            if gappy[column]:
                terms.append((column, _GAP, 0.0, 1.0, 0.0))
        table = np.array(terms).reshape(-1, 5)
        sizes = [len(schema.columns[column].categories) + 1 for column in categories]
        return cls(
            table[:, 0].astype(np.int64),
            table[:, 1].astype(np.int64),
            table[:, 2:].copy(),
            categories,
            np.cumsum([0, *sizes]),
        )

    def only(self, columns: Mask, *, bends: bool) -> Self:
        kept, runs = columns[self.columns] & (bends | (self.forms != _BEND)), columns[self.category_columns]
        return type(self)(
            self.columns[kept],
            self.forms[kept],
            self.shapes[kept],
            self.category_columns[runs],
            np.cumsum([0, *np.diff(self.first_places)[runs]]),
        )

    def expanded(self, values: Floats, rows: Ints) -> tuple[Array, Array]:
        """These rows' terms, and their places."""
        numbers = np.empty((len(rows), len(self.columns)), np.float32)
        places = np.empty((len(rows), len(self.category_columns)), np.int32)
        _expand(read_only(values), rows, numbers, places, *vars(self).values())
        return numbers, places


@dataclass(frozen=True, eq=False)
class LinearModel:
    kind: ClassVar[str] = "linear"
    terms: Terms
    weights: (
        Floats  # a row for each class, or one for the log-odds; a column for each term, then for each place
    )
    offsets: Floats

    @classmethod
    def fit(
        cls,
        terms: Terms,
        values: Floats,
        rows: Ints,
        labels: Ints,
        weights: Floats,
        n_classes: int,
        penalty: float,
    ) -> Self:
        numbers, places = terms.expanded(values, rows)
        n_places = int(terms.first_places[-1])
        return cls(terms, *fit_ridge(numbers, places, n_places, labels, weights, n_classes, penalty))

    def probabilities(self, inputs: Inputs) -> Floats:
        values = inputs.features.values
        if values.shape[1] < self._least_width:
            raise ValueError(f"The linear model expects {self._least_width} columns, got {values.shape[1]}.")
        scores = np.empty((len(values), len(self.offsets)))
        _score(read_only(values), self.weights, self.offsets, scores, *vars(self.terms).values())
        return from_scores(scores)

    def contributions(self, inputs: Inputs, contrast: Contrast) -> Contributions:
        """From a row with every number at its median, and no category."""
        terms, values, weights = self.terms, inputs.features.values, for_each_class(self.weights)
        numbers, places = terms.expanded(values, np.arange(len(values)))
        at_median = np.where(terms.forms == _BEND, np.abs(terms.shapes[:, 2]) / 2, 0)
        own, by_place = np.split(weights, [len(at_median)], axis=1)
        usual = softmax(for_each_class(self.offsets) + own @ at_median)
        contributions = Contributions.of_terms(
            numbers - at_median, own, terms.columns, values.shape[1], contrast, usual
        )
        toward, against = (by_place[codes[:, None], places] for codes in (contrast.toward, contrast.against))
        contributions.values[:, terms.category_columns] = toward - against
        return contributions

    @cached_property
    def _least_width(self) -> int:
        """The compiled loops check no bounds, so a damaged file must stop here."""
        terms, used = self.terms, np.append(self.terms.columns, self.terms.category_columns)
        whole = (terms.columns, terms.forms, terms.category_columns, terms.first_places)
        if not (
            all(own.dtype == np.int64 and own.ndim == 1 for own in whole)
            and terms.shapes.shape == (len(terms.forms), 3) == (len(terms.columns), 3)
            and len(terms.first_places) == len(terms.category_columns) + 1
            and (np.diff(terms.first_places, prepend=-1) > 0).all()
            and (*self.offsets.shape, len(terms.columns) + terms.first_places[-1]) == self.weights.shape
            and (used >= 0).all()
        ):
            raise ValueError("its linear model is malformed")
        return int(used.max(initial=-1)) + 1


@compiled()
def _clipped(deviations: float) -> float:
    deviations = min(max(deviations, -1e6), 1e6)
    return float(deviations / np.sqrt(1 + (deviations / _LIMIT) ** 2))


@compiled(inline="always")
def _term(cell: float, form: int, knot: float, clipped: float) -> float:
    if form == _GAP:
        return 1.0 if np.isnan(cell) else 0.0
    return clipped if form == _LINE else abs(clipped - knot) / 2


@compiled(inline="always")
def _place(cell: float, first: int, end: int) -> int:
    return first + 1 + int(cell) if 0 <= cell < end - first - 1 else first


@compiled()
def _expand(
    values: Floats,
    rows: Ints,
    numbers: Array,
    places: Array,
    columns: Ints,
    forms: Ints,
    shapes: Floats,
    category_columns: Ints,
    first_places: Ints,
) -> None:
    clipped = 0.0
    for at, row in enumerate(rows):
        for term in range(len(columns)):
            cell = values[row, columns[term]]
            if forms[term] == _LINE:  # a column's bends follow its line
                clipped = 0.0 if np.isnan(cell) else _clipped((cell - shapes[term, 0]) / shapes[term, 1])
            numbers[at, term] = _term(cell, forms[term], shapes[term, 2], clipped)
        for run, column in enumerate(category_columns):
            places[at, run] = _place(values[row, column], first_places[run], first_places[run + 1])


@compiled(fastmath=True)
def _score(
    values: Floats,
    weights: Floats,
    offsets: Floats,
    scores: Floats,
    columns: Ints,
    forms: Ints,
    shapes: Floats,
    category_columns: Ints,
    first_places: Ints,
) -> None:
    """A block at a time, and each row by itself, so that a score does not depend on what else was asked."""
    size = min(len(values), 64)
    numbers, places = (
        np.empty((size, len(columns)), np.float32),
        np.empty((size, len(category_columns)), np.int32),
    )
    for first in range(0, len(values), 64):
        rows = np.arange(first, min(first + 64, len(values)))
        _expand(values, rows, numbers, places, columns, forms, shapes, category_columns, first_places)
        for at, row in enumerate(rows):
            for output in range(len(offsets)):
                score = offsets[output]
                for term in range(len(columns)):
                    score += weights[output, term] * numbers[at, term]
                for run in range(len(category_columns)):
                    score += weights[output, len(columns) + places[at, run]]
                scores[row, output] = score
