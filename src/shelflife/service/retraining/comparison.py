"""Set a candidate against the active model, on recent rows."""

from dataclasses import replace

import numpy as np

from shelflife._support.arrays import Mask
from shelflife.data.folds import group_codes
from shelflife.evaluation.amounts import filled
from shelflife.evaluation.monitoring import gains, strain_of
from shelflife.evaluation.predictions import Predictions
from shelflife.model.trained import TrainedModel
from shelflife.service.messages import Comparison
from shelflife.service.registry import Served
from shelflife.service.retraining.rows import LoggedRows
from shelflife.service.stored_rows import usable_amounts

FEWEST_TO_UPDATE, FEWEST_TO_TEST = 100, 200  # labels that the active model has not seen
_LEVEL, _LEVEL_IF_STALE = 0.025, 0.1
_LEAST_GAIN, _LEAST_HARM = 0.02, 0.1


def split(rows: LoggedRows, served: Served, most: int) -> tuple[Mask, Mask]:
    """Rows to train on, and rows to test on: the newer half of those that the active model never saw."""
    fresh = rows.later_than(served)
    start = int(np.flatnonzero(fresh)[-min(int(fresh.sum()) // 2, most)])
    # Equal times stay together, unless that leaves the candidate no new row to learn from.
    edge = rows.timeline.edge_before(start)
    later = np.arange(len(rows)) >= (edge if fresh[:edge].any() else start)
    test = later & fresh
    train = ~later | (rows.facts["seq"].to_numpy() == 0)
    roles = served.recipe.roles
    if not roles.groups_recur and (groups := rows.column(roles.group)) is not None:
        codes = group_codes(groups, len(rows))
        test &= ~np.isin(codes, codes[train])
    return train, test


def compare(active: TrainedModel, candidate: TrainedModel, test: LoggedRows, margin: float) -> Comparison:
    recipe, stated = active.recipe, test.column(active.recipe.roles.amount)
    amounts = None if stated is None else filled(usable_amounts(stated), recipe.typical_amount or 1.0)

    def predictions(model: TrainedModel) -> Predictions:
        decisions = model.decide(
            model.inputs(test.table), amounts if recipe.roles.amount_known else None, margin
        )
        return model.predictions(decisions, test.codes, test.facts["seq"].to_numpy())

    old, new = predictions(active), predictions(candidate)
    paid = old.amounts if amounts is None else amounts  # both pay the same prices
    old, new = (replace(own, amounts=paid, assumed_amounts=old.assumed_amounts) for own in (old, new))
    mends = False
    if limit := recipe.limit:
        (before, is_broken), (after, _) = strain_of(old, limit), strain_of(new, limit)
        mends = is_broken and (after or 0) - limit.bound < ((before or 0) - limit.bound) / 2
        # A threshold that ignores the limit has a low price, so prices are compared where both just meet it.
        old, new = old.at_best_threshold(), new.at_best_threshold()
    in_cost, in_score = gains(old, new)
    return Comparison(len(test), old.loss, new.loss, in_cost.p_value, in_score.p_value, mends)


def candidate_wins(comparison: Comparison, *, is_stale: bool) -> bool:
    """A sound model gives way only to a clear saving. A stale one has evidence against it already."""
    if comparison.mends_limit:  # unless it ranks the rows clearly worse
        return comparison.p_value < 1 - _LEVEL or comparison.candidate_loss <= comparison.active_loss
    if is_stale:  # a few costly errors say little, so better probabilities count as well
        is_better = min(comparison.p_value, comparison.brier_p_value) < _LEVEL_IF_STALE
        return is_better and comparison.candidate_loss <= comparison.active_loss
    is_worth_it = comparison.candidate_loss < (1 - _LEAST_GAIN) * comparison.active_loss
    return is_worth_it and comparison.p_value < _LEVEL


def is_clearly_worse(comparison: Comparison) -> bool:
    is_much = comparison.candidate_loss > (1 + _LEAST_HARM) * comparison.active_loss
    return is_much and comparison.p_value > 1 - _LEVEL
