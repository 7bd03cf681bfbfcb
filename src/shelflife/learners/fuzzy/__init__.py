"""Entropy partitions, and fuzzy rules that people can read and correct."""

from typing import TYPE_CHECKING

from shelflife._support.lazy import on_first_use

if TYPE_CHECKING:
    from shelflife.learners.fuzzy.c_header import to_c as to_c
    from shelflife.learners.fuzzy.classifier import FuzzyRuleClassifier as FuzzyRuleClassifier
    from shelflife.learners.fuzzy.cuts import entropy_cuts as entropy_cuts
    from shelflife.learners.fuzzy.discretizer import EntropyDiscretizer as EntropyDiscretizer
    from shelflife.learners.fuzzy.plots import plot_sets as plot_sets
    from shelflife.learners.fuzzy.rules import Reason as Reason
    from shelflife.learners.fuzzy.rules import Rule as Rule
    from shelflife.learners.fuzzy.sql import to_sql as to_sql

_HOMES = {
    "EntropyDiscretizer": "discretizer",
    "FuzzyRuleClassifier": "classifier",
    "Reason": "rules",
    "Rule": "rules",
    "entropy_cuts": "cuts",
    "plot_sets": "plots",
    "to_c": "c_header",
    "to_sql": "sql",
}
__all__ = list(_HOMES)
__getattr__ = on_first_use(__name__, _HOMES)
