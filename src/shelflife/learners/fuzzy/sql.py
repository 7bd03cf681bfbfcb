"""Rules as SQL."""

from typing import Any

from shelflife.learners.arithmetic import Pricing
from shelflife.learners.fuzzy.classifier import FuzzyRuleClassifier
from shelflife.learners.fuzzy.formulas import Formulas
from shelflife.learners.sql import Sql, query


def to_sql(
    model: FuzzyRuleClassifier,
    costs: Any = None,
    amount: str | None = None,
    scaled: Any = None,
    table: str = "rows",
    missing_amount: float = 1.0,
) -> str:
    """A query that adds to `table` the columns `score`, `reason` and `decision`.

    With `costs`, a matrix by true and predicted class, the decision is the one of least expected cost. The
    rows of the matrix where `scaled` is true are multiplied by the column `amount`, or by `missing_amount`.
    The score is the probability of the second of two classes, or else of the decided one.
    """
    rules = model.fitted_rules()
    formulas, n_classes = (
        Formulas(rules, Sql(), Pricing(costs, amount, scaled, missing_amount)),
        len(rules.labels),
    )
    return query(
        formulas,
        rules.labels,
        1 if n_classes == 2 else None,
        [1] * n_classes,
        table,
        [*rules.positions, amount or ""],
    )
