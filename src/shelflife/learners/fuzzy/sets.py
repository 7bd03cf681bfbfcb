"""Fuzzy sets from cuts, and the words that name them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.data.column import Column
from shelflife.learners.fuzzy.inference import trapezoid
from shelflife.learners.fuzzy.rules import Condition, Edge, Missing, OneOf, Range

QUANTILES = (np.arange(32) + 0.5) / 32
_SHARP = 1e300  # the slope of an edge with no spread
_WORDS = {"number": ("low", "medium", "high"), "date": ("early", "midway", "late")}
_TIMES_OF_DAY = {
    "at night": (0, 6),
    "in the morning": (6, 12),
    "in the afternoon": (12, 18),
    "in the evening": (18, 24),
    "late at night": (22, 24),
    "in the daytime": (6, 18),
    "not at night": (6, 22),
    "before noon": (0, 12),
    "after noon": (12, 24),
}


def edges_of(cuts: Floats, lowest: float, highest: float, shape: str) -> tuple[Edge, ...]:
    """Where each set hands over to the next.

    Ramps cross on the cut. Triangles and bells peak at the intervals' centres and cross between those.
    """
    half_widths = np.diff(np.array([lowest, *cuts, highest]) / 2)
    left, right = half_widths[:-1], half_widths[1:]
    if shape == "ramp":
        return tuple(map(Edge, cuts.tolist(), np.minimum(left, right).tolist(), strict=True))
    return tuple(
        map(Edge, (cuts + (right - left) / 2).tolist(), (left / 2 + right / 2).tolist(), strict=True)
    )


def side_of(edge: Edge | None, outward: int) -> tuple[float, float]:
    """The foot and slope of a trapezoid's left side if `outward` is −1, or of its right side if it is 1."""
    if edge is None:
        return outward * np.inf, 1.0
    return edge.at + outward * edge.spread, 0.5 / max(edge.spread, 0.5 / _SHARP)


def slopes_of(low: Edge | None, high: Edge | None) -> tuple[float, float, float, float]:
    return (*side_of(low, -1), *side_of(high, 1))


def memberships(values: Floats, edges: tuple[Edge, ...], shape: str) -> Floats:
    """One column for each set. A missing value belongs to every set in full."""
    degrees = np.empty((len(values), len(edges) + 1))
    with np.errstate(over="ignore"):
        for term, (low, high) in enumerate(zip((None, *edges), (*edges, None), strict=True)):
            left, rise, right, fall = slopes_of(low, high)
            if shape == "gaussian":  # each side is half a bell, which passes one half where the line would
                distance = np.maximum(1 - np.minimum((values - left) * rise, (right - values) * fall), 0)
                degrees[:, term] = 0.5 ** ((2 * distance) ** 2)
            else:
                degrees[:, term] = trapezoid(values, left, rise, right, fall)
    degrees[np.isnan(values)] = 1.0
    return degrees


def term_names(count: int, kind: str = "number") -> list[str]:
    low, middle, high = _WORDS[kind]
    if count > 7:
        return [f"level {term + 1}" for term in range(count)]
    grades = ["", "very ", "extremely "][: count // 2]
    return [g + low for g in reversed(grades)] + [middle] * (count % 2) + [g + high for g in grades]


@dataclass(frozen=True, eq=False)
class ColumnSets:
    """What a model can say about one column.

    `typical` sums up the training values: evenly spaced quantiles, or the share of each category. It gives
    the degree to which a missing value meets a condition, even one written after training.
    """

    column: Column
    edges: tuple[Edge, ...]
    typical: Floats

    @cached_property
    def names(self) -> list[str]:
        return term_names(len(self.edges) + 1, self.column.kind)

    @cached_property
    def runs(self) -> dict[str, Range]:
        """Every run of adjacent sets short of the whole range, by its words."""
        if self._is_local_hour:  # people's words for these do not depend on the sets
            return {
                words: Range(
                    self.column.name,
                    Edge(low, 0.5) if low else None,
                    Edge(high, 0.5) if high < 24 else None,
                    words,
                )
                for words, (low, high) in _TIMES_OF_DAY.items()
            }
        count = len(self.edges) + 1
        runs = (self.run(first, last) for first in range(count) for last in range(first, count))
        return {run.words: run for run in runs if run.low or run.high}

    def run(self, first: int, last: int) -> Range:
        low, high = (None, *self.edges)[first], (*self.edges, None)[last]
        start, end = self.names[first], self.names[last]
        span = f"{start} to {end}" if low and high else f"at least {start}" if low else f"at most {end}"
        words = start if first == last else span
        return self._dressed(Range(self.column.name, low, high), words)

    def condition(self, terms: tuple[int, ...]) -> Condition:
        """A run of sets, or category codes by the shorter list that describes them. No terms means missing."""
        if not terms:
            return Missing(self.column.name)
        if self.column.kind != "category":
            return self.run(terms[0], terms[-1])
        inside = np.zeros(len(self.column.categories), dtype=bool)
        inside[list(terms)] = True
        negated = bool(inside.sum() > len(inside) / 2)
        names = tuple(self.column.categories[code] for code in np.flatnonzero(inside != negated))
        return OneOf(self.column.name, names, negated)

    def worded(self, condition: Condition) -> Condition:
        """The same condition, with words if it is a run of these sets."""
        if not isinstance(condition, Range):
            return condition
        return next((run for run in self.runs.values() if run == condition), self._dressed(condition, ""))

    def table(self, condition: OneOf) -> Floats:
        """The degree of each category code."""
        listed = set(condition.categories)
        return np.array(
            [(name in listed) != condition.negated for name in self.column.categories], dtype=float
        )

    def typical_degree(self, condition: Condition) -> float:
        if isinstance(condition, Missing):
            return 1.0
        if isinstance(condition, OneOf):
            return min(float((self.table(condition) * self.typical).sum()), 1.0)
        return float(self.degrees(condition, self.typical, 0.0).sum() / max(len(self.typical), 1))

    def degrees(self, condition: Condition, values: Floats, if_missing: float | None = None) -> Floats:
        """How far each encoded value meets the condition. By default a missing one does as a typical one."""
        missing = np.isnan(values)
        if isinstance(condition, Missing):
            return missing.astype(np.float64)
        if isinstance(condition, OneOf):
            degrees = np.append(self.table(condition), 0.0)[np.where(missing, -1, values).astype(np.intp)]
        else:
            with np.errstate(over="ignore"):
                degrees = trapezoid(values, *slopes_of(condition.low, condition.high))
        if missing.any():
            degrees[missing] = self.typical_degree(condition) if if_missing is None else if_missing
        return degrees

    @property
    def _is_local_hour(self) -> bool:
        return self.column.measure == "hour" and not self.column.name.startswith("UTC")

    def _dressed(self, bare: Range, words: str) -> Range:
        measure = self.column.measure or ""
        return replace(
            bare,
            words=_time_of_day(bare) if self._is_local_hour else words,
            dates=self.column.kind == "date",
            unit=measure if measure.startswith("days") else "",
        )


def _time_of_day(hours: Range) -> str:
    """The words whose hours are most like these, or none if no words fit."""
    start, end = hours.low.at if hours.low else 0, hours.high.at if hours.high else 24
    likeness = {
        words: (min(end, high) - max(start, low)) / (max(end, high) - min(start, low))
        for words, (low, high) in _TIMES_OF_DAY.items()
    }
    best = max(likeness, key=likeness.__getitem__)
    return best if likeness[best] > 0.7 else ""
