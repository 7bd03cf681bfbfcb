"""All history, or only part of it?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shelflife.backtest.forward import MEMORIES
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import Choice, Chooser, Policy, PolicyKind
from shelflife.backtest.scoring import row_losses
from shelflife.data.spans import Span
from shelflife.evaluation.statistics import reach, standard_error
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
class Window:
    """`policy` is what `AdaptiveClassifier` would train. Under "cannot tell" that is all history."""

    advice: PolicyKind | Literal["cannot tell"]
    policy: Policy
    policies: tuple[PolicyResult, ...]
    within_blocks: tuple[BlockCheck, ...]
    next_block: tuple[BlockCheck, ...]


def assess_window(
    chooser: Chooser, kfolds: KFolds, block_counts: Sequence[int], overlap: float, periodic: bool
) -> Window | Unanswered:
    forward, study = chooser.forward, chooser.study
    if len(forward.trials) < 3:
        return Unanswered("Comparing ways to use history needs more distinct times, or a smaller gap.")
    losses = []
    for trial, choice in zip(forward.trials, chooser.choices, strict=True):
        mixes = [*np.eye(len(MEMORIES)), chooser.blend(chooser.evidence(trial))]
        each = (Choice(mix, choice.recalibration).probabilities(trial) for mix in mixes)
        losses.append([study.mean(trial.rows, row_losses(study, trial.rows, p)) for p in each])

    names: list[tuple[PolicyKind, Span | None]] = [(memory.kind, forward.span(memory)) for memory in MEMORIES]
    if forward.backtest.learner.blendable:
        names.append(("blend", None))
    by_policy, policies = np.array(losses).T, []
    for (kind, span), own in zip(names, by_policy, strict=False):
        changes = own - by_policy[0]
        change, margin = float(changes.mean()), reach(len(changes) - 1) * standard_error(changes)
        policies.append(PolicyResult(kind, span, float(own.mean()), change, change - margin, change + margin))

    open_question = min(policy.low for policy in policies) < -_WORTH_FINDING * policies[0].loss
    advice = "cannot tell" if chooser.policy.kind == "all" and open_question else chooser.policy.kind
    checks = check_blocks(kfolds, block_counts, overlap, periodic)
    return Window(advice, chooser.policy, tuple(policies), *checks)
