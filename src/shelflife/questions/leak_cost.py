"""What is the forecast without the columns that may be leaks?"""

from contextlib import suppress
from dataclasses import replace

from shelflife.backtest.engine import Backtest
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.recent_change import best_search
from shelflife.errors import InputError
from shelflife.questions.forecast import make_forecast


def price_leaks(backtest: Backtest) -> None:
    """Add that forecast to the study's finding."""
    findings = backtest.study.findings
    for place, finding in enumerate(findings):
        if finding.kind == "leak":
            with suppress(InputError):  # a user's estimator may not take a constant column
                other = backtest.roughly_on(backtest.study.blanking(finding.columns))
                loss = make_forecast(best_search(other), KFolds.of(other)).loss
                backtest.fits += other.fits
                findings[place] = replace(finding, loss_without=loss)
