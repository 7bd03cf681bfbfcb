"""What every format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from shelflife.cells.left_out import LeftOut
from shelflife.cells.names import Names


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    rows: Sequence[int]  # each row's number as an editor or spreadsheet shows it


class Part(ABC):
    """One open file of a table."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.names = Names([], file)
        self.separator: str | None = None
        self.stored_numbers: set[int] = set()  # columns whose decimal point is the format's, not the user's
        self.notes: list[str] = []
        self.left_out: dict[str, LeftOut] = {}

    @abstractmethod
    def batches(self, columns: Mapping[str, int]) -> Iterator[Batch]:
        """The data rows from the top, with the columns at these positions under these names."""

    def whole(self, columns: Mapping[str, int]) -> list[Batch]:
        return list(self.batches(columns))

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)
