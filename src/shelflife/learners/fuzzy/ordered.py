"""One column in sorted order, and the places where it can be cut."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife._support.compiled import compiled

_DIGIT_BITS = 11
_DIGITS = 6
_STRIDE = 512  # rows between stored running counts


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
        alike = not len(weights) or weights.min() == weights.max()  # then only the classes need to follow
        carried = codes.astype(np.int32) if alike else np.arange(len(values), dtype=np.int32)
        keys, carried = _radix_sort(values.view(np.int64), carried)
        if alike:
            return cls(keys.view(np.float64), carried, weights[: len(keys)], n_classes)
        return cls(keys.view(np.float64), codes.take(carried), weights.take(carried), n_classes)

    def boundaries(self) -> tuple[Ints, int]:
        """Both ends and every place between values whose classes differ; and the count of distinct values."""
        return _boundaries(self.values, self.codes)

    def counts_before(self, places: Ints) -> Floats:
        """The weight of each class to the left of each of some ascending places."""
        return _counts_before(places.astype(np.int64), self.codes, self.weights, self._milestones)

    def cuts_at(self, places: Ints) -> Floats:
        """Midpoints. A value equal to a cut belongs to the interval on its left."""
        left, right = self.values[places - 1], self.values[places]
        middle = left / 2 + right / 2
        return np.where(middle < right, middle, left)

    def quantiles(self, shares: Floats) -> Floats:
        reached = np.cumsum(self.weights)
        return np.asarray(self.values.take(np.searchsorted(reached, shares * reached[-1]), mode="clip"))

    def place_near(self, reached: Floats, target: float) -> int:
        """The place between distinct values at which the running weight is nearest to `target`."""
        value = self.values[min(int(np.searchsorted(reached, target)), len(reached) - 1)]
        left, right = int(self.values.searchsorted(value)), int(self.values.searchsorted(value, "right"))
        before = reached[left - 1] if left else 0.0
        return left if target - before < reached[right - 1] - target else right

    @cached_property
    def _milestones(self) -> Floats:
        places = np.arange(0, len(self.values) + 1, _STRIDE, dtype=np.int64)
        return _counts_before(places, self.codes, self.weights, np.zeros((1, self.n_classes)))


@compiled()
def _radix_sort(keys: Array, carried: Array) -> tuple[Array, Array]:
    """Sort the finite floats whose bits are `keys`, stably, overwriting both. Far faster than argsort.

    The upper digits nearly sort most columns, and insertion does the rest. If not, all digits take a turn.
    """
    magnitude, mask = 2**63 - 1, 2**_DIGIT_BITS - 1
    size = 0
    for at in range(len(keys)):
        if keys[at] & magnitude < 0x7FF << 52:
            keys[size] = keys[at] ^ ((keys[at] >> 63) | ~magnitude)  # ascends with the float, if unsigned
            carried[size] = carried[at]
            size += 1
    spare_keys, spare_carried = np.empty(size, np.int64), np.empty(size, np.int32)
    for lowest in (_DIGITS // 2, 0):
        for shift in range(lowest * _DIGIT_BITS, 64, _DIGIT_BITS):
            starts = np.zeros(mask + 2, np.int64)
            for at in range(size):
                starts[((keys[at] >> shift) & mask) + 1] += 1
            for bucket in range(mask):
                starts[bucket + 1] += starts[bucket]
            for at in range(size):
                bucket = (keys[at] >> shift) & mask
                target = np.uint64(starts[bucket])
                starts[bucket] += 1
                spare_keys[target], spare_carried[target] = keys[at], carried[at]
            keys, spare_keys, carried, spare_carried = spare_keys, keys, spare_carried, carried
        moves_left = 4 * size
        for end in range(1, size):
            key, item, at = keys[end], carried[end], end
            while at and moves_left and np.uint64(keys[at - 1]) > np.uint64(key):
                keys[at], carried[at] = keys[at - 1], carried[at - 1]
                at, moves_left = at - 1, moves_left - 1
            keys[at], carried[at] = key, item
        if moves_left:
            break
    for at in range(size):
        keys[at] ^= (~keys[at] >> 63) | ~magnitude
    return keys[:size], carried[:size]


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
def _counts_before(places: Ints, codes: Ints, weights: Floats, milestones: Floats) -> Floats:
    """Count on from the place before, or from a milestone if one is nearer."""
    counts = np.zeros((len(places), milestones.shape[1]))
    for at in range(len(places)):
        milestone = min(places[at] // _STRIDE, len(milestones) - 1)
        start, known = milestone * _STRIDE, milestones[milestone]
        if at and places[at - 1] > start:
            start, known = places[at - 1], counts[at - 1]
        for code in range(len(known)):
            counts[at, code] = known[code]
        for row in range(start, places[at]):
            counts[at, codes[row]] += weights[row]
    return counts
