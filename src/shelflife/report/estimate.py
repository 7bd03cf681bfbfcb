"""An estimate made before the labels, in words."""

from collections.abc import Sequence
from typing import Any

from shelflife.evaluation.estimate import CostEstimate
from shelflife.evaluation.objective import LossKind
from shelflife.report.figures import counts_sentence
from shelflife.report.summary import Answer
from shelflife.report.words import LossWords


def estimate_answer(estimate: CostEstimate, loss: LossWords, classes: Sequence[Any], rows: str) -> Answer:
    """`rows` names the rows, with {} for their number."""
    counts = counts_sentence(estimate, classes, rows, future=True)
    return Answer(
        f"Expect {'an' if loss.kind == LossKind.ERROR_RATE else 'a'} {loss.noun} of {loss(estimate.loss)}",
        f"Likely {loss(estimate.low)} to {loss(estimate.high)} (90% interval). {counts} {estimate.blind_spot}",
    )
