"""The candidate models that a policy is blended from."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from shelflife.evaluation.recalibration import Pooling
from shelflife.learners.base import Learner, Part


@dataclass(frozen=True)
class Candidate:
    """A model and its training window. `share` of the history is the window's length, or a weight's half-life."""

    kind: Literal["all", "decay", "window"]
    share: float = 1.0
    start: float | None = None  # of a window that reaches back to a change: the rows before that
    part: Part | None = None  # what is trained, if not the learner's plain model

    @property
    def is_plain(self) -> bool:
        """Such models differ in their windows alone, so they can say what history is worth."""
        return self.part is None or self.part.model == "trees"


@dataclass(frozen=True)
class Lineup:
    candidates: tuple[Candidate, ...]  # the first is the plain model on all history
    is_blendable: bool = True

    @classmethod
    def of(cls, learner: Learner) -> Self:
        return cls(_UNLIKE if learner.name == "auto" else _ALIKE, learner.blendable)

    @property
    def is_mixed(self) -> bool:
        return any(candidate.part for candidate in self.candidates)

    @property
    def pooling(self) -> Pooling:
        return "log-odds" if self.is_mixed else "probabilities"

    @property
    def since(self) -> float | None:
        """Where the latest change began, if one was found."""
        return self.candidates[-1].start

    def with_change_at(self, start: float) -> Self:
        parts = (None, Part("spline")) if self.is_mixed else (None,)
        return replace(
            self, candidates=(*self.candidates, *(Candidate("window", 1, start, part) for part in parts))
        )

    def shifted(self, rows: float) -> Self:
        moved = (
            old if old.start is None else replace(old, start=old.start + rows) for old in self.candidates
        )
        return replace(self, candidates=tuple(moved))


_ALIKE = (Candidate("all"), Candidate("decay", 1 / 4), Candidate("decay", 1 / 10), Candidate("window", 1 / 8))
_UNLIKE = (
    Candidate("all"),
    Candidate("decay", 0.15, part=Part("trees", steady_columns=True)),
    Candidate("all", part=Part("extra_trees")),
    Candidate("all", part=Part("linear", steady_columns=True)),
    Candidate("decay", 0.15, part=Part("spline")),
)
