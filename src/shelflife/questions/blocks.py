"""Heumann and Li's two checks of a sliding window, each against ordered k-fold on all history."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.backtest.engine import Split
from shelflife.backtest.kfold import KFolds
from shelflife.data.folds import even_cuts, ordered_folds
from shelflife.data.spans import Span
from shelflife.evaluation.predictions import Predictions
from shelflife.study.study import Study

Outcome = Literal["blocks disagree", "no better", "better", "worse"]

DEFAULT_BLOCKS = (2, 4, 8)
_INNER_FOLDS = 3
_FEWEST_ROWS = 30
_ALIKE, _WIDE = 0.05, 0.25  # as shares of the loss with all history


@dataclass(frozen=True)
class BlockCheck:
    """One window length. Both losses are for the same rows."""

    outcome: Outcome
    blocks: int
    window: Span
    loss: float
    all_history_loss: float
    block_losses: tuple[float, ...]


def check_blocks(
    kfolds: KFolds, block_counts: Sequence[int], overlap: float, periodic: bool
) -> tuple[tuple[BlockCheck, ...], tuple[BlockCheck, ...]]:
    """The within-block checks and the next-block checks, for each count of blocks that the table allows."""
    study = kfolds.backtest.study
    baseline = kfolds.in_order("window")
    within: list[BlockCheck] = []
    following: list[BlockCheck] = []
    for count in block_counts:
        if count >= len(study.timeline.edges) or len(study) < count * _FEWEST_ROWS:
            continue
        blocks = _blocks(study, count, overlap)
        window = Span(study.timeline.between(0, len(study)).length / count, study.timeline.unit)
        plans = ([_inside(study, *block) for block in blocks], _onwards(study, blocks, periodic))
        for checks, plan in zip((within, following), plans, strict=True):
            if plan := [splits for splits in plan if splits]:
                checks.append(_check(kfolds, plan, baseline, count, window))
    return tuple(within), tuple(following)


def _blocks(study: Study, count: int, overlap: float) -> list[tuple[int, int]]:
    if not overlap:
        return list(pairwise(even_cuts(study.timeline.edges, count, study.weights)))
    length, near = study.data.volume / count, study.edge_near
    starts = np.linspace(0, study.data.volume - length, round((count - 1) / (1 - overlap)) + 1)
    return sorted(
        {(near(start), near(start + length)) for start in starts if near(start) < near(start + length)}
    )


def _inside(study: Study, start: int, stop: int) -> list[Split]:
    rows = np.arange(start, stop)
    groups = None if study.whole_groups is None else study.whole_groups[rows]
    folds = ordered_folds([study.timeline.times[rows]], [_INNER_FOLDS], groups)
    return [Split(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds) if folds.any()]


def _onwards(study: Study, blocks: list[tuple[int, int]], periodic: bool) -> list[list[Split]]:
    plan = []
    for start, stop in blocks:
        test: Ints = np.arange(stop, study.edge_near(2 * study.passed[stop] - study.passed[start]))
        if stop == len(study) and periodic:
            test = np.arange(blocks[0][0], min(blocks[0][1], start))
        train = study.apart_from(np.arange(start, stop), test)
        plan.append([Split(train, test)] if len(train) and len(test) else [])
    return plan


def _check(
    kfolds: KFolds, plan: list[list[Split]], baseline: Predictions, count: int, window: Span
) -> BlockCheck:
    results = iter(
        kfolds.backtest.predict([split for splits in plan for split in splits], "window", keep=False)
    )
    own, full, masses = [], [], []
    for splits in plan:
        same_rows = baseline[np.concatenate([split.test for split in splits])]
        own.append(Predictions.joined([next(results) for _ in splits]).loss)
        full.append(same_rows.loss)
        masses.append(same_rows.weights.sum())
    loss, all_history = (float(np.average(losses, weights=masses)) for losses in (own, full))
    return BlockCheck(outcome_of(np.array(own), np.array(full)), count, window, loss, all_history, tuple(own))


def outcome_of(own: Floats, with_all_history: Floats) -> Outcome:
    changes = (own - with_all_history) / max(float(with_all_history.mean()), 1e-12)
    if changes.std() > _WIDE and changes.min() < -_ALIKE and changes.max() > _ALIKE:
        return "blocks disagree"
    return "better" if changes.mean() < -_ALIKE else "worse" if changes.mean() > _ALIKE else "no better"
