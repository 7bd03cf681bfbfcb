"""Measure a workbook before it is opened: fastexcel lays out whole sheets and cannot be stopped."""

import zipfile
from functools import lru_cache
from itertools import pairwise
from typing import IO
from xml.parsers import expat

from shelflife.cells.limits import MAX_COLUMNS, check_grid, check_unpacked
from shelflife.errors import InputError
from shelflife.files.formats.sources import size_of


def check_size(file: str, data: IO[bytes]) -> None:
    size = size_of(data)
    with zipfile.ZipFile(data) as archive:
        members = {member: member.filename.lower() for member in archive.infolist()}
        if "xl/workbook.xml" not in members.values():
            raise InputError(f"{file} is a zip archive, but no xlsx workbook. Unpack it, or save it as xlsx.")
        unpacked = sum(member.file_size for member in members)
        check_unpacked(file, unpacked, size)
        shared = [member for member, name in members.items() if name.endswith("sharedstrings.xml")]
        lengths = [length for member in shared for length in _text_lengths(_content(archive, member))]
        for member in members:
            if b"sheetData" in (xml := _content(archive, member)):
                unpacked += _check_sheet(file, xml, lengths)
                check_unpacked(file, unpacked, size)


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """No more than the stated size is unpacked. A member that understates it fails its checksum."""
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def _text_lengths(xml: bytes) -> list[int]:
    """The bytes that each shared text takes."""
    parser, starts = expat.ParserCreate(), list[int]()

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("si"):
            starts.append(parser.CurrentByteIndex)
        elif int(attributes.get("uniqueCount", 0)) > len(xml) + 1_000_000:  # fastexcel reserves that room
            raise zipfile.BadZipFile("more texts are declared than stored")

    parser.StartElementHandler = start
    parser.Parse(xml, True)
    return [end - start for start, end in pairwise([*starts, len(xml)])]


def _check_sheet(file: str, xml: bytes, lengths: list[int]) -> int:
    """Refuse a vast, nearly empty sheet. Return the bytes that its copies of shared texts will take."""
    row = column = height = width = filled = copied = 0
    shared = False

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, height, width, filled, shared
        tag = tag.rpartition(":")[2]
        if tag == "c":  # a cell or row that gives no place follows the one before
            column, shared = column + 1, attributes.get("t") == "s"
            if place := attributes.get("r"):
                letters = place.rstrip("0123456789")
                row, column = int(place[len(letters) :]), _column_number(letters)
        elif tag in ("v", "is"):
            height, width, filled = max(height, row), max(width, column), filled + 1
        elif tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0

    def text(value: str) -> None:
        nonlocal copied
        if shared and value.isdecimal() and int(value) < len(lengths):
            copied += lengths[int(value)]

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.CharacterDataHandler, parser.buffer_text = start, text, True
    parser.Parse(xml, True)
    check_grid(file, height, width, filled)
    return copied


@lru_cache(MAX_COLUMNS)
def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(letters[:8].upper()[::-1]))
