"""Limits in place of costs: catch at least so much of a class, or flag at most so many rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2s
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.errors import InputError, argument
from shelflife.evaluation.costs import class_index

LimitKind = Literal["catch_at_least", "flag_at_most"]

_HEAVY_TIE, _FEWEST_TIED = 0.1, 5  # a tie is parted if it holds this much of what the limit allows, and rows
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Threshold:
    """Scores above `value` are flagged, and so is `tie_share` of the rows that have that very score."""

    value: float
    tie_share: float = 1.0

    @classmethod
    def flagging(cls, share: float, scores: Floats, weights: Floats) -> Self:
        """The one that flags exactly this share of the rows."""
        negated, ranks = np.unique(-scores, return_inverse=True)
        masses = np.bincount(ranks, weights) / weights.sum()
        at = min(int(np.searchsorted(masses.cumsum(), share - 1e-12)), len(masses) - 1)
        return cls(float(-negated[at]), float(np.clip((share - masses[:at].sum()) / masses[at], 0, 1)))

    def __str__(self) -> str:
        return f"{self.value:.4g}" + f" (for {self.tie_share:.0%} of the rows with that score)" * (
            self.tie_share < 1
        )

    @property
    def parts_a_tie(self) -> bool:
        return 0 < self.tie_share < 1

    @property
    def tolerance(self) -> float:
        """Scores this near the value are tied with it, since forward tests keep them in single precision."""
        return 1e-6 * abs(self.value) + 1e-12 if self.tie_share < 1 else 0.0

    def flags(self, scores: Floats, lots: Floats | None = None) -> Mask:
        """A tied row is flagged if its lot, from 0 to 1, is under the share. By default its place draws the lot."""
        if self.tie_share == 1:
            return scores >= self.value
        lots = lots_by_place(len(scores)) if lots is None else lots
        is_tied = np.abs(scores - self.value) <= self.tolerance
        return np.where(is_tied, lots < self.tie_share, scores > self.value)


def draw_lots(values: Floats, ids: Sequence[str] | int) -> Floats:
    """From the rows' ids; or else from their values and places, counted from the one given."""
    if isinstance(ids, int):
        digits = (
            np.nan_to_num(values).clip(-1e300, 1e300) * 1e5 * np.sqrt(np.arange(values.shape[1]) + np.pi) % 1
        )
        return np.asarray((digits.sum(axis=1) + lots_by_place(len(values), ids)) % 1)
    return np.array([int.from_bytes(blake2s(name.encode(), digest_size=4).digest()) / 2**32 for name in ids])


def lots_by_place(count: int, first: int = 0) -> Floats:
    """Steps of the golden ratio spread evenly over any run of rows."""
    return np.asarray(np.arange(first + 1, first + count + 1) * _GOLDEN % 1)


@dataclass(frozen=True)
class Limit:
    """About class `code`, against all the others."""

    kind: LimitKind
    code: int
    share: float

    @classmethod
    def parse(cls, catch_at_least: Any, flag_at_most: Any, classes: Array) -> tuple[Self, ...]:
        """The first of the result sets the threshold."""
        given: dict[LimitKind, Any] = {"catch_at_least": catch_at_least, "flag_at_most": flag_at_most}
        limits = []
        for kind, stated in given.items():
            if stated is None:
                continue
            if not isinstance(stated, Mapping) or len(stated) != 1:
                example = {classes.tolist()[-1]: 0.9 if kind == "catch_at_least" else 0.05}
                raise InputError(
                    f"{argument(kind)} takes one class and its share, as in {example}. Got {stated!r:.80}."
                )
            ((label, share),) = stated.items()
            limits.append(cls(kind, class_index(label, classes), share_of(argument(kind), share)))
        if len({limit.code for limit in limits}) > 1:
            raise InputError(
                "The two limits conflict: they name different classes, and one threshold serves one class."
            )
        return tuple(limits)

    @property
    def is_catch(self) -> bool:
        return self.kind == "catch_at_least"

    def counted(self, labels: Ints) -> Mask:
        """The rows of which the limit is a share."""
        return labels == self.code if self.is_catch else np.ones(len(labels), dtype=bool)

    def threshold(self, scores: Floats, weights: Floats, share: float | None = None) -> Threshold:
        """For the `counted` rows: the highest threshold that flags the share, or the lowest that flags no more."""
        share = self.share if share is None else share
        if not (len(scores) and share):
            return Threshold(np.inf)
        exact = Threshold.flagging(share, scores, weights)
        is_tied = scores == exact.value
        if is_tied.sum() >= _FEWEST_TIED and weights @ is_tied > _HEAVY_TIE * self.bound * weights.sum():
            return exact
        if self.is_catch or exact.tie_share > 1 - 1e-9:
            return Threshold(exact.value)
        return Threshold((exact.value + float(scores[scores > exact.value].min(initial=np.inf))) / 2)

    def prices(self, labels: Ints, decided: Ints, weights: Floats) -> Floats:
        """For each row, its part in what the limit costs: the mean is the share of false alarms, or of misses."""
        paying = (labels == self.code) != self.is_catch
        return _parts_of_share(paying & ((decided == self.code) == self.is_catch), paying, weights)

    def usage(self, labels: Ints, decided: Ints, weights: Floats) -> Floats:
        """Likewise for what the limit bounds: the mean is the share of misses, or of flagged rows."""
        counted = self.counted(labels)
        return _parts_of_share(counted & ((decided == self.code) != self.is_catch), counted, weights)

    @property
    def bound(self) -> float:
        """The most that the mean of `usage` may be."""
        return 1 - self.share if self.is_catch else self.share


def _parts_of_share(hits: Mask, among: Mask, weights: Floats) -> Floats:
    return np.asarray(hits * weights.sum() / max(float(weights @ among), 1e-300))


def share_of(name: str, given: Any) -> float:
    share = given
    if isinstance(given, str):
        try:
            share = float(given.strip().removesuffix("%").replace(",", ".") + ("e-2" if "%" in given else ""))
        except ValueError:
            share = None
    if not isinstance(share, Real) or isinstance(share, bool) or not 0 <= float(share) <= 1:
        raise InputError(f"{name} must be from 0 to 100%, written as 0.05 or '5%'. Got {given!r}.")
    return float(share)
