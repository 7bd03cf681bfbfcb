"""Is the candidate better than the active model, on recent rows that neither was trained on?"""

import numpy as np
from scipy.special import stdtr

from shelflife.adaptive import AdaptiveClassifier
from shelflife.arrays import Floats, Mask
from shelflife.service.messages import Comparison
from shelflife.service.retraining.evidence import Evidence, groups_of
from shelflife.service.served import Served
from shelflife.timeline.order import Timeline

FEWEST_LABELS = 200  # that the active model has not seen
_BLOCKS = 12
_LEVEL = 0.025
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
    """A paired one-sided t-test over blocks of time: neighbouring rows are too alike to count singly."""
    amounts = active.decider_.amounts(active.decider_.inputs(test.table))

    def costs(model: AdaptiveClassifier) -> Floats:
        decider = model.decider_
        decisions = decider.decide(decider.inputs(test.table), margin=margin)
        return active.decider_.costs.incurred(test.codes, decisions.codes, amounts)

    old, new = costs(active), costs(candidate)
    gains = np.array([block.mean() for block in np.array_split(old - new, _BLOCKS)])
    error = max(gains.std(ddof=1) / np.sqrt(_BLOCKS), 1e-12)
    p_value = float(stdtr(_BLOCKS - 1, -gains.mean() / error))
    return Comparison(len(test), float(old.mean()), float(new.mean()), p_value)


def candidate_wins(comparison: Comparison) -> bool:
    is_worth_it = comparison.candidate_loss < (1 - _LEAST_GAIN) * comparison.active_loss
    return is_worth_it and comparison.p_value < _LEVEL
