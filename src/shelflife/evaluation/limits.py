"""Limits in place of costs: catch at least so much of a class, or flag at most so many rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.errors import InputError, argument
from shelflife.evaluation.costs import Costs, class_index

LimitKind = Literal["catch_at_least", "flag_at_most"]

_TIE_BREAK = 1e-9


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

    def threshold(self, scores: Floats, weights: Floats, share: float | None = None) -> float:
        """For the `counted` rows: the highest threshold that flags the share, or the lowest that flags no more."""
        share = self.share if share is None else share
        distinct, places = np.unique(-scores, return_inverse=True)
        flagged = np.append(0, np.bincount(places, weights).cumsum()) / max(weights.sum(), 1e-300)
        count = (
            np.searchsorted(flagged, share - 1e-12)
            if self.is_catch
            else np.searchsorted(flagged, share + 1e-12) - 1
        )
        if not 0 < count < len(distinct):
            return np.inf if count == 0 or not len(distinct) else float(np.nextafter(-distinct[-1], -np.inf))
        middle = -(distinct[count - 1] + distinct[count]) / 2
        # Rows of other classes lie between two of the watched class, and need not be flagged.
        return float(-distinct[count - 1] if self.is_catch else middle)

    def prices(self, labels: Ints, decided: Ints, weights: Floats) -> Floats:
        """For each row, its part in what the limit costs: the mean is the share of false alarms, or of misses."""
        paying = (labels == self.code) != self.is_catch
        is_wrong = paying & ((decided == self.code) == self.is_catch)
        return np.asarray(is_wrong * weights.sum() / max(weights @ paying, 1e-300))

    def strains(self, labels: Ints, decided: Ints, weights: Floats) -> Floats:
        """Likewise for what the limit bounds: the mean is the share of misses, or of flagged rows."""
        counted = self.counted(labels)
        return np.asarray(
            (counted & ((decided == self.code) != self.is_catch))
            * weights.sum()
            / max(weights @ counted, 1e-300)
        )

    @property
    def bound(self) -> float:
        """The most that the mean of `strains` may be."""
        return 1 - self.share if self.is_catch else self.share

    @property
    def price_at_random(self) -> float:
        """What the limit costs with no model: flagging a share at random catches that share."""
        return self.share if self.is_catch else 1 - self.share

    def balanced_costs(self, counts: Ints) -> Costs:
        """For comparing probabilities: the class and all the rest matter equally."""
        matrix, is_own = 1 - np.eye(len(counts)), np.arange(len(counts)) == self.code
        matrix[is_own] *= counts[~is_own].sum() / max(counts[self.code], 1)
        return Costs(matrix, is_own)

    def costs_at(self, threshold: float, n_classes: int) -> Costs:
        """The costs under which the class is flagged above this probability, and else the likeliest other is chosen."""
        threshold = min(max(threshold, 0.0), 1.0)
        matrix = (1 - np.eye(n_classes)) * _TIE_BREAK * max(min(threshold, 1 - threshold), 1e-6)
        matrix[self.code], matrix[:, self.code] = 1 - threshold, threshold
        matrix[self.code, self.code] = 0
        if threshold in (0, 1):  # then not even a certain row may tie
            matrix[:, (np.arange(n_classes) == self.code) == bool(threshold)] += 1
        return Costs(matrix, np.arange(n_classes) == self.code)


def loss_name(limit: Limit | None) -> str:
    return "cost per row" if limit is None else "false-alarm rate" if limit.is_catch else "share missed"


def costs_and_limits(
    costs: Any, catch_at_least: Any, flag_at_most: Any, classes: Array, counts: Ints, *, with_amounts: bool
) -> tuple[Costs, tuple[Limit, ...]]:
    limits = Limit.parse(catch_at_least, flag_at_most, classes)
    if not limits:
        return Costs.parse(costs, classes, counts, with_amounts=with_amounts), ()
    if costs is not None or with_amounts:
        raise InputError(
            f"{argument(limits[0].kind)} takes the place of costs and amounts. Give one or the other."
        )
    return limits[0].balanced_costs(counts), limits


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
