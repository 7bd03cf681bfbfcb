"""What will errors cost next?

The forward tests are of the very kind of model that ships, on rows that came after its own. But they are few, and
trained on less. Shuffled folds are nearly full-sized, and right only if nothing moves. The forecast is two parts of
the first and one of the second.
"""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.policy import MIX_HALF_LIFE, PolicySearch
from shelflife.data.spans import Span
from shelflife.errors import InputError, argument
from shelflife.evaluation.estimate import TrackRecord
from shelflife.evaluation.figures import NAMES, Figures, figures_of, price_of
from shelflife.evaluation.limits import Limit, LimitKind
from shelflife.evaluation.outlook import Outlook, loss_interval
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import TradeOff, trade_off
from shelflife.evaluation.statistics import HALF_LIFE, reach

_SHUFFLED_PART = 1 / 3
_ERRORS_A_PERIOD = 25


@dataclass(frozen=True)
class Period:
    """One forward test: when it began, and what the final policy cost with models trained by then."""

    start: float | datetime
    end: float | datetime
    rows: int
    loss: float
    constant_loss: float


@dataclass(frozen=True)
class Promise:
    """A limit, and the chance that the next horizon's rows break it."""

    kind: LimitKind
    label: Any
    share: float
    chance_broken: float
    rows: int  # that the limit counts, in the forward tests
    rows_needed: int | None  # for the share to be shown even if none were missed; None if no number would do

    @property
    def is_founded(self) -> bool:
        return self.rows_needed is not None and self.rows >= self.rows_needed

    @property
    def doubt(self) -> str:
        """What to say if it is not founded."""
        rows = f"rows of {self.label!r:.40}" if self.kind == "catch_at_least" else "rows"
        needed = f"about {self.rows_needed:,}" if self.rows_needed else "flagging every row"
        return f"The tests had {self.rows:,} {rows}, too few to promise {100 * self.share:g}%. That takes {needed}."


@dataclass(frozen=True, kw_only=True)
class Forecast(Figures):
    """The next `horizon`: its loss and its figures, each with a 90% interval.

    The loss is the mean cost per row. Under a limit it is the false-alarm rate or the share missed.
    """

    loss: float
    low: float
    high: float
    horizon: Span
    forward_loss: float | None  # the recent level of the forward tests; None if there was no room for one
    random_loss: float  # what shuffled folds promise, each at a threshold chosen on the others
    plain_loss: float | None  # that level for a model on all history at the Bayes threshold
    constant_loss: float  # of giving every row `constant_label`, lately the cheapest such decision
    constant_label: Any
    unscored_rows: int  # before the first forward test
    periods: tuple[Period, ...]
    shuffled: Figures | None = None  # as shuffled folds would report them
    forward: Figures | None = None  # all forward tests together
    trade_off: TradeOff | None = None
    promises: tuple[Promise, ...] = ()


def make_forecast(search: PolicySearch, kfolds: KFolds, volume: float | None = None) -> Forecast:
    """`volume` is the number of decisions that the confusion matrix is for; by default those of one horizon."""
    shuffled = kfolds.at_random(range(1), "forecast")[0].at_best_threshold(kfolds.shuffled(0))
    forecast = _forecast(search, shuffled, volume)
    return replace(forecast, random_loss=shuffled.loss, shuffled=figures_of(shuffled, search.study.classes))


def renewed_forecast(search: PolicySearch, old: Forecast) -> Forecast:
    """From the forward tests alone. What shuffled folds promised stays as it was."""
    return replace(_forecast(search, None, None), random_loss=old.random_loss, shuffled=old.shuffled)


def _forecast(search: PolicySearch, shuffled: Predictions | None, volume: float | None) -> Forecast:
    forward, study, cutoff, tests = search.forward, search.study, search.cutoff, search.tests
    everything = study.predictions(np.arange(len(study)), np.empty((len(study), 0)))
    if shuffled is not None and cutoff:
        shuffled = shuffled.at_threshold(cutoff.threshold)
    pooled = Predictions.joined(tests if tests or shuffled is None else [shuffled])
    tested = _each_row_once(forward, tests) if tests and cutoff else pooled
    noise = pooled.root_loss_variance(1.0 if cutoff else study.examples.stakes.max()) * study.copies_a_row

    # A horizon too short to hold a few errors says little, so its tests run on. A limit needs all of its rare rows.
    enough = np.inf if cutoff else _ERRORS_A_PERIOD * 4 * noise / max(pooled.loss, 1e-150)
    tests = [
        test[: int(min(max(forward.horizon_end(origin) - origin, enough), len(test)))]
        for origin, test in zip(forward.origins, tests, strict=True)
    ]
    stand_in = tests[-1] if shuffled is None else shuffled
    level = _Level.of(forward, tests, shuffled, noise)
    outlook = Outlook.of(tests, level.weights, forward.horizon_rows * everything.weights.mean(), stand_in)
    figures = replace(outlook, rows=volume or outlook.rows).figures(study.classes)

    recency = 0.5 ** (np.arange(len(study), 0, -1) / (HALF_LIFE * len(study)))
    lately, limit = replace(everything, weights=everything.weights * recency), study.recipe.limit
    constant, moment = lately.best_constant(), study.timeline.moment_of
    worst = float(
        study.recipe.costs.matrix.max() * (1 if study.amounts is None else max(study.amounts.max(), 1))
    )
    loss, low, high = (
        price_of(figures, limit) if limit else (level.loss, *loss_interval(level.loss, level.step, worst))
    )

    def without_model(table: Predictions) -> float:
        return limit.price_at_random if limit else table.deciding(constant).loss

    return Forecast(
        **vars(figures),
        loss=loss,
        low=low,
        high=high,
        horizon=forward.horizon,
        forward_loss=level.forward,
        random_loss=loss,
        plain_loss=None if limit else level.plain,
        constant_loss=without_model(lately),
        constant_label=None if limit else study.classes.tolist()[constant],
        unscored_rows=round(everything.weights[: max(min(forward.origins, default=len(study)), 0)].sum()),
        periods=tuple(
            Period(
                moment(test.times.min()),
                moment(test.times.max()),
                round(test.weights.sum()),
                test.loss,
                without_model(test),
            )
            for test in tests
        ),
        forward=figures_of(_each_row_once(forward, tests), study.classes) if tests else None,
        trade_off=_trade_off([*tests, stand_in], level.weights),
        promises=tuple(_promise(own, outlook, figures, tested) for own in study.recipe.limits),
    )


def track_record_of(search: PolicySearch, kfolds: KFolds) -> TrackRecord:
    """How an estimate from the rows alone would have fared in the forward tests, or failing those in shuffled folds."""
    if len(tests := search.tests) > 1:
        recency = search.forward.recency(search.forward.trials, MIX_HALF_LIFE)
        return TrackRecord.of(tests, recency * [test.weights.sum() for test in tests])
    shuffled = kfolds.at_random(range(1), "forecast")[0]
    return TrackRecord.of_log(shuffled.at_threshold(search.cutoff.threshold) if search.cutoff else shuffled)


def check_volume(volume: float | None) -> None:
    if volume is not None and not 1 <= volume < np.inf:
        raise InputError(
            f"{argument('volume')} is a number of decisions, and must be at least 1. Got {volume}."
        )


def check_price(name: str, price: float | None, volume: float | None, *, has_limit: bool) -> None:
    """Of something that is to pay for itself over `volume` decisions. `name` is the argument's."""
    check_volume(volume)
    if price is None:
        return
    if volume is None:
        raise InputError(
            f"To say what pays, give both {argument(name)} and {argument('volume')}, the number of decisions."
        )
    if not 0 <= price < math.inf:
        raise InputError(f"{argument(name)} must be zero or more, got {price}.")
    if has_limit:
        raise InputError(
            f"{argument(name)} is weighed against what errors cost, so it needs costs, not a limit."
        )


@dataclass(frozen=True, eq=False)
class _Level:
    """The loss is a weighted mean of the tests' and the shuffled folds', so other figures can use the same weights."""

    loss: float
    step: float  # from its root to those of its interval's ends
    weights: Floats
    forward: float | None = None
    plain: float | None = None

    @classmethod
    def of(
        cls, forward: ForwardTests, tests: list[Predictions], shuffled: Predictions | None, noise: float
    ) -> "_Level":
        """`noise` is the variance of the root of the loss, times the number of rows."""
        ahead = noise / forward.horizon_rows
        if shuffled is not None and not tests:
            return cls(
                shuffled.loss, reach(len(shuffled)) * np.sqrt(noise / len(shuffled) + ahead), np.ones(1)
            )
        levels, lengths = np.array([test.loss for test in tests]), np.array([len(test) for test in tests])
        weights = forward.recency(forward.trials, HALF_LIFE) * lengths
        weights /= weights.sum()
        plain = np.array(
            [trial.predictions[0][:n].loss for trial, n in zip(forward.trials, lengths, strict=True)]
        )
        sampling = np.sqrt(4 * levels.mean() * noise * (weights @ (1 / lengths))) + 1e-300  # of one test
        robust, plain_robust = (_robust_weights(own, weights, sampling) for own in (levels, plain))
        level = float(robust @ levels)
        # Shuffled folds that do clearly worse are of a model that mixes up the times before and after a change.
        promise = level if shuffled is None else shuffled.loss
        part = _SHUFFLED_PART * (shuffled is not None and promise < level + sampling)
        swings = (
            max(np.sqrt(levels).var(ddof=1) - np.mean(noise / lengths), 0) if len(tests) > 1 else level / 4
        )
        # The next period's own swing and noise, and the past ones' in the level.
        variance = swings + ahead + weights**2 @ (swings + noise / lengths)
        # A limit's threshold is set on the forward tests, and no bad period may be played down.
        mix = np.append(weights, 0) if tests[0].limit else np.append((1 - part) * robust, part)
        return cls(
            float(level + part * (promise - level)),
            reach(len(tests) - 1) * np.sqrt(variance),
            mix,
            level,
            float(plain_robust @ plain),
        )


def _each_row_once(forward: ForwardTests, tests: list[Predictions]) -> Predictions:
    """Tests overlap where the horizon is longer than a block, and a row is no better a witness for that."""
    return Predictions.joined(
        [test[: len(block.predictions[0])] for test, block in zip(tests, forward.blocks, strict=True)]
    )


def _promise(limit: Limit, outlook: Outlook, figures: Figures, tested: Predictions) -> Promise:
    below = outlook.chance_below(
        limit.share, limit.code, NAMES.index("caught" if limit.is_catch else "flagged")
    )
    if limit != tested.limit and (figures.flagged.value or 0) > limit.share:
        raise InputError(
            f"The two limits conflict: catching {figures.caught.value:.1%} of {figures.label!r:.40} takes flagging "
            f"{figures.flagged.value:.1%} of the rows, not {limit.share:.1%}. Loosen one, or leave it out."
        )
    # By the rule of three, n rows with no miss still allow a share of 3 / n.
    needed = math.ceil(round(3 / limit.bound, 6)) if limit.bound else None if limit.is_catch else 0
    chance = (
        0.0 if limit == tested.limit and limit.bound in (0, 1) else below if limit.is_catch else 1 - below
    )
    return Promise(
        limit.kind, figures.label, limit.share, chance, int(limit.counted(tested.labels).sum()), needed
    )


def _trade_off(tables: list[Predictions], weights: Floats) -> TradeOff | None:
    """Of the very mix that the figures describe. Flagged rows rank first, so that their point lies on the curve."""
    if not tables[0].has_threshold:
        return None
    pooled = Predictions.joined(
        [
            replace(own, weights=own.weights * share / own.weights.sum(), decided=own.decisions)
            for own, share in zip(tables, weights, strict=True)
            if share
        ]
    )
    code = pooled.costs.positive
    return trade_off(
        pooled.urgency + 1000 * (pooled.decisions == code), pooled.labels == code, pooled.weights
    )


def _robust_weights(values: Floats, weights: Floats, least_scale: float) -> Floats:
    """Those of Huber's mean: one freak period pulls no harder than an ordinary bad one."""
    centre = _median(values, weights)
    scale = max(1.5 * _median(np.abs(values - centre), weights), least_scale)
    for _ in range(20):
        pulls = weights / np.maximum(np.abs(values - centre), scale)
        centre = float(np.average(values, weights=pulls))
    return np.asarray(pulls / pulls.sum())


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    return float(np.interp(0.5, np.cumsum(weights[order]) - weights[order] / 2, values[order]))
