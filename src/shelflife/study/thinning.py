"""Make a large table small enough to fit on many times."""

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.errors import InputError, argument

_AMPLE_ROWS, _AMPLE_RATIO = 50_000, 50  # past both, more rows of the commonest class teach next to nothing
_USUAL_CELLS, _MOST_CELLS = (
    2_000_000,
    40_000_000,
)  # rows times classes: each test keeps that many probabilities


def usual_limit(learners_limit: int, n_classes: int) -> int:
    return min(learners_limit, _USUAL_CELLS // n_classes)


def checked_limit(max_rows: int, counts: Ints) -> int:
    if min(max_rows, int(counts.sum())) * len(counts) > _MOST_CELLS:
        raise InputError(
            f"With {len(counts)} classes, at most {_MOST_CELLS // len(counts):,} rows can be fitted on. "
            f"Lower {argument('max_rows')}, or leave it out."
        )
    return max_rows


def thin(codes: Ints, counts: Ints, max_rows: int, seed: int) -> tuple[Ints, Floats]:
    """Keep rare classes whole and sample the rest evenly. Returns the positions, and each class's weight."""
    if len(codes) <= max_rows:
        return np.arange(len(codes)), np.ones(len(counts))
    quotas, room = counts.copy(), max_rows
    for place, code in enumerate(np.argsort(counts)):
        quotas[code] = min(counts[code], max(room // (len(counts) - place), 1))
        room -= quotas[code]
    commonest = counts.argmax()
    others = quotas.sum() - quotas[commonest]
    quotas[commonest] = min(quotas[commonest], max(_AMPLE_ROWS, max_rows // 4, _AMPLE_RATIO * others))
    rng, kept = np.random.default_rng(seed), []
    for code in np.flatnonzero(quotas):
        # One row at random from each equal run, so that every period keeps its shares of the classes.
        runs = np.arange(quotas[code] + 1) * counts[code] // quotas[code]
        kept.append(np.flatnonzero(codes == code)[rng.integers(runs[:-1], runs[1:])])
    return np.sort(np.concatenate(kept)), np.maximum(counts, 1) / np.maximum(quotas, 1)
