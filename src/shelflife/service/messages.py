"""What clients send and get back. The OpenAPI description is made from these, docstrings included."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from shelflife.model.promotion import Comparison

MOST_BYTES = 4 * 2**20  # in one body
MOST_ROWS = 1000  # in one batch
MOST_ID_CHARACTERS = 200

ClassLabel = str | int | float | bool
Id = (
    Annotated[str, Meta(min_length=1, max_length=MOST_ID_CHARACTERS, pattern=r"^[^\x00-\x1f\x7f]*$(?!\n)")]
    | Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
)
Cause = Literal["request", "schedule", "labels", "shelf_life", "cost", "forgetting"]
RunState = Literal["running", "switched", "held", "kept", "skipped", "failed"]


class Case(Struct, forbid_unknown_fields=True):
    """A row to decide. Without an id, the service makes one."""

    features: dict[str, Any]
    id: Id | None = None


class Reason(Struct, omit_defaults=True):
    """What spoke for the class `label`: a column's value, or a fuzzy rule and how strongly it fired."""

    text: str
    label: ClassLabel
    contribution: float
    rule: int | None = None
    firing: float | None = None


class Decision(Struct, omit_defaults=True):
    """The label of least expected cost. `unseen` names the columns whose category training never saw.

    `check` says that the row was drawn at random: find its true class, whatever was decided.
    """

    id: str
    label: ClassLabel
    probabilities: dict[str, float]
    model: int
    unseen: list[str] | None = None
    reasons: list[Reason] | None = None
    check: bool = False


class Label(Struct, forbid_unknown_fields=True):
    """The true class of a decided row, with any columns that are known only afterwards."""

    id: Id
    label: ClassLabel
    privileged: dict[str, ClassLabel | None] | None = None


class LabelReceipt(Struct):
    """How many labels were new, replaced another, or repeated what was stored."""

    added: int = 0
    corrected: int = 0
    unchanged: int = 0


class ArrivedLabel(Struct):
    """A label, and when the service learnt of it."""

    label: ClassLabel
    arrived_at: datetime


class DecisionRecord(Decision, kw_only=True):
    """A stored decision with its row, and every label that it was given; the last one counts."""

    decided_at: datetime
    margin: float
    features: dict[str, Any]
    labels: list[ArrivedLabel]
    threshold: Annotated[float | None, Meta(description="Under a limit, the one that was in use.")] = None
    check_chance: Annotated[float | None, Meta(description="Of being drawn for a check.")] = None


class Retraining(Struct):
    """One attempt to replace the active model. `model` is the version that it made: live, or `held` in shadow."""

    id: int
    cause: Cause
    state: RunState
    message: str
    started_at: datetime
    model: int | None
    comparison: Comparison | None


class Rollback(Struct, forbid_unknown_fields=True):
    """The version to make active. By default, the one that the active version replaced."""

    model: int | None = None


class Promotion(Struct, forbid_unknown_fields=True):
    """The version in shadow to make active. It need not be named if only one waits."""

    model: int | None = None


class Problem(Struct):
    """Why a request was refused, and the way out."""

    error: str
