"""Pieces that several answers share."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Estimate:
    """A figure with its 90% interval."""

    loss: float
    low: float
    high: float


@dataclass(frozen=True)
class Unanswered:
    """Stands where the table cannot answer a question."""

    reason: str

    def __bool__(self) -> Literal[False]:
        return False


UNTESTABLE = Unanswered("One kind of row has no labels, so no test can show what a model does with it.")
