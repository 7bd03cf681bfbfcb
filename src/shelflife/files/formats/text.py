"""A text file, however it was saved, as blocks of whole lines."""

import codecs
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, AnyStr, Self, TextIO

import charset_normalizer

from shelflife.cells.limits import MAX_ROW_LENGTH
from shelflife.errors import InputError
from shelflife.files.formats.sources import start_of

_BLOCK = 1 << 18
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Text:
    file: str
    data: IO[bytes]
    encoding: str

    @classmethod
    def of(cls, file: str, data: IO[bytes], encoding: str | None) -> Self:
        if encoding is None:
            # Columns of symbols and digits do not look like prose, so the library's ranking by language
            # would garble valid UTF-8. Of the encodings that it finds to fit, the first in our list is used.
            fits = charset_normalizer.from_bytes(
                _telling_block(data), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
            )
            encoding = min((fit.encoding for fit in fits), key=_ENCODINGS.index, default="utf_8")
        return cls(file, data, encoding)

    def head(self, size: int) -> str:
        """The first lines, of at least `size` characters if there are that many."""
        with self._stream() as stream:
            return stream.read(size) + self._checked(stream.readline(MAX_ROW_LENGTH + 1))

    def blocks(self, size: int) -> Iterator[bytes]:
        """Whole lines in UTF-8, with a line feed after each line and one more in front of each block."""
        as_stored = codecs.lookup(self.encoding).name == "utf-8" and b"\n" in start_of(self.data, _BLOCK)
        for block in self._stored_blocks(size) if as_stored else self._recoded_blocks(size):
            yield block if block.endswith(b"\n") else block + b"\n"

    def decode(self, block: bytes) -> str:
        """The lines of one of the `blocks`."""
        with self._decoding():
            return block[1:].decode()

    def _stored_blocks(self, size: int) -> Iterator[bytes]:
        """One read a block and no copy, which is most of the speed on a clean file."""
        start = len(codecs.BOM_UTF8) if start_of(self.data, 3) == codecs.BOM_UTF8 else 0
        opening = b"\n"
        while True:
            self.data.seek(start + size)
            rest = self._checked(self.data.readline(MAX_ROW_LENGTH + 1))
            self.data.seek(start)
            block = opening + self.data.read(size + len(rest))
            if len(block) < 2:
                return
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
            if not rest:
                return
            start, opening = start + size + len(rest) - 1, b""  # the last line feed opens the next block

    def _recoded_blocks(self, size: int) -> Iterator[bytes]:
        with self._stream() as stream:
            while block := stream.read(size):
                yield f"\n{block}{self._checked(stream.readline(MAX_ROW_LENGTH + 1))}".encode()

    def _checked(self, line: AnyStr) -> AnyStr:
        if len(line) > MAX_ROW_LENGTH:
            raise InputError(
                f"{self.file} has a row of more than {MAX_ROW_LENGTH // 10**6} MB, which is the limit. "
                "Save it with one record a line."
            )
        return line

    @contextmanager
    def _stream(self) -> Iterator[TextIO]:
        self.data.seek(0)
        stream = io.TextIOWrapper(self.data, self.encoding)
        try:
            with self._decoding():
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                yield stream
        finally:
            if not self.data.closed:
                stream.detach()

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            near = ""
            if isinstance(error, UnicodeDecodeError):
                near = f" near {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
            raise InputError(
                f"{self.file} is not {self.encoding} text{near}. Name its encoding with encoding=, "
                "or save it as UTF-8."
            ) from error


def _telling_block(data: IO[bytes]) -> bytes:
    """The first stretch that is not plain ASCII, so that a file of any size is judged in little memory."""
    data.seek(0)
    while (block := data.read(_BLOCK)) and block.isascii():
        pass
    for _ in range(1000):  # do not end inside a character
        if block[-2:].isascii():
            break
        block += data.read(2)
    return block
