"""Checks that no sentence of an audit contradicts a figure. benchmarks/sentences.py uses them too."""

import re

import numpy as np
import pytest

from shelflife import audit

NUMBER = r"(\d[\d,]*(?:\.\d+)?%?)"


def numbers(pattern, text):
    """Each # in the pattern is a number, which comes back as anything that rounds to it."""
    found = re.search(pattern.replace("#", NUMBER), text)
    assert found, (pattern, text)

    def value(word):
        scale, digits = 100 if "%" in word else 1, word.rstrip("%").replace(",", "")
        return pytest.approx(float(digits) / scale, abs=0.501 / scale / 10 ** len(digits.partition(".")[2]))

    return list(map(value, found.groups()))


def check_verdict(result, verdict):
    forecast, life = result.forecast, result.shelf_life
    said = " ".join(map(str, vars(verdict).values()))
    assert verdict.approves == verdict.headline.startswith("Use this model")
    if verdict.approves:
        assert forecast.loss < forecast.constant_loss
        assert ("retrain" in verdict.headline) == bool(life and life.keeps)
    if "no better than no model" in verdict.headline:
        assert forecast.high > 0.9 * forecast.constant_loss
    if "No harmful drift" in said:
        assert not result.drift.detected and not (life and life.keeps)
    if "too hopeful" in said:
        assert result.drift.ordered_loss > result.drift.random_loss
        assert forecast.loss >= result.drift.random_loss or "ignores time" in said
    if (rate := result.data.base_rate) and rate.moved:
        assert numbers("from # in the oldest fifth of the rows to #", said) == [
            rate.shares[0],
            rate.shares[-1],
        ]
    if forecast.label is not None:
        own, caught, missed, alarms = (
            n.expected for n in numbers("about # will be .* catch # and miss #, and raise #", said)
        )
        assert own == caught + missed == pytest.approx(forecast.rows * forecast.base_rate.value, abs=4)
        assert caught == pytest.approx(own * (forecast.caught.value or 0), abs=3)
        assert caught + alarms == pytest.approx(forecast.rows * forecast.flagged.value, abs=4)


def check_forecast(forecast, answer):
    assert forecast.low <= forecast.loss <= forecast.high
    assert numbers("#", answer.headline) == [forecast.loss]
    assert numbers(r"gives #\.", answer.detail) == [forecast.constant_loss]
    for figures in filter(None, (forecast, forecast.forward, forecast.shuffled)):
        for figure in (figures.caught, figures.false_alarms, figures.precision, figures.roc_auc):
            assert figure.value is None or figure.low <= figure.value <= figure.high
    if (curve := forecast.trade_off) and forecast.caught.value is not None:
        near = np.interp(forecast.flagged.value + np.array([-0.01, 0.01]), curve.flagged, curve.caught)
        assert near[0] - 0.02 <= forecast.caught.value <= near[1] + 0.02


def check_drift(drift, answer):
    if answer.headline != "Too few to tell":
        said = numbers("is # with shuffled rows and # when", answer.detail)
        assert said == [drift.random_loss, drift.ordered_loss]
        assert ("chance can explain" in answer.detail) == (not drift.detected)
        assert not answer.headline.startswith("Yes") or drift.ordered_loss > drift.random_loss


def check_shelf_life(life, answer):
    excess = [age.excess for age in life.ages]
    if life.keeps:
        assert str(life.keeps) in answer.headline and max(excess) >= life.tolerance
    elif answer.headline.startswith("No decay"):
        assert max(age.low for age in life.ages) <= life.tolerance
        assert f"{abs(min(excess)):.0%}" in answer.detail and f"{abs(max(excess)):.0%}" in answer.detail


def check_learning_curve(curve, answer):
    if "newest labels are worth more" in answer.detail:
        assert sum(point.newest_loss - point.spread_loss for point in curve.freshness) < 0
    if answer.headline.startswith("Yes"):
        assert curve.loss_at(2 * curve.size).loss < curve.loss_at(curve.size).loss


def check_window(window, answer):
    everything, *others = (own.loss for own in window.policies)
    other, all_history = numbers("was # with .*, against # with all history", answer.detail)
    assert all_history == everything and other in others
    if "no other way did better" in answer.detail:
        assert min(others) >= everything
    if answer.advice and answer.advice.startswith("Favour"):
        assert other.expected <= all_history.expected


def check(X, y, time, terms, **options):
    classes, counts = np.unique(np.asarray(y), return_counts=True)
    rare = classes.tolist()[counts.argmin()]
    share = {"costs": 5, "catch_at_least": 0.9, "flag_at_most": 0.05}.get(terms)
    result = audit(X, y, time, **options, **({terms: {rare: share}} if share else {}))
    summary = result.summary()
    check_verdict(result, summary.verdict)
    for checker in (check_forecast, check_drift, check_shelf_life, check_learning_curve, check_window):
        name = checker.__name__.removeprefix("check_")
        if found := getattr(result, name):
            checker(found, summary.answers[name][1])
    assert not re.search(r"-0(\.0*)?%|\b(nan|inf|None)\b", str(result))
    return result
