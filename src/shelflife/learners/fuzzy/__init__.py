"""Entropy partitions, and fuzzy rules that people can read and correct."""

from shelflife.learners.fuzzy.classifier import FuzzyRuleClassifier
from shelflife.learners.fuzzy.cuts import entropy_cuts
from shelflife.learners.fuzzy.discretizer import EntropyDiscretizer
from shelflife.learners.fuzzy.rules import Reason, Rule

__all__ = ["EntropyDiscretizer", "FuzzyRuleClassifier", "Reason", "Rule", "entropy_cuts"]
