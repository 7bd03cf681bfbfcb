"""Entropy partitions, and fuzzy rules that people can read and correct."""

from shelflife.learners.fuzzy.c_header import to_c
from shelflife.learners.fuzzy.classifier import FuzzyRuleClassifier
from shelflife.learners.fuzzy.cuts import entropy_cuts
from shelflife.learners.fuzzy.discretizer import EntropyDiscretizer
from shelflife.learners.fuzzy.plots import plot_sets
from shelflife.learners.fuzzy.rules import Reason, Rule
from shelflife.learners.fuzzy.sql import to_sql

__all__ = [
    "EntropyDiscretizer",
    "FuzzyRuleClassifier",
    "Reason",
    "Rule",
    "entropy_cuts",
    "plot_sets",
    "to_c",
    "to_sql",
]
