"""All that an audit found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from shelflife.history.findings import Finding
from shelflife.questions.answers import Unanswered
from shelflife.questions.drift import Drift
from shelflife.questions.forecast import Forecast
from shelflife.questions.learning_curve import LearningCurve
from shelflife.questions.retraining import RetrainingPlan
from shelflife.questions.shelf_life import ShelfLife
from shelflife.questions.window import WindowAdvice
from shelflife.study.summary import DataSummary

if TYPE_CHECKING:
    from shelflife.questions.changes import Changes

QUESTIONS = ("drift", "forecast", "shelf_life", "learning_curve", "window")


@dataclass(frozen=True)
class Results:
    drift: Drift | Unanswered | None
    forecast: Forecast | Unanswered | None
    shelf_life: ShelfLife | Unanswered | None
    learning_curve: LearningCurve | Unanswered | None
    window: WindowAdvice | Unanswered | None
    retraining: RetrainingPlan | None  # given the cost of a retraining and the volume
    changes: Changes | None  # looked for only when drift is detected
    findings: tuple[Finding, ...]  # what the checks of the history found, gravest first
    data: DataSummary
    model: str
    fits: int
