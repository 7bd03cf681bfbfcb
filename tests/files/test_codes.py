"""Codes with a letter now and then, told from numbers with a fault."""

import pandas as pd
import pytest

from shelflife import InputError, read_table
from shelflife.data.schema import Schema

SERIALS = [str(21_000 + 37 * n) for n in range(1000)]
COUNTS = [str(n * n) for n in range(1000)]


@pytest.mark.parametrize(
    "cells",
    [
        SERIALS + [f"{code}C" for code in SERIALS[:90]] + ["POST", "M"] * 5,
        SERIALS + [f"C{code}" for code in SERIALS[:4]],
        COUNTS + [f"V{code}" for code in COUNTS[:50]],
        COUNTS + [f"{code}{letter}" for code in COUNTS[:10] for letter in "ABCD"],
    ],
)
def test_codes_are_text_in_files_and_frames(save, cells):
    with pytest.warns(UserWarning, match="'x' is read as text"):
        assert read_table(save("\n".join(["x", *cells])))["x"].to_list() == cells
    mixed = [int(cell) if cell.isdigit() else cell for cell in cells]
    assert Schema.infer(pd.DataFrame({"x": mixed})).columns[0].kind == "category"


@pytest.mark.parametrize(
    "cells",
    [
        [*SERIALS, "21000x"],
        [*SERIALS, "21O00", "2l500", "3400O"],
        [*COUNTS, "12O", "1O5", "4X"],
        SERIALS + [f"{n}K" for n in range(20, 90)],
        COUNTS + [f"{n}{unit}" for n in range(40) for unit in "KM"],
        COUNTS + [f"{n}kg" for n in range(90)],
        COUNTS + [f"USD{n}" for n in range(90)],
        COUNTS + ["unknown"] * 90,
        [f"{code}.5" for code in SERIALS] + SERIALS + [f"{code}C" for code in SERIALS[:90]],
    ],
)
def test_numbers_with_slips_units_or_words_are_refused(save, cells):
    with pytest.raises(InputError, match="is not a number"):
        read_table(save("\n".join(["x", *cells])))
