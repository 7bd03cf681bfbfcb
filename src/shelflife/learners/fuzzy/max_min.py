"""Learn max-min rules as NEFCLASS does: a rule for each occupied box, the best of each class, tune, prune."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.learners.fuzzy.boxes import class_counts
from shelflife.learners.fuzzy.grid import Axis, Grid, axes_of, boxes_of, choose_grid
from shelflife.learners.fuzzy.inference import conjoin, disjoin
from shelflife.learners.fuzzy.labelled_rows import WeightedRows
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Edge, Rule, rounded_edge
from shelflife.learners.fuzzy.sets import ColumnSets

_BOXES_PER_RULE = 3  # how many more rules start than may remain
_TIE_BREAK = 0.01  # of a class's share, added to its score: the commonest class wins where nothing fires
_FLOORS = np.geomspace(1e-4, 3, 28)
_CACHED_CELLS = 8_000_000


class _Box(NamedTuple):
    """A rule in the making: its class, and for each column a run of sets or some category codes."""

    code: int
    sides: tuple[tuple[int, tuple[int, ...]], ...]


def learn_max_min(
    model: RuleBase,
    training: WeightedRows,
    sample: WeightedRows,
    class_weights: Floats,
    max_rules: int,
    max_conditions: int,
) -> RuleBase:
    """Search the sample for rules to join the pinned ones in `model`."""
    totals = training.class_totals() * class_weights
    shares = totals / totals.sum()
    scales = shares * sample.weights.sum() / sample.class_totals().clip(1e-300)
    weighted = replace(sample, weights=sample.weights * scales[sample.codes])
    room = max(max_rules - len(model.rules), 0)
    axes = axes_of(model, sample)
    grid = choose_grid(model, axes, sample, max_conditions if room else 0)
    tuner = _Tuner(model, weighted, grid, _TIE_BREAK * shares)
    tuner.boxes = _best_boxes(grid, axes, weighted, room * _BOXES_PER_RULE)
    tuner.tune()
    tuner.prune(room)
    tuner.tune()
    tuner.prune(room)
    rules = [*model.rules, *map(tuner.rule, tuner.boxes)]
    base = tuner.calibrated_base() if rules else shares
    return replace(model, sets=tuner.sets_in_use()).with_rules(rules, base.round(6).clip(1e-6))


def _best_boxes(grid: Grid, axes: list[Axis], rows: WeightedRows, count: int) -> list[_Box]:
    """Classes take turns to add their box with the most right rows over wrong ones."""
    boxes = boxes_of(grid, axes)
    counts = class_counts(boxes, rows).round(6)
    cells = {column: axes[column].coarsened(edges) for column, edges in grid.items()}
    occupied, examples = np.unique(boxes, return_index=True)
    performance = (2 * counts.max(axis=1) - counts.sum(axis=1)).round(5)[occupied]
    # A missing value meets any condition, so the rule for its box would overlap all the boxes beside it.
    gaps = np.zeros(len(occupied))
    for column, edges in grid.items():
        gaps += cells[column][examples] > len(edges)
    by_class: list[list[_Box]] = [[] for _ in rows.classes]
    ranked = np.argsort(-performance, kind="stable")
    for at in ranked[gaps[ranked] == gaps.min()]:
        sides = []
        for column, edges in grid.items():
            cell, groups = int(cells[column][examples[at]]), axes[column].groups
            if cell <= len(edges):
                codes = [cell] if groups is None else np.flatnonzero(np.searchsorted(edges, groups) == cell)
                sides.append((column, tuple(map(int, codes))))
        if sides:
            code = int(counts[occupied[at]].argmax())
            by_class[code].append(_Box(code, tuple(sides)))
    return [box for turn in zip_longest(*by_class) for box in turn if box][:count]


class _Tuner:
    """Local search over edges and rules, for few errors, clear wins and few conditions."""

    def __init__(self, model: RuleBase, rows: WeightedRows, grid: Grid, base: Floats) -> None:
        self.model, self.rows, self.base = model, rows, base
        self.columns = {column: rows.features.values[:, column].copy() for column in grid}
        self.sets = {column: _with_edges(model.sets[column], kept) for column, kept in grid.items()}
        self.boxes: list[_Box] = []
        self.truth = rows.codes, np.arange(len(rows.codes))  # indexes each row's score for its true class
        self.price = 0.5 + 2e-4 * float(rows.weights.sum())  # what a condition must save
        self.pinned = model.votes(rows.features.values)
        self._cache: dict[object, Floats] = {}

    def rule(self, box: _Box) -> Rule:
        return Rule(
            tuple(self.sets[at].condition(terms) for at, terms in box.sides), self.model.labels[box.code]
        )

    def tune(self) -> None:
        """Shift, widen and narrow each edge in ever smaller steps, keeping the sets in order."""
        best = self._loss()
        for step in (0.5, 0.5, 0.25, 0.125):
            for column, start in self.sets.items():
                for index in range(len(start.edges)):
                    held = self.sets[column]
                    for moved in _moves(held, index, step):
                        self._use(column, moved)
                        if (loss := self._loss()) < best - self.price / 4:
                            best, held = loss, moved
                    self._use(column, held)

    def prune(self, limit: int) -> None:
        """Widen or drop conditions and rules while that pays. Drop the weakest rules past the limit."""
        self._simplify()
        while len(self.boxes) > limit:
            losses: dict[_Box, float] = {}
            for code in {box.code for box in self.boxes}:
                loss = self._loss_varying(code)
                losses |= {box: loss(self._replaced(box, None)) for box in self.boxes if box.code == code}
            self.boxes = self._replaced(min(self.boxes, key=losses.__getitem__), None)
            if len(self.boxes) == limit:
                self._simplify()

    def sets_in_use(self) -> tuple[ColumnSets, ...]:
        """Sets that no rule tells apart are merged. A column that no rule tests keeps its first sets."""
        sets = list(self.model.sets)
        sides = [side for box in self.boxes for side in box.sides]
        for column in {column for column, _ in sides}:
            used = {edge for at, terms in sides if at == column for edge in (terms[0] - 1, terms[-1])}
            sets[column] = _with_edges(self.sets[column], tuple(used))
        return tuple(sets)

    def calibrated_base(self) -> Floats:
        """A floor under all scores changes no decision, so choose the one that gives the least log loss."""
        scores = self._scores()
        right, total = scores[self.truth], scores.sum(axis=0)
        fits = [(self.rows.weights * np.log((right + f) / (total + len(scores) * f))).sum() for f in _FLOORS]
        return np.asarray(self.base + _FLOORS[np.argmax(fits)])

    def _simplify(self) -> None:
        best, improved = self._loss(), True
        while improved:
            improved = False
            for box in self.boxes[::-1]:
                options = [self._replaced(box, simpler) for simpler in (None, *self._variants(box))]
                losses = list(map(self._loss_varying(box.code), options))
                if min(losses) < best:
                    best, self.boxes, improved = min(losses), options[int(np.argmin(losses))], True

    def _variants(self, box: _Box) -> Iterator[_Box]:
        for at, (column, terms) in enumerate(box.sides):
            before, after = box.sides[:at], box.sides[at + 1 :]
            if before or after:
                yield _Box(box.code, before + after)
            n_edges = len(self.sets[column].edges)
            for wider in ((terms[0] - 1, *terms), (*terms, terms[-1] + 1)):
                if wider[0] >= 0 and wider[-1] <= n_edges and len(wider) <= n_edges:
                    yield _Box(box.code, (*before, (column, wider), *after))

    def _replaced(self, old: _Box, new: _Box | None) -> list[_Box]:
        boxes = (new if box == old else box for box in self.boxes)
        return list(dict.fromkeys(box for box in boxes if box))

    def _use(self, column: int, sets: ColumnSets) -> None:
        self.sets[column] = sets
        self._cache.clear()

    def _firing(self, sides: tuple[tuple[int, tuple[int, ...]], ...]) -> Floats:
        if sides not in self._cache:
            if len(sides) > 1:
                firing = conjoin(self.model.t_norm, self._firing(sides[:-1]), self._firing(sides[-1:]))
            else:
                column, terms = sides[0]
                sets = self.sets[column]
                firing = sets.degrees(sets.condition(terms), self.columns[column], 1.0)
            self._cache[sides] = firing
        return self._cache[sides]

    def _class_scores(self, code: int, boxes: list[_Box]) -> Floats:
        if len(self._cache) * len(self.rows.codes) > _CACHED_CELLS:
            self._cache.clear()
        sides = tuple(box.sides for box in boxes if box.code == code)
        if (key := (code, sides)) not in self._cache:
            votes = reduce(partial(disjoin, self.model.t_conorm), map(self._firing, sides), self.pinned[code])
            self._cache[key] = votes + self.base[code]
        return self._cache[key]

    def _scores(self) -> Floats:
        return np.array([self._class_scores(code, self.boxes) for code in range(len(self.base))])

    def _loss(self) -> float:
        return self._loss_varying(0)(self.boxes)

    def _loss_varying(self, code: int) -> Callable[[list[_Box]], float]:
        """The loss of rule lists that differ from the current one only in this class. The others are scored once."""
        scores, in_class = self._scores(), self.rows.codes == code
        right = scores[self.truth]
        scores[self.truth] = scores[code] = 0
        best_wrong = scores.max(axis=0)

        def loss(boxes: list[_Box]) -> float:
            varied = self._class_scores(code, boxes)
            margins = np.where(in_class, varied - best_wrong, right - np.maximum(best_wrong, varied))
            misfit = (self.rows.weights * ((margins < 1e-9) + (1 - margins) ** 2 / 4)).sum()
            return round(float(misfit) + self.price * sum(len(box.sides) for box in boxes), 6)

        return loss


def _with_edges(sets: ColumnSets, kept: tuple[int, ...]) -> ColumnSets:
    return replace(sets, edges=tuple(edge for index, edge in enumerate(sets.edges) if index in kept))


def _moves(sets: ColumnSets, index: int, step: float) -> Iterator[ColumnSets]:
    at, spread = sets.edges[index]
    shifted = [Edge(at + sign * step * spread, spread) for sign in (-1, 1)]
    resized = [Edge(at, spread * (1 + step) ** sign) for sign in (-1, 1)]
    for edge in filter(lambda edge: np.isfinite(edge).all(), shifted + resized):
        moved = rounded_edge(edge, dates=sets.column.kind == "date")
        edges = (*sets.edges[:index], moved, *sets.edges[index + 1 :])
        if all(high.at - low.at > abs(high.spread - low.spread) for low, high in pairwise(edges)):
            yield replace(sets, edges=edges)
