"""A text file, however it was saved, as blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse
from typing import IO, AnyStr

import chardet

from shelflife.cells.limits import MAX_ROW_LENGTH
from shelflife.errors import InputError, argument
from shelflife.files.formats.sources import start_of

_BLOCK = 1 << 16
_ENCODINGS = ["utf-8", "utf-16", "cp1252"]


class Text:
    def __init__(self, file: str, data: IO[bytes], encoding: str | None) -> None:
        self.file, self._data = file, data
        if encoding is None:
            # chardet copies what it is given, so it gets the first lines that are not ASCII, not the file.
            data.seek(0)
            blocks = iter(lambda: data.read(_BLOCK) + data.readline(_BLOCK), b"")
            lines = next(filterfalse(bytes.isascii, blocks), b"")
            encoding = chardet.detect(lines, include_encodings=_ENCODINGS)["encoding"]
        self.encoding = codecs.lookup(encoding or "utf-8").name

    def head(self, size: int) -> list[str]:
        """The first lines, of at least `size` bytes if there are that many."""
        return self.lines(next(self.blocks(size), b""))

    def blocks(self, size: int) -> Iterator[bytes]:
        """Whole lines in UTF-8, with a line feed after each line and one more in front of each block."""
        as_stored = self.encoding == "utf-8" and b"\n" in start_of(self._data, _BLOCK)
        for block in self._stored_blocks(size) if as_stored else self._recoded_blocks(size):
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
            yield block if block.endswith(b"\n") else block + b"\n"

    def lines(self, block: bytes) -> list[str]:
        """The lines of one of the `blocks`."""
        with self._decoding():
            return io.StringIO(block[1:].decode()).readlines()

    def _stored_blocks(self, size: int) -> Iterator[bytes]:
        """One read a block and no copy, which counts on a clean file."""
        start = len(codecs.BOM_UTF8) if start_of(self._data, 3) == codecs.BOM_UTF8 else 0
        opening = b"\n"
        while True:
            self._data.seek(start + size)
            length = size + len(self._rest_of_line(self._data))
            self._data.seek(start)
            if len(block := opening + self._data.read(length)) < 2:
                return
            yield block
            if length == size:
                return
            start, opening = start + length - 1, b""  # the last line feed opens the next block

    def _recoded_blocks(self, size: int) -> Iterator[bytes]:
        self._data.seek(0)
        stream = io.TextIOWrapper(self._data, self.encoding)
        try:
            with self._decoding():
                block = stream.read(1).removeprefix("\ufeff") + stream.read(size)
                while block:
                    yield f"\n{block}{self._rest_of_line(stream)}".encode()
                    block = stream.read(size)
        finally:
            if not self._data.closed:
                stream.detach()  # or it would close the file

    def _rest_of_line(self, stream: IO[AnyStr]) -> AnyStr:
        if len(line := stream.readline(MAX_ROW_LENGTH + 1)) > MAX_ROW_LENGTH:
            raise InputError(
                f"{self.file} has a row of more than {MAX_ROW_LENGTH // 10**6} MB, which is the limit. "
                "Save it with one record a line."
            )
        return line

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            near = ""
            if isinstance(error, UnicodeDecodeError):
                near = f" near {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
            raise InputError(
                f"{self.file} is not {self.encoding} text{near}. Name its encoding with {argument('encoding')}, "
                "or save it as UTF-8."
            ) from error
