"""All history, or only part of it?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shelflife.backtest.choice import best_blend
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import Policy, PolicyKind, policy_of
from shelflife.backtest.recent_change import Plan
from shelflife.data.spans import Span
from shelflife.evaluation.statistics import Paired
from shelflife.questions.answers import Unanswered
from shelflife.questions.blocks import BlockCheck, check_blocks

_WORTH_FINDING = 0.1  # a saving of this share of the loss must be ruled out before "all history" is advised


@dataclass(frozen=True)
class PolicyResult:
    """A policy's mean forward loss, and its difference from all history on the same rows (90% interval)."""

    kind: PolicyKind
    span: Span | None
    loss: float
    change: float
    low: float
    high: float


@dataclass(frozen=True)
class WindowAdvice:
    """`policy` is what `AdaptiveClassifier` would train."""

    advice: PolicyKind | Literal["cannot tell"]
    policy: Policy
    policies: tuple[PolicyResult, ...]
    within_blocks: tuple[BlockCheck, ...]
    next_block: tuple[BlockCheck, ...]


def assess_window(
    plan: Plan, kfolds: KFolds, block_counts: Sequence[int], overlap: float, periodic: bool
) -> WindowAdvice | Unanswered:
    forward, record = ForwardTests(kfolds.backtest), plan.tested.record
    if too_few := forward.study.data.too_few:
        return Unanswered(too_few.reason)
    if len(record.tests) < 3:
        return Unanswered("Comparing ways to use history needs more distinct times, or a smaller gap.")
    is_plain, losses = np.array([candidate.is_plain for candidate in record.lineup.candidates]), []
    for test, then in zip(record.tests, plan.tested.replay, strict=True):
        mixes = [*np.eye(len(is_plain))[is_plain], best_blend(then.record, then.objective, is_plain)]
        losses.append([then.loss_with(mix, test) for mix in mixes])

    names: list[tuple[PolicyKind, Span | None]] = [
        (candidate.kind, forward.span(candidate))
        for candidate in record.lineup.candidates
        if candidate.is_plain
    ]
    if record.lineup.is_blendable:
        names.append(("blend", None))
    by_policy, policies = np.array(losses).T, []
    for (kind, span), own in zip(names, by_policy, strict=False):
        changes = Paired(own - by_policy[0], record.overlap)
        change, margin = changes.mean, changes.margin
        policies.append(PolicyResult(kind, span, float(own.mean()), change, change - margin, change + margin))

    open_question = min(result.low for result in policies) < -_WORTH_FINDING * policies[0].loss
    shipped = plan.shipped
    policy = policy_of(shipped, forward, shipped.point.threshold)
    favoured = "blend" if record.lineup.is_mixed or shipped is not plan.tested else policy.kind
    kind = favoured if shipped.is_clear or shipped.record.lineup.since is not None else "all"
    advice = "cannot tell" if kind == "all" and open_question else kind
    checks = check_blocks(kfolds, block_counts, overlap, periodic)
    return WindowAdvice(advice, policy, tuple(policies), *checks)
