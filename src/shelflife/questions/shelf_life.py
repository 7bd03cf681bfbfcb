"""How long does a model keep?

Old and fresh models are scored on the same rows and trained on equally many, so that neither a hard month
nor a smaller training set passes for decay.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.backtest.forward import ForwardTests
from shelflife.backtest.lineup import Candidate
from shelflife.data.spans import Span
from shelflife.evaluation.predictions import Predictions
from shelflife.questions.answers import Unanswered

_TRAINING_SHARE = 0.3
_PIECES = 4  # of each test block; pieces are what the bootstrap draws
_CLOSER = 5  # a second look, this much closer, when a model spoils within one block
_DRAWS = 400
_BOOTSTRAP = 2
_MARGIN = 0.5  # thresholds aim about a third inside a limit, so it takes this rise to break one

_Measure = Callable[[Predictions], Floats]


@dataclass(frozen=True)
class Age:
    """How much more than a fresh model's a model's loss is at one age: 0.1 is a tenth more."""

    age: Span
    excess: float
    low: float
    high: float


@dataclass(frozen=True)
class ShelfLife:
    """`keeps` is the retraining interval, or None if no decay was seen within `observed`."""

    keeps: Span | None
    low: Span | None
    high: Span | None  # None also when the range runs past `observed`
    observed: Span
    tolerance: float
    ages: tuple[Age, ...]
    measure: Literal["loss", "limit"] = "loss"  # what rises: the loss, or the share that a limit bounds
    fresh_loss: float = 0.0  # of that measure

    @property
    def is_steady(self) -> bool:
        """No decay was seen, and no age was clearly worse either."""
        return self.keeps is None and not any(age.low > self.tolerance for age in self.ages)


@dataclass(frozen=True)
class _Pairs:
    """Sums over pieces of test rows, at one age. The last axis is (cost, Brier score)."""

    age: float
    pieces: Ints
    fresh: Floats
    stale: Floats
    rows: float


def assess_shelf_life(forward: ForwardTests) -> ShelfLife | Unanswered:
    study = forward.study
    if study.data.too_few:
        return Unanswered(study.data.too_few.reason)
    size = _TRAINING_SHARE * study.data.volume
    sizes = {start: study.weights[forward.history(start)].sum() for start in forward.origins}
    if len(starts := [start for start in sizes if sizes[start] >= 0.8 * size]) < 3:
        return Unanswered("Comparing old models with fresh ones needs more distinct times, or a smaller gap.")
    size = min(size, float(sizes[starts[0]]))
    blocks = list(pairwise([*starts, len(study)]))
    models = _newest(forward, size, [(start, start, len(study)) for start in starts])
    tolerance = study.recipe.settings.tolerance
    life = _life(forward, size, blocks, models, lambda own: own.losses, tolerance)
    if not (limits := study.recipe.limits):
        return life
    # Scores that slide as a whole keep their ranking, and so the price, but break the limit at a fixed threshold.
    threshold = Predictions.joined(
        [own[: stop - start] for own, (start, stop) in zip(models, blocks, strict=True)]
    ).best_threshold()
    held = _life(
        forward,
        size,
        blocks,
        models,
        lambda own: limits[0].usage(own.labels, own.at_threshold(threshold).decisions, own.weights),
        max(tolerance, _MARGIN),
    )
    is_shorter = held.keeps and (life.keeps is None or held.keeps.length < life.keeps.length)
    return replace(held, measure="limit") if is_shorter else life


def _life(
    forward: ForwardTests,
    size: float,
    blocks: list[tuple[int, int]],
    models: list[Predictions],
    measure: _Measure,
    tolerance: float,
) -> ShelfLife:
    study = forward.study
    starts, pairs = [start for start, _ in blocks], []
    for lag in range(1, max(2, len(blocks) - 1)):
        compared = [(block, blocks[block], starts[block - lag]) for block in range(lag, len(blocks))]
        fresh = [models[block][: stop - start] for block, (start, stop), _ in compared]
        stale = [models[block - lag][start - old : stop - old] for block, (start, stop), old in compared]
        pairs.append(_paired(forward, compared, fresh, stale, measure))
    result = _summary(forward, pairs, tolerance)
    if result.keeps is None or result.keeps.length > pairs[0].age / 2:
        return result

    compared = []
    for block, (start, stop) in enumerate(blocks):
        reach = (stop - start) // _CLOSER
        old, end = study.timeline.edge_near(start - reach), study.timeline.edge_near(start + reach)
        if old < start < end and len(forward.history(old)):
            compared.append((block, (start, end), old))
    if len(compared) < 3:
        return result
    stale = _newest(forward, size, [(old, start, end) for _, (start, end), old in compared])
    fresh = [models[block][: end - start] for block, (start, end), _ in compared]
    closer = _summary(forward, [_paired(forward, compared, fresh, stale, measure), *pairs], tolerance)
    # So few rows may show a steep rise by chance.
    is_believable = closer.ages[0].excess < tolerance or closer.ages[0].low > tolerance
    return closer if closer.keeps and is_believable else result


def _newest(forward: ForwardTests, size: float, plans: list[tuple[int, int, int]]) -> list[Predictions]:
    """For each (origin, start, stop): predictions for start:stop from the newest rows known at the origin."""
    study, splits = forward.study, []
    for origin, start, stop in plans:
        history = forward.history(origin, stop)
        newest = history[study.weights[history][::-1].cumsum()[::-1] < size + 0.5]
        splits.append(forward.split(Candidate("all"), newest, np.arange(start, stop)))
    return forward.backtest.predict(splits, "shelf life", keep=False)


def _paired(
    forward: ForwardTests,
    compared: list[tuple[int, tuple[int, int], int]],
    fresh: list[Predictions],
    stale: list[Predictions],
    measure: _Measure,
) -> _Pairs:
    study = forward.study

    def sums(own: Predictions) -> Floats:
        piece = np.arange(len(own)) * _PIECES // len(own)
        return np.column_stack(
            [np.bincount(piece, each * own.weights, _PIECES) for each in (measure(own), own.scores)]
        )

    return _Pairs(
        float(np.mean([study.timeline.between(old, start).length for _, (start, _), old in compared])),
        np.concatenate([block * _PIECES + np.arange(_PIECES) for block, _, _ in compared]),
        np.vstack(list(map(sums, fresh))),
        np.vstack(list(map(sums, stale))),
        sum(float(own.weights.sum()) for own in fresh),
    )


def _summary(forward: ForwardTests, pairs: list[_Pairs], tolerance: float) -> ShelfLife:
    timeline, unit = forward.study.timeline, forward.study.timeline.unit
    n_pieces = max(int(pair.pieces.max()) for pair in pairs) + 1
    # A Bayesian bootstrap: no draw can lose all the pieces of an age. The first row is the data as they are.
    draws = np.vstack(
        [np.ones(n_pieces), forward.backtest.rng(_BOOTSTRAP).exponential(size=(_DRAWS, n_pieces))]
    )
    fresh = np.stack([draws[:, pair.pieces] @ pair.fresh for pair in pairs], axis=1)
    stale = np.stack([draws[:, pair.pieces] @ pair.stale for pair in pairs], axis=1)
    # One error more in each sum keeps a flawless fresh model from making any error an infinite rise.
    one_error = forward.study.recipe.objective.stakes.min() + 1e-12
    excess = (stale[..., 0] + one_error) / (fresh[..., 0] + one_error) - 1
    ages, support = np.array([pair.age for pair in pairs]), [len(pair.pieces) for pair in pairs]
    # With seasons an old model comes round again, which does not undo the decay on the way there.
    harm = stale[..., 1] - fresh[..., 1]
    worst = int(np.argmax(harm[0] / (fresh[0, :, 1] + one_error))) + 1
    lives = np.array([_crossing(ages[:worst], curve[:worst], support[:worst], tolerance) for curve in excess])
    worsens = np.mean(harm[1:, :worst].sum(axis=1) > 0) >= 0.99

    def span(length: float) -> Span | None:
        if not (worsens and np.isfinite(lives[0]) and np.isfinite(length)):
            return None
        length = max(length, timeline.resolution)
        return Span(math.ceil(float(f"{length:.2g}")) if unit == "rows" else float(length), unit)

    low, high = np.sort(lives)[[_DRAWS // 20, -_DRAWS // 20]]
    bands = np.quantile(excess, [0.05, 0.95], axis=0).T.tolist()
    points = zip(ages.tolist(), excess[0].tolist(), bands, strict=True)
    return ShelfLife(
        keeps=span(lives[0]),
        low=span(min(low, lives[0])),
        high=span(max(high, lives[0])),
        observed=Span(float(ages[-1]), unit),
        tolerance=tolerance,
        ages=tuple(Age(Span(age, unit), value, *band) for age, value, band in points),
        fresh_loss=float(fresh[0, :, 0].sum() / sum(pair.rows for pair in pairs)),
    )


def _crossing(ages: Floats, excess: Floats, support: list[int], tolerance: float) -> float:
    """The age at which the best rising curve through `excess` reaches the tolerance."""
    if excess.max() < tolerance:  # as in most draws of a steady stream
        return np.inf
    from scipy.optimize import isotonic_regression

    rising = np.maximum(isotonic_regression(excess, weights=support).x, 0)
    if rising[-1] < tolerance:
        return np.inf
    after = int(np.argmax(rising >= tolerance)) + 1
    return float(
        np.interp(
            tolerance, np.append(0, rising)[after - 1 : after + 1], np.append(0, ages)[after - 1 : after + 1]
        )
    )
