"""Set a candidate against the active model, on recent rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.data.folds import apart_from, group_codes, known_before
from shelflife.evaluation.amounts import checked_amounts, filled
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.monitoring import LimitCheck, gains
from shelflife.evaluation.predictions import Predictions
from shelflife.model.trained import TrainedModel
from shelflife.model.training import inputs_at
from shelflife.study.rows import LabelledRows

ShadowVerdict = Literal["better", "worse", "undecided"]

FEWEST_TO_UPDATE, FEWEST_TO_TEST = 100, 200  # labels that the active model has not seen
_WHOLE = 0.9  # of the rows that the active model learnt from
_LEVEL, _LEVEL_IF_STALE = 0.025, 0.1
_LEAST_GAIN, _LEAST_HARM = 0.02, 0.1


class Comparison(Struct):
    """The mean cost per row of both models, on the same recent rows that the active one was not trained on."""

    rows: int
    active_loss: float
    candidate_loss: float
    p_value: Annotated[float, Meta(description="Of a paired test that the candidate costs less.")]
    brier_p_value: Annotated[float, Meta(description="The same for its cost-weighted Brier score.")]
    mends_limit: Annotated[
        bool, Meta(description="The active model broke the limit, and the candidate far less.")
    ] = False
    held_out: Annotated[bool, Meta(description="Whether the candidate was not trained on them either.")] = (
        True
    )


def must_prove_itself(active: TrainedModel, rows: LabelledRows) -> bool:
    """A candidate has the benefit of the doubt only if it knows all that the active model does, and more."""
    shares = len(rows.labels) / active.data.rows, float(rows.class_totals.sum()) / active.data.volume
    return not active.forecast or min(shares) < _WHOLE


def held_out(active: TrainedModel, rows: LabelledRows, is_unseen: Mask, most: int) -> tuple[Ints, Ints]:
    """Positions to train a candidate on, and to test it on: the newer half of those that the active model never saw.

    The candidate gets only the labels that had arrived when the test began.
    """
    timeline, recipe = rows.timeline, active.recipe
    gap = active.data.as_measured(recipe.settings.gap, timeline.unit)
    unseen: Ints = np.flatnonzero(is_unseen[timeline.rows])
    unseen = unseen[unseen >= timeline.ahead(0, gap)] if gap.length else unseen
    if len(unseen) < 2:
        return unseen[:0], unseen[:0]
    start = int(unseen[-min(len(unseen) // 2, most)])
    # Equal times stay together, unless that leaves the candidate no new row to learn from.
    start = edge if (edge := timeline.edge_before(start)) > unseen[0] else start
    train, test = known_before(timeline, start, len(timeline), gap, None), unseen[unseen >= start]
    if rows.groups is not None and not recipe.roles.groups_recur:
        test = apart_from(test, train, group_codes(rows.groups[timeline.rows], len(timeline)))
    return train, test


def compare(active: TrainedModel, candidate: TrainedModel, test: LabelledRows, margin: float) -> Comparison:
    old, new, amounts = side_by_side(active, candidate, test, margin)
    return compared(old, new, active.recipe.limits, amounts)


def side_by_side(
    active: TrainedModel, candidate: TrainedModel, test: LabelledRows, margin: float
) -> tuple[Predictions, Predictions, Floats | None]:
    """What each model decides, and the amounts as they turned out."""
    recipe, amounts = active.recipe, None
    if test.amounts is not None:
        amounts = filled(
            checked_amounts(test.amounts[test.timeline.rows], "amounts"), recipe.typical_amount or 1.0
        )

    def predictions(model: TrainedModel) -> Predictions:
        known = amounts if recipe.roles.amount_known else None
        decisions = model.decide(inputs_at(model, test, test.timeline), known, margin)
        return model.predictions(decisions, test.labels, test.timeline.times, test.weights)

    return predictions(active), predictions(candidate), amounts


def compared(
    old: Predictions, new: Predictions, limits: Sequence[Limit], amounts: Floats | None = None
) -> Comparison:
    paid, mends = old.amounts if amounts is None else amounts, False  # both pay the same prices
    old, new = (replace(table, amounts=paid, assumed_amounts=old.assumed_amounts) for table in (old, new))
    for limit in limits[:1]:
        before, after = (LimitCheck.of_table(limit, table) for table in (old, new))
        mends = before.is_broken and after.excess < before.excess / 2
        # A threshold that ignores the limit has a low price, so prices are compared where both just meet it.
        old, new = old.at_best_threshold(), new.at_best_threshold()
    in_cost, in_score = gains(old, new)
    return Comparison(len(old), old.loss, new.loss, in_cost.p_value, in_score.p_value, mends)


def candidate_wins(comparison: Comparison, *, is_stale: bool) -> bool:
    """A sound model gives way only to a clear saving. A stale one has evidence against it already."""
    if comparison.mends_limit:  # unless it ranks the rows clearly worse
        return comparison.p_value < 1 - _LEVEL or comparison.candidate_loss <= comparison.active_loss
    if is_stale:  # a few costly errors say little, so better probabilities count as well
        is_better = min(comparison.p_value, comparison.brier_p_value) < _LEVEL_IF_STALE
        return is_better and comparison.candidate_loss <= comparison.active_loss
    is_worth_it = comparison.candidate_loss < (1 - _LEAST_GAIN) * comparison.active_loss
    return is_worth_it and comparison.p_value < _LEVEL


def verdict_of(comparison: Comparison | None, *, is_stale: bool = False) -> ShadowVerdict:
    if comparison is None or comparison.rows < FEWEST_TO_UPDATE:
        return "undecided"
    if candidate_wins(comparison, is_stale=is_stale):
        return "better"
    is_dearer = comparison.candidate_loss > (1 + _LEAST_GAIN) * comparison.active_loss
    return "worse" if is_dearer and comparison.p_value > 1 - _LEVEL else "undecided"


def is_clearly_worse(comparison: Comparison) -> bool:
    is_much = comparison.candidate_loss > (1 + _LEAST_HARM) * comparison.active_loss
    return is_much and comparison.p_value > 1 - _LEVEL
