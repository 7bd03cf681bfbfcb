"""Where no decisions are on record, a row's features show how likely it was to get a label."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.evaluation.coverage import (
    NO_LABEL,
    Coverage,
    Decided,
    Unseen,
    coverage_of,
    evidence_of_change,
    steady_runs,
)
from shelflife.learners.base import Examples
from shelflife.learners.boost import Binned, Boost, BoostModel
from shelflife.learners.logistic import Logistic
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows
from shelflife.study.side_models import SideModels

_FEWEST = 30  # rows with a label, and with none, to tell them apart
_NOTABLE = 0.1  # of the rows, or of the watched class, for unseen ones to matter
_UNFORETOLD, _ALL_BUT = 0.4, 0.95  # shares of a class
_FLOOR, _EVIDENCE = 0.2, 5  # of the labelled share just above; in nats
_ROWS, _FOLDS = 10_000, 3


def coverage_by_features(recipe: Recipe, rows: LabelledRows, labels: Ints, *, is_strict: bool) -> Coverage:
    """`labels` are those of the first rows of `rows.everyone`. To be strict is to want a clear sign of a sample."""
    assert rows.everyone is not None
    has_label = labels != NO_LABEL
    complete = Coverage.complete(has_label)
    if min(has_label.sum(), np.sum(~has_label)) < _FEWEST:
        return complete
    bounds = np.array(steady_runs(has_label, times := rows.everyone.times[: len(labels)]))
    shares = np.repeat(np.add.reduceat(has_label * 1.0, bounds[:-1]) / np.diff(bounds), np.diff(bounds))
    mixed = np.flatnonzero((shares > 0) & (shares < 1))  # the others say nothing of who gets a label
    if min(has_label[mixed].sum(), np.sum(~has_label[mixed])) < _FEWEST:
        return complete
    models = SideModels.of(recipe, rows.features, rows.everyone.rows[: len(labels)])
    chances = _chances_of_a_label(models, has_label * 1, mixed)
    likely = chances > np.median(chances[mixed][has_label[mixed]]) / 2
    watched, thin = recipe.costs.watched, mixed[has_label[mixed] & ~likely[mixed]]
    news = _bad_news(models, labels, np.flatnonzero(has_label & likely), thin, watched)
    coverage = coverage_of(Decided(times, labels, likely, chances), watched, news)
    in_doubt = (shares > 0) & (1 - shares > np.mean(~has_label[mixed]) / 2)
    if is_strict and not coverage.unseen and _has_no_floor(chances[in_doubt], has_label[in_doubt]):
        coverage = Coverage(complete.weights, in_doubt, in_doubt & ~has_label, Unseen(passed=True))
    if not coverage.unseen or coverage.unseen.is_bad_news:
        return coverage
    # A few rows of an odd kind do no harm, unless they look like the watched class.
    unseen, known = coverage.is_unseen[coverage.one_sided], np.flatnonzero(has_label)
    risks = models.probabilities(
        Logistic(), watched[labels] * 1, known, np.flatnonzero(coverage.one_sided), _ROWS
    )[:, 1]
    if unseen.mean() > _NOTABLE or risks[unseen].sum() > _NOTABLE * risks.sum():
        return coverage
    return replace(complete, weights=coverage.weights)


def _has_no_floor(chances: Floats, has_label: Mask) -> bool:
    """Random checks reach even the least likely rows. The models' own errors, which look like checks, do not."""
    *cuts, top = np.quantile(chances[~has_label], [0.1, 0.2, 0.4, 0.6, 0.8])
    for cut in cuts:
        low, high = (
            np.array([has_label[own].sum(), own.sum()])
            for own in (chances <= cut, (cut < chances) & (chances <= top))
        )
        if low[0] * high[1] < _FLOOR * high[0] * low[1] and evidence_of_change(low, high) > _EVIDENCE:
            return True
    return False


def _bad_news(models: SideModels, labels: Ints, usual: Ints, thin: Ints, watched: Mask) -> Mask:
    """The class, if any, that rows which seldom get a label have far more often than their features would have it.

    Declined applicants are mostly bad as well, but the approved ones foretell that.
    """
    if not (len(thin) and len(usual)):
        return watched
    code = int(np.bincount(labels[thin]).argmax())
    is_code = labels == code
    expected = models.probabilities(Logistic(), is_code * 1, usual, thin[:: len(thin) // _ROWS + 1], _ROWS)[
        :, 1
    ].mean()
    if watched[code]:
        is_news = is_code[thin].mean() - expected > _UNFORETOLD or is_code[usual].mean() > _ALL_BUT
    else:  # where it is most of the labels, nothing else has shown that it is the bad class
        is_news = is_code[usual].mean() - expected > _UNFORETOLD / 2
    return np.asarray((watched if watched[code] else np.arange(len(watched)) == code) & is_news)


def _chances_of_a_label(models: SideModels, has_label: Ints, learnt: Ints) -> Floats:
    """Each row's is from models that did not learn it. A line suits a score's threshold, and trees suit rules."""
    odds, folds = np.zeros(len(has_label)), np.random.default_rng(0).integers(_FOLDS, size=len(has_label))
    for fold in range(_FOLDS):
        train, test = learnt[folds[learnt] != fold], np.flatnonzero(folds == fold)
        for learner in (Logistic(), _LongBoost()):
            chances = models.probabilities(learner, has_label, train, test, _ROWS)[:, 1]
            odds[test] += logit(chances.clip(1e-9, 1 - 1e-9)) / 2
    return np.asarray(expit(odds))


class _LongBoost(Boost):
    """Whoever chose the labels followed a rule with no noise, which takes more trees than a class does."""

    def fit(
        self, examples: Examples, shared: Binned, rows: Ints, weights: Floats | None, seed: int
    ) -> BoostModel:
        return shared.grown(rows, weights, seed, rounds=120)
