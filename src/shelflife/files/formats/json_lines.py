"""JSON Lines: one object a line, whose keys are the columns."""

import json
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import polars as pl

from shelflife.cells.limits import check_columns, check_grid
from shelflife.cells.names import Names, tidy
from shelflife.errors import InputError, advice_on
from shelflife.files.formats.part import Batch, Part
from shelflife.files.formats.text import Text

BLOCK_SIZE = 1 << 20
# Polars and msgspec both refuse the NaN that Python writes for a missing value.
_AS_NUMBERS = json.JSONDecoder(parse_int=str)
_AS_WRITTEN = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


class JsonLines(Part):
    def __init__(self, text: Text) -> None:
        super().__init__(text.file)
        self._text = text
        has_floats: dict[str, bool] = {}  # every key of the file, in order of first sight
        height = values = 0
        for records in self._records(_AS_NUMBERS):
            for record in records.values():
                for key, value in record.items():
                    has_floats[key] = has_floats.get(key) or isinstance(value, float)
                height, values = height + 1, values + len(record)
            check_columns(self.file, len(has_floats))
            check_grid(self.file, height, len(has_floats), values)
        if not has_floats:
            raise InputError(f"{self.file} is empty. Export it again.")
        self._keys = list(has_floats)
        self.names = Names([tidy(key).encode(errors="replace").decode() for key in self._keys], self.file)
        self.stored_numbers = {position for position, key in enumerate(self._keys) if has_floats[key]}

    def batches(self, columns: Mapping[str, int]) -> Iterator[Batch]:
        for records in filter(None, self._records(_AS_WRITTEN)):
            series = [self._column(name, self._keys[at], records) for name, at in columns.items()]
            yield Batch(pl.DataFrame(series), list(records))

    def _column(self, name: str, key: str, records: dict[int, dict[str, Any]]) -> pl.Series:
        cells = [record.get(key) for record in records.values()]
        types = set(map(type, cells))
        if types & {list, dict}:
            row = next(row for row, cell in zip(records, cells, strict=True) if isinstance(cell, list | dict))
            raise InputError(
                f"{self.file}, row {row}, column {name!r} holds a list or an object. "
                f"Flatten it{advice_on('ignore', ', or leave it out with')}."
            )
        if bool in types:
            cells = [str(cell).lower() if isinstance(cell, bool) else cell for cell in cells]
        try:
            return pl.Series(name, cells, pl.String)
        except UnicodeError, TypeError:  # half of an emoji, left by a program that cut the text short
            return pl.Series(name, [cell and cell.encode(errors="replace").decode() for cell in cells])

    def _records(self, decoder: json.JSONDecoder) -> Iterator[dict[int, dict[str, Any]]]:
        """Each block's records by their rows."""
        row_numbers = count(1)
        for block in self._text.blocks(BLOCK_SIZE):
            lines = zip(map(str.strip, self._text.lines(block)), row_numbers, strict=False)
            yield {row: self._record(decoder, line, row) for line, row in lines if line}

    def _record(self, decoder: json.JSONDecoder, line: str, row: int) -> dict[str, Any]:
        try:
            if isinstance(record := decoder.decode(line), dict):
                return record
            reason = "it has no keys"
        except json.JSONDecodeError as error:
            reason = f"{error.msg.lower()}, character {error.colno}"
        except RecursionError:
            reason = "it is nested too deeply"
        raise InputError(
            f"{self.file}, row {row}: {line[:60]!r} is not one JSON object ({reason}). "
            "Write each record as one object on a line of its own."
        )
