import numpy as np
import pytest

from shelflife import AdaptiveClassifier, audit
from tests.streams import spied_on, stream

ROWS = np.arange(600)
LABELS = np.random.default_rng(0).integers(2, size=600)


def sides(call):
    """The rows that each fit trained on and scored. A final model only scores one of its own rows."""
    log = spied_on(lambda spy: call(spy, ROWS[:, None] * 1.0, LABELS))
    return [(fit["train"].astype(int), fit["test"].astype(int)) for fit in log if len(fit["test"]) > 1]


def audited(groups, question):
    return sides(lambda spy, X, y: audit(X, y, estimator=spy, groups=groups, questions=[question], n_jobs=1))


def test_a_few_regulars_are_parted_by_time_and_the_other_groups_stay_whole():
    is_regular = ROWS % 5 < 2
    groups = np.where(is_regular, -1 - ROWS % 7, ROWS // 11)
    folds = audited(groups, "drift")
    assert all(np.ptp(test) < 150 for _, test in folds[:5])
    assert all(max(set(groups[train]) & set(groups[test])) < 0 for train, test in folds)


def test_large_groups_that_do_not_recur_stay_whole():
    lots = ROWS // 75
    assert not any(set(lots[train]) & set(lots[test]) for train, test in audited(lots, "drift"))


def test_groups_that_recur_are_parted_by_time_alone():
    customers, visits = ROWS % 30, ROWS % 30 + 30 * (ROWS // 120)
    folds, forward = audited(customers, "drift"), audited(customers, "shelf_life")
    assert any(np.array_equal(test, ROWS[120:240]) for _, test in folds)
    assert not any(set(visits[train]) & set(visits[test]) for train, test in folds)
    assert forward and all(train.max() < test.min() for train, test in forward)
    assert all(set(customers[train]) & set(customers[test]) for train, test in forward)


@pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")
def test_shuffles_keep_groups_whole_when_all_rows_have_one_time():
    boards = ROWS // 6
    folds = sides(lambda spy, X, y: AdaptiveClassifier(spy, n_jobs=1).fit(X, y, np.ones(600), groups=boards))
    assert len(folds) == 5
    assert not any(set(boards[train]) & set(boards[test]) for train, test in folds)


@pytest.mark.parametrize("guests", [1, 0.9])
def test_one_large_group_does_not_hide_drift(guests):
    customers = np.where(np.random.default_rng(0).random(3000) < guests, -1, np.arange(3000))
    result = audit(*stream(3000, turn=2.5), estimator="logistic", groups=customers, questions=["drift"])
    assert result.drift.matters


@pytest.mark.filterwarnings("ignore::shelflife.HistoryWarning")
def test_an_update_tests_no_group_that_it_has_learnt_and_still_counts_its_rows():
    X, y = stream(1400)
    boards = np.arange(1400) // 5
    boards[1000:1200] = boards[800:1000]
    model = AdaptiveClassifier("logistic", n_jobs=1).fit(X[:1000], y[:1000], groups=boards[:1000])
    record = model.update(X, y, groups=boards).model_.record
    tests = record.tests
    times = np.concatenate([test.times for test in tests])
    assert np.array_equal(times[times >= 1000], np.arange(1200, 1400))
    assert (tests[0].origin, tests[-1].positions[-1], record.known.rows) == (100, 1399, 1400)
