"""From what the user typed to open files: globs, standard input and gzip."""

import glob
import gzip
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from shelflife.cells.limits import check_unpacked
from shelflife.errors import InputError

Location = str | os.PathLike[str]
Source = Location | Sequence[Location]

_BLOCK = 1 << 18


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
