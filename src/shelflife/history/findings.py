"""What the checks report."""

from dataclasses import dataclass
from typing import Literal

from shelflife.data.spans import Span

Kind = Literal[
    "leak",
    "copies",
    "immature_labels",
    "falling_rate",
    "impossible_times",
    "sorted_rows",
    "recent_change",
    "long_gap",
    "one_sided_labels",
    "one_sided_stretch",
    "no_score",
    "confidences",
    "two_versions",
    "recurring_rows",
]
# "critical": every figure may be wrong, and only the user can tell. "warning": treated, or worth a look.
Severity = Literal["critical", "warning"]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    message: str
    rows: int = 0  # that it is about
    columns: tuple[str, ...] = ()
    span: Span | None = None  # for the newest rows: the time that they cover
    loss_without: float | None = None  # for a leak: the forecast without those columns
