"""What history to train on: the mix of memories that predicted best going forward."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.optimize import nnls

from shelflife._support.arrays import Floats
from shelflife.backtest.forward import ForwardTests, Trial
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.operating_point import fit_recalibration
from shelflife.backtest.promise import Cutoff, set_cutoff
from shelflife.data.spans import Span
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.recalibration import Recalibration
from shelflife.learners.base import Model

PolicyKind = Literal["all", "decay", "window", "blend"]

_MIX_HALF_LIFE, _CALIBRATION_HALF_LIFE = 0.4, 0.25  # of the evidence, as shares of the history
_SHRINKAGE = 0.1
# Leaving "all history" must save one standard error, and more than averaging saves on a steady stream.
_LEAST_GAIN = 0.025
_PIECES = 4
_NEGLIGIBLE = 0.05


@dataclass(frozen=True)
class Member:
    """One model of a policy. `span` is its window or half-life, and None for all history."""

    kind: Literal["all", "decay", "window"]
    span: Span | None
    weight: float


@dataclass(frozen=True)
class Policy:
    """What a model is trained on, and how its probabilities are corrected."""

    kind: PolicyKind
    members: tuple[Member, ...]
    recalibration: Recalibration
    threshold: float | None = None  # under a limit: the probability of its class above which a row is flagged


@dataclass(frozen=True, eq=False)
class Choice:
    mix: Floats  # a weight for each memory
    recalibration: Recalibration
    is_clear: bool = False  # whether the mix did better than the default by more than chance

    def predictions(self, trial: Trial) -> Predictions:
        return trial.blended(self.mix, self.recalibration)


class PolicySearch:
    """Chooses at any point in history, from the forward predictions whose labels had arrived by then."""

    def __init__(self, forward: ForwardTests) -> None:
        self.forward, self.study = forward, forward.study
        self._count = len(forward.memories)
        # Without evidence: all history, or all since a change. A blend is drawn toward that, or the long memories.
        self._default = np.eye(self._count)[-1 if forward.since else 0]
        self._prior = (
            self._default if forward.since else np.array([m.kind != "window" for m in forward.memories]) / 3
        )
        self._products: dict[tuple[int, int], Floats] = {}

    @cached_property
    def final(self) -> Choice:
        return self._choose(self.forward.trials)

    @cached_property
    def choices(self) -> list[Choice]:
        """For each trial, what would have been shipped at its origin."""
        return [self._choose(self.evidence(trial)) for trial in self.forward.trials]

    @cached_property
    def policy(self) -> Policy:
        weighted = zip(self.forward.memories, self.final.mix.tolist(), strict=True)
        members = tuple(Member(m.kind, self.forward.span(m), weight) for m, weight in weighted if weight)
        return Policy(
            members[0].kind if len(members) == 1 else "blend",
            members,
            self.final.recalibration,
            self.cutoff.threshold if self.cutoff else None,
        )

    @cached_property
    def cutoff(self) -> Cutoff | None:
        if (limit := self.study.recipe.limit) is None:
            return None
        shuffled = KFolds.of(self.forward.backtest).at_random(range(1), "forecast")[0]
        return set_cutoff(self.forward, self.final.mix, limit, shuffled)

    def replayed(self) -> list[Predictions]:
        """Each trial's rows, as predicted by what would have been shipped at its origin."""
        return [
            choice.predictions(trial) for trial, choice in zip(self.forward.trials, self.choices, strict=True)
        ]

    def train(self) -> list[Model]:
        """The policy's members, trained on all that is known."""
        everything = np.arange(len(self.study))
        used = [
            memory for memory, weight in zip(self.forward.memories, self.final.mix, strict=True) if weight
        ]
        return self.forward.backtest.train([self.forward.split(m, everything, everything[:0]) for m in used])

    def evidence(self, at: Trial) -> list[Trial]:
        known = self.forward.known_at(at.origin)
        return [trial.before(known) for trial in self.forward.trials if trial.origin < known]

    def blend(self, trials: list[Trial]) -> Floats:
        """The mix of least Brier score, recent trials counting more."""
        if not trials:
            return np.asarray(self._prior)
        products = self._pieces(trials).sum(axis=0)
        products /= self._prior @ products @ self._prior + 1e-300
        root = np.linalg.cholesky(products + _SHRINKAGE * np.eye(self._count))
        heavy = 1e3  # makes the last equation, that the weights sum to one, all but exact
        mix = nnls(
            np.vstack([root.T, np.full(self._count, heavy)]),
            np.append(np.linalg.solve(root, _SHRINKAGE * self._prior), heavy),
        )[0]
        mix[mix < _NEGLIGIBLE] = 0
        return np.asarray(mix / mix.sum())

    def _choose(self, trials: list[Trial]) -> Choice:
        if not trials or self.study.too_few:
            return Choice(self._default, Recalibration())
        blendable = self.forward.backtest.learner.blendable
        pieces = self._pieces(trials)
        mix = self.blend(trials) if blendable else np.eye(self._count)[pieces.sum(axis=0).diagonal().argmin()]
        by_default = pieces @ self._default @ self._default
        gains = by_default - pieces @ mix @ mix
        noise = np.sqrt(np.sum((gains - gains.mean()) ** 2))
        is_clear = bool(gains.sum() > max(_LEAST_GAIN * by_default.sum(), noise))
        if (
            self.study.recipe.limit
        ):  # its threshold lies in a tail of the scores, which any mean of models steadies
            return Choice(mix if is_clear or blendable else self._default, Recalibration(), is_clear)
        mix = mix if is_clear else self._default
        recalibration = fit_recalibration(
            [trial.blended(mix) for trial in trials],
            self.study.typical_stakes,
            self.forward.recency(trials, _CALIBRATION_HALF_LIFE),
            fixed_slope=not blendable,
        )
        return Choice(mix, recalibration, is_clear)

    def _pieces(self, trials: list[Trial]) -> Floats:
        """For short runs of rows, the matrix P for which `mix @ P @ mix` is their weighted Brier score."""
        recency = self.forward.recency(trials, _MIX_HALF_LIFE)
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
