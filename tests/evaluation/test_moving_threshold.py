import numpy as np
import pytest
from scipy.special import expit

from shelflife.evaluation.limits import Limit, Threshold, lots_by_place
from shelflife.evaluation.moving_threshold import MovingThreshold

LIMIT, OWN = Limit("flag_at_most", 0, 0.05), Threshold(float(expit(2 * 1.7 - 3)))


def scores_of(count, shift=0.0, seed=0):
    return expit(2 * (np.random.default_rng(seed).normal(size=count) + shift) - 3)


def flags_of(scores, batch=25, runs=(), own=OWN):
    moving, flags = MovingThreshold(LIMIT, own), []
    moving.start(runs, 0.0, np.empty(0))
    for at in range(0, len(scores), batch):
        new = scores[at : at + batch]
        flags.append(moving.threshold(new[:, None]).flags(new, lots_by_place(len(new), at)))
        moving.add(new, flags[-1])
    return np.concatenate(flags)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("count", "batch"), [(3000, 1), (60_000, 500), (60_000, 25_000)])
def test_sorted_rows_lose_no_flag(count, batch, step):
    scores = np.sort(scores_of(count))[::step]
    flags = flags_of(scores, batch)
    assert flags[OWN.flags(scores)].mean() > 0.97 and flags.mean() < 0.052


def test_sorted_ties_are_parted_as_the_model_would():
    scores = np.repeat([0.6, 0.2, 0.05], [2000, 3000, 5000])
    assert flags_of(scores, own=Threshold(0.6, 0.24)).mean() == pytest.approx(0.048, abs=0.003)


@pytest.mark.parametrize("shift", [-1.5, -0.5, 0.5, 2.5])
def test_it_follows_lasting_drift(shift):
    assert 0.04 < flags_of(scores_of(30_000, shift)).mean() < 0.051


def test_it_does_not_fill_the_limit_with_rows_of_far_lower_risk():
    scores = scores_of(5000, -3)
    assert scores[flags_of(scores)].min() > OWN.value / 100


@pytest.mark.parametrize(
    "shift",
    [
        np.linspace(2, 0, 20_000),
        np.linspace(0, 2, 20_000),
        np.sin(np.arange(20_000) / 800),
        np.repeat([0, -1.5], 10_000),
    ],
    ids=["a rise that fades", "a ramp", "a cycle", "a lasting fall"],
)
def test_drift_is_not_taken_for_a_sorted_list(shift):
    assert 0.042 < flags_of(scores_of(20_000, shift)).mean() < 0.053


def test_a_stuck_feed_is_not_taken_for_the_top_of_a_list_for_long():
    assert flags_of(np.full(20_000, 0.99))[2000:].mean() < 0.05


def test_a_whole_file_keeps_one_threshold_unless_it_is_short():
    moving, scores = MovingThreshold(LIMIT, OWN), np.sort(scores_of(2000, 1.5))
    assert not moving.settle(scores[:100]) and moving.settle(scores)
    flags = [moving.threshold(own[:, None]).flags(own) for own in np.split(scores, 4)]
    assert np.concatenate(flags).tolist() == [False] * 1905 + [True] * 95


@pytest.mark.parametrize("value", [1.0, np.inf])
def test_it_sinks_from_a_threshold_that_no_score_reaches(value):
    assert flags_of(scores_of(5000), own=Threshold(value)).mean() > 0.04


def test_identical_rows_at_the_top_share_the_limit():
    scores = scores_of(5000)
    scores[::12] = 0.9999
    assert 0.04 < flags_of(scores).mean() < 0.055


def test_one_odd_run_moves_nothing():
    scores = np.sort(scores_of(5000))
    assert 0.04 < flags_of(scores, runs=[scores_of(5000, 2), scores_of(5000, seed=1)]).mean() < 0.055
