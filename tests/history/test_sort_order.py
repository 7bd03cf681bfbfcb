import numpy as np
import polars as pl
import pytest

from shelflife.history.sort_order import is_sorted_by_label, sort_key
from tests.history.tables import found

ROWS = np.arange(1200)
RISING = (np.random.default_rng(0).random(1200) < np.linspace(0.1, 0.6, 1200)).astype(int)
REGIONS = ["Central", "East", "North", "West"]


def in_runs(values, name="region", dtype=pl.String):
    cells = pl.Series(name, values, dtype).gather(ROWS * len(values) // len(ROWS))
    return pl.DataFrame([cells, pl.Series("a", np.random.default_rng(1).normal(size=len(ROWS)))])


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(REGIONS)])
@pytest.mark.parametrize("values", [REGIONS, REGIONS[::-1], [*REGIONS, None]])
def test_a_table_sorted_by_a_category_is_found(values, dtype):
    assert sort_key(in_runs(values, dtype=dtype), ROWS, RISING) == "region"


@pytest.mark.parametrize("values", [["ash", "Birch", "cedar", "Elm"], [f"shop {n:02}" for n in range(12)]])
def test_a_spreadsheets_order_and_many_numbered_values_are_found(values):
    assert sort_key(in_runs(values), ROWS, RISING) == "region"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("supplier", ["Acme", "Bolt", "Crane"]),
        ("supplier", ["Crane", "Acme", "Dyno", "Bolt"]),
        ("tool", [f"v{n}" for n in range(6)]),
        ("lot", [f"L{n:02}" for n in range(30)]),
        ("phase", list("ABCDE")),
        ("season", [f"FY{year}" for year in range(2005, 2020)]),
        ("ticket", [f"T{n:04}" for n in ROWS]),
    ],
)
def test_text_that_may_follow_time_is_no_sort_key(name, values):
    assert sort_key(in_runs(values, name), ROWS, RISING) is None


def test_a_category_that_does_not_bear_on_the_label_is_no_sort_key():
    assert sort_key(in_runs(REGIONS), ROWS, ROWS % 2) is None


def test_the_order_of_a_category_does_not_pass_for_time():
    assert found(in_runs(REGIONS).rows(), RISING, time=None)["sorted_rows"].columns == ("x0",)


def test_classes_may_be_sorted_in_an_order_of_their_own():
    assert is_sorted_by_label(np.repeat([1, 2, 0], 100))
    assert not is_sorted_by_label(np.repeat([1, 2, 0, 1], 100))
