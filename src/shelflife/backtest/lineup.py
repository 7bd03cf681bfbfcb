"""The models that a policy is blended from."""

from dataclasses import dataclass
from typing import Literal

from shelflife.evaluation.recalibration import Pooling
from shelflife.learners.base import Learner, Part

LEAST_DOUBT = 4.0


@dataclass(frozen=True)
class Memory:
    """One way to use history. `share` of its rows is the window's length, or the half-life of a row's weight."""

    kind: Literal["all", "decay", "window"]
    share: float = 1.0
    start: int | None = None  # of a window that reaches back to a change, whatever its length
    part: Part | None = None  # what is trained, if not the learner's plain model

    @property
    def is_plain(self) -> bool:
        """Such models differ in their memories alone, so they can say what history is worth."""
        return self.part is None or self.part.model == "trees"


@dataclass(frozen=True)
class Lineup:
    memories: tuple[Memory, ...]  # the first is the plain model on all history
    after_a_change: tuple[Part | None, ...] = (None,)
    pooling: Pooling = "probabilities"
    doubt: float = LEAST_DOUBT  # of a correction to the probabilities: before any evidence, 1 / its variance
    shrinkage: float = 0.1  # of the weights toward equal ones, against a Brier score of 1

    @property
    def is_mixed(self) -> bool:
        return any(memory.part for memory in self.memories)


_ONE_LEARNER = Lineup(
    (Memory("all"), Memory("decay", 1 / 4), Memory("decay", 1 / 10), Memory("window", 1 / 8))
)
_UNLIKE = Lineup(
    (
        Memory("all"),
        Memory("decay", 0.15, part=Part("trees", steady_columns=True)),
        Memory("all", part=Part("extra_trees")),
        Memory("all", part=Part("linear", steady_columns=True)),
        Memory("decay", 0.15, part=Part("spline")),
    ),
    after_a_change=(None, Part("spline")),
    pooling="log-odds",
    doubt=64.0,  # unlike models' errors cancel, which leaves little to correct
    shrinkage=0.25,
)


def lineup_of(learner: Learner) -> Lineup:
    return _UNLIKE if learner.name == "auto" else _ONE_LEARNER
