"""What is the forecast without the columns that may be leaks?"""

from contextlib import suppress
from dataclasses import replace

from shelflife.backtest.engine import Backtest
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.recent_change import best_plan
from shelflife.errors import InputError
from shelflife.history.findings import Finding
from shelflife.questions.forecast import make_forecast


def priced_leaks(backtest: Backtest) -> list[Finding]:
    """The study's finding of a leak, if it has one, with that forecast."""
    priced = []
    for finding in (finding for finding in backtest.study.data.findings if finding.kind == "leak"):
        with suppress(InputError):  # a user's estimator may not take a constant column
            other = backtest.roughly_on(backtest.study.blanking(finding.columns))
            priced.append(
                replace(finding, loss_without=make_forecast(best_plan(other).tested, KFolds.of(other)).loss)
            )
            backtest.fits += other.fits
    return priced
