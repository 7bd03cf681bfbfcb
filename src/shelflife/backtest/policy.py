"""What to train: the mix of models and memories that predicted best going forward."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np

from shelflife._support.arrays import Floats, Mask
from shelflife.backtest.engine import Split
from shelflife.backtest.forward import ForwardTests, Trial
from shelflife.backtest.lineup import LEAST_DOUBT, Memory
from shelflife.backtest.mixing import least_squares_mix
from shelflife.backtest.operating_point import fit_recalibration
from shelflife.backtest.promise import Cutoff, set_cutoff
from shelflife.data.spans import Span
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import Pooling, Recalibration
from shelflife.learners.base import Model, Part

PolicyKind = Literal["all", "decay", "window", "blend"]

MIX_HALF_LIFE, _CALIBRATION_HALF_LIFE = 0.4, 0.25  # of the evidence, as shares of the history
# Leaving "all history" must save one standard error, and more than averaging saves on a steady stream.
_LEAST_GAIN = 0.025
_PIECES = 4


@dataclass(frozen=True)
class Member:
    """One model of a policy. `span` is its window or half-life, and None for all history."""

    kind: Literal["all", "decay", "window"]
    span: Span | None
    weight: float
    part: Part | None = None  # which of the default learner's models it is
    left_out: tuple[str, ...] = ()  # the columns that it does without, because they mostly tell the date
    loss: float | None = None  # alone, in the forward tests; None if it was dropped after the early ones
    earned: float | None = None  # by how much the blend's loss in those tests rises without it


@dataclass(frozen=True)
class Policy:
    """What a model is trained on, and how its probabilities are corrected."""

    kind: PolicyKind
    members: tuple[Member, ...]
    recalibration: Recalibration
    threshold: float | None = None  # under a limit: the probability of its class above which a row is flagged
    pooling: Pooling = "probabilities"
    loss: float | None = None  # in the forward tests, which also chose these weights
    unused: tuple[Member, ...] = ()  # tried, and given no weight


@dataclass(frozen=True, eq=False)
class Choice:
    mix: Floats  # a weight for each memory
    recalibration: Recalibration
    is_clear: bool = False  # whether recent rows did better than the default by more than chance

    def predictions(self, trial: Trial) -> Predictions:
        return trial.blended(self.mix, self.recalibration)


class PolicySearch:
    """Chooses at any point in history, from the forward predictions whose labels had arrived by then."""

    def __init__(self, forward: ForwardTests) -> None:
        self.forward, self.study = forward, forward.study
        self._count = len(forward.memories)
        self.plain = np.array([memory.is_plain for memory in forward.memories])
        # Without evidence: all history, or all since a change. A blend is drawn toward that, or the long memories.
        self._prior = np.array(
            [own.start if forward.since else own.kind != "window" for own in forward.memories], bool
        )
        self._default = np.eye(self._count)[(self._prior & self.plain).argmax()]
        self._products: dict[tuple[int, int], Floats] = {}
        self._losses: dict[bytes, float] = {}

    @cached_property
    def final(self) -> Choice:
        return self._choose(self.forward.trials)

    @cached_property
    def choices(self) -> list[Choice]:
        """For each trial, what would have been shipped at its origin."""
        return [self._choose(self.evidence(trial)) for trial in self.forward.trials]

    @cached_property
    def policy(self) -> Policy:
        forward, mix = self.forward, self.final.mix
        tried = [
            self._member(memory) for memory in dict.fromkeys([*forward.lineup.memories, *forward.memories])
        ]
        members = tuple(member for member in tried if member.weight)
        return Policy(
            members[0].kind if len(members) == 1 else "blend",
            members,
            self.final.recalibration,
            self.cutoff.threshold if self.cutoff else None,
            forward.lineup.pooling,
            self._loss(mix),
            tuple(member for member in tried if not member.weight),
        )

    @cached_property
    def cutoff(self) -> Cutoff | None:
        if (limit := self.study.recipe.limit) is None:
            return None
        return set_cutoff(self.forward, self.final.mix, limit)

    @cached_property
    def tests(self) -> list[Predictions]:
        """Each trial's rows, as decided by the final policy. So a change that it has absorbed counts as mended."""
        return self.cutoff.tests if self.cutoff else list(map(self.final.predictions, self.forward.trials))

    def replayed(self) -> list[Predictions]:
        """Each trial's rows, as predicted by what would have been shipped at its origin."""
        return [
            choice.predictions(trial) for trial, choice in zip(self.forward.trials, self.choices, strict=True)
        ]

    def train(self) -> list[Model]:
        """The policy's members, trained on all that is known."""
        return self.forward.backtest.train(
            list(map(self._on_everything, compress(self.forward.memories, self.final.mix)))
        )

    def evidence(self, at: Trial) -> list[Trial]:
        known = self.forward.known_at(at.origin)
        return [trial.before(known) for trial in self.forward.trials if trial.origin < known]

    def blend(self, trials: list[Trial], among: Mask) -> Floats:
        """The mix of some memories that has the least Brier score, recent trials counting more."""
        mix = (self._prior & among) / np.count_nonzero(self._prior & among)
        if trials:
            mix[among] = least_squares_mix(
                self._pieces(trials).sum(axis=0)[np.ix_(among, among)],
                mix[among],
                self.forward.lineup.shrinkage,
            )
        return np.asarray(mix)

    def _choose(self, trials: list[Trial]) -> Choice:
        lineup, everything = self.forward.lineup, np.ones(self._count, dtype=bool)
        if not trials or self.study.too_few:
            return Choice(self.blend([], everything) if lineup.is_mixed else self._default, Recalibration())
        blendable = self.forward.backtest.learner.blendable
        pieces = self._pieces(trials)
        mix = (
            self.blend(trials, self.plain)
            if blendable
            else np.eye(self._count)[pieces.sum(axis=0).diagonal().argmin()]
        )
        by_default = pieces @ self._default @ self._default
        gains = by_default - pieces @ mix @ mix
        noise = np.sqrt(np.sum((gains - gains.mean()) ** 2))
        is_clear = bool(gains.sum() > max(_LEAST_GAIN * by_default.sum(), noise))
        # Unlike models gain from a mean even where nothing moves. So does a limit's threshold, in a tail of the scores.
        if lineup.is_mixed:
            mix = self.blend(trials, everything)
        elif not (is_clear or (blendable and self.study.recipe.limit)):
            mix = self._default
        if self.study.recipe.limit:
            return Choice(mix, Recalibration(), is_clear)
        pace = self.forward.pace
        recalibration = fit_recalibration(
            [trial.blended(mix) for trial in trials],
            self.study.typical_stakes,
            self.forward.recency(trials, _CALIBRATION_HALF_LIFE * pace),
            max(lineup.doubt * pace, LEAST_DOUBT),
            fixed_slope=not blendable,
        )
        return Choice(mix, recalibration, is_clear)

    def _member(self, memory: Memory) -> Member:
        forward, mix = self.forward, self.final.mix
        part = memory.part or (Part("trees") if forward.lineup.is_mixed else None)
        member = Member(memory.kind, forward.span(memory), 0.0, part)
        if memory not in forward.memories:
            return member
        alone = np.eye(self._count)[forward.memories.index(memory)]
        if not (weight := float(mix @ alone)):
            return replace(member, loss=self._loss(alone))
        without, whole = self._loss(mix * (1 - alone)) if weight < 1 else None, self._loss(mix)
        return replace(
            member,
            weight=weight,
            left_out=forward.backtest.left_out(self._on_everything(memory)),
            loss=self._loss(alone),
            earned=None if without is None or whole is None else without - whole,
        )

    def _loss(self, mix: Floats) -> float | None:
        """Over the forward tests, recent ones counting more as they do for the weights."""
        if not (trials := self.forward.trials):
            return None
        if (key := mix.tobytes()) not in self._losses:
            losses = [trial.blended(mix / mix.sum(), self.final.recalibration).loss for trial in trials]
            self._losses[key] = float(np.average(losses, weights=self.forward.recency(trials, MIX_HALF_LIFE)))
        return self._losses[key]

    def _on_everything(self, memory: Memory) -> Split:
        everything = np.arange(len(self.study))
        return self.forward.split(memory, everything, everything[:0])

    def _pieces(self, trials: list[Trial]) -> Floats:
        """For short runs of rows, the matrix P for which `mix @ P @ mix` is their weighted Brier score."""
        recency = self.forward.recency(trials, MIX_HALF_LIFE * self.forward.pace)
        return np.concatenate(
            [weight * self._residual_products(trial) for weight, trial in zip(recency, trials, strict=True)]
        )

    def _residual_products(self, trial: Trial) -> Floats:
        key = (trial.origin, len(trial.predictions[0]))
        if key not in self._products:
            residuals = np.stack([own.residuals * np.sqrt(own.weights)[:, None] for own in trial.predictions])
            pieces = (piece.reshape(self._count, -1) for piece in np.array_split(residuals, _PIECES, axis=1))
            self._products[key] = np.array([piece @ piece.T for piece in pieces])
        return self._products[key]
