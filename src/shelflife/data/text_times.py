"""Times that reach Python as text, read by the same rules as a file's time column."""

import polars as pl

from shelflife.cells import inference
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import Cells
from shelflife.errors import InputError


def parse_times(text: pl.Series) -> pl.Series:
    try:
        typed = inference.time(Cells.in_memory(text), ReadOptions(), stored=True)
        return typed.choices[typed.readings.settle(set(), None)] if typed.readings else typed.values
    except InputError as error:
        raise InputError(f"{error} In Python, convert the column to dates or numbers first.") from None
