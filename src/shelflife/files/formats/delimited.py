"""CSV, TSV and their relatives."""

import csv
import re
from collections import deque
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from shelflife.cells.left_out import LeftOut
from shelflife.cells.limits import MAX_COLUMNS, MAX_ROW_LENGTH, check_columns
from shelflife.cells.options import ReadOptions
from shelflife.errors import InputError, argument
from shelflife.files.formats.grid import HEAD_ROWS, Grid, Header, filled, find_header, is_data
from shelflife.files.formats.part import Batch
from shelflife.files.formats.text import Text
from shelflife.files.formulas import restored

BLOCK_SIZE = 1 << 22
_BLOCKS_AHEAD = 2
_HEAD_SIZE = 1 << 20
_SEPARATORS = "\t;|,"  # on a tie the comma loses, because it is the one that also turns up inside numbers


class Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


class Delimited(Grid):
    """Polars reads each block of regular lines, and the `csv` module the rest.

    Polars alone would fill up short rows silently, give no row for a fault, and refuse the mark in 5" pipe.
    """

    separator: str

    def __init__(self, text: Text, options: ReadOptions, wanted: Collection[str]) -> None:
        super().__init__(text.file)
        self._text = text
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))
        lines = text.head(_HEAD_SIZE)[:HEAD_ROWS] or ["\n"]
        separators = _SEPARATORS + (" " if wanted and options.header else "")
        if declared := re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE):
            separators, lines[0] = declared[1], "\n"
        self.separator, records, header = self._layout(
            lines, options.separator or separators, wanted if options.header else ()
        )
        if options.header:
            top = records[header.index]
            self._skip = top.last_line
            names = self._header_cells(top, records[header.index + 1 :], lines)
            self.name_columns(names, top.first_line, titled=header.index > 0)
        else:
            top = records[0]
            self._skip = top.first_line - 1
            self.number_columns(header.width)
        self._schema = {str(position): pl.String for position in range(len(self.names.columns))}
        gap = self.separator + " "
        self._padded = (
            self.separator == " "
            or lines[top.first_line - 1].count(gap) >= max(len(top.cells) - 1, 1)
            or any(re.search(f'{re.escape(gap)}+"[^"{re.escape(gap)}\n]', line) for line in lines)
        )

    def _layout(
        self, lines: list[str], separators: str, wanted: Collection[str]
    ) -> tuple[str, list[Record], Header]:
        """The separator under which the wanted names appear, or else under which rows are most regular."""
        layouts: list[tuple[tuple[int, bool, float, bool], str, list[Record], Header]] = []
        for separator in separators:
            if separator == " " and any(rank[1] and rank[2] > 0.5 for rank, *_ in layouts):
                break  # spaces are everywhere, so they count only where nothing else makes a table
            if separator != " " and '"' not in lines[0]:
                check_columns(self.file, lines[0].count(separator) + 1)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            records, start = [], 1
            try:
                for cells in reader:
                    if filled(cells := cells[: MAX_COLUMNS + 1]):
                        records.append(Record(start, reader.line_num, cells))
                    start = reader.line_num + 1
            except csv.Error:
                continue
            if records:
                header = find_header([record.cells for record in records], wanted)
                names = records[header.index].cells
                splits = header.width > 1 and len(names) > 1 and not (header.index and is_data(names))
                if separator != " " or header.matches or len(separators) == 1:
                    rank = (header.matches, splits, header.regularity, splits or separator == ",")
                    layouts.append((rank, separator, records, header))
        if not layouts:
            raise InputError(f"{self.file} is empty, or its first {HEAD_ROWS} rows are. Export it again.")
        return max(layouts, key=lambda layout: layout[0])[1:]

    def _header_cells(self, top: Record, below: list[Record], lines: list[str]) -> list[str]:
        names = pl.DataFrame({"name": top.cells}).select(restored(pl.col("name"))).to_series().to_list()
        if not below or any(len(record.cells) != len(names) + 1 for record in below[:20]):
            return names
        if not any(record.cells[-1].strip() for record in below):
            return [*names, ""]
        # R puts a name before each row and nothing above them. An unquoted decimal comma also adds a field.
        starts = [record.cells[0] for record in below]
        quoted = lines[below[0].first_line - 1].startswith('"')
        if len(set(starts)) == len(starts) and (quoted or (self.separator != "," and len(starts) > 2)):
            self.left_out["column 1"] = LeftOut.ROW_NAMES
            return ["", *names]
        return names

    def cells(self) -> Iterator[Batch]:
        done = self._skip
        lines: list[str] = []  # of a row whose quoted cell goes on in the next block
        with closing(self._blocks()) as blocks:
            for block, frame in blocks:
                if frame is None or lines:
                    lines += self._text.lines(block)
                    batch, used = self._irregular(lines, done)
                    del lines[:used]
                else:
                    batch, used = Batch(frame, range(done + 1, done + 1 + frame.height)), frame.height
                yield batch
                done += used
        if lines:
            raise self._unclosed(done + 1)

    def _blocks(self) -> Generator[tuple[bytes, pl.DataFrame | None]]:
        """Each block of lines with its cells, if regular. The next blocks are parsed meanwhile."""
        size = BLOCK_SIZE * min(1 + len(self._schema) // 100, 8)  # a column has a cost in each block
        waiting: deque[tuple[bytes, Future[pl.DataFrame | None]]] = deque()
        skip = self._skip
        with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
            for block in self._text.blocks(size):
                while skip and len(block) > 1:
                    block, skip = block[block.index(b"\n", 1) :], skip - 1
                if len(block) > 1:
                    waiting.append((block, pool.submit(self._regular, block)))
                if len(waiting) > _BLOCKS_AHEAD:
                    oldest, parsing = waiting.popleft()
                    yield oldest, parsing.result()
            yield from ((block, parsing.result()) for block, parsing in waiting)

    def _regular(self, block: bytes) -> pl.DataFrame | None:
        """The block's cells if each of its lines is one complete row."""
        separator, width = self.separator, len(self._schema)
        quoted = b'"' in block
        if not separator.isascii() or (self._padded and (quoted or separator == " ")):
            return None
        codes = np.frombuffer(block, np.uint8)
        lines = np.count_nonzero(codes == ord("\n")) - 1
        inner_separators = np.count_nonzero(codes == ord(separator)) - lines * (width - 1)
        if inner_separators < 0 or (quoted and np.count_nonzero(codes == ord('"')) % 2):
            return None
        try:  # the line feed in front also keeps Polars from taking letters for the mark of a packed file
            frame = pl.read_csv(
                block, has_header=False, skip_lines=1, separator=separator, schema=self._schema
            )
        except pl.exceptions.PolarsError:
            return None
        if inner_separators:
            counts = frame.select(pl.all().str.count_matches(separator, literal=True).sum())
            inner_separators -= sum(counts.row(0))
        if frame.height != lines or inner_separators:
            return None
        if self._padded:
            frame = frame.select(pl.all().str.strip_chars_start(" "))
        return frame.select(restored(pl.all())) if b"'" in block else frame

    def _irregular(self, lines: list[str], done: int) -> tuple[Batch, int]:
        """The complete rows, and how many of the lines they take. `done` lines came before."""
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self._padded, strict=True)
        records, rows, used = [], [], 0
        try:
            for cells in reader:
                if (fits := len(cells) == len(self._schema)) or filled(cells):
                    rows.append(done + used + 1)
                    records.append(cells if fits else self._fitted(rows[-1], cells))
                used = reader.line_num
        except csv.Error as error:
            if reader.line_num < len(lines):
                raise self._unclosed(done + used + 1) from error
        frame = pl.DataFrame(list(zip(*records, strict=True)), self._schema, orient="col")
        return Batch(frame.select(restored(pl.all())), rows), used

    def _unclosed(self, row: int) -> InputError:
        return InputError(
            f"{self.file}, row {row}: a quotation mark opens a cell but does not close it at the cell's "
            'end. Close it, and write a quotation mark inside a quoted cell twice ("").'
        )

    def _fitted(self, row: int, cells: list[str]) -> list[str]:
        """The row at the table's width, if all that it lacks or adds is separators at the end."""
        names = self.names.columns
        width = len(names)
        if 2 * len(cells) >= width and not any(names[len(cells) :]) and not filled(cells[width:]):
            return cells[:width] + [""] * (width - len(cells))
        advice = (
            f"Put quotes round cells that hold {self.separator!r}, or name the separator with {argument('separator')}."
            if len(cells) > width
            else "Complete the row, or delete it if it is a title, a total or a note, or was cut off."
        )
        start = self.separator.join(islice(cells, 30))[:60]
        raise InputError(
            f"{self.file}, row {row}: {start!r} has {len(cells):,} field{'s' * (len(cells) > 1)} "
            f"where the table has {width:,}. {advice}"
        )
