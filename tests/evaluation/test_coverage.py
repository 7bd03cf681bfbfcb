from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit

from shelflife.evaluation.coverage import NO_LABEL, Decided, Unseen, coverage_of, steady_runs

WATCHED = np.array([False, True])


def decided(keep, rows=6000, seed=0, **more):
    """`keep(flagged, bad, lot, age)` says which rows have a label."""
    rng = np.random.default_rng(seed)
    scores = expit(1.5 * rng.normal(size=rows) - 2.6)
    bad, flagged = rng.random(rows) < scores, scores > 0.25
    has_label = keep(flagged, bad, rng.random(rows), 1 - np.arange(rows) / rows)
    return Decided(np.arange(rows), np.where(has_label, bad, NO_LABEL), flagged, scores, **more), bad


@pytest.mark.parametrize(
    ("keep", "unseen"),
    [
        (lambda flagged, bad, lot, age: flagged, Unseen(passed=True)),
        (lambda flagged, bad, lot, age: flagged & (lot < 0.5), Unseen(passed=True)),
        (lambda flagged, bad, lot, age: ~flagged, Unseen(flagged=True)),
        (lambda flagged, bad, lot, age: flagged | bad, Unseen(passed=True, is_bad_news=True)),
        (lambda flagged, bad, lot, age: bad, Unseen(True, True, True)),
        (lambda flagged, bad, lot, age: flagged | (lot < 0.05), Unseen()),
        (lambda flagged, bad, lot, age: ~flagged | (lot < 0.1), Unseen()),
        (lambda flagged, bad, lot, age: age > 0.3, Unseen()),
    ],
)
def test_each_way_of_labelling_is_told_from_the_others(keep, unseen):
    assert [coverage_of(decided(keep, seed=seed)[0], WATCHED).unseen for seed in range(5)] == [unseen] * 5


@pytest.mark.parametrize("share", [0.02, 0.3, 0.95])
def test_labels_that_are_missing_at_random_are_seldom_weighted(share):
    found = [coverage_of(decided(lambda *own: own[2] < share, seed=seed)[0], WATCHED) for seed in range(40)]
    assert sum(bool(own.unseen or own.is_sampled) for own in found) <= 1


def test_a_sample_stands_for_its_whole_side_in_each_period():
    rows, _ = decided(lambda flagged, bad, lot, age: flagged | (lot < np.where(age > 0.5, 1, 0.1)))
    weights = coverage_of(rows, WATCHED).weights
    assert (weights[:2950] == 1).all() and (weights[rows.flagged] == 1).all()
    assert weights[~rows.flagged].sum() == pytest.approx(np.sum(~rows.flagged))


def test_only_the_time_of_one_sided_labels_is_marked():
    rows, _ = decided(lambda flagged, bad, lot, age: flagged | (age > 0.25))
    assert abs(coverage_of(rows, WATCHED).one_sided.argmax() - 4500) < 5


def test_reviewers_who_take_only_the_top_scores_leave_part_of_the_flagged_unseen():
    rows, bad = decided(lambda flagged, bad, lot, age: lot < 0.05)
    rows.labels[rows.flagged] = np.where(rows.scores > 0.4, bad, NO_LABEL)[rows.flagged]
    assert coverage_of(rows, WATCHED).unseen == Unseen(flagged=True)


def test_a_file_sorted_by_score_hides_nothing():
    rows, _ = decided(lambda flagged, bad, lot, age: flagged)
    ordered = rows[np.argsort(-rows.scores)]
    ordered.times.sort()
    assert coverage_of(ordered, WATCHED).unseen == Unseen(passed=True)


def test_stored_chances_keep_volunteered_bad_news_out_of_the_sample():
    rng, chances = np.random.default_rng(1), np.repeat([0.1, 0.05], 20_000)
    checked = rng.random(40_000) < chances
    rows, bad = decided(
        lambda flagged, bad, *_: flagged | bad | checked, 40_000, chances=chances, checked=checked
    )
    coverage = coverage_of(rows, WATCHED)
    assert not coverage.unseen and not coverage.weights[~rows.flagged & ~checked].any()
    assert np.average(rows.flagged[bad], weights=coverage.weights[bad]) == pytest.approx(
        rows.flagged[bad].mean(), abs=0.05
    )


@pytest.mark.parametrize("is_blocked", [False, True])
def test_the_silence_of_blocked_rows_means_nothing(is_blocked):
    rows, _ = decided(lambda flagged, bad, *_: bad & ~(flagged & is_blocked))
    silent = rows.labels == NO_LABEL
    filled = Decided(rows.times, rows.labels.clip(0), rows.flagged, rows.scores, silent)
    assert coverage_of(filled, WATCHED).unseen == Unseen(flagged=is_blocked)


def test_steady_runs_part_no_equal_keys():
    hits, keys = np.arange(1000) < 450, np.arange(1000) // 100
    assert steady_runs(hits, np.arange(1000)) == [0, 450, 1000]
    assert all((stop - start) % 100 == 0 for start, stop in pairwise(steady_runs(hits, keys)))
