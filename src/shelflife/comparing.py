"""Compare several models on the same forward tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shelflife._support.progress import progress_bar
from shelflife.backtest.engine import Backtest
from shelflife.data.spans import SpanLike
from shelflife.errors import InputError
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
    """`best` is a name, `clear` says whether its lead is more than chance, and `forecasts` has one for each name."""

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
    gap: SpanLike = 0,
    categorical: Sequence[str] = (),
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
    estimators : dict or list
        Two or more, by name. Each is what `audit` takes as `estimator`. The other arguments are those of `audit`.

    Returns
    -------
    CompareResult

    Examples
    --------
    >>> from shelflife.simulation import inspection_line
    >>> result = compare(inspection_line(3000), "verdict", ["logistic", "boost"], "inspected_at", {"defect": 10})
    >>> sorted(result.forecasts)
    ['boost', 'logistic']
    """
    roles = GivenRoles(
        time=time, amounts=amounts, groups=groups, privileged=privileged, correcting_groups=correcting_groups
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
        tolerance=DEFAULT_TOLERANCE,
        max_rows=max_rows,
    )
    check_volume(volume)
    with progress_bar(progress) as report_progress:
        resolved = {
            name: resolve(X, y, roles, replace(settings, estimator=own))
            for name, own in _named(estimators).items()
        }
        most = max_rows or min(
            default_rows(*pair) for pair in resolved.values()
        )  # so that all have the same rows
        backtests = {
            name: Backtest(
                Study.of(replace(recipe, settings=replace(recipe.settings, max_rows=most)), rows),
                n_jobs,
                report_progress,
            )
            for name, (recipe, rows) in resolved.items()
        }
        result = compare_models(backtests, volume)
    return CompareResult(**vars(result))


def _named(estimators: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if (
        isinstance(estimators, str)
        or not isinstance(estimators, Mapping | list | tuple)
        or len(estimators) < 2
    ):
        raise InputError("To compare, give two or more models, as in {'mine': pipeline, 'rules': 'fuzzy'}.")
    if isinstance(estimators, Mapping):
        return {str(name): estimator for name, estimator in estimators.items()}
    names = [learner_for(estimator).name for estimator in estimators]
    return {
        f"{name} {at + 1}" if names.count(name) > 1 else name: estimators[at] for at, name in enumerate(names)
    }
