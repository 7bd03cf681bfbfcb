"""Beam search for the rule that best explains one class's residuals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.scan import IS_MISSING, STEPS, best_conditions, histograms
from shelflife.learners.fuzzy.sets import ColumnSets
from shelflife.learners.fuzzy.softmax_fit import RIDGE

_BEAM_WIDTH = 3
_CACHED_CELLS = 16_000_000
_PAIR_SCAN_CELLS = 100_000_000


class Test(NamedTuple):
    """A condition: a column and the terms or category codes that meet it. No terms means "is missing"."""

    column: int
    terms: tuple[int, ...]
    cost: float


class Candidate(NamedTuple):
    worth: float
    tests: tuple[Test, ...]

    def cost(self, prices: Floats) -> float:
        return float(sum(test.cost * prices[test.column] for test in self.tests))

    @property
    def key(self) -> frozenset[tuple[int, tuple[int, ...]]]:
        return frozenset(test[:2] for test in self.tests)


@dataclass(frozen=True, eq=False)
class Residuals:
    """The loss's slope and curvature in one class's score, and each column's price for a unit of cost."""

    slopes: Floats
    curvatures: Floats
    total_curvature: float
    prices: Floats


class RuleSearch:
    def __init__(self, model: RuleBase, values: Floats, max_conditions: int) -> None:
        self.model, self.max_conditions = model, max_conditions
        self.columns = np.ascontiguousarray(values.T)
        shares = [_bin_shares(sets) for sets in model.sets]
        self.shares = np.concatenate(shares)
        self.starts = np.cumsum([0, *map(len, shares)])
        self.is_category = np.array([sets.column.kind == "category" for sets in model.sets])
        gappy = np.isnan(self.columns).any(axis=1)
        live = np.flatnonzero(self.is_category | gappy | [bool(sets.edges) for sets in model.sets])
        self.bins = np.empty((len(values), len(live)), np.uint32)
        for place, position in enumerate(live):
            column = self.columns[position]
            bins = np.where(np.isnan(column), len(shares[position]) - 1, _bins(model.sets[position], column))
            self.bins[:, place] = self.starts[position] + bins
        self.everywhere = np.ones(len(values), np.float32)
        self._degrees: dict[tuple[int, tuple[int, ...]], Floats] = {}

    def firing(self, tests: tuple[Test, ...]) -> Floats:
        firing: Floats = self.everywhere
        for test in tests:
            if (degrees := self._degrees.get(test[:2])) is None:
                if len(self._degrees) * len(firing) > _CACHED_CELLS:
                    self._degrees.clear()
                sets = self.model.sets[test.column]
                degrees = sets.degrees(sets.condition(test.terms), self.columns[test.column])
                degrees = self._degrees[test[:2]] = degrees.astype(np.float32)
            firing = degrees if firing is self.everywhere else firing * degrees
        return firing

    def candidates(self, residuals: Residuals, count: int, *, pairs: bool = False) -> list[Candidate]:
        """The best rules found. With `pairs`, also start from columns that say nothing alone."""
        beam = self.singles(residuals) if pairs else self._extensions((), residuals, _BEAM_WIDTH)
        found = beam[:_BEAM_WIDTH]
        if pairs:
            beam = self._blind_starts(beam)
        for _ in range(1, self.max_conditions):
            longer = [new for old in beam for new in self._extensions(old.tests, residuals, _BEAM_WIDTH)]
            beam = _best(longer, _BEAM_WIDTH)
            if not beam or beam[0].worth < max(old.worth for old in found) - _patience(beam[0], residuals):
                break
            found += beam
        if found:
            found += self._revisions(_best(found, 1)[0], residuals)
        return _best(found, count)

    def singles(self, residuals: Residuals) -> list[Candidate]:
        """Each column's best rule of one condition, best first."""
        return self._extensions((), residuals, len(self.columns))

    def _revisions(self, best: Candidate, residuals: Residuals) -> list[Candidate]:
        """Choose each early condition afresh, now that the later ones are known."""
        revisions = []
        for test in best.tests[:-1]:
            others = tuple(other for other in best.tests if other != test)
            revisions += self._extensions(others, residuals, 1)
            best = _best([best, *revisions], 1)[0]
        return revisions

    def _blind_starts(self, singles: list[Candidate]) -> list[Candidate]:
        """Both ends and the lower half of each column, as far as a fixed amount of work allows."""
        starts = []
        for single in singles:
            test = single.tests[0]
            n_terms = len(self.model.sets[test.column].edges) + 1
            sizes = sorted({1, n_terms // 2, (n_terms + 1) // 2}) if n_terms > 1 else []
            tests = [test._replace(terms=tuple(range(size))) for size in sizes] or [test]
            starts += [Candidate(0.0, (start,)) for start in tests]
        return starts[: min(max(_PAIR_SCAN_CELLS // max(self.bins.size, 1), _BEAM_WIDTH), 120)]

    def _extensions(self, tests: tuple[Test, ...], residuals: Residuals, count: int) -> list[Candidate]:
        sums = histograms(
            self.bins, len(self.shares), self.firing(tests), residuals.slopes, residuals.curvatures
        )
        scores, runs, order = best_conditions(
            sums,
            self.starts,
            self.is_category,
            self.shares,
            residuals.total_curvature,
            RIDGE,
            residuals.prices,
        )
        spent = Candidate(0.0, tests).cost(residuals.prices)
        worths = (scores[:, 0] - residuals.prices * scores[:, 1] - spent).round(6)
        used = [test.column for test in tests]
        found: list[Candidate] = []
        for column in np.argsort(-worths, kind="stable").tolist():
            if len(found) == count or worths[column] == -np.inf:
                break
            if column in used or (self.model.bans and not self.model.allows([*used, column])):
                continue
            test = Test(column, self._terms(column, runs[column], order), float(scores[column, 1]))
            found.append(Candidate(float(worths[column]), (*tests, test)))
        return found

    def _terms(self, column: int, run: Ints, order: Ints) -> tuple[int, ...]:
        first, last = run.tolist()
        if first == IS_MISSING:
            return ()
        if self.is_category[column]:
            return tuple(sorted(order[self.starts[column] :][: last + 1].tolist()))
        return tuple(range(first, last + 1))


def _patience(latest: Candidate, residuals: Residuals) -> float:
    """How far the beam may fall behind the best rule so far, in the hope that one more condition pays."""
    return 2 * Candidate(0.0, latest.tests[-1:]).cost(residuals.prices)


def _best(candidates: list[Candidate], count: int) -> list[Candidate]:
    distinct = {candidate.key: candidate for candidate in candidates}
    return sorted(distinct.values(), key=lambda candidate: -candidate.worth)[:count]


def _bins(sets: ColumnSets, values: Floats) -> Floats:
    """A category's code, or a number's place on the way from the first set to the last, in steps."""
    if sets.column.kind == "category":
        return values
    if not sets.edges:
        return np.zeros(len(values))
    knots = np.maximum.accumulate([edge.at + side * edge.spread for edge in sets.edges for side in (-1, 1)])
    return np.rint(np.interp(values, knots, (np.arange(len(knots)) + 1) // 2 * STEPS)).clip(
        0, len(sets.edges) * STEPS
    )


def _bin_shares(sets: ColumnSets) -> Floats:
    """The share of typical values in each bin, and a last bin for missing values."""
    if sets.column.kind == "category":
        return np.append(sets.typical, 0.0)
    if not len(sets.typical):
        return np.zeros(len(sets.edges) * STEPS + 2)
    counts = np.bincount(_bins(sets, sets.typical).astype(np.intp), minlength=len(sets.edges) * STEPS + 2)
    return counts / max(len(sets.typical), 1)
