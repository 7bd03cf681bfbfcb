"""All history, or only part of it?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import Policy, PolicyKind, PolicySearch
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
    search: PolicySearch, kfolds: KFolds, block_counts: Sequence[int], overlap: float, periodic: bool
) -> WindowAdvice | Unanswered:
    forward = search.forward
    if too_few := search.study.too_few:
        return Unanswered(too_few.reason)
    if len(forward.trials) < 3:
        return Unanswered("Comparing ways to use history needs more distinct times, or a smaller gap.")
    losses = []
    for trial, choice in zip(forward.trials, search.choices, strict=True):
        mixes = [
            *np.eye(len(forward.memories))[search.plain],
            search.blend(search.evidence(trial), search.plain),
        ]
        losses.append([trial.blended(mix, choice.recalibration).loss for mix in mixes])

    names: list[tuple[PolicyKind, Span | None]] = [
        (memory.kind, forward.span(memory)) for memory in forward.memories if memory.is_plain
    ]
    if forward.backtest.learner.blendable:
        names.append(("blend", None))
    by_policy, policies = np.array(losses).T, []
    for (kind, span), own in zip(names, by_policy, strict=False):
        changes = Paired(own - by_policy[0])
        change, margin = changes.mean, changes.margin
        policies.append(PolicyResult(kind, span, float(own.mean()), change, change - margin, change + margin))

    open_question = min(policy.low for policy in policies) < -_WORTH_FINDING * policies[0].loss
    favoured = "blend" if forward.lineup.is_mixed else search.policy.kind
    kind = favoured if search.final.is_clear or forward.since else "all"
    advice = "cannot tell" if kind == "all" and open_question else kind
    checks = check_blocks(kfolds, block_counts, overlap, periodic)
    return WindowAdvice(advice, search.policy, tuple(policies), *checks)
