"""Shift and stretch the edges that additive rules use, by Gauss-Newton steps on the training loss."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from shelflife._support.arrays import Floats
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Condition, Edge, Range, rounded_edge
from shelflife.learners.fuzzy.softmax_fit import ROUGH, Fit, SoftmaxLoss, Terms

_ROUNDS = 4
# An edge's shift, in spreads, and the log of its stretch. Shifts under one spread keep the edges in order.
_LIMITS = np.array([0.9, 2.5])
# Cuts lie where the sample looks sharpest, and most real effects are gradual. So edges start out, and are drawn, wider.
_USUAL = np.array([0.0, 1.2])
_STIFFNESS = np.array([1.0, 2.0])


def tuned(model: RuleBase, values: Floats, problem: SoftmaxLoss, fit: Fit) -> tuple[RuleBase, Floats]:
    """The model with its sets tuned, and weights to match. `fit` has a term for each class and rule."""
    knobs = _EdgeSettings(model, values)
    settings = np.tile(_USUAL, (len(knobs.edges), 1))
    fit = problem.solve(problem.at(terms_of(knobs.applied(settings), values, fit.terms.weights)), ROUGH)

    def loss(fit: Fit, settings: Floats) -> float:
        return fit.loss + float((_STIFFNESS * (settings - _USUAL) ** 2).sum()) / 2

    for _ in range(_ROUNDS if knobs.edges else 0):
        weight_step, step = knobs.newton_step(problem, fit, settings)
        for length in (1.0, 0.5, 0.2):
            trial_settings = (settings + length * step).clip(-_LIMITS, _LIMITS)
            weights = fit.terms.weights + length * weight_step
            trial = problem.at(terms_of(knobs.applied(trial_settings), values, weights))
            if loss(trial, trial_settings) < loss(fit, settings) - 0.1:
                fit, settings = trial, trial_settings
                break
        else:
            break
    return knobs.applied(settings), fit.terms.weights


def terms_of(model: RuleBase, values: Floats, weights: Floats) -> Terms:
    n_classes = len(model.classes)
    firings = np.ones((n_classes + len(model.rules), len(values)), np.float32)
    firings[n_classes:] = model.firings(values).T
    return Terms(firings, np.append(np.arange(n_classes), model.rule_codes), weights)


class _EdgeSettings:
    """Two settings for each edge in use. Rules go on sharing their edges, so the words still fit."""

    def __init__(self, model: RuleBase, values: Floats) -> None:
        self.model = model
        ranges = [c for rule in model.rules for c in rule.conditions if isinstance(c, Range)]
        used = ((r.column, edge) for r in ranges for edge in (r.low, r.high) if edge and edge.spread)
        self.edges = {key: index for index, key in enumerate(dict.fromkeys(used))}
        self.distances = []  # of each row from the edge, in spreads; infinite if the value is missing
        for column, edge in self.edges:
            with np.errstate(over="ignore"):
                distances = (values[:, model.positions[column]] - edge.at) / edge.spread
            self.distances.append(np.where(np.abs(distances) < 1e6, distances, np.inf).astype(np.float32))

    def applied(self, settings: Floats) -> RuleBase:
        def moved(column: str, edge: Edge) -> Edge:
            if (column, edge) not in self.edges:
                return edge
            shift, stretch = settings[self.edges[column, edge]].tolist()
            new = Edge(edge.at + shift * edge.spread, edge.spread * float(np.exp(stretch)))
            dates = self.model.sets_of(column).column.kind == "date"
            return rounded_edge(new, dates=dates) if np.isfinite(abs(new.at) + 2 * new.spread) else edge

        sets, moves = list(self.model.sets), {}
        for column in {column for column, _ in self.edges}:
            old = self.model.sets_of(column)
            edges = tuple(moved(column, edge) for edge in old.edges)
            if all(low.at < high.at for low, high in pairwise(edges)):  # rounding may make two meet
                sets[self.model.positions[column]] = replace(old, edges=edges)
                moves[column] = dict(zip(old.edges, edges, strict=True))

        def follow(old: Condition) -> Condition:
            if not isinstance(old, Range) or old.column not in moves:
                return old
            low, high = (edge and moves[old.column][edge] for edge in (old.low, old.high))
            return Range(old.column, low, high)

        rules = (replace(rule, conditions=tuple(map(follow, rule.conditions))) for rule in self.model.rules)
        return replace(self.model, sets=tuple(sets), rules=tuple(rules))

    def newton_step(self, problem: SoftmaxLoss, fit: Fit, settings: Floats) -> tuple[Floats, Floats]:
        """The step in the weights and in the settings. Each effect enters as a term of weight zero."""
        effects = self._effects(fit.terms, settings)
        wider = problem.at(fit.terms.extended(list(effects.values()), [code for _, code in effects]))
        held = len(fit.terms.codes)
        fold = block_diag(np.eye(held), np.eye(settings.size)[[knob for knob, _ in effects]])
        stiffness = np.append(np.zeros(held), np.tile(_STIFFNESS, len(settings)))
        gradient = wider.gradient @ fold + stiffness * np.append(np.zeros(held), settings - _USUAL)
        step = -np.linalg.solve(fold.T @ wider.hessian @ fold + np.diag(stiffness), gradient)
        return step[:held], step[held:].reshape(settings.shape)

    def _effects(self, terms: Terms, settings: Floats) -> dict[tuple[int, int], Floats]:
        """For a setting and a class, how fast the class's score changes on each row."""
        effects: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros_like(terms.firings[0]))
        for term, rule in enumerate(self.model.rules, len(self.model.classes)):
            code, vote = int(terms.codes[term]), float(terms.weights[term]) * terms.firings[term]
            ranges = (condition for condition in rule.conditions if isinstance(condition, Range))
            for column, edge, side in ((r.column, *s) for r in ranges for s in ((r.low, 1), (r.high, -1))):
                if edge is None or (index := self.edges.get((column, edge))) is None:
                    continue
                shift, scale = float(settings[index, 0]), float(np.exp(-settings[index, 1]))
                depths = (self.distances[index] - shift) * (side * scale)
                rows = np.flatnonzero(
                    np.abs(depths) < 0.99
                )  # on the ramp, where the degree is (1 + depth) / 2
                rates = vote[rows] / (1 + depths[rows])
                effects[2 * index, code][rows] -= rates * (side * scale)
                effects[2 * index + 1, code][rows] -= rates * depths[rows]
        return effects
