"""Measure a workbook before it is opened: the parser lays out whole sheets and cannot be stopped."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO

from shelflife.cells.limits import check_grid, check_unpacked
from shelflife.errors import InputError
from shelflife.files.formats.sources import size_of

_BLOCK = 1 << 20
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*?\s)??r\s*=\s*["']([A-Za-z]+)([0-9]+)["'][^<>]*(?<!/)>""")
_UNPLACED_CELL = re.compile(rb"[<:]c(?:\s(?![^<>]*\br\s*=)[^<>]*)?(?<!/)>")
_ROW = re.compile(rb"""[<:]row\s(?:[^<>]*?\s)??r\s*=\s*["']([0-9]+)""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_DECLARED = re.compile(rb"""uniqueCount\s*=\s*["']\+?0*([0-9]+)""")
_SHARED_USE = re.compile(rb"""t\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v>([0-9]{1,9})""")


def check_size(file: str, data: IO[bytes]) -> None:
    size = size_of(data)
    with zipfile.ZipFile(data) as archive:
        members = archive.infolist()
        if not any(member.filename.lower() == "xl/workbook.xml" for member in members):
            raise InputError(f"{file} is a zip archive, but no xlsx workbook. Unpack it, or save it as xlsx.")
        unpacked = sum(member.file_size for member in members)
        check_unpacked(file, unpacked, size)
        shared = [member for member in members if member.filename.lower().endswith("sharedstrings.xml")]
        lengths = [length for member in shared for length in _text_lengths(archive, member)]
        for member in members:
            unpacked += _check_sheet(file, _blocks(archive, member), lengths)
            check_unpacked(file, unpacked, size)


def _blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Reading to the end also shows up a member that understates its size: its checksum fails."""
    rest = b""
    with archive.open(member) as stream:
        while block := stream.read(_BLOCK):
            block = rest + block
            cut = block.rfind(b"</", -_BLOCK)
            block, rest = (block[:cut], block[cut:]) if cut > 0 else (block, b"")
            yield block
    yield rest


def _text_lengths(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> list[int]:
    lengths, declared = [0], 0
    for block in _blocks(archive, member):
        declared = max([declared, *(int(count[:15]) for count in _DECLARED.findall(block))])
        carried, *texts = map(len, _SHARED_TEXT.split(block))
        lengths[-1] += carried
        lengths += texts
    if declared > len(lengths) + 1_000_000:  # the parser reserves room for as many as are declared
        raise zipfile.BadZipFile("more texts are declared than stored")
    return lengths[1:]


def _check_sheet(file: str, blocks: Iterator[bytes], lengths: list[int]) -> int:
    """Refuse a vast, nearly empty sheet. Return the bytes that its copies of shared texts will take."""
    height = width = filled = copied = 0
    for block in blocks:
        if cells := _FILLED_CELL.findall(block):
            letters, rows = zip(*cells, strict=True)
            width = max(width, *map(_column_number, set(letters)))
            height = max(height, *(int(row[:12]) for row in set(rows)))
            filled += len(cells)
        elif _UNPLACED_CELL.search(block):  # cells may go by their order, within rows that may be numbered
            counts = [len(_UNPLACED_CELL.findall(row)) for row in block.split(b"row>")]
            width, filled = max(width, *counts), filled + sum(counts)
            height = max(height + sum(map(bool, counts)), 0, *(int(row[:12]) for row in _ROW.findall(block)))
        copied += sum(lengths[use] for use in map(int, _SHARED_USE.findall(block)) if use < len(lengths))
    check_grid(file, height, width, filled)
    return copied


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters[:8].upper():
        number = 26 * number + letter - ord("A") + 1
    return number
