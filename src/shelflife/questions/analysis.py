"""One table, one learner, and the fits that all questions about them share."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

from sklearn.utils import check_random_state

from shelflife._support.progress import Progress
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import Forward
from shelflife.backtest.kfold import KFolds, checked_ways
from shelflife.backtest.policy import Chooser
from shelflife.data.spans import Span, SpanLike
from shelflife.errors import InputError
from shelflife.learners.registry import learner_for
from shelflife.questions.answers import Unanswered
from shelflife.questions.forecast import Forecast, make_forecast
from shelflife.questions.shelf_life import ShelfLife, assess_shelf_life
from shelflife.study.preparation import Roles, prepare_study
from shelflife.study.study import Study


@dataclass(frozen=True, eq=False)
class Inquiry:
    """The audit and `AdaptiveClassifier` both start here, which is why they agree."""

    study: Study
    backtest: Backtest
    kfolds: KFolds
    chooser: Chooser
    tolerance: float

    @classmethod
    def open(
        cls,
        X: Any,
        y: Any,
        roles: Roles,
        *,
        estimator: Any,
        costs: Any,
        categorical: Sequence[str],
        horizon: SpanLike | None,
        gap: SpanLike,
        tolerance: float,
        max_rows: int | None,
        random_state: Any,
        n_jobs: int | None,
        progress: Progress | None,
        folds: Any = None,
    ) -> Self:
        ahead = None if horizon is None else Span.parse(horizon, "The horizon")
        lateness = Span.parse(gap, "The gap", zero_allowed=True)
        if not tolerance > 0:
            raise InputError(
                f"The tolerance must be more than zero, such as 0.1 for a tenth. Got {tolerance}."
            )
        if max_rows is not None and max_rows < 1000:
            raise InputError(f"max_rows must be at least 1,000, got {max_rows}.")
        is_seed = isinstance(random_state, Integral)
        seed = int(random_state) % 2**31 if is_seed else int(check_random_state(random_state).randint(2**31))
        learner = learner_for(estimator)
        study = prepare_study(X, y, roles, categorical, costs, learner, max_rows, seed)
        backtest = Backtest(study, learner, seed, n_jobs, progress)
        kfolds = KFolds(backtest, checked_ways(folds, len(study.timeline.columns)))
        return cls(study, backtest, kfolds, Chooser(Forward(backtest, ahead, lateness)), tolerance)

    def forecast(self) -> Forecast:
        return make_forecast(self.chooser, self.kfolds)

    def shelf_life(self) -> ShelfLife | Unanswered:
        return assess_shelf_life(self.chooser.forward, self.tolerance)
