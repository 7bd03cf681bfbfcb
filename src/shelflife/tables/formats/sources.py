"""From what the user typed to open files: globs, standard input, gzip and text encodings."""

import glob
import gzip
import io
import math
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TextIO

import charset_normalizer

from shelflife.errors import InputError
from shelflife.tables.limits import MAX_ROW_CHARACTERS, check_unpacked

Location = str | os.PathLike[str]
Source = Location | Sequence[Location]

_BLOCK = 1 << 18
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def expand(source: Source) -> list[str]:
    """The files meant, in order. Within a glob, part2 comes before part10."""
    items = [source] if isinstance(source, str) or not isinstance(source, Sequence) else source
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(f"Give a file name, a glob, '-' or a list of them; got {source!r:.60}.")
    paths: dict[str, str] = {}
    for item in items:
        pattern = os.path.expanduser(item)  # noqa: PTH111 - Path would turn "./-" into "-"
        literal = pattern == "-" or os.path.lexists(pattern)
        found = [pattern] if literal else glob.glob(pattern, recursive=True)  # noqa: PTH207 - may be absolute
        if not found:
            raise InputError(f"There is no file {pattern}. Check the name and the current folder.")
        for path in sorted(found, key=_natural):
            if (real := os.path.realpath(path)) in paths:
                raise InputError(f"{path} is given twice, so its rows would count twice. Give it once.")
            paths[real] = path
    return list(paths.values())


def _natural(path: str) -> list[str | int]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split("([0-9]+)", path))]


@contextmanager
def opened(path: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The file's name for messages, and its unpacked bytes in a form that can be read more than once."""
    file = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
                raise InputError("Nothing is piped to standard input. Pipe a table in, or give a file name.")
            if path != "-" and Path(path).is_dir():
                raise InputError(f"{path} is a folder. Give a file, or a glob such as {Path(path, '*.csv')}.")
            data: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            if path == "-" or not data.seekable():
                pipe, data = data, stack.enter_context(TemporaryFile())
                shutil.copyfileobj(pipe, data)
            if start_of(data, 2) == b"\x1f\x8b":
                packed, data = data, stack.enter_context(TemporaryFile())
                _unpack(file, packed, data)
            yield file, data
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file} is a damaged or cut-off gzip file. Copy or export it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from error


def _unpack(file: str, packed: IO[bytes], target: IO[bytes]) -> None:
    with gzip.GzipFile(fileobj=packed, mode="rb") as stream:
        while block := stream.read(_BLOCK):
            target.write(block)
            check_unpacked(file, target.tell(), packed.tell())


def start_of(data: IO[bytes], size: int) -> bytes:
    data.seek(0)
    start = data.read(size)
    data.seek(0)
    return start


def size_of(data: IO[bytes]) -> int:
    return data.seek(0, os.SEEK_END)


@dataclass(frozen=True)
class Text:
    """A text file whose lines, however they were saved, end in a line feed."""

    file: str
    data: IO[bytes]
    encoding: str

    @classmethod
    def of(cls, file: str, data: IO[bytes], encoding: str | None) -> "Text":
        if encoding is None:
            # Columns of symbols and digits do not look like prose, so the library's ranking by language
            # would garble valid UTF-8. Its verdict on which encodings fit is used in the order given.
            fits = charset_normalizer.from_bytes(
                _telling_block(data), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
            )
            encoding = min((fit.encoding for fit in fits), key=_ENCODINGS.index, default="utf_8")
        return cls(file, data, encoding)

    @contextmanager
    def stream(self) -> Iterator[TextIO]:
        self.data.seek(0)
        stream = io.TextIOWrapper(self.data, self.encoding)
        try:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream
        except UnicodeError as error:
            near = ""
            if isinstance(error, UnicodeDecodeError):
                near = f" near {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
            raise InputError(
                f"{self.file} is not {self.encoding} text{near}. Name its encoding with --encoding, "
                "or save it as UTF-8."
            ) from error
        finally:
            if not self.data.closed:
                stream.detach()

    def line(self, stream: TextIO) -> str:
        line = stream.readline(MAX_ROW_CHARACTERS + 1)
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(
                f"{self.file} has a row of more than {MAX_ROW_CHARACTERS:,} characters, which is the limit. "
                "Save it with one record a line."
            )
        return line

    def block(self, stream: TextIO, size: int) -> str:
        """About `size` characters of whole lines; empty at the end of the file."""
        block = stream.read(size) + self.line(stream)
        return block if not block or block.endswith("\n") else block + "\n"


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
