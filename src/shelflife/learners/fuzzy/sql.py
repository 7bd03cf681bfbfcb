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
    """The rules as a query for SQLite, PostgreSQL or DuckDB.

    Parameters
    ----------
    model : FuzzyRuleClassifier
        A fitted classifier.
    costs : array-like of shape (n_classes, n_classes), default=None
        By true class in rows and decision in columns. The least expected cost then decides.
    amount : str, default=None
        A column of numbers that multiplies some rows of `costs`.
    scaled : array-like of bool of shape (n_classes,), default=None
        Which rows those are.
    table : str, default="rows"
        The table that the query reads.
    missing_amount : float, default=1.0
        Stands in for an amount that is missing.

    Returns
    -------
    str
        A SELECT that adds the columns `score`, `reason` and `decision`. The score is the probability of
        the second of two classes, or else of the decided one.

    Examples
    --------
    >>> from shelflife.learners.fuzzy import FuzzyRuleClassifier, to_sql
    >>> model = FuzzyRuleClassifier().fit([[x] for x in range(100)], ["ok"] * 80 + ["fraud"] * 20)
    >>> to_sql(model, table="payments").splitlines()[-1]
    'FROM "payments" AS given;'
    """
    rules = model.fitted_rules()
    formulas = Formulas(rules, Sql(), Pricing(costs, amount, scaled, missing_amount))
    n_classes = len(rules.labels)
    return query(
        formulas,
        rules.labels,
        1 if n_classes == 2 else None,
        [1] * n_classes,
        table,
        [*rules.positions, amount or ""],
    )
