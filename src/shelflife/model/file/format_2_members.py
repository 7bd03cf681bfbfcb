"""Turn a format 2 file's fitted models into today's."""

from shelflife._support.arrays import PlainData


def upgraded_member(old: PlainData, columns: list[PlainData]) -> PlainData:
    """`columns` are those that the model reads."""
    return old
