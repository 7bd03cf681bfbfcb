"""Per-row factors on the cost of a miss."""

import numpy as np
import polars as pl

from shelflife._support.arrays import Floats
from shelflife.errors import InputError


def checked_amounts(column: pl.Series, typical: float | None = None) -> Floats:
    """Amounts as floats. A missing one counts as `typical`, by default the mean of the others."""
    if not (column.dtype.is_numeric() or column.null_count() == len(column)):
        raise InputError(f"The amounts in {column.name!r} must be numbers, not {column.dtype}.")
    amounts = column.alias("").cast(pl.Float64).to_numpy()
    if (wrong := (amounts < 0) | np.isinf(amounts)).any():
        raise InputError(
            f"Column {column.name!r} holds {amounts[wrong.argmax()]:g} in data row {wrong.argmax() + 1:,}, but "
            "an amount scales a cost and must be finite and zero or more. Use absolute values, or drop the row."
        )
    missing = np.isnan(amounts)
    if typical is None and missing.all():
        raise InputError(f"The amounts in {column.name!r} are all missing. Choose another column.")
    return np.where(missing, np.nanmean(amounts) if typical is None else typical, amounts)
