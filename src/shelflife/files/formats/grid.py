"""What text files and workbooks share: finding the header, and rows that hold no data."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import polars as pl

from shelflife.cells.left_out import LeftOut
from shelflife.cells.limits import check_columns
from shelflife.cells.names import Names, folded, tidy
from shelflife.errors import InputError, argument
from shelflife.files.formats.part import Batch, Part

HEAD_ROWS = 200  # the header is looked for among these

_NUMBER = re.compile(r"\s*[+-]?[0-9][0-9.,:/ -]*")
_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt(summe|ergebnis)?|average|mean"
    r"|合计|总计|合計|итого)\s*:?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    index: int  # among the rows given to `find_header`
    matches: int  # how many of the wanted names it holds
    width: int  # the usual number of fields in a row
    regularity: float  # the share of rows with that number


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def is_data(row: Sequence[str]) -> bool:
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in row) >= len(row)


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> Header:
    """The row under which the wanted names appear, or else the first that spans the table."""
    width, count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])
    fills = [filled(row) for row in rows]
    usual_fill = sorted(fills)[len(fills) // 2]
    spans = [len(row) >= width - 1 and 2 * fill > usual_fill for row, fill in zip(rows, fills, strict=True)]
    full = [span and fill >= usual_fill for span, fill in zip(spans, fills, strict=True)]
    first = full.index(True) if any(full) else 0
    if first and spans[first - 1]:  # perhaps the row above is the header, and has an unnamed column
        one_short = len(rows[first - 1]) == width - 1 or fills[first - 1] == fills[first] - 1
        if any(map(_NUMBER.fullmatch, rows[first])) or (one_short and not rows[first - 1][0].endswith(":")):
            first -= 1
    keys = {folded(name) for name in wanted}

    def matches(index: int) -> int:
        row = rows[index]
        found = keys.intersection(map(folded, row))
        if found and index > first:  # a value in the data, such as a class, can look like a wanted name
            below = (other for other in rows[index + 1 :] if other != row)
            repeats = any(found.intersection(map(folded, other)) for other in below)
            if repeats or any(_NUMBER.fullmatch(cell) for cell in row):
                return 0
        return len(found)

    scores = [matches(index) for index in range(len(rows))] if keys else [0]
    best = max(range(len(scores)), key=lambda index: (scores[index], full[index], spans[index], -index))
    return Header(best if scores[best] else first, scores[best], width, count / len(rows))


class Grid(Part):
    """A file of rows and columns in which the header is a row like any other."""

    _header: Sequence[str] = ()

    @abstractmethod
    def cells(self) -> Iterator[Batch]:
        """All columns of the rows below the header, as text, named by position from 0."""

    def name_columns(self, header: Sequence[str], row: int, *, titled: bool) -> None:
        check_columns(self.file, len(header))
        names = [tidy(cell) for cell in header]
        hint = ""
        if is_data(names):
            hint = f" Row {row} looks like data: if there is no header, add {argument('header', False)}."
            self.note(f"The column names of {self.file} are numbers.{hint}")
        elif len(names) == 1:
            hint = f" Only one column was found: name the separator with {argument('separator')}."
        else:
            self._header = header
        self.names = Names(names, self.file, hint)
        if titled:
            self.note(f"Skipped the title above row {row} of {self.file}.")

    def number_columns(self, width: int) -> None:
        check_columns(self.file, width)
        self.names = Names([str(position + 1) for position in range(width)], self.file)

    def batches(self, columns: Mapping[str, int]) -> Iterator[Batch]:
        last = None
        for raw in self.cells():
            batch = self._data_rows(raw)
            if last is None and self._header and batch.rows and _is_rule(batch.frame.row(0)):
                self.note(f"Skipped row {batch.rows[0]} of {self.file}, which holds only dashes.")
                batch = Batch(batch.frame[1:], batch.rows[1:])
            if batch.frame.is_empty():
                continue
            last, series = batch, batch.frame.get_columns()
            for position, name in enumerate(self.names.columns):
                if not name and not _blank(series[position]).all():
                    self.left_out.setdefault(f"column {position + 1}", LeftOut.UNNAMED)
            chosen = [series[position].alias(name) for name, position in columns.items()]
            yield Batch(pl.DataFrame(chosen), batch.rows)
        if last:
            self._refuse_totals(last)

    def _data_rows(self, batch: Batch) -> Batch:
        """Without empty rows, and without the header where joined files repeat it."""
        frame = batch.frame
        empty = _rows_like(frame, [""] * frame.width)
        repeats = _rows_like(frame, self._header) if self._header else []
        if repeats:
            self.note(f"Skipped repeats of the header in {self.file}.")
        if not empty and not repeats:
            return batch
        keep = pl.repeat(True, frame.height, eager=True).scatter(sorted(empty + repeats), False)
        return Batch(frame.filter(keep), list(compress(batch.rows, keep)))

    def _refuse_totals(self, batch: Batch) -> None:
        named = [position for position, name in enumerate(self.names.columns) if name]
        row = [(cell or "").strip() for cell in batch.frame.row(-1)]
        position = next(position for position, cell in enumerate(row) if cell)
        if not _TOTAL.fullmatch(row[position]) or all(row[other] for other in named):
            return
        if any(letter.isalpha() for cell in row[position + 1 :] for letter in cell):
            return
        if (batch.frame.to_series(position).str.strip_chars() == row[position]).sum() == 1:
            raise InputError(
                f"{self.file}, row {batch.rows[-1]}, column {self.names.columns[position]!r}: "
                f"{row[position]!r} starts a totals row, which is not a record. Delete that row."
            )


def _is_rule(row: Sequence[str | None]) -> bool:
    """The line that database tools draw under a header, or a row of units with none to give."""
    return not any(cell and cell.strip("-–= ") for cell in row)


def _blank(text: pl.Series) -> pl.Series:
    maybe = (text < "!").fill_null(True)  # far quicker than stripping every cell
    return (text.str.strip_chars() == "").fill_null(True) if maybe.any() else maybe


def _rows_like(frame: pl.DataFrame, cells: Sequence[str]) -> list[int]:
    """Positions of the rows that hold just these cells. The first column or two rule out nearly all."""
    rows = None
    for series, cell in zip(frame.iter_columns(), cells, strict=True):
        candidates = series if rows is None else series.gather(rows)
        same = (candidates == cell) if cell else _blank(candidates)
        rows = same.arg_true() if rows is None else rows.filter(same)
        if rows.is_empty():
            break
    return [] if rows is None else rows.to_list()
