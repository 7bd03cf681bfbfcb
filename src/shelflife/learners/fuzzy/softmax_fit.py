"""The weights of additive rules: a penalised softmax, fitted by Newton's method."""

from dataclasses import dataclass

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife._support.compiled import compiled

RIDGE = 1.0
ROUGH, FINE = 0.05, 1e-8  # tolerances of the loss, in nats
_TAIL = 20.0  # the squared weight past which the penalty grows as a logarithm
_BASE_RIDGE = 1e-3  # only enough to fix the shift that all base scores share
_LEAST_NOVELTY = 0.01  # the share of a new term's curvature that held terms must leave unexplained
_BLOCK = 256
_FEW_CLASSES = 12  # with more, BLAS is quicker than loops


@dataclass(frozen=True, eq=False)
class Terms:
    """Each term adds weight × firing to the score of one class. The first terms are the classes' bases."""

    firings: Floats  # float32, a row for each term
    codes: Ints
    weights: Floats

    def take(self, kept: Ints) -> Terms:
        return Terms(self.firings[kept], self.codes[kept], self.weights[kept])

    def extended(self, firings: list[Floats], codes: list[int]) -> Terms:
        weights = np.append(self.weights, np.zeros(len(codes)))
        return Terms(np.vstack([self.firings, *firings]), np.append(self.codes, codes), weights)


@dataclass(frozen=True, eq=False)
class Fit:
    terms: Terms
    loss: float
    gradient: Floats
    hessian: Floats
    ridge: Floats  # the penalty's part of the Hessian's diagonal
    probabilities: Floats  # a row for each class

    def take(self, kept: Ints) -> Fit:
        """Without some terms, whose weights must be zero."""
        own = self.gradient[kept], self.hessian[np.ix_(kept, kept)], self.ridge[kept]
        return Fit(self.terms.take(kept), self.loss, *own, self.probabilities)

    def losses_if_dropped(self) -> Floats:
        """How much the loss would rise without each term, once the others had adjusted."""
        return self.terms.weights**2 / (2 * np.diag(np.linalg.inv(self.hessian)))


@dataclass(frozen=True, eq=False)
class SoftmaxLoss:
    """Minimise the weighted log loss of softmax(offsets + terms), plus a penalty on the terms' weights.

    The penalty is a ridge that flattens out. A plain one would pay to split a strong rule into many copies.
    """

    codes: Ints
    row_weights: Floats
    offsets: Floats  # what pinned rules add, a row for each class

    def at(self, terms: Terms) -> Fit:
        ridge = np.where(np.arange(len(terms.codes)) < len(self.offsets), _BASE_RIDGE, RIDGE)
        loss, gradient, hessian, probabilities = _derivatives(
            terms.firings, terms.codes, terms.weights, self.offsets, self.codes, self.row_weights
        )
        loss += float(ridge @ np.log1p(terms.weights**2 / _TAIL)) * _TAIL / 2
        ridge /= 1 + terms.weights**2 / _TAIL
        return Fit(
            terms, loss, gradient + ridge * terms.weights, hessian + np.diag(ridge), ridge, probabilities
        )

    def solve(self, fit: Fit, tolerance: float) -> Fit:
        """Step from `fit` until the loss is within about `tolerance` of its least."""
        for _ in range(100):
            step = -np.linalg.solve(fit.hessian, fit.gradient)
            if -(step @ fit.gradient) / 2 < max(tolerance, 1e-12 * fit.loss):
                break
            step *= min(1.0, 8 / np.abs(step).max())
            for length in 0.5 ** np.arange(12):
                trial = self.at(Terms(fit.terms.firings, fit.terms.codes, fit.terms.weights + length * step))
                if trial.loss < fit.loss:
                    break
            else:
                break
            fit = trial
        return fit

    def gains(self, fit: Fit, wider: Fit) -> Floats:
        """How much each new term of `wider` would lower the loss once the held ones had adjusted, if it is positive."""
        held = len(fit.terms.codes)
        cross = wider.hessian[:held, held:]
        adjustment = np.linalg.solve(fit.hessian, cross)
        curvature = np.diag(wider.hessian)[held:] - (cross * adjustment).sum(axis=0)
        slope = wider.gradient[held:] - fit.gradient @ adjustment
        # A term that only restates held ones would gain by sharing their penalty.
        plain = wider.hessian - np.diag(wider.ridge - 1e-9 * (1 + np.diag(wider.hessian)))
        restated = (cross * np.linalg.solve(plain[:held, :held], cross)).sum(axis=0)
        novel = restated < (1 - _LEAST_NOVELTY) * np.diag(plain)[held:]
        return np.asarray(novel * np.minimum(slope, 0) ** 2 / (2 * curvature.clip(RIDGE)))


@compiled(fastmath=True)
def _derivatives(
    firings: Floats, term_codes: Ints, weights: Floats, offsets: Floats, codes: Ints, row_weights: Floats
) -> tuple[float, Floats, Floats, Floats]:
    n_terms, n_rows = firings.shape
    n_classes = len(offsets)
    loss, gradient, hessian = 0.0, np.zeros(n_terms), np.zeros((n_terms, n_terms))
    probabilities = np.empty((n_classes, n_rows))
    scores = np.empty((n_classes, _BLOCK))
    expected, weighted = np.zeros((n_terms, _BLOCK)), np.empty((n_terms, _BLOCK))
    rest = np.empty((n_terms, _BLOCK))
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        truth, mass = codes[start:], row_weights[start:]
        for code in range(n_classes):
            offset = offsets[code, start:]
            for row in range(size):
                scores[code, row] = offset[row]
        for term in range(n_terms):
            score, firing, weight = scores[term_codes[term]], firings[term, start:], weights[term]
            for row in range(size):
                score[row] += weight * firing[row]
        for row in range(size if n_classes == 2 else 0):  # half of the exponentials
            lead = scores[1, row] - scores[0, row]
            odds = np.exp(-abs(lead))
            loss += mass[row] * (max(lead * (1 - 2 * truth[row]), 0.0) + np.log(1 + odds))
            probabilities[0, start + row] = (odds if lead > 0 else 1.0) / (1 + odds)
            probabilities[1, start + row] = (1.0 if lead > 0 else odds) / (1 + odds)
        for row in range(0 if n_classes == 2 else size):
            top, total = scores[0, row], 0.0
            for code in range(1, n_classes):
                top = max(top, scores[code, row])
            shortfall = top - scores[truth[row], row]
            for code in range(n_classes):
                scores[code, row] = np.exp(scores[code, row] - top)
                total += scores[code, row]
            loss += mass[row] * (shortfall + np.log(total))
            for code in range(n_classes):
                probabilities[code, start + row] = scores[code, row] / total
        for term in range(n_terms):
            code = term_codes[term]
            chance, firing, slope = probabilities[code, start:], firings[term, start:], 0.0
            for row in range(size):
                expected[term, row] = -firing[row] * chance[row]
            for row in range(size):
                rest[term, row] = firing[row] + expected[term, row]
            for row in range(size):
                weighted[term, row] = mass[row] * firing[row] * chance[row]
            for row in range(size):
                slope += mass[row] * firing[row] * (chance[row] - (truth[row] == code))
            gradient[term] += slope
            for other in range(term + 1):
                # Pairs within a class are always summed here: in the product below, p − p² would cancel.
                same_class = term_codes[other] == code
                if same_class or n_classes <= _FEW_CLASSES:
                    factor = rest[other] if same_class else expected[other]
                    own, total = weighted[term], 0.0
                    for row in range(size):
                        total += own[row] * factor[row]
                    hessian[term, other] += total
                    hessian[other, term] = hessian[term, other]
        if n_classes > _FEW_CLASSES:
            weighted[:, size:] = 0.0
            across = np.dot(weighted, expected.T)
            for term in range(n_terms):
                for other in range(n_terms):
                    hessian[term, other] += across[term, other] * (term_codes[other] != term_codes[term])
    return loss, gradient, hessian, probabilities
