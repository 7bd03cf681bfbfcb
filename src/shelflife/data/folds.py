"""Cut a timeline into folds. Everything here speaks of positions in time order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.data.frames import as_series, check_length
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline, edges_of, nearest


def group_codes(groups: Any, n_rows: int) -> Ints:
    """Groups numbered from 0. A row whose group is missing stands alone."""
    series = as_series(groups)
    series = series.cast(pl.String) if series.dtype == pl.Categorical else series
    check_length(n_rows, len(series), "groups")
    ranks = series.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    alone = ranks == 0
    ranks[alone] = ranks.max(initial=0) + 1 + np.arange(alone.sum())
    return ranks - 1


def even_cuts(edges: Ints, n_blocks: int, weights: Floats | None = None) -> list[int]:
    """Bounds of blocks of near-equal weight, chosen among `edges`. Fewer blocks if the edges allow no more."""
    passed = edges if weights is None else np.append(0, weights.cumsum())[edges]
    chosen, last = [0], len(edges) - 1
    for left in range(min(n_blocks, last), 1, -1):
        start = passed[chosen[-1]]
        wanted = nearest(passed, start + (passed[last] - start) / left)
        chosen.append(min(max(wanted, chosen[-1] + 1), last - left + 1))
    return [int(edges[index]) for index in (*chosen, last)]


def ordered_folds(
    columns: Sequence[Array], ways: Sequence[int], groups: Ints | None = None, weights: Floats | None = None
) -> Ints:
    """Each row's fold: cut `ways[0]` ways on the first column, each part `ways[1]` ways on the second, ...

    A group goes whole to where its middle row belongs. Parts with too few distinct times are cut less often.
    """
    folds = np.zeros(len(columns[0]), dtype=np.int64)
    for column, n_blocks in zip(columns, ways, strict=True):
        values = column if groups is None else _middle_of_group(column, groups)
        order = np.lexsort((values, folds))
        parts, count = np.split(order, edges_of(folds[order])[1:-1]), 0
        for part in parts:
            cuts = even_cuts(edges_of(values[part]), n_blocks, None if weights is None else weights[part])
            folds[part] = count + np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
            count += len(cuts) - 1
    return folds


def known_before(timeline: Timeline, start: int, stop: int, gap: Span, groups: Ints | None) -> Ints:
    """What a test of the positions `start` to `stop` may train on: labels that had arrived, of other groups."""
    return apart_from(np.arange(timeline.back(start, gap)), np.arange(start, stop), groups)


def shuffled_folds(folds: Ints, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """Random folds of the same sizes as `folds`. With groups, whole groups change places."""
    if groups is None:
        return rng.permutation(folds)
    _, first_rows, members = np.unique(groups, return_index=True, return_inverse=True)
    return rng.permutation(folds[first_rows])[members]


def groups_recur(groups: Ints) -> bool:
    """Whether most rows are in groups that last for more than half of the history."""
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    last = len(groups) - 1 - np.unique(groups[::-1], return_index=True)[1]
    return bool(np.median((last - first)[members]) > len(groups) / 2)


def are_regular(groups: Ints) -> Mask:
    """For each row, whether its group is seen in seven or more tenths of the history."""
    visits = np.unique(groups * 10 + np.arange(len(groups)) * 10 // len(groups))
    return np.asarray(np.bincount(visits // 10)[groups] >= 7)


def merged_groups(one: Ints | None, other: Ints | None) -> Ints | None:
    """The smallest groups that keep both kinds whole."""
    if one is None or other is None:
        return other if one is None else one
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = int(one.max() + other.max()) + 2
    links = coo_array((np.ones(len(one), dtype=bool), (one, other + one.max() + 1)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][one])


def apart_from(train: Ints, test: Ints, groups: Ints | None) -> Ints:
    """The training positions that share no group with the test positions."""
    return train if groups is None else train[~np.isin(groups[train], groups[test])]


def _middle_of_group(column: Array, groups: Ints) -> Array:
    order = np.lexsort((column, groups))
    edges = edges_of(groups[order])
    middles = np.empty_like(column)
    middles[order] = np.repeat(column[order][(edges[:-1] + edges[1:] - 1) // 2], np.diff(edges))
    return middles
