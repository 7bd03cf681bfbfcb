"""What the user gave besides the features, each as values and with the columns of X that hold them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from shelflife.data.frames import as_frame, as_series, check_length, has_names, is_frame, is_pandas, name_of
from shelflife.data.roles import columns_equal_to, columns_named, names_in
from shelflife.errors import InputError


@dataclass(frozen=True, kw_only=True)
class GivenRoles:
    """What is known of each row besides its features. Each is the values, or the name(s) of columns of X."""

    time: Any = None
    amounts: Any = None
    groups: Any = None
    privileged: Any = None
    correcting_groups: Any = None
    sample_weight: Any = None


@dataclass(frozen=True, eq=False)
class Given:
    values: pl.DataFrame | None = None
    names: tuple[str, ...] = ()  # under which later rows can bring such values
    copies: tuple[str, ...] = ()  # the columns of X that hold these very values

    @classmethod
    def of(cls, X: Any, frame: pl.DataFrame, role: Any, what: str, *, several: bool = False) -> Self:
        if role is None:
            return cls()
        cells = columns_named(X, role)
        if not hasattr(cells, "__len__") and hasattr(cells, "__array__") and not np.isscalar(cells):
            cells = np.asarray(cells)
        if not hasattr(cells, "__len__"):
            raise InputError(
                f"The {what} must be a column's name, or have a value for each row. Got {role!r:.60}."
            )
        is_table = len(getattr(cells, "shape", ())) == 2 or (len(cells) and np.ndim(next(iter(cells))) == 1)
        names = names_of(cells)
        values = as_frame(cells) if is_table else as_series(cells, next(iter(names), what)).to_frame()
        check_length(len(frame), len(values), what)
        if values.width > 1 and not several:
            raise InputError(
                f"The {what} have {values.width} columns. Combine them into one value for each row."
            )
        if names_in(X, role):
            return cls(values, names, names)
        copies = tuple(name for column in values for name in columns_equal_to(frame, column))
        # A series that was worked out from a column often still has that column's name.
        return cls(
            values, tuple(name for name in names if name in copies or name not in frame.columns), copies
        )

    @property
    def series(self) -> pl.Series | None:
        return None if self.values is None else self.values.to_series()

    @property
    def name(self) -> str | None:
        return next(iter(self.names), None)

    @property
    def own_columns(self) -> list[str]:
        return [name for name in self.names if name in self.copies]


def check_indexes(X: Any, others: dict[str, Any], own_name: str = "X") -> None:
    """Rows are paired by position, which pandas' own pairing by index must not contradict."""
    for name, other in others.items() if is_pandas(X) else ():
        if not is_pandas(other) or len(other) != len(X) or other.index.equals(X.index):
            continue
        is_renumbered = any(
            list(own.index[[0, -1]]) == [0, len(X) - 1] and own.index.is_monotonic_increasing
            for own in (X, other)
        )
        if not is_renumbered or other.index.isin(X.index).all():
            raise InputError(
                f"{own_name} and {name} have different indexes, so their rows may not belong together. Pass "
                f"{name}.loc[{own_name}.index] to pair them by index, or {name}.to_numpy() to pair them by position."
            )


def names_of(values: Any) -> tuple[str, ...]:
    if is_frame(values):
        return tuple(map(name_of, values.columns)) if has_names(values) else ()
    name = getattr(values, "name", None)
    return () if name in (None, "") else (name_of(name),)
