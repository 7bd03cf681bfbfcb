"""The audit: five questions about one labelled table."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from shelflife._support.progress import progress_bar
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.recent_change import best_search
from shelflife.data.spans import SpanLike
from shelflife.errors import InputError, suggestion
from shelflife.questions.blocks import DEFAULT_BLOCKS
from shelflife.questions.drift import DriftTest, assess_drift
from shelflife.questions.forecast import check_volume, make_forecast
from shelflife.questions.leak_cost import price_leaks
from shelflife.questions.learning_curve import assess_learning_curve
from shelflife.questions.results import QUESTIONS, Results
from shelflife.questions.retraining import plan_retraining
from shelflife.questions.shelf_life import assess_shelf_life
from shelflife.questions.window import assess_window
from shelflife.report.audit import audit_summary
from shelflife.report.result import Reportable
from shelflife.report.summary import Summary
from shelflife.study.given import GivenRoles
from shelflife.study.intake import resolve
from shelflife.study.recipe import DEFAULT_TOLERANCE, Settings
from shelflife.study.study import Study


@dataclass(frozen=True, repr=False)
class AuditResult(Reportable, Results):
    """The answers. One that was not asked for is None; one that the table is too small for has a `reason`."""

    def summary(self) -> Summary:
        return audit_summary(self)


def audit(
    X: Any,
    y: Any,
    time: Any = None,
    estimator: Any = None,
    costs: Any = None,
    amounts: Any = None,
    groups: Any = None,
    horizon: SpanLike | None = None,
    gap: SpanLike = 0,
    questions: Collection[str] | None = None,
    random_state: Any = 0,
    n_jobs: int | None = -1,
    *,
    catch_at_least: Any = None,
    flag_at_most: Any = None,
    categorical: Sequence[str] = (),
    privileged: Any = None,
    correcting_groups: Any = None,
    folds: int | Sequence[int] | None = None,
    drift_test: DriftTest = "permutation",
    tolerance: float = DEFAULT_TOLERANCE,
    label_price: float | None = None,
    volume: float | None = None,
    retrain_cost: float | None = None,
    blocks: Sequence[int] = DEFAULT_BLOCKS,
    overlap: float = 0.0,
    periodic: bool = False,
    max_rows: int | None = None,
    progress: bool = True,
) -> AuditResult:
    """Say whether random cross-validation flatters a classifier, and what to expect and do instead.

    `time`, `amounts`, `groups`, `privileged` and `correcting_groups` are values, or names of columns of X.

    Parameters
    ----------
    X, y : An array or a pandas or Polars frame, text and missing values included, and its labels.
    time : Numbers or dates, or several such columns. By default the row order.
    estimator : "auto" (the default), "boost", "fuzzy", "svm", "logistic", or a scikit-learn classifier or pipeline.
    costs : `{"fraud": 10}` for the cost of missing a class, or `{(true, predicted): cost}`. Other errors cost 1.
    catch_at_least, flag_at_most : A limit in place of costs, such as `{"defect": 0.98}` or `{"fraud": 0.05}`.
    amounts : Each row's factor on the cost of a miss.
    groups : Rows that belong together, such as a board or a customer. No split parts them.
    horizon : How far ahead to forecast, in rows or as a duration. By default a tenth of the history.
    gap : How late labels arrive, in rows or as a duration.
    questions : Some of "drift", "forecast", "shelf_life", "learning_curve" and "window". By default all.
    categorical : Number columns to treat as categories.
    privileged : Columns known only afterwards. They are never features; SVM+ learns from them.
    correcting_groups : SVM+'s groups, or a number of time periods to use as such. By default `groups`.
    folds : The k of k-fold, one for each time column.
    drift_test : "permutation", or the quicker and weaker "paired".
    tolerance : The rise in loss that ends the shelf life.
    volume : The number of decisions in one horizon. Counts are given for so many, and labels must pay over them.
    label_price, retrain_cost : What one more label costs, and one retraining. Each needs `volume`.
    blocks, overlap, periodic : For the window checks: how many blocks to cut, the share by which they
        overlap, and whether the first block may stand in for the one after the last.
    max_rows : Larger tables are thinned to this many rows, rare classes last. By default 200,000.
    progress : Whether to show a progress bar when standard error is a terminal.

    Examples
    --------
    >>> from shelflife.simulation import inspection_line
    >>> line = inspection_line(4000)
    >>> result = audit(line.drop("verdict"), line["verdict"], "inspected_at", "logistic", {"defect": 10})
    >>> result.drift.detected
    True
    """
    asked = _checked_questions(questions)
    _check_options(drift_test, blocks, overlap)
    _check_prices(label_price, retrain_cost, volume, has_limit=bool(catch_at_least or flag_at_most))
    if retrain_cost is not None:
        asked = [*asked, "forecast", "shelf_life"]
    roles = GivenRoles(
        time=time, amounts=amounts, groups=groups, privileged=privileged, correcting_groups=correcting_groups
    )
    settings = Settings.checked(
        estimator=estimator,
        costs=costs,
        catch_at_least=catch_at_least,
        flag_at_most=flag_at_most,
        horizon=horizon,
        gap=gap,
        random_state=random_state,
        categorical=categorical,
        tolerance=tolerance,
        max_rows=max_rows,
    )
    with progress_bar(progress) as report_progress:
        study = Study.of(*resolve(X, y, roles, settings))
        backtest = Backtest(study, n_jobs, report_progress)
        kfolds, forward, search = (
            KFolds.of(backtest, folds),
            ForwardTests(backtest),
            cache(lambda: best_search(backtest)),
        )
        kfolds.check_enough()
        periods = kfolds if len(kfolds.ways) == 1 else kfolds.in_first_time()
        ways: dict[str, Callable[[], object]] = {
            "drift": lambda: assess_drift(kfolds, drift_test),
            "forecast": lambda: make_forecast(search(), kfolds, volume),
            "shelf_life": lambda: assess_shelf_life(forward),
            "learning_curve": lambda: assess_learning_curve(periods, label_price, volume),
            "window": lambda: assess_window(search(), periods, blocks, overlap, periodic),
        }
        answers: dict[str, Any] = {name: ways[name]() if name in asked else None for name in QUESTIONS}
        if answers["forecast"]:
            price_leaks(backtest)
    changes = None
    if answers["drift"] and answers["drift"].detected:
        from shelflife.questions.changes import find_changes  # Numba is slow to import

        changes = find_changes(study)
    data, plan = study.summary(), None
    if retrain_cost is not None and volume and answers["shelf_life"]:
        horizon_length = data.in_time(forward.horizon)
        plan = plan_retraining(
            answers["shelf_life"],
            answers["forecast"],
            horizon_length,
            study.timeline.resolution,
            retrain_cost,
            volume,
        )
    return AuditResult(
        **answers,
        retraining=plan,
        changes=changes,
        findings=data.findings,
        data=data,
        model=backtest.learner.name,
        fits=backtest.fits,
    )


def _checked_questions(questions: Collection[str] | None) -> Collection[str]:
    asked = QUESTIONS if questions is None else [questions] if isinstance(questions, str) else questions
    if not asked:
        raise InputError(f"Ask at least one question. {suggestion('', QUESTIONS)}")
    for name in asked:
        if name not in QUESTIONS:
            raise InputError(f"There is no question {name!r}. {suggestion(name, QUESTIONS)}")
    return asked


def _check_prices(
    label_price: float | None, retrain_cost: float | None, volume: float | None, *, has_limit: bool
) -> None:
    check_volume(volume)
    for name, price in (("label_price", label_price), ("retrain_cost", retrain_cost)):
        if price is None:
            continue
        if volume is None:
            raise InputError(f"To say what pays, give both {name}= and volume=, the number of decisions.")
        if not 0 <= price < math.inf:
            raise InputError(f"{name}= must be zero or more, got {price}.")
        if has_limit:
            raise InputError(f"{name}= is weighed against what errors cost, so it needs costs, not a limit.")


def _check_options(drift_test: str, blocks: Sequence[int], overlap: float) -> None:
    if drift_test not in ("permutation", "paired"):
        raise InputError(f"There is no drift test {drift_test!r}. Choose 'permutation' or 'paired'.")
    if not all(2 <= count <= 100 for count in blocks):
        raise InputError(f"Each number of blocks must be from 2 to 100, got {list(blocks)}.")
    if not 0 <= overlap <= 0.9:
        raise InputError(f"The overlap must be from 0 to 0.9, got {overlap}.")
