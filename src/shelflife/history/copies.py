"""Copies of rows, as an export appended to itself or a join leaves them. A copy in training gives away its twin."""

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints

_BY_CHANCE = 1e-3  # a row's twin is a copy if chance would make one this seldom
_FEWEST, _LEAST_SHARE = 5, 0.01
_MOST_DISAGREEMENT = 0.1  # of labels among the copies, as a share of that among strangers


def copy_groups(values: Floats, labels: Ints, times: Array) -> Ints | None:
    """A number for each row that its copies share, or None if there are too few copies to matter.

    Rows that repeat because a few discrete columns allow little else are no copies: they will repeat in future too.
    """
    keys = _hashed(values)
    if not _are_many(len(keys) - len(np.unique(keys)), len(keys)):
        return None
    # Twins at different times must share a measurement. Otherwise they may be one product or ward, met again.
    _, firsts = np.unique(keys, return_index=True)
    is_measured = any(len(np.unique(column)) > max(len(firsts) / 10, 50) for column in values[firsts].T)
    for columns in ([values] if is_measured and len(firsts) > len(keys) / 10 else []) + [
        np.c_[values, times]
    ]:
        if (groups := _unlikely_twins(columns, labels)) is not None:
            return groups
    return None


def _unlikely_twins(values: Floats, labels: Ints) -> Ints | None:
    _, firsts, groups, sizes = np.unique(
        _hashed(values), return_index=True, return_inverse=True, return_counts=True
    )
    twins_by_chance = np.full(len(firsts), float(len(firsts)))
    for column in values[firsts].T:
        _, cells, counts = np.unique(column, return_inverse=True, return_counts=True)
        twins_by_chance *= counts[cells] / len(firsts)
        if twins_by_chance[sizes > 1].max(initial=0) < _BY_CHANCE:
            break
    is_copy = (twins_by_chance < _BY_CHANCE)[groups] & (firsts[groups] != np.arange(len(groups)))
    if not _are_many(int(is_copy.sum()), len(groups)):
        return None
    own = labels[firsts[groups[is_copy]]]
    among_strangers = np.sum(1 - np.bincount(labels)[own] / len(labels))
    if np.count_nonzero(own != labels[is_copy]) > _MOST_DISAGREEMENT * among_strangers:
        return None
    return np.where(is_copy, firsts[groups], np.arange(len(groups)))


def _are_many(copies: int, rows: int) -> bool:
    return copies >= max(_FEWEST, _LEAST_SHARE * rows)


def _hashed(values: Floats) -> Array:
    factors = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64) * np.uint64(
        2
    ) + np.uint64(1)
    keys = np.empty(len(values), np.uint64)
    for start in range(0, len(values), step := 100_000 // values.shape[1] + 1):
        block = values[start : start + step]
        bits = np.where(np.isnan(block), np.inf, block + 0.0).view(np.uint64)
        # Round numbers differ only in their high bits, which a product would push out.
        keys[start : start + step] = (bits ^ (bits >> np.uint64(31))) @ factors
    return keys
