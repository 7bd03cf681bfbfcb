"""A table whose columns have their types. A frame's text is typed by the same rules as a file's."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from shelflife.cells import inference
from shelflife.cells.left_out import LeftOut
from shelflife.cells.names import Names
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import Cells
from shelflife.errors import InputError

_ROWS_A_CODE = 20
_WHOLE = "^(0|[1-9][0-9]*)$"


@dataclass(frozen=True, eq=False)
class TypedTable:
    """The frame, and what was done to get it.

    >>> TypedTable(pl.DataFrame({"Amount": ["1.5", " "]})).with_text_read().frame["Amount"].to_list()
    [1.5, None]
    """

    frame: pl.DataFrame
    spellings: dict[str, str] = field(default_factory=dict)  # column: date format, or decimal mark and any %
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # column: why
    notes: tuple[str, ...] = ()

    def with_text_read(self, as_given: Collection[str] = ()) -> Self:
        text = [own for own in self.frame if own.dtype == pl.String and own.name not in as_given]
        text = [column for column in text if not _holds_codes(column.alias(""))]
        try:
            typed = [
                inference.feature(Cells.in_memory(column), ReadOptions(), stored=False) for column in text
            ]
            values, spellings = inference.settled(text, typed, ",")
        except InputError as error:
            raise InputError(f"{error} For a frame, convert the column first.") from None
        changed = {column.name: column for column in values}
        return replace(
            self,
            frame=pl.DataFrame([changed.get(column.name, column) for column in self.frame]),
            spellings=self.spellings | spellings,
            notes=(*self.notes, *(column.note for column in typed if column.note)),
        )

    def name(self, user_spelling: str) -> str:
        """The frame's column for a name typed in any letter case, with or without outer spaces."""
        return self.frame.columns[Names(self.frame.columns).position(user_spelling)]


def _holds_codes(text: pl.Series) -> bool:
    """Whole numbers that repeat, with no stray cell to explain why they are text, were made text on purpose."""
    if not text.head(100).str.contains(_WHOLE).all():
        return False
    distinct = text.drop_nulls().unique()
    return 0 < len(distinct) <= len(text) / _ROWS_A_CODE and bool(distinct.str.contains(_WHOLE).all())
