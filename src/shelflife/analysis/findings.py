"""All that an audit found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from shelflife.analysis.answers import Unanswered
from shelflife.analysis.drift import Drift
from shelflife.analysis.forecast import Forecast
from shelflife.analysis.learning_curve import LearningCurve
from shelflife.analysis.shelf_life import ShelfLife
from shelflife.analysis.window import Window
from shelflife.study import DataSummary

if TYPE_CHECKING:
    from shelflife.analysis.changes import Changes

QUESTIONS = ("drift", "forecast", "shelf_life", "learning_curve", "window")


@dataclass(frozen=True)
class Findings:
    drift: Drift | None
    forecast: Forecast | None
    shelf_life: ShelfLife | Unanswered | None
    learning_curve: LearningCurve | Unanswered | None
    window: Window | Unanswered | None
    changes: "Changes | None"  # looked for only when drift is detected
    data: DataSummary
    model: str
    fits: int
