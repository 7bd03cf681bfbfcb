"""The Arrow schema in a Parquet file, mended where Polars would panic on it even for a column left out.

Polars 2.2 cannot open a file that has a list view or a zone such as +05:30, which pandas writes for any time in
India that it read from text, and it does not tell UUIDs from bytes. It has no way to pass over the stored schema,
and PyArrow, which could rewrite it, is too large to require for this.
"""

import base64
import struct

import polars as pl

# From Arrow's FlatBuffers definition: the codes of types, and the slots of each table that is read here.
_TIMESTAMP = 10
_VIEWS_AS_LISTS = {25: 12, 26: 21}
_MESSAGE_HEADER, _SCHEMA_FIELDS, _TIMESTAMP_ZONE, _ENTRY_VALUE = 2, 1, 1, 1
_TYPE_CODE, _TYPE, _CHILDREN, _METADATA = 2, 3, 5, 6


class ArrowSchema:
    """Edited in place: it keeps its length, so nothing else in the file moves."""

    def __init__(self, stored: str) -> None:
        self._bytes = bytearray(base64.b64decode(stored))
        root = 8 if self._bytes.startswith(b"\xff" * 4) else 4
        self._fields = self._tables(self._child(root + self._number(root), _MESSAGE_HEADER), _SCHEMA_FIELDS)

    def uuid_columns(self) -> set[int]:
        """Polars takes these for any other bytes."""
        return {
            position
            for position, field in enumerate(self._fields)
            for entry in self._tables(field, _METADATA)
            if self._text(self._child(entry, _ENTRY_VALUE)) == "arrow.uuid"
        }

    def zones(self) -> dict[int, str]:
        """Of the columns of times, by position. Ask before `mended` replaces any."""
        return {
            position: self._text(self._child(self._child(field, _TYPE), _TIMESTAMP_ZONE))
            for position, field in enumerate(self._fields)
            if self._bytes[self._slot(field, _TYPE_CODE)] == _TIMESTAMP
        }

    def mended(self) -> str:
        """With lists for list views, and UTC for unknown zones. Neither changes what the file stores."""
        fields = set(self._fields)
        while fields:
            for field in fields:
                code = self._slot(field, _TYPE_CODE)
                self._bytes[code] = _VIEWS_AS_LISTS.get(self._bytes[code], self._bytes[code])
                if self._bytes[code] == _TIMESTAMP:
                    self._mend_zone(self._child(self._child(field, _TYPE), _TIMESTAMP_ZONE))
            fields = {child for field in fields for child in self._tables(field, _CHILDREN)}
        return base64.b64encode(self._bytes).decode()

    def _mend_zone(self, zone: int) -> None:
        try:
            pl.Series([0]).cast(pl.Datetime("us", self._text(zone) or None))
        except pl.exceptions.ComputeError:  # texts are padded to four bytes, so there is always room
            struct.pack_into("<I4s", self._bytes, zone, 3, b"UTC")

    def _slot(self, table: int, slot: int) -> int:
        """Where a table keeps this member, or 0 if it has none."""
        index = table - self._number(table, "<i")
        offset = self._number(index + 4 + 2 * slot, "<H") if 4 + 2 * slot < self._number(index, "<H") else 0
        return offset and table + offset

    def _child(self, table: int, slot: int) -> int:
        at = self._slot(table, slot)
        return at and at + self._number(at)

    def _tables(self, table: int, slot: int) -> list[int]:
        start = self._child(table, slot)
        pointers = range(start + 4, start + 4 + 4 * self._number(start), 4) if start else ()
        return [at + self._number(at) for at in pointers]

    def _text(self, at: int) -> str:
        return self._bytes[at + 4 : at + 4 + self._number(at)].decode(errors="replace") if at else ""

    def _number(self, at: int, form: str = "<I") -> int:
        return int(struct.unpack_from(form, self._bytes, at)[0])
