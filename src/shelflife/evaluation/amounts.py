"""Per-row factors on the cost of a miss."""

from typing import Any

import numpy as np

from shelflife._support.arrays import Floats, Mask
from shelflife.data.column import Column
from shelflife.data.frames import typed_values
from shelflife.errors import InputError
from shelflife.evaluation.costs import LARGEST


def checked_amounts(cells: Any, name: str) -> Floats:
    """A column of any library as floats, in which NaN is missing."""
    amounts = typed_values(cells)
    if amounts is None or amounts.dtype.kind not in "iuf":
        try:
            amounts = Column(name, "number").encode(cells)[0]
        except InputError as error:
            raise InputError(f"The amounts must be numbers. {error}") from None
    if (wrong := (amounts < 0) | (amounts > LARGEST)).any():
        raise InputError(
            f"Column {name!r} holds {amounts[wrong.argmax()]:g} in data row {wrong.argmax() + 1:,}, but an amount "
            f"scales a cost, and must be zero or more and at most {LARGEST:g}. Correct the value, or drop the row."
        )
    return amounts.astype(np.float64, copy=False)


def typical_of(amounts: Floats, is_watched: Mask, weights: Floats | None = None) -> float | None:
    """The mean for the watched classes, whose misses an amount prices. None if none of theirs is known."""
    if not (known := is_watched & ~np.isnan(amounts)).any():
        return None
    return float(np.average(amounts[known], weights=None if weights is None else weights[known]))


def filled(amounts: Floats, typical: float) -> Floats:
    return np.where(np.isnan(amounts), typical, amounts)
