"""Is the candidate better than the active model, on recent rows that neither was trained on?"""

import numpy as np
from scipy.special import stdtr

from shelflife._support.arrays import Floats, Mask
from shelflife.adaptive import AdaptiveClassifier
from shelflife.data.timeline import Timeline
from shelflife.learners.base import reweighted
from shelflife.service.messages import Comparison
from shelflife.service.retraining.rows import Evidence, groups_of
from shelflife.service.served import Served

FEWEST_LABELS = 200  # that the active model has not seen
_BLOCKS = 12
_LEVEL, _LEVEL_IF_STALE = 0.025, 0.1
_LEAST_GAIN = 0.02


def split(evidence: Evidence, served: Served, most: int) -> tuple[Mask, Mask]:
    """Rows to train on, and rows to test on: the newer half of those that the active model never saw."""
    fresh = evidence.facts["seq"].to_numpy() > served.seen_through
    start = int(np.flatnonzero(fresh)[-min(int(fresh.sum()) // 2, most)])
    # Equal times stay together, unless that leaves the candidate no new row to learn from.
    edge = Timeline.of(evidence.times, len(evidence)).edge_before(start)
    later = np.arange(len(evidence)) >= (edge if fresh[:edge].any() else start)
    test = later & fresh
    train = ~later | (evidence.facts["seq"].to_numpy() == 0)
    if (groups := groups_of(evidence, served.original.columns_.group)) is not None:
        apart = test & ~np.isin(groups.to_numpy(), groups.to_numpy()[train])
        if apart.sum() >= test.sum() / 2:  # otherwise the groups recur, as they will in service
            test = apart
    return train, test


def compare(
    active: AdaptiveClassifier, candidate: AdaptiveClassifier, test: Evidence, margin: float
) -> Comparison:
    costs, amounts = active.decider_.costs, active.decider_.amounts(active.decider_.inputs(test.table))
    stakes, truth = costs.stakes(len(test), amounts), np.eye(len(costs.matrix))[test.codes]

    def losses(model: AdaptiveClassifier) -> tuple[Floats, Floats]:
        """Each row's cost, and its Brier score with the classes weighted by what their errors cost."""
        decisions = model.decider_.decide(model.decider_.inputs(test.table), margin=margin)
        errors = ((reweighted(decisions.probabilities, stakes) - truth) ** 2).sum(axis=1)
        return costs.incurred(test.codes, decisions.codes, amounts), errors * (stakes * truth).sum(axis=1)

    (old, old_scores), (new, new_scores) = losses(active), losses(candidate)
    p_values = _p_value(old - new), _p_value(old_scores - new_scores)
    return Comparison(len(test), float(old.mean()), float(new.mean()), *p_values)


def candidate_wins(comparison: Comparison, *, is_stale: bool) -> bool:
    """A sound model gives way only to a clear saving. A stale one has evidence against it already."""
    if is_stale:  # a few costly errors say little, so better probabilities count as well
        is_better = min(comparison.p_value, comparison.brier_p_value) < _LEVEL_IF_STALE
        return is_better and comparison.candidate_loss <= comparison.active_loss
    is_worth_it = comparison.candidate_loss < (1 - _LEAST_GAIN) * comparison.active_loss
    return is_worth_it and comparison.p_value < _LEVEL


def _p_value(gains: Floats) -> float:
    """A paired one-sided t-test over blocks of time: neighbouring rows are too alike to count singly."""
    means = np.array([block.mean() for block in np.array_split(gains, _BLOCKS)])
    error = max(means.std(ddof=1) / np.sqrt(_BLOCKS), 1e-12)
    return float(stdtr(_BLOCKS - 1, -means.mean() / error))
