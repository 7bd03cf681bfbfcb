"""Learn additive rules: add the best rule while it pays for its conditions, then prune."""

from dataclasses import replace

import numpy as np

from shelflife.arrays import Floats
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Rule
from shelflife.learners.fuzzy.search import Candidate, Residuals, RuleSearch
from shelflife.learners.fuzzy.softmax_fit import Fit, Problem, Terms
from shelflife.learners.fuzzy.training import Training

# A rule's cost is the log of the number of rules like it: about what the best of them gains on noise.
_FIRST_RULE_MARGIN = 1.5  # beyond its whole cost: noise then gets a rule a few times in a hundred
_LEAST_PRICE = 0.2
_RARE_BONUS = 0.05  # nats: of two rules that say the same, the one about the rarer class reads better
_CLASSES_A_ROUND = 3
_SHORTLIST = 12
_ROUGH, _FINE = 0.05, 1e-8  # tolerances of the loss, in nats
_DECIMALS = 3


def learn_additive(
    model: RuleBase,
    training: Training,
    sample: Training,
    class_weights: Floats,
    max_rules: int,
    max_conditions: int,
) -> RuleBase:
    """Search the sample for rules to join the pinned ones in `model`, then weigh them on all rows."""
    grower = _Grower(model, sample, max_conditions)
    room = max_rules - len(model.rules)
    if room > 0:
        grower.grow(room + room // 2 + 1)
        grower.prune(room)
    learned = [
        Rule(tuple(map(grower.search.condition, candidate.tests)), model.labels[code])
        for code, candidate in grower.held
    ]
    n_classes = len(model.classes)
    problem, terms = grower.problem, grower.fit.terms
    if sample is not training:
        firings = np.ones((len(terms.codes), len(training.codes)), np.float32)
        firings[n_classes:] = replace(model, rules=tuple(learned)).firings(training.features.values).T
        problem, terms = _problem(model, training), replace(terms, firings=firings)
    while True:
        terms = problem.solve(problem.at(terms), _FINE).terms
        weights = terms.weights.round(_DECIMALS)
        kept = np.flatnonzero(weights[n_classes:] > 0)
        if len(kept) == len(learned):
            break
        learned, terms = [learned[at] for at in kept], terms.take(np.r_[:n_classes, n_classes + kept])
    learned = [replace(rule, weight=w) for rule, w in zip(learned, weights[n_classes:].tolist(), strict=True)]
    # Weighing a class multiplies its odds everywhere. Done here, it cannot pass a few rows off as many.
    base = terms.weights[:n_classes] + np.log(class_weights.clip(1e-300))
    return model.with_rules([*model.rules, *learned], (base - base.max()).round(_DECIMALS))


def _problem(pinned: RuleBase, rows: Training) -> Problem:
    offsets = np.zeros((len(pinned.classes), len(rows.codes)))
    if pinned.rules:
        np.add.at(offsets, pinned.rule_codes, (pinned.firings(rows.features.values) * pinned.rule_weights).T)
    return Problem(rows.codes, rows.weights, offsets)


class _Grower:
    def __init__(self, model: RuleBase, rows: Training, max_conditions: int) -> None:
        self.search = RuleSearch(model, rows.features.values, max_conditions)
        self.problem = _problem(model, rows)
        self.n_classes = len(model.classes)
        totals = rows.class_totals()
        firings = np.ones((self.n_classes, len(rows.codes)), np.float32)
        self.fit = self._solved(
            Terms(firings, np.arange(self.n_classes), np.log(totals / totals.max() + 1e-9))
        )
        self.bonus = _RARE_BONUS * (totals < totals.max())
        self.first_loss = self.fit.loss
        self.held: list[tuple[int, Candidate]] = []
        self.tried: set[object] = set()
        self.promise = np.full(self.n_classes, np.inf)  # the worth of each class's best rule when last sought

    def grow(self, limit: int) -> None:
        for _ in range(2 * limit):
            ranked = np.argsort(-self.promise, kind="stable").tolist()
            split = _CLASSES_A_ROUND if self.held else self.n_classes
            added = (
                self._add(ranked[:split]) or self._add(ranked[split:]) or self._add(ranked[:2], pairs=True)
            )
            if not added or len(self.held) >= limit:
                return

    def prune(self, limit: int) -> None:
        while self.held:
            costs = np.array([candidate.cost for _, candidate in self.held])
            worths = (self.fit.losses_if_dropped()[self.n_classes :] - self._price() * costs).round(6)
            if len(self.held) <= limit and worths.min() > 0:
                return
            self._drop(int(worths.argmin()))

    def _price(self) -> float:
        """What a unit of cost must gain. Chance gains shrink with the loss that is left to explain."""
        return max(self.fit.loss / self.first_loss, _LEAST_PRICE)

    def _add(self, codes: list[int], *, pairs: bool = False) -> bool:
        price = self._price() if self.held else 1.0
        found = []
        for code in codes:
            candidates = self.search.candidates(self._residuals(code, price), _SHORTLIST, pairs=pairs)
            self.promise[code] = candidates[0].worth if candidates else -np.inf
            found += [(code, new) for new in candidates if (code, new.key) not in self.tried]
        found = sorted(found, key=lambda pair: -pair[1].worth)[:_SHORTLIST]
        if not found:
            return False
        firings = [self.search.firing(candidate.tests) for _, candidate in found]
        gains = self.problem.gains(self.fit, firings, [code for code, _ in found])
        costs = price * np.array([candidate.cost for _, candidate in found])
        margin = 0.0 if self.held else _FIRST_RULE_MARGIN
        worths = (gains - costs - margin + self.bonus[[code for code, _ in found]]).round(5)
        for best in np.argsort(-worths, kind="stable")[:3].tolist():
            if worths[best] <= 0:
                break
            code, candidate = found[best]
            fit = self._solved(self.fit.terms.extended([firings[best]], [code]))
            if (
                self.fit.loss - fit.loss > costs[best] + margin
            ):  # the estimate flatters rules on a few rare rows
                self.fit = fit
                self.held.append(found[best])
                self.tried.add((code, candidate.key))
                self._drop_reversed()
                return True
        return False

    def _residuals(self, code: int, price: float) -> Residuals:
        chances, weights = self.fit.probabilities[code], self.problem.row_weights
        curvatures = weights * chances * (1 - chances)
        slopes = weights * ((self.problem.codes == code) - chances)
        return Residuals(slopes, curvatures, float(curvatures.sum()) + 1e-12, price)

    def _drop(self, index: int) -> None:
        del self.held[index]
        kept = np.delete(np.arange(len(self.fit.terms.codes)), self.n_classes + index)
        self.fit = self._solved(self.fit.terms.take(kept))
        self._drop_reversed()

    def _drop_reversed(self) -> None:
        """A rule whose weight has turned negative would say the opposite of what it does."""
        weights = self.fit.terms.weights[self.n_classes :]
        if (weights <= 0).any():
            self._drop(int(weights.argmin()))

    def _solved(self, terms: Terms) -> Fit:
        return self.problem.solve(self.problem.at(terms), _ROUGH)
