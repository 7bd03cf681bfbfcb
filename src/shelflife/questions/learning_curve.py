"""Would more labels help?

Smaller training sets are drawn in two ways. Spread over the whole history they differ from the full set only
in number, so the curve is fitted to them. Taken from the newest rows they show what freshness is worth.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife._support.plain import INTERNAL
from shelflife.backtest.engine import Split
from shelflife.backtest.kfold import KFolds
from shelflife.errors import InputError
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import Paired
from shelflife.questions.answers import Estimate, Unanswered
from shelflife.questions.forecast import check_price
from shelflife.study.study import Study

Verdict = Literal["yes", "no", "cannot tell"]

FARTHEST = 8  # times the largest measured size, and a half of the smallest
_SURE_GAIN, _SMALL_GAIN = 0.02, 0.05  # from twice the labels, as shares of the loss
_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
_FEWEST_ROWS = 20
_EXPONENTS = np.linspace(0.2, 1.2, 21)
_BLOCKS, _DRAWS = 20, 400
_SUBSETS, _BOOTSTRAP = 3, 4


@dataclass(frozen=True)
class CurvePoint:
    size: int
    loss: float
    folds: int
    fitted: bool  # False for a k whose longer reach in time, not its size, raised the loss


@dataclass(frozen=True)
class Freshness:
    """Loss on the latest block after training on `size` rows: the newest ones, or ones from all history."""

    size: int
    newest_loss: float
    spread_loss: float


@dataclass(frozen=True)
class Payoff:
    """What `extra_labels` more would cost, and what they would save over `volume` decisions."""

    pays: Verdict
    extra_labels: int
    volume: float
    price: float
    saving: float
    low: float
    high: float


@dataclass(frozen=True)
class LearningCurve:
    """Ordered k-fold loss as `floor + scale * size ** -exponent`."""

    more_labels_help: Verdict
    fresher_labels_help: bool
    size: int  # the labels at hand, or as many as thinning left the learner
    unused_labels: int
    doubling_gain: float  # the share of the loss that twice the labels would remove
    doubling_gain_low: float
    doubling_gain_high: float
    points: tuple[CurvePoint, ...]
    freshness: tuple[Freshness, ...]
    payoff: Payoff | None
    curves: Floats = field(repr=False, compare=False, metadata=INTERNAL)  # the best fit, then bootstrap draws
    has_limit: bool = field(repr=False, metadata=INTERNAL)  # then the loss is a share, and has no price

    @property
    def sizes(self) -> tuple[int, int]:
        """The range in which the curve is trusted."""
        return self.points[0].size // 2, FARTHEST * self.points[-1].size

    def loss_at(self, size: float) -> Estimate:
        """The expected loss after training on `size` labelled rows."""
        return Estimate(*_with_range(self._losses(size)))

    def compare(self, other: LearningCurve, size: float | None = None) -> Estimate:
        """This data set's loss less another's at a common size, by default that of the smaller one."""
        size = min(self.size, other.size) if size is None else size
        theirs = other._losses(size)
        return Estimate(*_with_range(self._losses(size) - np.append(theirs[0], theirs[:0:-1])))

    def labels_pay(self, price: float, volume: float, extra_labels: int | None = None) -> Payoff:
        """Whether labels at `price` each earn their cost over `volume` decisions.

        By default the number of labels is the one that gains most, up to twice those at hand.
        """
        check_price("price", price, volume, has_limit=self.has_limit)
        if extra_labels is not None and not extra_labels >= 1:
            raise InputError(f"extra_labels= must be at least 1, got {extra_labels}.")
        choices = (
            [extra_labels] if extra_labels else [round(self.size * share) for share in (0.1, 0.25, 0.5, 1, 2)]
        )
        savings = {
            extra: volume * (self._losses(self.size) - self._losses(self.size + extra)) for extra in choices
        }
        extra = max(savings, key=lambda extra: savings[extra][0] - price * extra)
        saving, low, high = _with_range(savings[extra])
        pays: Verdict = "yes" if low > price * extra else "no" if high <= price * extra else "cannot tell"
        return Payoff(pays, extra, volume, price * extra, saving, low, high)

    def _losses(self, size: float) -> Floats:
        least, most = self.sizes
        if not least <= size <= most:
            raise InputError(
                f"{size:,.0f} rows is too far from the measured sizes to say. Ask for {least:,} to {most:,}."
            )
        return _evaluate(self.curves, size)


def assess_learning_curve(
    kfolds: KFolds, price: float | None, volume: float | None
) -> LearningCurve | Unanswered:
    backtest, study = kfolds.backtest, kfolds.backtest.study
    if study.data.too_few:
        return Unanswered(study.data.too_few.reason)
    rows, n_folds = np.arange(len(study)), int(kfolds.folds.max()) + 1
    trains = [np.flatnonzero(kfolds.folds != fold) for fold in range(n_folds)]
    tests = [np.flatnonzero(kfolds.folds == fold) for fold in range(n_folds)]
    shares = [share for share in _SHARES if share * min(map(len, trains)) >= _FEWEST_ROWS]
    if n_folds < 2 or len(shares) < 2:
        return Unanswered(f"A learning curve needs at least {4 * _FEWEST_ROWS} rows to train on.")

    draws = [_draws(study, train, backtest.rng(_SUBSETS, fold)) for fold, train in enumerate(trains)]
    spread = [
        [Split(train[draw < share], test) for train, draw, test in zip(trains, draws, tests, strict=True)]
        for share in shares
    ]
    newest = [Split(trains[-1][-len(splits[-1].train) :], tests[-1]) for splits in spread]
    results = backtest.predict([*newest, *(split for splits in spread for split in splits)], "learning curve")
    back_in_order = np.argsort(np.concatenate(tests))
    measured = [
        Predictions.joined(results[start : start + n_folds])[back_in_order]
        for start in range(len(newest), len(results), n_folds)
    ]
    sizes = [round(np.mean([study.size(split.train) for split in splits])) for splits in spread]
    freshness, fresher_helps = _freshness(study, newest, results, measured)

    half = measured[-1]
    counts, fitted = [n_folds] * len(sizes), [True] * len(sizes)
    for scheme in (
        *(kfolds.in_first_time(k) for k in (2, 3) if k < n_folds),
        kfolds,
    ):
        count = int(scheme.folds.max()) + 1
        if count > 1:
            measured.append(scheme.in_order("learning curve"))
            harm = half.block_means(measured[-1].scores - half.scores, _BLOCKS)
            fitted.append(scheme is kfolds or bool(harm.mean() <= 0))
            sizes.append(math.ceil(study.size(rows) * (count - 1) / count))
            counts.append(count)

    losses = np.array([own.block_means(own.at_best_threshold().losses, _BLOCKS) for own in measured])
    masses = np.array([block.sum() for block in np.array_split(half.weights, _BLOCKS)])
    rng = backtest.rng(_BOOTSTRAP)
    resampled = masses * np.vstack([np.ones(_BLOCKS), rng.exponential(size=(_DRAWS, _BLOCKS))])
    means = resampled @ losses.T / resampled.sum(axis=1, keepdims=True)
    curves = _fit_curves(np.array(sizes)[fitted], means[:, fitted], rng)
    size = study.size(rows)
    gain, low, high = _with_range(
        1 - (_evaluate(curves, 2 * size) + 1e-12) / (_evaluate(curves, size) + 1e-12)
    )
    points = sorted(
        map(CurvePoint, sizes, means[0].tolist(), counts, map(bool, fitted), strict=True),
        key=lambda point: point.size,
    )
    helps: Verdict = "yes" if low > _SURE_GAIN else "no" if high < _SMALL_GAIN else "cannot tell"
    curve = LearningCurve(
        helps,
        fresher_helps,
        size,
        study.data.rows - size,
        gain,
        low,
        high,
        tuple(points),
        freshness,
        None,
        curves,
        bool(study.recipe.limits),
    )
    return (
        curve
        if price is None or volume is None or curve.unused_labels
        else replace(curve, payoff=curve.labels_pay(price, volume))
    )


def _draws(study: Study, train: Ints, rng: np.random.Generator) -> Floats:
    """A number in [0, 1) for each row, even within each class, so that subsets nest and keep rare classes."""
    draws, labels = np.empty(len(train)), study.labels[train]
    for code in np.unique(labels):
        members = np.flatnonzero(labels == code)
        draws[members] = rng.permutation(len(members)) / len(members)
    return draws


def _freshness(
    study: Study, newest: list[Split], results: list[Predictions], spread: list[Predictions]
) -> tuple[tuple[Freshness, ...], bool]:
    test = newest[0].test
    pairs = [(fresh, everywhere[test]) for fresh, everywhere in zip(results, spread, strict=False)]
    points = tuple(
        Freshness(study.size(split.train), *(own.loss for own in pair))
        for split, pair in zip(newest, pairs, strict=True)
    )
    gains = np.sum([old.scores - fresh.scores for fresh, old in pairs], axis=0)
    clear = Paired(results[0].block_means(gains, 10)).p_value < 0.01
    return points, clear and sum(p.newest_loss for p in points) < 0.9 * sum(p.spread_loss for p in points)


def _fit_curves(sizes: Floats, losses: Floats, rng: np.random.Generator) -> Floats:
    """(floor, scale, exponent) for each row of `losses`, with floor and scale at least zero.

    Rows after the first draw their exponent by its likelihood. A few sizes hardly pin it down, and it decides
    the extrapolation.
    """
    weights = np.sqrt(sizes) / np.sqrt(sizes).sum()  # larger training sets vary less
    shapes = sizes ** -_EXPONENTS[:, None]
    centred = shapes - (shapes @ weights)[:, None]
    scales = losses @ (centred * weights).T / (centred**2 @ weights)
    scales = np.clip(scales, 0, losses @ (shapes * weights).T / (shapes**2 @ weights))
    floors = np.maximum((losses @ weights)[:, None] - scales * (shapes @ weights), 0)
    misfits = (floors[..., None] + scales[..., None] * shapes - losses[:, None]) ** 2 @ weights
    fitness = -len(sizes) / 2 * np.log(misfits + 1e-30)
    fitness[1:] += rng.gumbel(size=fitness[1:].shape)
    each, best = np.arange(len(losses)), fitness.argmax(axis=1)
    return np.column_stack([floors[each, best], scales[each, best], _EXPONENTS[best]])


def _evaluate(curves: Floats, size: float) -> Floats:
    return np.asarray(curves[:, 0] + curves[:, 1] * float(size) ** -curves[:, 2])


def _with_range(values: Floats) -> tuple[float, float, float]:
    low, high = np.quantile(values[1:], [0.05, 0.95]).tolist()
    return float(values[0]), min(low, float(values[0])), max(high, float(values[0]))
