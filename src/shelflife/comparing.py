"""Compare several models on the same forward tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shelflife._support.progress import progress_bar
from shelflife.backtest.engine import Backtest
from shelflife.data.spans import SpanLike
from shelflife.errors import InputError, listing
from shelflife.learners.registry import learner_for
from shelflife.questions.comparison import ModelComparison, compare_models
from shelflife.questions.forecast import check_volume
from shelflife.report.comparison import comparison_summary
from shelflife.report.result import Reportable
from shelflife.report.summary import Summary
from shelflife.study.given import GivenRoles
from shelflife.study.intake import resolve
from shelflife.study.recipe import DEFAULT_TOLERANCE, Settings
from shelflife.study.study import Study, default_rows


@dataclass(frozen=True, repr=False)
class CompareResult(Reportable, ModelComparison):
    """What `compare` found. It prints, and has `to_dict()` and `to_html(path)`.

    Attributes
    ----------
    best : str
        The name with the least mean loss over the last eight forward tests.
    clear : bool
        Whether its lead over every other is more than chance.
    shuffled_best : str
        What shuffled cross-validation would have picked.
    standings : tuple of Contender
        Best first: `name`, `loss`, `shuffled_loss`, and `behind` with its 95% interval `low` to `high`.
    forecasts : dict of Forecast
        By name.
    findings : tuple of Finding
        What the checks of the history found.
    data : DataSummary
        The table as the best model read it.
    """

    def summary(self) -> Summary:
        return comparison_summary(self)


def compare(
    X: Any,
    y: Any,
    estimators: Mapping[str, Any] | Sequence[Any],
    time: Any = None,
    costs: Any = None,
    *,
    catch_at_least: Any = None,
    flag_at_most: Any = None,
    amounts: Any = None,
    groups: Any = None,
    horizon: SpanLike | None = None,
    gap: SpanLike | None = None,
    sample_weight: Any = None,
    silence: Any = None,
    categorical: Sequence[str] = (),
    known: Sequence[str] = (),
    privileged: Any = None,
    correcting_groups: Any = None,
    volume: float | None = None,
    max_rows: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = -1,
    progress: bool = True,
) -> CompareResult:
    """Say which of several models will do best, or that it is too close to call.

    Parameters
    ----------
    X : array or pandas or Polars frame
        The rows. Text, dates and missing values are allowed.
    y : array, series or str
        The true classes, or the name of their column in `X`.
    estimators : dict or list
        Two or more, by name. Each is "auto", "boost", "fuzzy", "svm", "logistic", or a scikit-learn classifier or
        pipeline. Copies are trained, so one that is already fitted gives only its settings.
    time : array, series, str or list of those, default=None
        Numbers or dates, or their columns. By default an index of dates, else the row order.
    costs : dict or matrix, default=None
        `{"fraud": 10}` for missing a class, or `{(true, predicted): cost}`. Other errors cost 1.
    catch_at_least : dict, default=None
        In place of costs, the share of one class to catch, such as `{"defect": 0.98}`.
    flag_at_most : dict, default=None
        In place of costs, the share of all rows that may be flagged, such as `{"fraud": 0.05}`.
    amounts : array, series or str, default=None
        Each row's factor on the cost of a miss.
    groups : array, series or str, default=None
        Rows that belong together, such as a board or a customer.
        Splits keep a group whole, unless it recurs through the history.
    horizon : int, timedelta or str, default=None
        How far to forecast, in rows or as a span such as "30d". By default a tenth of the rows.
    gap : int, timedelta or str, default=None
        How late labels arrive. By default at once.
    sample_weight : array or str, default=None
        How many rows each one stands for, or its column in X.
    silence : class, default=None
        The class of a row that has no label once the `gap` is over, as when only chargebacks are reported.
    categorical : sequence of str, default=()
        Number columns that are really codes.
    known : sequence of str, default=()
        Columns that are known when the decision is made, and so are never suspected of a leak.
    privileged : array, frame, str or list of str, default=None
        Columns known only afterwards. They are never features; SVM+ learns from them.
    correcting_groups : array, series, str or int, default=None
        SVM+'s groups, or a number of time periods to use as such. By default `groups`.
    volume : float, default=None
        The decisions in one horizon, for which counts are given. By default the rows of one horizon.
    max_rows : int, default=None
        Larger tables are thinned to this. By default the smallest of the models' own limits.
    random_state : int, RandomState or None, default=0
        The seed.
    n_jobs : int or None, default=-1
        The cores to use; -1 for all. It never changes the result.
    progress : bool, default=True
        Whether to show a bar on standard error, if that is a terminal.

    Returns
    -------
    CompareResult
        `best` is a name, `clear` says whether its lead is more than chance, and `standings` has every model's loss.

    Examples
    --------
    >>> from shelflife.simulation import inspection_line
    >>> result = compare(inspection_line(3000), "verdict", ["logistic", "boost"], "inspected_at", {"defect": 10})
    >>> sorted(result.forecasts)
    ['boost', 'logistic']
    """
    roles = GivenRoles(
        time=time,
        amounts=amounts,
        groups=groups,
        privileged=privileged,
        correcting_groups=correcting_groups,
        sample_weight=sample_weight,
    )
    settings = Settings.checked(
        estimator=None,
        costs=costs,
        catch_at_least=catch_at_least,
        flag_at_most=flag_at_most,
        horizon=horizon,
        gap=gap,
        random_state=random_state,
        categorical=categorical,
        known=known,
        silence=silence,
        tolerance=DEFAULT_TOLERANCE,
        max_rows=max_rows,
    )
    check_volume(volume)
    with progress_bar(progress) as report_progress:
        resolved = {
            name: resolve(X, y, roles, replace(settings, estimator=own))
            for name, own in _named(estimators).items()
        }
        # One size for all, so that they have the same rows.
        most = max_rows or min(default_rows(*pair) for pair in resolved.values())
        backtests = {
            name: Backtest(
                Study.of(replace(recipe, settings=replace(recipe.settings, max_rows=most)), rows),
                n_jobs,
                report_progress,
            )
            for name, (recipe, rows) in resolved.items()
        }
        if finding := next(iter(backtests.values())).study.data.one_sided:
            raise InputError(finding.message)
        result = compare_models(backtests, volume)
    return CompareResult(**vars(result))


def _named(estimators: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if not isinstance(estimators, Mapping | list | tuple) or len(estimators) < 2:
        raise InputError("To compare, give two or more models, as in {'mine': pipeline, 'rules': 'fuzzy'}.")
    if isinstance(estimators, Mapping):
        if len(set(map(str, estimators))) < len(estimators):
            raise InputError(f"The models' names must differ as text. Got {listing(estimators)}.")
        return {str(name): estimator for name, estimator in estimators.items()}
    names = [learner_for(estimator).name for estimator in estimators]
    return {
        f"{name} {at + 1}" if names.count(name) > 1 else name: estimators[at] for at, name in enumerate(names)
    }
