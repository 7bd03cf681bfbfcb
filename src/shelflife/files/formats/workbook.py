"""Excel workbooks (xlsx)."""

import zipfile
import zlib
from collections.abc import Collection, Iterator
from typing import IO, Literal
from xml.parsers.expat import ExpatError

import fastexcel
import polars as pl

from shelflife.cells.names import Names
from shelflife.cells.options import ReadOptions
from shelflife.errors import InputError, argument, listing, suggestion
from shelflife.files.formats.grid import HEAD_ROWS, Grid, Header, filled, find_header
from shelflife.files.formats.part import Batch
from shelflife.files.formats.workbook_size import check_size

_DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_DAY_ZERO = r"^(?:1899-12-3[01]|1904-01-01) "  # what a time of day with no date is given


class Workbook(Grid):
    def __init__(self, file: str, data: IO[bytes], options: ReadOptions, wanted: Collection[str]) -> None:
        super().__init__(file)
        try:
            check_size(file, data)
            data.seek(0)
            self._book = fastexcel.read_excel(data.read())
            sheet, text = self._choose_sheet(options.sheet, wanted if options.header else ())
            numbers, stored = self._load(sheet, "float"), self._load(sheet, "boolean")
        except InputError:
            raise
        except (*_DAMAGE, ExpatError) as error:
            raise InputError(f"{file} is a damaged or cut-off workbook. Save it again as xlsx.") from error
        if len(self._book.sheet_names) > 1:
            self.note(f"Read sheet {sheet!r} of {file}.")
        rows, head = _head(text)
        if options.header:
            index = find_header(head, wanted).index
            self._skip = rows[index] + 1
            self.name_columns(head[index], self._skip, titled=index > 0)
        else:
            self._skip = rows[0]
            self.number_columns(text.width)
        columns = []
        for position, views in enumerate(zip(text, numbers, stored, strict=True)):
            cells, values, flags = (view[self._skip :] for view in views)
            if (flags.is_not_null() & (values != values.floor())).any():
                self.stored_numbers.add(position)
            columns.append(_exact(cells, values).alias(str(position)))
        self._frame = pl.DataFrame(columns)

    def cells(self) -> Iterator[Batch]:
        yield Batch(self._frame, range(self._skip + 1, self._skip + 1 + self._frame.height))

    def _load(self, sheet: str, dtype: Literal["string", "float", "boolean"]) -> pl.DataFrame:
        """Each view tells something: the text, the full digits, and which numbers are not stored as text."""
        return self._book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    def _choose_sheet(self, asked: str | int | None, wanted: Collection[str]) -> tuple[str, pl.DataFrame]:
        """The sheet asked for, or else the only one that has the wanted columns."""
        sheets = self._book.sheet_names if asked is None else [self._sheet_called(str(asked))]
        best: list[tuple[str, pl.DataFrame]] = []
        best_rank = (0, False)
        for sheet in sheets:
            text = self._load(sheet, "string")
            if head := _head(text)[1]:
                header: Header = find_header(head, wanted)
                rank = (header.matches, len(head) > 1 and header.width > 1)
                if rank > best_rank:
                    best, best_rank = [], rank
                if rank == best_rank:
                    best.append((sheet, text.clear() if best else text))
        if not best:
            raise InputError(f"{self.file} has no cells in the first rows of sheet {listing(sheets)}.")
        if len(best) > 1:
            raise InputError(
                f"{self.file} has tables in sheets {listing(sheet for sheet, _ in best)}. "
                f"Choose one with {argument('sheet')}."
            )
        return best[0]

    def _sheet_called(self, asked: str) -> str:
        sheets = self._book.sheet_names
        if found := Names(sheets).matches(asked):
            return sheets[found[0]]
        if asked.isdecimal() and 1 <= int(asked) <= len(sheets):
            return sheets[int(asked) - 1]
        raise InputError(f"{self.file} has no sheet {asked!r}. {suggestion(asked, sheets)}")


def _head(text: pl.DataFrame) -> tuple[list[int], list[list[str]]]:
    """The positions and cells of the first rows that are not empty."""
    rows = [[cell or "" for cell in row] for row in text.head(HEAD_ROWS).iter_rows()]
    positions = [position for position, row in enumerate(rows) if filled(row)]
    return positions, [rows[position] for position in positions]


def _exact(cells: pl.Series, values: pl.Series) -> pl.Series:
    """fastexcel's text rounds numbers to nine decimals, which would turn 1e-12 into 0."""
    rounded = (cells.cast(pl.Float64, strict=False) != values).fill_null(False)
    return values.cast(pl.String).zip_with(rounded, cells).str.replace(_DAY_ZERO, "")
