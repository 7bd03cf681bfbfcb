"""Times that reach Python as text, read by the same rules as a file's time column."""

import polars as pl

from shelflife.errors import InputError
from shelflife.tables import columns
from shelflife.tables.cells import Cells
from shelflife.tables.options import ReadOptions


def parse_times(text: pl.Series) -> pl.Series:
    try:
        typed = columns.time(Cells.of(text, [("The table", range(len(text)))]), ReadOptions(), stored=True)
        return typed.choices[typed.readings.settle(set(), None)] if typed.readings else typed.values
    except InputError as error:
        raise InputError(f"{error} In Python, convert the column to dates or numbers first.") from None
