"""A rare category is not an unseen one."""

import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, FuzzyRuleClassifier, InputError, UnseenCategoryWarning, save
from shelflife.data.column import Column
from shelflife.rule_models import export_rules, with_rules
from tests.service.helpers import cases_of, serving

pytestmark = pytest.mark.usefixtures("few_blocks")

RANDOM = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {"shop": [f"s{k}" for k in RANDOM.zipf(1.15, 5000) % 100_000], "size": RANDOM.normal(size=5000)}
).with_columns(label=(pl.col("size") + RANDOM.normal(size=5000) > 1).cast(int))
X, Y = TABLE[:4000].drop("label"), TABLE["label"][:4000]
RENAMED = TABLE[4000:].with_columns(shop="new " + pl.col("shop"))
SHOP = Column("shop", "category").fitted(X["shop"])
RARE = [name for name in X["shop"] if name not in SHOP.codes][:2]


@pytest.fixture(scope="module")
def model():
    return AdaptiveClassifier("logistic").fit(X, Y)


@pytest.mark.parametrize("rows", [600, 4000])
def test_the_share_to_expect_is_that_of_later_rows(rows):
    column = Column("shop", "category").fitted(X["shop"][:rows])
    assert column.unlisted_share == pytest.approx(column.encode(TABLE["shop"][4000:])[1].mean(), abs=0.08)


def test_a_category_that_came_in_bulk_is_no_tail():
    assert Column("shop", "category").fitted(pl.Series(["a"] * 900 + ["b"] * 100)).unlisted_share == 0


def test_only_far_more_than_that_share_is_unseen(model):
    with warnings.catch_warnings(action="error"):
        for rows in (X, TABLE[4000:], X.filter(pl.col("shop") == RARE[0])):
            model.predict(rows)
    with pytest.warns(UnseenCategoryWarning):
        model.predict(RENAMED)


def test_the_service_alerts_only_then(model, tmp_path):
    save(model, tmp_path / "m.shelf")
    with serving(tmp_path / "m.shelf", tmp_path / "s.db") as client:
        for prefix, rows, is_new in (("a", TABLE[4000:], False), ("b", RENAMED, True)):
            assert any(reply.get("unseen") for reply in client.decide(cases_of(rows, prefix))) == is_new
            assert any("shop" in alert["message"] for alert in client.status()["alerts"]) == is_new


def test_an_old_file_alerts_only_where_its_list_is_whole():
    assert not replace(SHOP, unlisted_share=None).too_many_unlisted(900, 1000)
    assert Column("shop", "category", ("a", "b")).too_many_unlisted(200, 1000)


@pytest.mark.parametrize("is_bare", [True, False])
@pytest.mark.parametrize("words", [RARE[0].upper(), f'one of {{{RARE[1]}, "{RARE[0]}"}}'])
def test_a_pin_on_a_rare_category_holds(words, is_bare):
    rules = FuzzyRuleClassifier(rules=f"PIN IF shop is {words} THEN 1")
    with warnings.catch_warnings(action="error", category=UserWarning):
        fitted = (rules if is_bare else AdaptiveClassifier(rules)).fit(X, Y)
    assert is_bare or "no training row" not in str(fitted.data_.notes)
    pinned, other = fitted.predict_proba(pl.DataFrame({"shop": [RARE[0], "s1"], "size": [0.0, 0.0]}))[:, 1]
    assert pinned > other


def test_an_edit_that_names_a_rare_category_is_told_to_pin_it():
    fitted = FuzzyRuleClassifier().fit(X, Y)
    with pytest.raises(InputError, match="only the commonest values of 'shop'"):
        with_rules(fitted, f"{export_rules(fitted)}\nIF shop is {RARE[0]} THEN 1")
