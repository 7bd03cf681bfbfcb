"""Is random cross-validation too hopeful?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtr

from shelflife._support.arrays import Floats
from shelflife.backtest.kfold import KFolds
from shelflife.data.folds import even_cuts
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import Roc
from shelflife.evaluation.statistics import Paired

DriftTest = Literal["permutation", "paired"]

SIGNIFICANCE = 0.05
MATERIAL_GAP = 0.05  # ordered loss this far above random loss is worth acting on
_FEWEST_REPEATS, _MOST_REPEATS = 3, 29
_BEYOND_DOUBT = 1e-3
_PAIRED_BLOCKS = 20


@dataclass(frozen=True)
class Drift:
    """Ordered against random k-fold. Each loss is a mean cost per row at that scheme's own best threshold."""

    detected: bool
    matters: bool  # detected, and the gap is large enough to act on
    test: DriftTest
    p_value: float
    paired_p_value: float
    random_loss: float
    ordered_loss: float
    gap: float
    relative_gap: float | None  # None when the random loss is zero
    repeat_losses: tuple[float, ...]
    ordered_fold_losses: tuple[float, ...]
    random_fold_losses: tuple[float, ...]  # on the rows of the ordered folds
    ordered_roc: Roc | None
    random_roc: Roc | None
    rule_loss: float  # the ordered estimate if drift is detected, else the random one; thresholds held out


def assess_drift(kfolds: KFolds, test: DriftTest) -> Drift:
    study = kfolds.backtest.study
    ordered = kfolds.in_order("drift").at_best_threshold()
    observed = ordered.mean(ordered.scores)

    first: Predictions | None = None
    scores: list[float] = []
    losses: list[float] = []
    score_sums, loss_sums = np.zeros(len(study)), np.zeros(len(study))
    p_value: float | None = None
    while p_value is None:
        wanted = range(len(scores), max(len(scores) + 1, _FEWEST_REPEATS if test == "permutation" else 1))
        for shuffled in map(Predictions.at_best_threshold, kfolds.at_random(wanted, "drift")):
            first = first or shuffled
            score_sums += shuffled.scores
            loss_sums += shuffled.losses
            scores.append(shuffled.mean(shuffled.scores))
            losses.append(shuffled.loss)
        p_value = _settled_p_value(observed, np.array(scores)) if test == "permutation" else 1.0
    assert first is not None

    harm = ordered.block_means(
        ordered.scores - score_sums / len(scores),
        even_cuts(study.timeline.edges, _PAIRED_BLOCKS, study.weights),
    )
    # Each block trains the models of the others, so every pair of rows counts twice in the mean.
    paired = Paired(harm, inflation=2).p_value
    p_value = paired if test == "paired" else p_value
    detected = p_value <= SIGNIFICANCE

    ordered_loss, random_loss = ordered.loss, float(np.mean(losses))
    folds = [kfolds.folds == fold for fold in np.unique(kfolds.folds)]
    promised = (
        ordered.at_best_threshold(kfolds.folds) if detected else first.at_best_threshold(kfolds.shuffled(0))
    )
    return Drift(
        detected=detected,
        matters=detected and ordered_loss > (1 + MATERIAL_GAP) * random_loss,
        test=test,
        p_value=p_value,
        paired_p_value=paired,
        random_loss=random_loss,
        ordered_loss=ordered_loss,
        gap=ordered_loss - random_loss,
        relative_gap=ordered_loss / random_loss - 1 if random_loss else None,
        repeat_losses=tuple(losses),
        ordered_fold_losses=tuple(ordered[fold].loss for fold in folds),
        random_fold_losses=tuple(ordered[fold].mean(loss_sums[fold]) / len(losses) for fold in folds),
        ordered_roc=ordered.roc(),
        random_roc=first.roc(),
        rule_loss=promised.loss,
    )


def _settled_p_value(observed: float, repeats: Floats) -> float | None:
    """The permutation test's p-value, or None while another shuffle could change the verdict.

    One shuffle that scores as badly as the time order settles it (Besag and Clifford), and so does a time
    order that lies so far outside the shuffles that their t distribution all but rules it out.
    """
    count = len(repeats)
    as_bad = int(np.count_nonzero(repeats >= observed - 1e-9 * (1 + observed)))
    if as_bad or count == _MOST_REPEATS:
        return (1 + as_bad) / (1 + count)
    spread = repeats.std(ddof=1) * np.sqrt(1 + 1 / count)
    tail = float(stdtr(count - 1, (repeats.mean() - observed) / spread)) if spread else 1.0
    return _BEYOND_DOUBT if tail < _BEYOND_DOUBT else None
