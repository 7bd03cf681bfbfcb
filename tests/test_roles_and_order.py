"""Inputs that would give a wrong result if they passed in silence."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, HistoryWarning, InputError, audit, evaluate
from tests.streams import stream

X, Y = stream(600, offset=-1)
AMOUNTS = np.resize([5, 20, 1000], 600)
FRAME = pl.DataFrame({"a": X[:, 0], "amount": AMOUNTS, "board": np.arange(600) // 3})


def logistic(**settings):
    return AdaptiveClassifier("logistic", n_jobs=1, **settings)


@pytest.mark.parametrize(("dtype", "categorical"), [(pl.String, ()), (pl.Int64, ["amount"])])
def test_amounts_that_are_categories_count_by_their_value(dtype, categorical):
    frame = FRAME.with_columns(pl.col("amount").cast(dtype))
    model = logistic(categorical=categorical).fit(frame, Y, amounts="amount")
    assert np.array_equal(model.predict(frame), model.predict(frame, amounts=AMOUNTS))


@pytest.mark.parametrize("role", ["amounts", "groups", "correcting_groups"])
@pytest.mark.parametrize("given", [["amount", "board"], 2.5])
def test_a_role_of_one_column_takes_nothing_else(role, given):
    with pytest.raises(InputError, match="for each row"):
        logistic().fit(FRAME, Y, **{role: given})


def test_amounts_cannot_undo_a_limit():
    with pytest.raises(InputError, match="limit"):
        logistic(catch_at_least={1: 0.8}).fit(X, Y).predict(X, amounts=AMOUNTS)


@pytest.mark.parametrize("roles", [{"amounts": AMOUNTS + 1}, {"groups": "board"}])
def test_an_update_needs_the_amounts_and_groups_of_the_fit(roles):
    model = logistic().fit(FRAME, Y, **roles)
    with pytest.raises(InputError, match=f"{next(iter(roles))}="):
        model.update(FRAME.drop("board") if "groups" in roles else FRAME, Y)


def test_a_sorted_table_stays_shuffled_in_an_update():
    order = np.append(np.argsort(Y[:500]), np.arange(500, 600))
    model = logistic()
    for rows in (order[:500], order):
        with pytest.warns(HistoryWarning, match="sorted by the label"):
            model.update(X[rows], Y[rows])
        assert model.forecast_.loss < 0.25 and model.model_.record.updates == 0


@pytest.mark.parametrize("form", ["p_{}", "P({})"])
def test_score_columns_are_matched_though_one_class_ends_in_another(form):
    chance = 1 / (1 + np.exp(-3 * X[:, 0]))
    scores = pl.DataFrame({form.format("not_fraud"): 1 - chance, form.format("fraud"): chance})
    assert evaluate(scores, np.where(Y, "fraud", "not_fraud")).overall.roc_auc.value > 0.8


def test_models_are_said_to_age_even_if_retraining_does_not_pay():
    result = audit(*stream(1500, turn=2), estimator="logistic", retrain_cost=1e9, volume=10, n_jobs=1)
    calm = replace(result, forecast=None, drift=replace(result.drift, detected=False, matters=False))
    assert result.shelf_life.keeps and result.retraining.every is None
    assert "models do age" in calm.summary().verdict.headline
