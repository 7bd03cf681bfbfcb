"""Forecast, shelf life, learning curve and window, on streams whose truth is known."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from shelflife import AdaptiveClassifier, InputError, audit
from shelflife.questions.blocks import outcome_of
from tests.streams import spied_on, stream


def ask(question, X, y, estimator="logistic", **options):
    return getattr(audit(X, y, estimator=estimator, questions=[question], n_jobs=1, **options), question)


@pytest.mark.parametrize(
    ("estimator", "seed"), [("logistic", 0), ("logistic", 1), ("logistic", 2), ("boost", 3)]
)
def test_a_steady_stream_gets_all_history_and_no_decay(estimator, seed):
    result = audit(*stream(5000, seed=seed), estimator=estimator, questions=["window", "shelf_life"])
    assert "Use all history" in str(result)
    assert "No decay seen" in str(result)


@pytest.mark.parametrize("estimator", ["logistic", "fuzzy", LinearDiscriminantAnalysis()])
def test_after_a_sudden_change_the_model_follows_the_new_rule(estimator):
    X, y = stream(3300, break_at=0.68)
    model = AdaptiveClassifier(estimator, n_jobs=1).fit(X[:3000], y[:3000])
    assert model.policy_.kind != "all"
    assert model.score(X[3000:], y[3000:]) > 0.75


def test_faster_drift_gives_a_shorter_shelf_life_in_the_users_unit():
    hours = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(8000)]
    slow, fast = (ask("shelf_life", *stream(8000, turn=turn), time=hours) for turn in (1, 4))
    assert fast.low.length <= fast.keeps.length < slow.keeps.length / 2
    assert str(slow.keeps).endswith("days")


def test_the_forecast_interval_holds_the_future_about_nine_times_in_ten():
    held = []
    for seed in range(20):
        X, y = stream(1650, turn=seed % 2, offset=-1, seed=seed)
        model = AdaptiveClassifier("logistic", costs={1: 3}, n_jobs=1).fit(X[:1500], y[:1500])
        loss = np.mean((model.predict(X[1500:]) != y[1500:]) * (1 + 2 * y[1500:]))
        held.append(model.forecast_.low <= loss <= model.forecast_.high)
        assert model.forecast_.high < 3 * model.forecast_.loss
    assert sum(held) >= 16


def test_the_first_block_is_unscored():
    forecast = ask("forecast", *stream(1000))
    assert forecast.unscored_rows == forecast.periods[0].start == 100
    assert sum(period.rows for period in forecast.periods) == 900


def test_a_shorter_horizon_has_a_wider_interval():
    short, long = (ask("forecast", *stream(4000), horizon=horizon) for horizon in (20, 800))
    assert short.high - short.low > 3 * (long.high - long.low)
    assert short.loss == pytest.approx(long.loss, abs=0.03)


def test_the_best_constant_decision_is_shown():
    X, y = stream(4000, offset=-2)
    forecast = ask("forecast", X, y, costs={1: 50})
    assert forecast.constant_label == 1
    assert forecast.constant_loss == pytest.approx(1 - y.mean(), abs=0.03)


def test_a_curve_from_a_quarter_of_a_steady_stream_predicts_the_full_size():
    held = []
    for seed in range(8):
        X, y = stream(24_000, features=40, seed=seed)
        expected = ask("learning_curve", X[:1000], y[:1000], LinearDiscriminantAnalysis()).loss_at(4000)
        real = 1 - LinearDiscriminantAnalysis().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:])
        held.append(expected.low <= real <= expected.high)
        assert expected.high - expected.low < 0.12
    assert sum(held) >= 6


def test_small_sizes_use_the_newest_rows_and_sizes_reach_the_full_training_size():
    rows, curves = np.arange(1000.0)[:, None], []
    log = spied_on(lambda spy: curves.append(ask("learning_curve", rows, np.arange(1000) % 2, spy)))
    assert curves[0].points[-1].size == 800
    for point in curves[0].freshness:
        assert any(np.array_equal(fit["train"], np.arange(800 - point.size, 800)) for fit in log)


def test_more_labels_are_told_from_fresher_labels():
    hungry = ask("learning_curve", *stream(600, features=100))
    stale = ask("learning_curve", *stream(8000, turn=2.5))
    assert (hungry.more_labels_help, hungry.fresher_labels_help) == ("yes", False)
    assert stale.fresher_labels_help and stale.more_labels_help != "yes"


def test_labels_pay_at_a_low_price_and_not_at_a_high_one():
    curve = ask("learning_curve", *stream(600, features=60), label_price=0.1, volume=100_000)
    assert curve.payoff.pays == "yes"
    assert curve.labels_pay(100, 100_000).pays == "no"


def test_two_data_sets_compare_at_a_common_size_but_not_far_from_their_own():
    noisy, clean = ask("learning_curve", *stream(600, features=200)), ask("learning_curve", *stream(3000))
    difference = noisy.compare(clean)
    assert difference.loss == pytest.approx(noisy.loss_at(600).loss - clean.loss_at(600).loss)
    assert difference.low > 0
    with pytest.raises(InputError, match="too far"):
        noisy.loss_at(100_000)


@pytest.mark.parametrize(
    ("own", "outcome"),
    [
        ([1, 1, 1.02], "no better"),
        ([0.7, 0.8, 0.7], "better"),
        ([1.3, 1.2, 1.4], "worse"),
        ([0.3, 1.8, 1], "blocks disagree"),
    ],
)
def test_the_four_outcomes_of_a_block_check(own, outcome):
    assert outcome_of(np.array(own), np.ones(3)) == outcome


def test_block_checks_favour_a_window_under_drift():
    window = ask("window", *stream(4000, turn=3), blocks=[8])
    assert window.within_blocks[0].outcome == "better"
    assert window.next_block[0].loss < 0.8 * window.next_block[0].all_history_loss
    assert {policy.kind for policy in window.policies} == {"all", "decay", "window", "blend"}
    assert window.policies[-1].high < 0


def test_blocks_can_overlap_and_wrap_round():
    def counts(**options):
        window = ask("window", *stream(800), blocks=[4], **options)
        return len(window.within_blocks[0].block_losses), len(window.next_block[0].block_losses)

    assert [counts(), counts(periodic=True), counts(overlap=0.5)] == [(4, 3), (4, 4), (7, 6)]


def test_a_small_noisy_stream_may_leave_the_window_open():
    assert "cannot tell" in {ask("window", *stream(200, seed=seed)).advice for seed in range(4)}


def test_nobody_is_told_to_buy_labels_that_thinning_left_unused():
    curve = ask("learning_curve", *stream(5000, features=60), max_rows=1000, label_price=0.1, volume=1e5)
    assert curve.unused_labels > 3900 and curve.payoff is None


def test_a_shelf_life_is_no_shorter_than_the_step_between_times():
    assert ask("shelf_life", *stream(6000, turn=9), time=np.arange(6000) // 500).keeps.length == 1


def test_two_folds_of_an_odd_number_of_rows_still_reach_the_sizes_that_the_report_shows():
    result = audit(*stream(1001), estimator="logistic", folds=2, questions=["learning_curve"], n_jobs=1)
    assert "4,004" in result.to_html()


@pytest.mark.parametrize(
    ("terms", "asked", "words"),
    [
        ({}, (-1, 100), "price= must be zero or more"),
        ({}, (1, 0), "volume="),
        ({}, (1, 100, -50), "extra_labels="),
        ({"catch_at_least": {1: 0.9}}, (1, 100), "needs costs"),
    ],
)
def test_labels_are_priced_only_on_terms_that_mean_something(terms, asked, words):
    with pytest.raises(InputError, match=words):
        ask("learning_curve", *stream(400), **terms).labels_pay(*asked)


def test_a_row_in_several_long_tests_is_one_witness():
    X, y = stream(1000, offset=-3)
    forecast = ask("forecast", X, y, catch_at_least={1: 0.99}, horizon=500)
    assert forecast.promises[0].rows == y[100:].sum() and not forecast.promises[0].is_founded
    assert forecast.forward.rows == 900
