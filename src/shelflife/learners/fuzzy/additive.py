"""Learn additive rules: add the best rule while it pays for its conditions, then prune and tune."""

from dataclasses import replace

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.learners.fuzzy.labelled_rows import WeightedRows
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import Rule
from shelflife.learners.fuzzy.search import Candidate, Residuals, RuleSearch
from shelflife.learners.fuzzy.softmax_fit import FINE, ROUGH, Fit, SoftmaxLoss, Terms
from shelflife.learners.fuzzy.tuning import terms_of, tuned

# A rule's cost is the log of the number of rules like it: about what the best of them gains on noise.
_FIRST_RULE_MARGIN = 1.5  # beyond its whole cost: noise then gets a rule a few times in a hundred
_LEAST_PRICE = 0.2
_RARE_BONUS = 0.05  # nats: of two rules that say the same, the one about the rarer class reads better
_CLASSES_A_ROUND = 3
_CLASSES_A_RULE = 8  # a round adds a rule for every so many classes, or time would grow as their cube
_SHORTLIST = 12
_TRIES = 3
_DECIMALS = 3


def learn_additive(
    model: RuleBase,
    training: WeightedRows,
    sample: WeightedRows,
    class_weights: Floats,
    max_rules: int,
    max_conditions: int,
) -> RuleBase:
    """Search the sample for rules to join the pinned ones in `model`, then weigh them on all rows."""
    grower = _Grower(model, sample, max_conditions)
    room = max_rules - len(model.rules)
    if room > 0:
        grower.grow(room + room // (2 * grower.batch) + 1)
        grower.prune(room)
    found = [
        Rule(tuple(model.sets[t.column].condition(t.terms) for t in c.tests), model.labels[code])
        for code, c in grower.held
    ]
    learned, weights = tuned(
        replace(model, rules=tuple(found)), sample.features.values, grower.problem, grower.fit
    )
    problem = SoftmaxLoss(training.codes, training.weights, model.votes(training.features.values))
    learned = _weighed(learned, problem, training, weights)
    # Weighing a class multiplies its odds everywhere. Done here, it cannot pass a few rows off as many.
    base = learned.base + np.log(class_weights.clip(1e-300))
    return learned.with_rules([*model.rules, *learned.rules], (base - base.max()).round(_DECIMALS))


def _weighed(model: RuleBase, problem: SoftmaxLoss, rows: WeightedRows, start: Floats) -> RuleBase:
    """With its final weights, and without the rules whose weight is not positive."""
    n_classes, rules = len(model.classes), model.rules
    terms = terms_of(model, rows.features.values, start)
    while True:
        terms = problem.solve(problem.at(terms), FINE).terms
        weights = terms.weights[n_classes:].round(_DECIMALS)
        kept = np.flatnonzero(weights > 0)
        rules = tuple(replace(rules[at], weight=float(weights[at])) for at in kept)
        if len(kept) == len(weights):
            return replace(model, rules=rules, base=terms.weights[:n_classes])
        terms = terms.take(np.r_[:n_classes, n_classes + kept])


class _Grower:
    def __init__(self, model: RuleBase, rows: WeightedRows, max_conditions: int) -> None:
        self.search = RuleSearch(model, rows.features.values, max_conditions)
        self.problem = SoftmaxLoss(rows.codes, rows.weights, model.votes(rows.features.values))
        self.n_classes = len(model.classes)
        self.batch = max(self.n_classes // _CLASSES_A_RULE, 1)
        totals = rows.class_totals()
        firings = np.ones((self.n_classes, len(rows.codes)), np.float32)
        self.fit = self._solved(
            Terms(firings, np.arange(self.n_classes), np.log(totals / totals.max() + 1e-9))
        )
        self._row_weights = (rows.weights / rows.weights.max()).astype(np.float32)
        self._shares = totals / totals.sum()
        self._class_weights = self._row_weights * (rows.codes == np.arange(self.n_classes)[:, None])
        self.bonus = _RARE_BONUS * (totals < totals.max())
        self.first_loss = self.fit.loss
        self.held: list[tuple[int, Candidate]] = []
        self.tried: set[object] = set()
        self.promise = np.full(self.n_classes, np.inf)  # the worth of each class's best rule when last sought
        self.proven = np.zeros(len(model.sets), dtype=bool)  # columns that have beaten chance
        for code in range(self.n_classes):
            singles = self.search.singles(self._residuals(code, self._prices()))
            self.proven[[single.tests[0].column for single in singles if single.worth > 0]] = True

    def grow(self, limit: int) -> None:
        for _ in range(2 * limit):
            ranked = np.argsort(-self.promise, kind="stable").tolist()
            split = _CLASSES_A_ROUND * self.batch if self.held else self.n_classes
            added = (
                self._add(ranked[:split]) or self._add(ranked[split:]) or self._add(ranked[:2], pairs=True)
            )
            if not added or len(self.held) >= limit:
                return

    def prune(self, limit: int) -> None:
        while self.held:
            costs = np.array([candidate.cost(self._prices()) for _, candidate in self.held])
            worths = (self.fit.losses_if_dropped()[self.n_classes :] - costs).round(6)
            if len(self.held) <= limit and worths.min() > 0:
                return
            self._drop(worths, max(len(self.held) - limit, int((worths <= 0).sum())))

    def _prices(self) -> Floats:
        """What a unit of cost must gain on each column. Proven ones get cheaper as the loss falls."""
        return np.where(self.proven, max(self.fit.loss / self.first_loss, _LEAST_PRICE), 1.0)

    def _add(self, codes: list[int], *, pairs: bool = False) -> bool:
        prices = self._prices()
        found = []
        for code in codes:
            candidates = self.search.candidates(self._residuals(code, prices), _SHORTLIST, pairs=pairs)
            self.promise[code] = candidates[0].worth if candidates else -np.inf
            untried = [(code, new) for new in candidates if (code, new.key) not in self.tried]
            found += untried if self.batch == 1 else untried[:_TRIES]
        found = sorted(found, key=lambda pair: -pair[1].worth)[: _SHORTLIST * self.batch]
        if not found:
            return False
        firings = [self.search.firing(candidate.tests) for _, candidate in found]
        wider = self.problem.at(self.fit.terms.extended(firings, [code for code, _ in found]))
        gains, held = self.problem.gains(self.fit, wider), len(self.fit.terms.codes)
        costs = np.array([candidate.cost(prices) for _, candidate in found])
        margin = 0.0 if self.held else _FIRST_RULE_MARGIN
        worths = (gains - costs - margin + self.bonus[[code for code, _ in found]]).round(5)
        worths *= [self._favours(code, firing) for (code, _), firing in zip(found, firings, strict=True)]
        ranked = [at for at in np.argsort(-worths, kind="stable").tolist() if worths[at] > 0]
        together = _one_per_class(ranked, found)[: self.batch]
        for chosen in [together] * (len(together) > 1) + [[at] for at in ranked[:_TRIES]]:
            fit = self.problem.solve(wider.take(np.r_[:held, np.add(held, chosen)]), ROUGH)
            # The estimate flatters a rule that covers a few rows of a rare class.
            if self.fit.loss - fit.loss > costs[chosen].sum() + margin:
                self.fit = fit
                for code, candidate in (found[at] for at in chosen):
                    self.held.append((code, candidate))
                    self.proven[[test.column for test in candidate.tests]] = True
                    self.tried.add((code, candidate.key))
                self._drop_reversed()
                return True
        return False

    def _favours(self, code: int, firing: Floats) -> bool:
        """Whether the class is commoner under the rule than overall. If not, the rule would mislead."""
        weights, in_class = self._row_weights, self._class_weights[code]
        return bool((in_class @ firing) / (weights @ firing + 1e-30) > self._shares[code])

    def _residuals(self, code: int, prices: Floats) -> Residuals:
        chances, weights = self.fit.probabilities[code], self.problem.row_weights
        curvatures = weights * chances * (1 - chances)
        slopes = weights * ((self.problem.codes == code) - chances)
        return Residuals(slopes, curvatures, float(curvatures.sum()) + 1e-12, prices)

    def _drop(self, worths: Floats, count: int) -> None:
        """Drop a batch from among the `count` rules of least worth."""
        weakest = np.argsort(worths, kind="stable")[:count].tolist()
        dropped = _one_per_class(weakest, self.held)[: self.batch]
        self.held = [rule for at, rule in enumerate(self.held) if at not in dropped]
        kept = np.delete(np.arange(len(self.fit.terms.codes)), np.add(self.n_classes, dropped))
        self.fit = self._solved(self.fit.terms.take(kept))
        self._drop_reversed()

    def _drop_reversed(self) -> None:
        """A rule whose weight has turned negative would say the opposite of what it does."""
        weights = self.fit.terms.weights[self.n_classes :]
        if count := int((weights <= 0).sum()):
            self._drop(weights, count)

    def _solved(self, terms: Terms) -> Fit:
        return self.problem.solve(self.problem.at(terms), ROUGH)


def _one_per_class(ranked: list[int], rules: list[tuple[int, Candidate]]) -> list[int]:
    """The first of each class. Two rules for one class may stand in for each other, so their worths do not add up."""
    first: dict[int, int] = {}
    for at in ranked:
        first.setdefault(rules[at][0], at)
    return list(first.values())
