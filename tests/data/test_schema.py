from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from shelflife import InputError
from shelflife.data.column import MAX_CATEGORIES, Column
from shelflife.data.schema import Features, Records, Schema

COLUMNS = {
    "amount": [1.5, None, float("inf")],
    "shop": ["b", "a", None],
    "member": [True, None, False],
    "opened": [datetime(1970, 1, 2, 12, tzinfo=UTC), None, datetime(1970, 1, 1, tzinfo=UTC)],
}
ENCODED = [[1.5, 1, 1, 1.5], [np.nan, 0, np.nan, np.nan], [np.nan, np.nan, 0, 0]]


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"shop": pl.Categorical}),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).astype({"amount": "Float64", "shop": "category", "member": "boolean"}),
        pd.DataFrame(COLUMNS).astype(object),
    ],
)
def test_every_kind_of_frame_encodes_alike(table):
    np.testing.assert_array_equal(Features.of(table).values, ENCODED)


def test_json_rows_encode_as_frames_do_in_any_key_order():
    schema = Schema.from_data(Schema.infer(pl.DataFrame(COLUMNS)).to_data())
    rows = [
        {"opened": "1970-01-02T13:00+01:00", "member": True, "shop": "b", "amount": 1.5},
        {"shop": "a", "amount": None},
        {"shop": "unseen", "member": False, "opened": "1970-01"},
    ]
    np.testing.assert_array_equal(schema.encode(Records(rows)).values, ENCODED)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"amount": "a dozen"}, "'amount' must be a number"),
        ({"opened": "May"}, "a date"),
    ],
)
def test_a_wrong_field_is_named(row, words):
    with pytest.raises(InputError, match=words):
        Schema.infer(pl.DataFrame(COLUMNS)).encode(Records([row]))


def test_codes_match_whether_they_come_as_numbers_or_text():
    schema = Schema((Column("branch", "category", ("12", "7")),))
    for cells in ([7, 12], [7.0, 12.0], ["7", "12"]):
        assert schema.encode(pl.DataFrame({"branch": cells})).values.ravel().tolist() == [1, 0]


def test_only_the_commonest_categories_are_kept():
    cells = [f"rare{number}" for number in range(2 * MAX_CATEGORIES)] + ["usual"] * 2
    (column,) = Schema.infer(pl.DataFrame({"shop": cells})).columns
    assert len(column.categories) == MAX_CATEGORIES and "usual" in column.categories


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "must differ"),
        (pl.DataFrame({"a": [[1]]}), "Flatten"),
        (np.ones(3), "2D"),
    ],
)
def test_tables_that_cannot_be_used_are_named(table, words):
    with pytest.raises(InputError, match=words):
        Features.of(table)


def test_text_where_training_had_numbers_or_dates_is_refused():
    schema = Schema.infer(pl.DataFrame({"amount": [1.0], "opened": [date(2024, 1, 1)]}))
    with pytest.raises(InputError, match="'amount' must be a number"):
        schema.encode(pl.DataFrame({"amount": ["many"], "opened": ["2024-01-01"]}))


def test_true_and_false_may_come_as_one_and_zero():
    schema = Schema.infer(pl.DataFrame({"member": [True, False]}))
    assert schema.encode(pl.DataFrame({"member": [1, 0]})).values.ravel().tolist() == [1, 0]
