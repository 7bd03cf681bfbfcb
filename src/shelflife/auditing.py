"""The audit: five questions about one labelled table."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from shelflife._support.progress import progress_bar
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.recent_change import best_plan
from shelflife.data.spans import SpanLike
from shelflife.errors import InputError, suggestion
from shelflife.questions.answers import UNTESTABLE
from shelflife.questions.blocks import DEFAULT_BLOCKS
from shelflife.questions.drift import DriftTest, assess_drift
from shelflife.questions.forecast import Withheld, check_price, current, make_forecast
from shelflife.questions.leak_cost import priced_leaks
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
    """The answers. One that was not asked for is None; one that the table cannot answer has a `reason`."""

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
    gap: SpanLike | None = None,
    questions: Collection[str] | None = None,
    random_state: Any = 0,
    n_jobs: int | None = -1,
    *,
    catch_at_least: Any = None,
    flag_at_most: Any = None,
    sample_weight: Any = None,
    silence: Any = None,
    categorical: Sequence[str] = (),
    known: Sequence[str] = (),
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
    X : array or frame
        The rows: NumPy, pandas or Polars, with any text, dates and missing values.
    y : array or str
        The labels, or the name of their column in X.
    time : array, str or a list of them, default=None
        Numbers or dates, or their columns in X. By default an index of dates, else the row order.
    estimator : str or classifier, default=None
        "auto" (the default), "boost", "fuzzy", "svm", "logistic", or a scikit-learn classifier or pipeline.
    costs : dict or matrix, default=None
        `{"fraud": 10}` for missing a class, or `{(true, predicted): cost}`. Other errors cost 1.
    amounts : array or str, default=None
        Each row's factor on the cost of a miss, or its column in X.
    groups : array or str, default=None
        Rows that belong together, such as a board or a customer, or their column in X.
        Splits keep a group whole, unless it recurs through the history.
    horizon : int, str or timedelta, default=None
        How far to forecast, in rows or as a duration. By default a tenth of the rows.
    gap : int, str or timedelta, default=None
        How late labels arrive, in rows or as a duration. By default at once.
    questions : collection of str, default=None
        Some of "drift", "forecast", "shelf_life", "learning_curve" and "window". By default all.
    random_state : int, RandomState or None, default=0
        The seed.
    n_jobs : int or None, default=-1
        The cores to use; -1 is all. It never changes the result.
    catch_at_least : dict, default=None
        A limit in place of costs: the share of a class to catch, such as `{"defect": 0.98}`.
    flag_at_most : dict, default=None
        A limit in place of costs: the share of rows to flag, such as `{"fraud": 0.05}`.
    sample_weight : array or str, default=None
        How many rows each one stands for, or its column in X.
    silence : class, default=None
        The class of a row that has no label once the `gap` is over, as when only chargebacks are reported.
    categorical : sequence of str, default=()
        Number columns to treat as categories.
    known : sequence of str, default=()
        Columns that are known when the decision is made, and so are never suspected of a leak.
    privileged : array, str or list of str, default=None
        Columns known only afterwards. They are never features; SVM+ learns from them.
    correcting_groups : array, str or int, default=None
        SVM+'s groups, or a number of time periods to use as such. By default `groups`.
    folds : int or sequence of int, default=None
        The k of k-fold, one for each time column. By default 5, or 3 by 2 for two.
    drift_test : {"permutation", "paired"}, default="permutation"
        The second is quicker and weaker.
    tolerance : float, default=0.1
        The rise in loss that ends the shelf life.
    label_price : float, default=None
        What one more label costs. It needs `volume`.
    volume : float, default=None
        The decisions in one horizon. Counts are given for so many, and labels must pay over them.
    retrain_cost : float, default=None
        What one retraining costs. It needs `volume`.
    blocks : sequence of int, default=(2, 4, 8)
        How many blocks the window checks cut.
    overlap : float, default=0.0
        The share by which those blocks overlap.
    periodic : bool, default=False
        Whether the first block may stand in for the one after the last.
    max_rows : int, default=None
        Larger tables are thinned to this many rows, rare classes last. The default depends on the learner.
    progress : bool, default=True
        Whether to show a progress bar when standard error is a terminal.

    Returns
    -------
    AuditResult
        An attribute for each question. Print it, or call `to_html` or `to_dict`.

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
    for name, price in (("label_price", label_price), ("retrain_cost", retrain_cost)):
        check_price(name, price, volume, has_limit=bool(catch_at_least or flag_at_most))
    if retrain_cost is not None:
        asked = [*asked, "forecast", "shelf_life"]
    roles = GivenRoles(
        time=time,
        amounts=amounts,
        groups=groups,
        privileged=privileged,
        correcting_groups=correcting_groups,
        sample_weight=sample_weight,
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
        known=known,
        silence=silence,
        tolerance=tolerance,
        max_rows=max_rows,
    )
    with progress_bar(progress) as report_progress:
        study = Study.of(*resolve(X, y, roles, settings))
        backtest = Backtest(study, n_jobs, report_progress)
        kfolds = KFolds.of(backtest, folds)
        forward = ForwardTests(backtest)
        plan = cache(lambda: best_plan(backtest))
        kfolds.check_enough()
        periods = kfolds if len(kfolds.ways) == 1 else kfolds.in_first_time()
        ways: dict[str, Callable[[], object]] = {
            "drift": lambda: assess_drift(kfolds, drift_test),
            "forecast": lambda: current(make_forecast(plan().tested, kfolds, volume), study.data),
            "shelf_life": lambda: assess_shelf_life(forward),
            "learning_curve": lambda: assess_learning_curve(periods, label_price, volume),
            "window": lambda: assess_window(plan(), periods, blocks, overlap, periodic),
        }
        if study.one_sided:
            ways = dict.fromkeys(ways, lambda: UNTESTABLE) | {"forecast": lambda: Withheld(UNTESTABLE.reason)}
        answers: dict[str, Any] = {name: ways[name]() if name in asked else None for name in QUESTIONS}
        findings = plan().findings if {"forecast", "window"} & set(asked) and not study.one_sided else []
        leaks = priced_leaks(backtest) if answers["forecast"] else []
    changes = None
    if answers["drift"] and answers["drift"].detected:
        from shelflife.questions.changes import find_changes  # Numba is slow to import

        changes = find_changes(study)
    notes = [*(kfolds.notes() if set(asked) - {"forecast", "shelf_life"} else ()), *backtest.notes()]
    data, retraining = study.data.with_remarks([*findings, *leaks], notes), None
    if retrain_cost is not None and volume and answers["shelf_life"] and answers["forecast"]:
        horizon_length = data.in_time(forward.horizon)
        retraining = plan_retraining(
            answers["shelf_life"],
            answers["forecast"],
            horizon_length,
            study.timeline.resolution,
            retrain_cost,
            volume,
        )
    return AuditResult(
        **answers,
        retraining=retraining,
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


def _check_options(drift_test: str, blocks: Sequence[int], overlap: float) -> None:
    if drift_test not in ("permutation", "paired"):
        raise InputError(f"There is no drift test {drift_test!r}. Choose 'permutation' or 'paired'.")
    if not all(count in range(2, 101) and not isinstance(count, float) for count in blocks):
        raise InputError(f"Each number of blocks must be from 2 to 100, got {list(blocks)}.")
    if not 0 <= overlap <= 0.9:
        raise InputError(f"The overlap must be from 0 to 0.9, got {overlap}.")
