"""One column in sorted order, and the places where it can be cut."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shelflife.arrays import Array, Floats, Ints
from shelflife.compiled import compiled

_DIGIT_BITS = 11
_DIGITS = 6


@dataclass(frozen=True, eq=False)
class OrderedColumn:
    """The values that are present, ascending. A *place* is the number of rows to the left of a cut."""

    values: Floats
    codes: Ints
    weights: Floats
    n_classes: int

    @classmethod
    def of(cls, values: Floats, codes: Ints, weights: Floats, n_classes: int) -> Self:
        values = np.add(values, 0.0, dtype=np.float64)  # a compact copy, in which -0.0 has become 0.0
        keys, rows = _radix_sort(values.view(np.int64))
        return cls(keys.view(np.float64), codes.take(rows), weights.take(rows), n_classes)

    def boundaries(self) -> tuple[Ints, int]:
        """Both ends and every place between values whose classes differ; and the count of distinct values."""
        return _boundaries(self.values, self.codes)

    def counts_before(self, places: Ints) -> Floats:
        """The weight of each class to the left of each of some ascending places."""
        return _counts_before(places.astype(np.int64), self.codes, self.weights, self.n_classes)

    def cuts_at(self, places: Ints) -> Floats:
        """Midpoints. A value equal to a cut belongs to the interval on its left."""
        left, right = self.values[places - 1], self.values[places]
        middle = left / 2 + right / 2
        return np.where(middle < right, middle, left)

    def quantiles(self, shares: Floats) -> Floats:
        reached = np.cumsum(self.weights)
        return self.values[np.searchsorted(reached, shares * reached[-1]).clip(max=len(reached) - 1)]

    def place_near(self, reached: Floats, target: float) -> int:
        """The place between distinct values with weight nearest `target` to its left, given running weights."""
        value = self.values[min(int(np.searchsorted(reached, target)), len(reached) - 1)]
        left, right = (int(np.searchsorted(self.values, value, side)) for side in ("left", "right"))  # type: ignore[call-overload]
        before = reached[left - 1] if left else 0.0
        return left if target - before < reached[right - 1] - target else right


@compiled()
def _radix_sort(bits: Array) -> tuple[Array, Array]:
    """Sort floats by their bits and leave out NaN. Several times faster than an argsort."""
    magnitude, mask = 2**63 - 1, 2**_DIGIT_BITS - 1
    keys, spare_keys = np.empty(len(bits), np.int64), np.empty(len(bits), np.int64)
    rows, spare_rows = np.empty(len(bits), np.int32), np.empty(len(bits), np.int32)
    starts = np.zeros((_DIGITS, mask + 1), np.int64)
    size = 0
    for row in range(len(bits)):
        if bits[row] & magnitude < 0x7FF << 52:
            key = bits[row] ^ ((bits[row] >> 63) | ~magnitude)  # ascends with the float, read as unsigned
            keys[size], rows[size] = key, row
            size += 1
            for digit in range(_DIGITS):
                starts[digit, (key >> digit * _DIGIT_BITS) & mask] += 1
    for digit in range(_DIGITS):
        shift, start = digit * _DIGIT_BITS, starts[digit]
        if size == 0 or start[(keys[0] >> shift) & mask] == size:
            continue
        total = 0
        for bucket in range(mask + 1):
            start[bucket], total = total, total + start[bucket]
        for at in range(size):
            bucket = (keys[at] >> shift) & mask
            target = np.uint64(start[bucket])
            start[bucket] += 1
            spare_keys[target], spare_rows[target] = keys[at], rows[at]
        keys, spare_keys, rows, spare_rows = spare_keys, keys, spare_rows, rows
    for at in range(size):
        keys[at] ^= (~keys[at] >> 63) | ~magnitude
    return keys[:size], rows[:size]


@compiled()
def _boundaries(values: Floats, codes: Ints) -> tuple[Ints, int]:
    places = np.empty(len(values) + 2, np.int64)
    count = distinct = start = 0
    previous = -1  # the class of the previous value's rows, or -1 if they have several
    while start < len(values):
        end, pure = start + 1, codes[start]
        while end < len(values) and values[end] == values[start]:
            pure = pure if codes[end] == pure else -1
            end += 1
        places[count] = start
        count += (pure != previous) | (pure < 0)
        previous, start, distinct = pure, end, distinct + 1
    places[count] = len(values)
    return places[: count + 1], distinct


@compiled()
def _counts_before(places: Ints, codes: Ints, weights: Floats, n_classes: int) -> Floats:
    counts = np.zeros((len(places), n_classes))
    start = 0
    for at in range(len(places)):
        for row in range(start, places[at]):
            counts[at, codes[row]] += weights[row]
        start = places[at]
        for code in range(n_classes if at else 0):
            counts[at, code] += counts[at - 1, code]
    return counts
