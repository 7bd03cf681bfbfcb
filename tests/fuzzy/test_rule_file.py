from contextlib import suppress
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from shelflife import FuzzyRuleClassifier, InputError
from tests.fuzzy import naive

X, Y = naive.payments()


@pytest.fixture(scope="module", params=["additive", "max-min"])
def model(request):
    return FuzzyRuleClassifier(inference=request.param).fit(X, Y)


def firings(model, line, **columns):
    edited = model.with_rules(line)
    rows = X.head(len(next(iter(columns.values())))).with_columns(
        **{k: pl.Series(v) for k, v in columns.items()}
    )
    return [reasons[0].firing if reasons else 0 for reasons in edited.explain(rows)]


def test_unedited_text_gives_the_same_model(model):
    text = model.to_text()
    mangled = "\ufeff" + text.replace("\n", " \r\n\t").replace(" AND ", "  and ").replace("IF ", "if ")
    for variant in (text, mangled.replace(" ± ", "+/-")):
        again = model.with_rules(variant)
        assert np.array_equal(again.predict_proba(X), model.predict_proba(X))
        assert (again.to_text(), again.rules) == (text, variant)
    assert model.rules is None


def test_conditions_mean_what_they_say(model):
    def amounts(condition):
        return firings(model, f"IF amount is {condition} THEN fraud", amount=[400, 500, 525, 600])

    assert amounts("above about 500 ± 50") == pytest.approx([0, 0.5, 0.75, 1])
    assert amounts("above 500") == [0, 0, 1, 1]
    assert amounts("below 500") == [1, 0, 0, 0]
    assert amounts("between 450 and about 525 +- 5") == pytest.approx([0, 1, 0.5, 0])
    assert firings(model, "IF country is not one of {DE, FR} THEN ok", country=["DE", "US"]) == [0, 1]
    assert firings(model, "IF country is missing THEN ok", country=["DE", None, "new"]) == [0, 1, 1]
    days = [datetime(2024, 1, 30), datetime(2024, 2, 1)]
    assert firings(model, "IF opened is after about 2024-01-31 ± 2 days THEN ok", opened=days) == [0.25, 0.75]


def test_a_missing_value_counts_as_typical_or_in_full(model):
    (firing,) = firings(model, "IF amount is above 750 THEN fraud", amount=[np.nan])
    assert firing == pytest.approx(0.25 if model.inference == "additive" else 1, abs=0.04)


def test_an_edited_rule_loses_its_figures_and_a_deleted_one_is_gone(model):
    kept = model.rules_[0]
    edited = model.with_rules(f"{kept} WEIGHT 0.5\nIF age is above 80 THEN review")
    assert [(rule.weight, rule.support) for rule in edited.rules_] == [(0.5, kept.support), (1, None)]


@pytest.mark.parametrize("condition", ["above about 900 ± 20", "above about 900", "at least high"])
def test_a_pin_keeps_its_meaning_on_other_data(model, condition):
    words = [w for w, run in model.fitted_rules().sets_of("amount").runs.items() if not run.high]
    edited = model.with_rules(f"PIN IF amount is {condition.replace('at least high', words[0])} THEN fraud")
    other, labels = naive.payments(seed=1, limit=400)
    refitted = clone(edited).set_params(max_rules=6).fit(other, labels)
    pin = refitted.rules_[0]
    assert (pin.pinned, pin.conditions, pin.weight) == (True, edited.rules_[0].conditions, 1)
    assert 1 < len(refitted.rules_) <= 6
    assert refitted.score(other, labels) > 0.8


def test_rules_are_learned_round_a_pin_and_do_not_repeat_it():
    values = np.random.default_rng(0).uniform(size=(2000, 2))
    model = FuzzyRuleClassifier(rules="PIN IF x0 is above 0.8 THEN true WEIGHT 20")
    _, learned = model.fit(values, (values > 0.8).any(axis=1)).rules_
    assert [condition.column for condition in learned.conditions] == ["x1"]


def test_a_pin_outlives_a_category_or_class_that_the_new_rows_lack(model):
    edited = model.with_rules("PIN IF country is NL THEN fraud\nPIN IF age is above 80 THEN review")
    rows = (X["country"] != "NL").fill_null(False).to_numpy() & (Y != "review")
    with pytest.warns(UserWarning, match="'review'"):
        refitted = clone(edited).fit(X.filter(rows), Y[rows])
    assert str(refitted.with_rules(refitted.to_text()).rules_[0]) == "IF country is NL THEN fraud"


def test_a_banned_rule_does_not_come_back(model):
    def together(fitted):
        return [r for r in fitted.rules_ if {"amount", "country"} <= {c.column for c in r.conditions}]

    for line in (f"BAN {together(model)[0]} WEIGHT 1", "ban country and amount", "BAN country"):
        refitted = clone(model.with_rules(line)).fit(X, Y)
        assert refitted.rules_
        assert not together(refitted)
        assert "\nBAN " in refitted.to_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("IF amont is above 5 THEN fraud", "Did you mean 'amount'"),
        ("IF amount is above 5 THEN frod", "Did you mean 'fraud'"),
        ("IF country is one of {DE, XX} THEN ok", "no category of 'country' called 'XX'"),
        ("IF amount is huge THEN ok", "no set 'huge'"),
        ("IF amount is above 1,000 THEN ok", "found ','"),
        ("IF amount is above nan THEN ok", "a number"),
        ("IF amount > 5 THEN ok", "comparison in words"),
        ("IF amount is between 9 and 3 THEN ok", "lower threshold first"),
        ("IF amount is above about 5 ± -1 THEN ok", "zero or more"),
        ("IF opened is after 31/01/2024 THEN ok", "a date"),
        ('IF country is "DE THEN ok', "not closed"),
        ("IF amount is above 5", "end of the line"),
        ("IF amount is above 5 THEN ok WEIGHT -1", "above 0"),
        ("IF amount is above 5 THEN ok WEIGHT 1 2", "end of the line"),
        ("BASE ok", "a class and its score"),
        ("WHEN amount is above 5", "Expected 'if'"),
    ],
)
def test_a_mistake_is_reported_with_its_line(model, line, message):
    with pytest.raises(InputError, match=rf"mine.txt, line 3: .*{message}"):
        model.with_rules(f"# a note\n\n{line}", "mine.txt")


def test_changing_the_words_alone_is_not_ignored(model):
    first, *_, last = model.fitted_rules().sets_of("amount").runs.values()
    with pytest.raises(InputError, match="disagree"):
        model.with_rules(f"IF amount is {last.words} ({first.in_numbers()}) THEN ok")


AWKWARD = st.text(st.characters(codec="utf-8"), max_size=8) | st.sampled_from(
    ["AND", "missing", "a # b", "1+-2"]
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(AWKWARD.filter(bool), st.lists(AWKWARD, min_size=2, max_size=2, unique=True))
def test_any_name_is_printable_and_reads_back(column, names):
    frame, y = pl.DataFrame({column: names * 30}), np.array(names * 30, dtype=object)
    model = FuzzyRuleClassifier().fit(frame, y)
    assert model.rules_
    assert model.to_text().replace("\n", "").isprintable()
    assert model.with_rules(model.to_text()).rules_ == model.rules_


def test_damaged_text_is_read_or_refused_but_never_crashes(model):
    random = np.random.default_rng(0)
    words = model.to_text().split("\n\n")[1].split(" ")
    read = 0
    for _ in range(300):
        damaged = list(words)
        damaged[random.integers(len(words))] = random.choice([*words, "", '"', "1e999", "\\"])
        with suppress(InputError):
            assert np.isfinite(model.with_rules(" ".join(damaged)).predict_proba(X[:5])).all()
            read += 1
    assert 0 < read < 300
