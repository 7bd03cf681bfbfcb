"""Which of several models will do best?"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shelflife.backtest.choice import choose
from shelflife.backtest.engine import Backtest
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.recent_change import best_plan
from shelflife.errors import InputError
from shelflife.evaluation.statistics import Paired, t_quantile
from shelflife.history.findings import Finding
from shelflife.questions.forecast import Forecast, make_forecast
from shelflife.questions.leak_cost import priced_leaks
from shelflife.study.summary import DataSummary

_LEVEL = 0.025  # one-sided, since either of two equals may happen to lead
_FEWEST_TESTS, _LATEST_TESTS = 3, 8  # the first test trains on too little to speak for the final model


@dataclass(frozen=True)
class Contender:
    """A model's mean loss in the forward tests, and by how much that is `behind` the best (95% interval)."""

    name: str
    loss: float
    behind: float
    low: float
    high: float
    p_value: float
    shuffled_loss: float

    @property
    def is_beaten(self) -> bool:
        return self.p_value < _LEVEL


@dataclass(frozen=True)
class ModelComparison:
    best: str  # of least loss in the forward tests
    clear: bool  # whether its lead over every other is more than chance
    shuffled_best: str  # what shuffled validation would have picked
    standings: tuple[Contender, ...]  # best first
    forecasts: dict[str, Forecast]
    findings: tuple[Finding, ...]
    data: DataSummary


def compare_models(backtests: Mapping[str, Backtest], volume: float | None) -> ModelComparison:
    """The studies have the same rows, so the tests that start at one position are the same."""
    forecasts, losses, findings, overlap = {}, {}, {}, 1.0
    for name, backtest in backtests.items():
        plan = best_plan(backtest)
        forecasts[name] = make_forecast(plan.tested, KFolds.of(backtest), volume)
        findings[name] = plan.findings
        choice = choose(ForwardTests(backtest).record(), backtest.study.recipe.objective)
        tests = zip(choice.record.tests, choice.replay, strict=True)
        losses[name] = {test.origin: then.loss_with(then.mix, test) for test, then in tests}
        overlap = choice.record.overlap
    origins = sorted(set.intersection(*map(set, losses.values())))[-_LATEST_TESTS:]
    if len(origins) < _FEWEST_TESTS:
        raise InputError("Comparing models needs three forward tests. Use a finer time, or a smaller gap.")
    by_test = {name: np.array([own[origin] for origin in origins]) for name, own in losses.items()}
    best, *_ = order = sorted(by_test, key=lambda name: by_test[name].mean())

    def standing(name: str) -> Contender:
        behind, loss = Paired(by_test[name] - by_test[best], overlap), float(by_test[name].mean())
        margin = (
            t_quantile(len(origins) - 1, 1 - 2 * _LEVEL) * behind.standard_error
        )  # so that it agrees with the test
        ends = behind.mean - margin, behind.mean + margin
        return Contender(name, loss, behind.mean, *ends, behind.p_value, forecasts[name].random_loss)

    notes = [note for backtest in backtests.values() for note in (*backtest.learner.notes, *backtest.notes())]
    data = backtests[best].study.data.with_remarks([*findings[best], *priced_leaks(backtests[best])], notes)
    standings = tuple(map(standing, order))
    return ModelComparison(
        best=best,
        clear=not data.too_few and all(other.is_beaten for other in standings[1:]),
        shuffled_best=min(standings, key=lambda own: own.shuffled_loss).name,
        standings=standings,
        forecasts=forecasts,
        findings=data.findings,
        data=data,
    )
