"""Compiled loops that produce and consume rows of a kernel matrix.

BLAS would find distances as |x|² − 2x·z + |z|², which cancels badly in float32, and would bring
threads of its own. Here each entry is summed from the differences, always in the same order, so it
depends on its two points and on nothing else. By BLAS, fits and predictions also take 1.3 to 4
times as long.
"""

from typing import Any

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife._support.compiled import compiled

PRODUCT, DISTANCE, GAUSSIAN = range(3)

_TILE_ROWS = 6
STRIP = 256  # columns: a tile of sums stays in the first-level cache


def padded(count: int) -> int:
    """The length of an output row: whole vectors in either precision."""
    return -(-count // 32) * 32


def pack(points: Floats) -> Floats:
    """Lay points out in strips, each a feature at a time, with four features to a row. Zeros fill the edges."""
    count, features = points.shape
    strips, fours = -(-count // STRIP), -(-features // 4)
    whole = np.zeros((strips * STRIP, 4 * fours), points.dtype)
    whole[:count, :features] = points
    return whole.reshape(strips, STRIP, 4 * fours).swapaxes(1, 2).reshape(strips, fours, 4 * STRIP)


def squared(block: Floats) -> Floats:
    """A square matrix without its padding, in the same memory: fresh pages cost more than moving the rows."""
    count, flat = len(block), block.ravel()
    for start in range(0, count, 64):
        flat[start * count : min(count, start + 64) * count] = block[start : start + 64, :count].ravel()
    return flat[: count * count].reshape(count, count)


@compiled()
def _four(queries: Floats, row: int, at: int) -> tuple[Any, ...]:
    """Four features of a query, as a tuple so that they stay in registers. The last query repeats."""
    query, zero = queries[min(row, len(queries) - 1)], queries.dtype.type(0)
    left = len(query) - at
    return (
        query[at],
        query[at + 1] if left > 1 else zero,
        query[at + 2] if left > 2 else zero,
        query[at + 3] if left > 3 else zero,
    )


@compiled(fastmath={"contract"})  # no reordering, or a sum would depend on its place in the tile
def _tile(queries: Floats, first: int, strip: Floats, subtract: bool, sums: Floats) -> None:
    """Products or squared distances between a tile of queries and a strip, as flat rows of `sums`."""
    for at in range(_TILE_ROWS * STRIP):
        sums[at] = 0
    for four in range(len(strip)):
        at, points = 4 * four, strip[four]
        tile = (
            _four(queries, first, at),
            _four(queries, first + 1, at),
            _four(queries, first + 2, at),
            _four(queries, first + 3, at),
            _four(queries, first + 4, at),
            _four(queries, first + 5, at),
        )
        for column in range(STRIP):
            point = (
                points[column],
                points[STRIP + column],
                points[2 * STRIP + column],
                points[3 * STRIP + column],
            )
            for query in range(_TILE_ROWS):
                total = sums[query * STRIP + column]
                for feature in range(4):
                    ours, theirs = tile[query][feature], point[feature]
                    if subtract:
                        ours = theirs = theirs - ours
                    total += theirs * ours
                sums[query * STRIP + column] = total


@compiled(fastmath=True, inline="always")
def _decay(value: Any) -> Any:
    """exp(−value) to float32 precision, in a form that vectorises. With NumPy's, fits take up to 2.6 times as long."""
    power = min(np.float32(value), np.float32(35)) * np.float32(-1.4426950409)
    whole = np.floor(power + np.float32(0.5))
    rest = power - whole
    series = np.float32(1.3400432e-3) + rest * np.float32(1.5469732e-4)  # 2 ** rest, for |rest| ≤ 1/2
    series = np.float32(9.6180253e-3) + rest * series
    series = np.float32(5.5503272e-2) + rest * series
    series = np.float32(2.4022651e-1) + rest * series
    series = np.float32(6.9314721e-1) + rest * series
    series = np.float32(1) + rest * series
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled(fastmath=True)
def fill(queries: Floats, strips: Floats, measure: int, out: Floats, slots: Ints) -> None:
    """Write each query's products, squared distances or Gaussians into row `slots[query]` of `out`.

    All arrays are C-contiguous, the three of floats share a type, and `out` is `padded` wide.
    """
    sums = np.empty(_TILE_ROWS * STRIP, out.dtype)
    for at in range(len(strips)):
        for first in range(0, len(queries), _TILE_ROWS):
            _tile(queries, first, strips[at], measure != PRODUCT, sums)
            for query in range(min(_TILE_ROWS, len(queries) - first)):
                row, values = out[slots[first + query], at * STRIP : (at + 1) * STRIP], sums[query * STRIP :]
                for column in range(len(row)):
                    row[column] = _decay(values[column]) if measure == GAUSSIAN else values[column]


@compiled(fastmath=True)
def add_gaussians(
    queries: Floats, strips: Floats, factors: Floats, total: Floats, start: int, stop: int
) -> None:
    """As `add_rows`, for float32 rows that are worked out on the way. `start` is a multiple of `STRIP`."""
    distances, sums = np.empty(_TILE_ROWS * STRIP, np.float32), np.empty(STRIP, np.float32)
    for left in range(start, stop, STRIP):
        part = total[left : min(stop, left + STRIP)]
        for first in range(0, len(queries), _TILE_ROWS):
            _tile(queries, first, strips[left // STRIP], True, distances)
            for column in range(STRIP):
                sums[column] = 0
            for query in range(min(_TILE_ROWS, len(queries) - first)):
                values, factor = distances[query * STRIP :], np.float32(factors[first + query])
                for column in range(STRIP):
                    sums[column] += factor * _decay(values[column])
            for column in range(len(part)):
                part[column] += sums[column]


@compiled()
def add_rows(rows: Floats, slots: Ints, factors: Floats, total: Floats, start: int, stop: int) -> None:
    """Add columns `start:stop` of `factors @ rows[slots]` to the same part of `total`."""
    part = total[start:stop]
    fours = len(slots) // 4 * 4
    for at in range(0, fours, 4):  # four at a time, so that `total` is read and written less often
        one, two = rows[slots[at], start:stop], rows[slots[at + 1], start:stop]
        three, four = rows[slots[at + 2], start:stop], rows[slots[at + 3], start:stop]
        by_one, by_two, by_three, by_four = factors[at], factors[at + 1], factors[at + 2], factors[at + 3]
        for column in range(len(part)):
            part[column] += (by_one * one[column] + by_two * two[column]) + (
                by_three * three[column] + by_four * four[column]
            )
    for at in range(fours, len(slots)):
        one, by_one = rows[slots[at], start:stop], factors[at]
        for column in range(len(part)):
            part[column] += by_one * one[column]


@compiled(fastmath=True)
def weigh_rows(rows: Floats, slots: Ints, factors: Floats, bounds: Ints, out: Floats) -> None:
    """`out[i, s, f]` is row `slots[i]` times `factors[f]`, summed over the columns of segment `s`."""
    for at in range(len(slots)):
        for segment in range(len(bounds) - 1):
            values = rows[slots[at], bounds[segment] : bounds[segment + 1]]
            for factor in range(len(factors)):
                weights = factors[factor, bounds[segment] : bounds[segment + 1]]
                total = 0.0
                for column in range(len(values)):
                    total += values[column] * weights[column]
                out[at, segment, factor] = total
