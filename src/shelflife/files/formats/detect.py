"""Open a file in the format that its content shows, whatever it is called."""

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from shelflife.cells.options import ReadOptions
from shelflife.errors import InputError, argument
from shelflife.files.formats.delimited import Delimited
from shelflife.files.formats.json_lines import JsonLines
from shelflife.files.formats.parquet import Parquet
from shelflife.files.formats.part import Part
from shelflife.files.formats.sources import opened, start_of
from shelflife.files.formats.text import Text
from shelflife.files.formats.workbook import Workbook

_FORMATS = "Give CSV, TSV, Parquet, xlsx or JSON Lines, plain or gzipped."
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    b"\x1f\x8b": "gzipped twice",
    b"%PDF": "a PDF document",
    b"SQLite format 3": "a SQLite database",
    b"ARROW1": "an Arrow file",
}


@contextmanager
def open_part(path: str, options: ReadOptions, wanted: Collection[str]) -> Iterator[Part]:
    """`wanted` holds column names that the user expects. They tell which row or sheet is the header."""
    with opened(path) as (file, data), ExitStack() as cleanup:
        start = start_of(data, 16)
        for signature, what in _UNREAD.items():
            if start.startswith(signature):
                raise InputError(f"{file} is {what}. {_FORMATS}")
        if start.startswith(b"PAR1\x15"):
            yield Parquet(file, data, cleanup)
        elif start.startswith(b"PK\x03\x04"):
            yield Workbook(file, data, options, wanted)
        else:
            yield _text_part(file, data, options, wanted)


def _text_part(file: str, data: IO[bytes], options: ReadOptions, wanted: Collection[str]) -> Part:
    text = Text(file, data, options.encoding)
    start = "".join(text.head(4096))[:4096]
    if start.count("\0") > len(start) / 4:
        raise InputError(
            f"{file} is not text. If it is UTF-16, add {argument('encoding', 'utf-16-le')}. {_FORMATS}"
        )
    if re.match(r"\s*<(\?xml|!doctype|html|table)", start, re.IGNORECASE):
        raise InputError(f"{file} is a web page or XML. {_FORMATS}")
    if re.match(r"\s*\[\s*\{", start):
        raise InputError(f"{file} is one JSON array. Save it as JSON Lines, with one object a line.")
    is_json = re.match(r'\s*\{\s*["}]', start) or re.search(r"\.(jsonl|ndjson)(\.gz)?$", file.lower())
    part = JsonLines(text) if is_json else Delimited(text, options, wanted)
    if text.encoding == "cp1252" and options.encoding is None:
        part.note(
            f"Read {file} as Western European Windows text. If letters look wrong, use {argument('encoding')}."
        )
    return part
