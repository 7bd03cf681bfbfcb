import numpy as np
import polars as pl
import pytest

from shelflife import AdaptiveClassifier, FuzzyRuleClassifier, InputError
from shelflife.rule_models import export_rules, with_rules

pytestmark = pytest.mark.usefixtures("few_blocks")

RNG = np.random.default_rng(0)
AGE = RNG.uniform(18, 80, 1500)
X = pl.DataFrame(
    {
        "age": AGE,
        "years_licensed": AGE - 18 - RNG.uniform(0, 9, 1500),
        "moved": RNG.choice(["under 6 months", "never"], 1500),
    }
)
Y = (AGE < 30) | ((X["moved"] != "never").to_numpy() & (RNG.random(1500) < 0.5))


def trained(rules=None):
    return AdaptiveClassifier(FuzzyRuleClassifier(rules=rules), n_jobs=1).fit(X, Y)


def test_a_ban_takes_effect_at_once_and_the_column_is_no_longer_asked_for():
    model = trained()
    assert "age is" in export_rules(model)
    with pytest.warns(UserWarning, match="A BAN removed"):
        edited = with_rules(model, export_rules(model) + "BAN age")
    assert "age is" not in export_rules(edited)
    assert np.array_equal(edited.predict_proba(X.drop("age")), edited.predict_proba(X))


def test_training_with_a_ban_names_the_columns_that_stand_in():
    model = trained("BAN age")
    assert [note for note in model.data_.notes if "banned" in note] == [
        "Column 'age' is banned, but the rules test 'years_licensed', which can stand in for it."
    ]
    assert model.score(X.drop("age"), Y) > 0.7
    assert any("no one column" in note for note in trained("BAN moved").data_.notes)
    with pytest.raises(InputError, match="lacks 'age'"):
        trained("BAN age\nPIN IF age is below 20 THEN true").predict(X.drop("age"))


def test_a_pin_on_a_mistyped_category_is_refused_and_one_in_another_case_is_matched():
    with pytest.raises(InputError, match="Did you mean 'under 6 months'"):
        trained(pin := 'PIN IF moved is "under six months" THEN true')
    with pytest.warns(UserWarning, match="no training row has"):
        FuzzyRuleClassifier(rules=pin).fit(X, Y)
    assert "PIN IF moved is never" in export_rules(trained("PIN IF moved is NEVER THEN false"))
