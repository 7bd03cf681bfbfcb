"""Logistic regression on clipped numbers, optional spline knots, flags, and a weight for every category."""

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

LIMIT = (
    3.0  # in standard deviations. It is also a flag's height, so that a small weight can cancel a wild cell.
)
LINE, KNOT, MISSING, BEYOND = range(4)
_SAMPLE, _MOST_SPLINES = 2000, 40
_KNOTS = (0.2, 0.5, 0.8)


def term(
    column: int,
    form: int,
    centre: float = 0.0,
    spread: float = 1.0,
    knot: float = 0.0,
    bounds: tuple[float, float] = (-1e6, 1e6),
    limit: float = LIMIT,
) -> tuple[float, ...]:
    """One of `Terms`. With z = (cell - centre) / spread, its value depends on its form:

    LINE      z within its bounds, then softly clipped: z / sqrt(1 + (z / limit)²). A missing cell gives 0.
    KNOT      half the distance from the knot to the LINE before it
    MISSING   1 if the cell is missing
    BEYOND    the limit if z > 0
    """
    return column, form, centre, spread, knot, *bounds, limit


@dataclass(frozen=True, eq=False)
class Terms:
    """What gets a weight: each `term`, then for each category column a run of indexes: missing, and each code."""

    columns: Ints
    forms: Ints
    shapes: Floats  # the rest of each term
    category_columns: Ints
    category_starts: Ints  # each run's first index, and the end of the last

    @classmethod
    def listed(cls, terms: list[tuple[float, ...]], category_counts: dict[int, int]) -> Self:
        table, starts = np.reshape(terms, (-1, 8)), np.cumsum([0, *(n + 1 for n in category_counts.values())])
        columns, forms = table[:, :2].T.astype(np.int64, order="C")
        return cls(columns, forms, table[:, 2:].copy(), np.array([*category_counts], np.int64), starts)

    @classmethod
    def of(cls, features: Features, *, hours: bool = False, fences: Floats | None = None) -> Self:
        """They ignore the labels, so later rows leak nothing into earlier fits.

        With `hours`, each hour is a category. Cells beyond the `fences` set a flag, and have no part in the scale.
        """
        values = features.values
        counts = {
            at: len(column.categories) if column.kind == "category" else 24
            for at, column in enumerate(features.schema.columns)
            if column.kind == "category" or (hours and column.measure == "hour")
        }
        numbers = [column for column in range(values.shape[1]) if column not in counts]
        sample = np.sort(values[:: len(values) // _SAMPLE + 1].T[numbers])
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        gappy, terms = np.asarray(np.isnan(values).any(axis=0)), []
        for column, cells in zip(numbers, sample, strict=True):
            floor, ceiling = (-np.inf, np.inf) if fences is None else fences[:, column]
            cells = cells[(cells >= floor) & (cells <= ceiling)]
            if len(cells) and lowest[column] < highest[column]:
                ranks = (np.array([0.1, 0.5, 0.9, *_KNOTS]) * len(cells)).astype(int)
                low, centre, high, *knots = cells[ranks]
                rest = np.abs(cells[cells != centre] - centre)  # of a flag, or of a count that is mostly zero
                spread = (high - low) / 2.56 or (
                    np.median(rest) if len(rest) else highest[column] - lowest[column]
                )
                terms.append(term(column, LINE, centre, spread))
                inner = {at for at in knots if cells[0] < at < cells[-1] and len(numbers) <= _MOST_SPLINES}
                for at in sorted(inner):
                    terms.append(term(column, KNOT, knot=_clipped((at - centre) / spread, -1e6, 1e6, LIMIT)))
            if gappy[column]:
                terms.append(term(column, MISSING))
            terms += [term(column, BEYOND, floor, -1.0)] * bool(lowest[column] < floor)
            terms += [term(column, BEYOND, ceiling)] * bool(highest[column] > ceiling)
        return cls.listed(terms, counts)

    def only(self, columns: Mask, *, knots: bool) -> Self:
        kept, runs = columns[self.columns] & (knots | (self.forms != KNOT)), columns[self.category_columns]
        return type(self)(
            self.columns[kept],
            self.forms[kept],
            self.shapes[kept],
            self.category_columns[runs],
            np.cumsum([0, *np.diff(self.category_starts)[runs]]),
        )

    def expanded(self, values: Floats, rows: Ints) -> tuple[Array, Array]:
        """These rows' terms, and their categories' indexes."""
        numbers = np.empty((len(rows), len(self.columns)), np.float32)
        indexes = np.empty((len(rows), len(self.category_columns)), np.int32)
        _expand(read_only(values), rows, numbers, indexes, *vars(self).values())
        return numbers, indexes


@dataclass(frozen=True, eq=False)
class LinearModel:
    kind: ClassVar[str] = "linear"
    terms: Terms
    weights: Floats  # a row for each class, or one for the log-odds; by term, then by category index
    offsets: Floats

    @classmethod
    def of_seen(cls, terms: Terms, weights: Floats, offsets: Floats, seen: Ints, n_classes: int) -> Self:
        """From a fit that knew only the classes `seen`. The others get a probability of exactly zero."""
        if len(seen) == n_classes:
            return cls(terms, weights, offsets)
        all_weights, all_offsets = np.zeros((n_classes, weights.shape[1])), np.full(n_classes, -1e300)
        all_weights[seen], all_offsets[seen] = for_each_class(weights), for_each_class(offsets)
        return cls(terms, all_weights, all_offsets)

    def probabilities(self, inputs: Inputs) -> Floats:
        scores = np.empty((len(inputs), len(self.offsets)))
        _score(self._values(inputs), self.weights, self.offsets, scores, *vars(self.terms).values())
        return from_scores(scores)

    def contributions(self, inputs: Inputs, contrast: Contrast) -> Contributions:
        """From a row with every number at its centre, and no category."""
        terms, values, weights = self.terms, self._values(inputs), for_each_class(self.weights)
        numbers, indexes = terms.expanded(values, np.arange(len(values)))
        at_centre = np.where(terms.forms == KNOT, np.abs(terms.shapes[:, 2]) / 2, 0)
        by_term, by_index = np.split(weights, [len(at_centre)], axis=1)
        usual, width = softmax(for_each_class(self.offsets) + by_term @ at_centre), values.shape[1]
        found = Contributions.of_terms(numbers - at_centre, by_term, terms.columns, width, contrast, usual)
        toward, against = (by_index[codes[:, None], indexes] for codes in (contrast.toward, contrast.against))
        found.values[:, terms.category_columns] = toward - against
        return found

    def _values(self, inputs: Inputs) -> Floats:
        if (width := inputs.features.values.shape[1]) < self._least_width:
            raise ValueError(f"The linear model expects {self._least_width} columns, got {width}.")
        return read_only(inputs.features.values)

    @cached_property
    def _least_width(self) -> int:
        """The compiled loops check no bounds, so a damaged file must stop here."""
        terms, used = self.terms, np.append(self.terms.columns, self.terms.category_columns)
        whole = (terms.columns, terms.forms, terms.category_columns, terms.category_starts)
        if not (
            all(array.dtype == np.int64 and array.ndim == 1 for array in whole)
            and terms.shapes.shape == (len(terms.forms), 6) == (len(terms.columns), 6)
            and len(terms.category_starts) == len(terms.category_columns) + 1
            and (np.diff(terms.category_starts, prepend=-1) > 0).all()
            and (*self.offsets.shape, len(terms.columns) + terms.category_starts[-1]) == self.weights.shape
            and (used >= 0).all()
        ):
            raise ValueError("its linear model is malformed")
        return int(used.max(initial=-1)) + 1


@compiled()
def _clipped(z: float, low: float, high: float, limit: float) -> float:
    z = min(max(z, low), high)
    return float(z / np.sqrt(1 + (z / limit) ** 2))


@compiled()
def _expand(
    values: Floats,
    rows: Ints,
    numbers: Array,
    indexes: Array,
    columns: Ints,
    forms: Ints,
    shapes: Floats,
    category_columns: Ints,
    category_starts: Ints,
) -> None:
    line = 0.0
    for at, row in enumerate(rows):
        for i, form in enumerate(forms):
            cell = values[row, columns[i]]
            if form == LINE:
                z = (cell - shapes[i, 0]) / shapes[i, 1]
                line = 0.0 if np.isnan(cell) else _clipped(z, shapes[i, 3], shapes[i, 4], shapes[i, 5])
                numbers[at, i] = line
            elif form == KNOT:
                numbers[at, i] = abs(line - shapes[i, 2]) / 2
            elif form == MISSING:
                numbers[at, i] = np.isnan(cell)
            else:
                numbers[at, i] = shapes[i, 5] * ((cell - shapes[i, 0]) * shapes[i, 1] > 0)
        for run, column in enumerate(category_columns):
            cell, first, end = values[row, column], category_starts[run], category_starts[run + 1]
            indexes[at, run] = first + 1 + int(cell) if 0 <= cell < end - first - 1 else first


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
    category_starts: Ints,
) -> None:
    """A block at a time, and each row by itself, so that a score does not depend on what else was asked."""
    size = min(len(values), 64)
    numbers = np.empty((size, len(columns)), np.float32)
    indexes = np.empty((size, len(category_columns)), np.int32)
    for first in range(0, len(values), 64):
        rows = np.arange(first, min(first + 64, len(values)))
        _expand(values, rows, numbers, indexes, columns, forms, shapes, category_columns, category_starts)
        for at, row in enumerate(rows):
            for output in range(len(offsets)):
                score = offsets[output]
                for i in range(len(columns)):
                    score += weights[output, i] * numbers[at, i]
                for run in range(len(category_columns)):
                    score += weights[output, len(columns) + indexes[at, run]]
                scores[row, output] = score
