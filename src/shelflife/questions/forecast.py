"""What will errors cost next?

The forward tests are of the very kind of model that ships, on rows that came after its own. Shuffled folds are
reported beside them, and stand in only where the history has no room for one.
"""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.backtest.choice import Choice
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.kfold import KFolds
from shelflife.backtest.record import ForwardRecord
from shelflife.data.spans import Span
from shelflife.errors import InputError, argument
from shelflife.evaluation.estimate import TrackRecord
from shelflife.evaluation.figures import NAMES, Figures, figures_of
from shelflife.evaluation.limits import Limit, LimitKind
from shelflife.evaluation.outlook import Outlook
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import TradeOff, trade_off
from shelflife.evaluation.statistics import t_quantile
from shelflife.questions.answers import Unanswered
from shelflife.study.summary import DataSummary

_ERRORS_A_PERIOD = 50
_ORDINARY = 0.3  # of the median loss, besides two standard errors
_GROWN = 0.25  # of the history: a model of fewer rows swings more than the final one will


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


@dataclass(frozen=True, kw_only=True)
class Withheld(Unanswered, Figures):
    """Stands for a forecast that the labels cannot give. It is false, and has a `reason` and no figure."""

    loss: None = None
    low: None = None
    high: None = None


def current[Answer](forecast: Answer, data: DataSummary) -> Answer | Withheld:
    reason = "The labels have covered only one kind of row for longer than the horizon, so no test is recent enough."
    return Withheld(reason) if forecast and data.is_outrun else forecast


def make_forecast(choice: Choice, kfolds: KFolds, volume: float | None = None) -> Forecast:
    """`volume` is the number of decisions that the confusion matrix is for; by default those of one horizon."""
    shuffled, forward = kfolds.at_random(range(1), "forecast")[0], ForwardTests(kfolds.backtest)
    forecast = forecast_from(
        choice, forward, volume, None if choice.record.tests else choice.point.applied(shuffled)
    )
    promised = shuffled.at_best_threshold(kfolds.shuffled(0))
    return replace(forecast, random_loss=promised.loss, shuffled=figures_of(promised, forward.study.classes))


def forecast_from(
    choice: Choice, forward: ForwardTests, volume: float | None = None, stand_in: Predictions | None = None
) -> Forecast:
    """From the record alone, unless that is empty and has a `stand_in`. The study only names classes and times."""
    record, objective, study = choice.record, choice.objective, forward.study
    tests = list(map(choice.decided, record.tests))
    once = stand_in or Predictions.joined(
        [table[: len(block)] for table, block in zip(tests, record.blocks, strict=True)]
    )
    noise = once.root_loss_variance(float(objective.stakes.max())) * study.copies_a_row

    # A horizon too short to hold a few errors says little, so its tests run on. A limit needs all of its rare rows.
    enough = np.inf if objective.limits else _ERRORS_A_PERIOD * 4 * noise / max(once.loss, 1e-150)
    lengths = (min(max(test.rows_before(test.horizon_end), enough, 1), len(test)) for test in record.tests)
    tests = [table[: int(length)] for table, length in zip(tests, lengths, strict=True)]
    periods = tests or [once]
    overlap = max(sum(map(len, periods)) / len(once), 1)
    swings = _swings(record, tests, noise, overlap)
    weights = _period_weights(choice, tests, swings, noise) if tests else np.ones(1)

    outlook = Outlook.of(periods, weights, record.horizon_rows, overlap)
    figures = replace(outlook, rows=volume or outlook.rows).figures(study.classes)
    level = float(weights @ [table.loss for table in periods])
    # The next period's own swing and noise, and the past ones' noise in the level.
    sampling = once.weights.mean() / record.horizon_rows + overlap * weights**2 @ [
        1 / len(table) for table in periods
    ]
    step = t_quantile(outlook.freedom) * np.sqrt(swings + noise * sampling)
    worst = objective.costs.matrix.max() * (1 if once.amounts is None else once.amounts.max(initial=1))
    loss, low, high = objective.loss_interval(figures, level, float(step), float(worst))
    lately = _pooled(periods, weights)
    constant, constant_loss = objective.without_model(lately)
    plain = [
        test.table(objective, test.probabilities[:, 0].astype(np.float64))[: len(table)].loss
        for test, table in zip(record.tests, tests, strict=True)
    ]
    return Forecast(
        **vars(figures),
        loss=loss,
        low=low,
        high=high,
        horizon=forward.horizon,
        forward_loss=level if tests else None,
        random_loss=loss,
        plain_loss=float(weights @ plain) if tests and not objective.limits else None,
        constant_loss=constant_loss,
        constant_label=None if constant is None else study.classes.tolist()[constant],
        unscored_rows=round(max(record.tests[0].origin, 0) if tests else record.known.rows),
        periods=tuple(
            Period(
                study.timeline.moment_of(table.times.min()),
                study.timeline.moment_of(table.times.max()),
                round(table.weights.sum()),
                table.loss,
                objective.without_model(table, constant)[1],
            )
            for table in tests
        ),
        forward=figures_of(once, study.classes) if tests else None,
        trade_off=_trade_off(lately),
        promises=tuple(_promise(limit, outlook, figures, once) for limit in objective.limits),
    )


def track_record_of(choice: Choice, kfolds: KFolds) -> TrackRecord:
    """How an estimate from the rows alone would have fared in the forward tests, or failing those in shuffled folds."""
    if len(tables := list(map(choice.decided, choice.record.blocks))) > 1:
        return TrackRecord.of(tables, np.array([table.weights.sum() for table in tables]))
    return TrackRecord.of_log(choice.point.applied(kfolds.at_random(range(1), "forecast")[0]))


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


def _swings(record: ForwardRecord, tests: list[Predictions], noise: float, overlap: float) -> float:
    """The variance of the root of the loss from period to period, beyond sampling."""
    if len(tests) < 2:
        return sum(table.loss for table in tests) / 4
    grown = [test.known.rows >= _GROWN * record.known.rows for test in record.tests]
    tests = list(compress(tests, grown)) if sum(grown) > 2 else tests
    roots = np.sqrt([table.loss for table in tests])
    sampling = np.mean([noise / len(table) for table in tests])
    return max(float(roots.var() * len(tests) / max(len(tests) - overlap, 1) - sampling), 0)


def _period_weights(choice: Choice, tests: list[Predictions], swings: float, noise: float) -> Floats:
    sizes, recency = np.array([table.weights.sum() for table in tests]), choice.record.recency()
    if choice.objective.limits:  # as they set the threshold, so that no bad period is played down
        return np.asarray(sizes * recency / (sizes @ recency))
    # The more of the scatter is sampling noise, the longer an old period stays worth having.
    losses = np.array([table.loss for table in tests])
    sampling = noise * np.mean([1 / len(table) for table in tests])
    weights = sizes * recency ** (0.5 + swings / (swings + sampling + 1e-300))
    # A freak period, such as that of a break since learnt, pulls no harder than an ordinary bad one.
    order = np.argsort(losses)
    median = losses[order][np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]
    weights /= np.maximum(
        np.abs(losses - median), _ORDINARY * median + 4 * np.sqrt(losses.mean() * sampling) + 1e-300
    )
    return np.asarray(weights / weights.sum())


def _promise(limit: Limit, outlook: Outlook, figures: Figures, tested: Predictions) -> Promise:
    below = outlook.chance_below(
        limit.share, limit.code, NAMES.index("caught" if limit.is_catch else "flagged")
    )
    sets_threshold = limit == tested.objective.limits[0]
    if not sets_threshold and (figures.flagged.value or 0) > limit.share:
        raise InputError(
            f"The two limits conflict: catching {figures.caught.value:.1%} of {figures.label!r:.40} takes flagging "
            f"{figures.flagged.value:.1%} of the rows, not {limit.share:.1%}. Loosen one, or leave it out."
        )
    # By the rule of three, n rows with no miss still allow a share of 3 / n.
    needed = math.ceil(round(3 / limit.bound, 6)) if limit.bound else None if limit.is_catch else 0
    chance = below if limit.is_catch else 1 - below
    if sets_threshold and limit.bound in (0, 1):  # then every row is flagged, or none
        chance = 0.0
    return Promise(
        limit.kind, figures.label, limit.share, chance, int(limit.counted(tested.labels).sum()), needed
    )


def _pooled(periods: list[Predictions], weights: Floats) -> Predictions:
    """The very mix of rows that the figures describe."""
    return Predictions.joined(
        [
            replace(table, weights=table.weights * share / table.weights.sum())
            for table, share in zip(periods, weights, strict=True)
        ]
    )


def _trade_off(table: Predictions) -> TradeOff | None:
    """Flagged rows rank first, so that the point at which the model decides lies on the curve."""
    if not table.has_threshold:
        return None
    code = table.costs.positive
    return trade_off(table.urgency + 1000 * (table.decisions == code), table.labels == code, table.weights)
