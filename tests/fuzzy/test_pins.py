import numpy as np
import pytest

from shelflife import AdaptiveClassifier, FuzzyRuleClassifier
from shelflife.learners.fuzzy.pins import pinned_to_dates


@pytest.mark.parametrize(
    ("line", "dated"),
    [
        ('PIN IF "order #" is above 5 AND date is after 2024-01-01 THEN a', ["date"]),
        ('PIN IF "due date" is after 2024-01-01 THEN a', ["due date"]),
        ("pin if x is low (between 1 and 2) and due date is before about 2024-01-01 then a", ["due date"]),
        ("PIN IF x is between AND date is between 2024-01-01 and 2024-02-01 THEN a", ["date"]),
        ("PIN IF date is more than 14 days earlier THEN a  # since 2024-01-01", []),
        ("IF date is after 2024-01-01 THEN a", []),
        ('PIN IF "date is after 2024-01-01', []),
    ],
)
def test_only_a_column_that_a_pin_compares_with_a_date_stays_one(line, dated):
    assert pinned_to_dates(f"BAN x\n{line}", ["date", "due date"]) == dated


def test_a_pin_on_a_mistyped_class_is_named_once_in_the_notes(recwarn):
    X = np.random.default_rng(0).uniform(size=(400, 2))
    rules = FuzzyRuleClassifier(rules="PIN IF x1 is above 0.9 THEN frod")
    model = AdaptiveClassifier(rules, n_jobs=1).fit(X, np.where(X[:, 0] > 0.7, "fraud", "ok"))
    (note,) = [note for note in model.data_.notes if "pinned" in note]
    assert "Did you mean 'fraud'" in note
    assert not [warning for warning in recwarn if "pinned" in str(warning.message)]
