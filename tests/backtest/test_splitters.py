from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_validate

from shelflife import ForwardSplit, InputError, TimeOrderedKFold
from tests.streams import stream

DAYS = [datetime(2024, 1, day) for day in range(1, 11)]


def listed(splitter, rows, **arguments):
    X = np.zeros((rows, 1)) if isinstance(rows, int) else rows
    return [(train.tolist(), test.tolist()) for train, test in splitter.split(X, **arguments)]


@pytest.mark.parametrize(
    "splitter", [TimeOrderedKFold(2), TimeOrderedKFold(3), ForwardSplit(2), ForwardSplit(1, horizon=2)]
)
def test_no_time_is_on_both_sides(splitter):
    time = np.array([1, 1, 1, 2, 2, 3])
    for train, test in listed(splitter, 6, time=time):
        assert train and test and not set(time[train]) & set(time[test])


def test_unsorted_rows_keep_their_numbers():
    assert listed(ForwardSplit(1, horizon=1), 3, time=[3, 1, 2]) == [([1, 2], [0])]


def test_a_repeated_pandas_index_changes_nothing():
    frame = pd.DataFrame({"t": [4, 2, 3, 1]}, index=[1, 1, 1, 1])
    expected = [([0, 2], [1, 3]), ([1, 3], [0, 2])]
    assert listed(TimeOrderedKFold(2, time="t"), frame) == expected
    assert listed(TimeOrderedKFold(2), frame, time=frame["t"]) == expected


@pytest.mark.parametrize(
    ("time", "horizon", "gap"),
    [
        (DAYS, "3d", "3d"),
        (DAYS, 3, 3),
        (DAYS, timedelta(3), np.timedelta64(72, "h")),
        (range(1, 11), "3 units", "3 units"),
    ],
)
def test_labels_three_days_late_end_training_with_day_four(time, horizon, gap):
    assert listed(ForwardSplit(1, horizon=horizon, gap=gap), 10, time=list(time)) == [
        ([0, 1, 2, 3], [7, 8, 9])
    ]


def test_a_window_slides():
    splits = listed(ForwardSplit(2, horizon="2d", window="3d", gap="1d"), 10, time=DAYS)
    assert splits == [([2, 3, 4], [6, 7]), ([4, 5, 6], [8, 9])]


def test_a_group_is_not_on_both_sides():
    groups = ["A", "A", "B", "B"]
    assert listed(ForwardSplit(1, horizon=1), 4, groups=groups) == [([0, 1], [3])]
    assert listed(TimeOrderedKFold(2), 4, groups=groups) == [([2, 3], [0, 1]), ([0, 1], [2, 3])]


@pytest.mark.parametrize("as_text", [False, True])
def test_time_zones_order_by_the_instant(as_text):
    later = datetime(2024, 10, 27, 2, 15, tzinfo=timezone(timedelta(hours=1)))
    earlier = datetime(2024, 10, 27, 2, 30, tzinfo=timezone(timedelta(hours=2)))
    time = [moment.isoformat() if as_text else moment for moment in (later, earlier)]
    assert listed(ForwardSplit(1), 2, time=time) == [([1], [0])]


def test_a_zoned_pandas_column_orders_by_the_instant():
    time = pd.Series([datetime(2024, 10, 27, 1, 15, tzinfo=UTC), datetime(2024, 10, 27, 0, 30, tzinfo=UTC)])
    assert listed(ForwardSplit(1), 2, time=time.dt.tz_convert("Europe/Berlin")) == [([1], [0])]


def test_text_dates_that_could_be_read_two_ways_are_refused():
    with pytest.raises(InputError, match="format"):
        listed(ForwardSplit(1), 2, time=["01/09/2018", "02/09/2018"])


def test_several_time_columns_nest():
    frame = pl.DataFrame({"day": [1, 1, 1, 1, 2, 2, 2, 2], "heat": [9, 1, 8, 2, 50, 60, 30, 40]})
    for time in (["day", "heat"], frame, frame.to_numpy(), [frame["day"], frame["heat"]]):
        assert [test for _, test in listed(TimeOrderedKFold((2, 2), time=time), frame)] == [
            [1, 3],
            [0, 2],
            [6, 7],
            [4, 5],
        ]


def test_without_ties_they_match_scikit_learn():
    assert listed(TimeOrderedKFold(4), 40) == listed(KFold(4), 40)
    ours, theirs = (
        ForwardSplit(3, horizon=7, window=9, gap=2),
        TimeSeriesSplit(3, test_size=7, max_train_size=9, gap=2),
    )
    assert listed(ours, 40) == listed(theirs, 40)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 12), min_size=4, max_size=40), st.integers(2, 4))
def test_folds_are_ordered_blocks_that_cover_every_row_once(times, k):
    time = np.array(times)
    if len(set(times)) < k:
        with pytest.raises(InputError, match="too few distinct times"):
            listed(TimeOrderedKFold(k), len(times), time=time)
        return
    tests = [test for _, test in listed(TimeOrderedKFold(k), len(times), time=time)]
    assert sorted(np.concatenate(tests)) == list(range(len(times)))
    assert all(time[tests[fold]].max() < time[tests[fold + 1]].min() for fold in range(k - 1))


@pytest.mark.parametrize("kind", [TimeOrderedKFold, ForwardSplit])
def test_inside_scikit_learn(kind):
    X, y = stream(200)
    time = np.random.default_rng(0).permutation(200)
    by_constructor = cross_validate(LogisticRegression(), X, y, cv=kind(3, time=time))["test_score"]
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_validate(LogisticRegression(), X, y, cv=kind(3), params={"time": time})["test_score"]
        search = GridSearchCV(LogisticRegression(), {"alpha": [1.0]}, cv=kind(3)).fit(X, y, time=time)
    assert routed.tolist() == by_constructor.tolist()
    assert search.best_score_ == pytest.approx(routed.mean())


@pytest.mark.parametrize(
    ("splitter", "time", "words"),
    [
        (ForwardSplit(2, gap="3d"), None, "no time column"),
        (ForwardSplit(2, gap="3d"), range(10), "holds numbers"),
        (ForwardSplit(2, gap="soon"), DAYS, "gap must be a row count"),
        (ForwardSplit(2, gap=9), DAYS, "Nothing is left"),
        (ForwardSplit(5, horizon=4), DAYS, "too few"),
        (TimeOrderedKFold(2), [1, 2], "10 rows but 2 times"),
        (TimeOrderedKFold(2), [*range(9), None], "Row 9 has no"),
        (TimeOrderedKFold((2, 2)), DAYS, "one number for each"),
    ],
)
def test_bad_input_is_named(splitter, time, words):
    with pytest.raises(InputError, match=words):
        listed(splitter, 10, time=None if time is None else list(time))


def test_groups_that_would_undo_the_time_order_are_warned_of():
    with pytest.warns(UserWarning, match="not in time order"):
        listed(TimeOrderedKFold(2), 20, groups=np.arange(20) % 4)
