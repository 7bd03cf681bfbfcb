"""The account of a choice that users see: what is trained, and how its probabilities are corrected."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.backtest.choice import Choice
from shelflife.backtest.forward import ForwardTests
from shelflife.data.spans import Span
from shelflife.evaluation.limits import Threshold
from shelflife.evaluation.recalibration import Pooling, Recalibration
from shelflife.learners.base import Part

PolicyKind = Literal["all", "decay", "window", "blend"]


@dataclass(frozen=True)
class Member:
    """One model of a policy. `span` is its window or half-life, and None for all history."""

    kind: Literal["all", "decay", "window"]
    span: Span | None
    weight: float
    part: Part | None = None  # which of the default learner's models it is
    left_out: tuple[str, ...] = ()  # the columns that it does without, because they mostly tell the date
    loss: float | None = None  # alone, in the forward tests
    earned: float | None = None  # by how much the blend's loss in those tests rises without it


@dataclass(frozen=True)
class Policy:
    """What a model is trained on, and how its probabilities are corrected."""

    kind: PolicyKind
    members: tuple[Member, ...]
    recalibration: Recalibration
    threshold: float | None = None  # under a limit: the probability of its class above which a row is flagged
    tie_share: float = 1.0  # of the rows with that very probability
    pooling: Pooling = "probabilities"
    loss: float | None = None  # in the forward tests, which also chose these weights
    unused: tuple[Member, ...] = ()  # tried, and given no weight


def policy_of(choice: Choice, forward: ForwardTests, threshold: Threshold | None) -> Policy:
    record, mix = choice.record, choice.mix

    def loss_with(weights: Floats) -> float | None:
        if not (record.tests and weights.any()):
            return None
        return float(
            np.average([choice.loss_with(weights, test) for test in record.tests], weights=record.recency())
        )

    loss, tried = loss_with(mix), []
    for candidate, weight, alone in zip(
        record.lineup.candidates, mix.tolist(), np.eye(len(mix)), strict=True
    ):
        without = loss_with(mix * (1 - alone)) if weight else None
        member = Member(
            candidate.kind,
            forward.span(candidate),
            weight,
            candidate.part or (Part("trees") if record.lineup.is_mixed else None),
            forward.backtest.left_out(forward.final_split(candidate)) if weight else (),
            loss_with(alone),
            None if without is None or loss is None else without - loss,
        )
        tried.append(member)
    members = tuple(member for member in tried if member.weight)
    return Policy(
        members[0].kind if len(members) == 1 else "blend",
        members,
        choice.point.recalibration,
        threshold.value if threshold else None,
        threshold.tie_share if threshold else 1.0,
        record.lineup.pooling,
        loss,
        tuple(member for member in tried if not member.weight),
    )
