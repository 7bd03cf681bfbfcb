"""Find out how a classifier will hold up on data that moves, then train one that does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers
    from shelflife.adaptive import AdaptiveClassifier as AdaptiveClassifier
    from shelflife.auditing import audit as audit
    from shelflife.backtest.splitters import ForwardSplit as ForwardSplit
    from shelflife.backtest.splitters import TimeOrderedKFold as TimeOrderedKFold
    from shelflife.comparing import compare as compare
    from shelflife.errors import HistoryWarning as HistoryWarning
    from shelflife.errors import InputError as InputError
    from shelflife.errors import MissingTimeWarning as MissingTimeWarning
    from shelflife.errors import UnseenCategoryWarning as UnseenCategoryWarning
    from shelflife.evaluating import evaluate as evaluate
    from shelflife.files.reader import read_table as read_table
    from shelflife.learners.fuzzy import EntropyDiscretizer as EntropyDiscretizer
    from shelflife.learners.fuzzy import FuzzyRuleClassifier as FuzzyRuleClassifier
    from shelflife.learners.svm import SVMPlusClassifier as SVMPlusClassifier
    from shelflife.saving import load as load
    from shelflife.saving import save as save

# Imported on first use: scikit-learn alone takes a second, which `shelflife --help` must not pay.
_HOMES = {
    "AdaptiveClassifier": "adaptive",
    "EntropyDiscretizer": "learners.fuzzy",
    "ForwardSplit": "backtest.splitters",
    "FuzzyRuleClassifier": "learners.fuzzy",
    "HistoryWarning": "errors",
    "InputError": "errors",
    "MissingTimeWarning": "errors",
    "SVMPlusClassifier": "learners.svm",
    "TimeOrderedKFold": "backtest.splitters",
    "UnseenCategoryWarning": "errors",
    "audit": "auditing",
    "compare": "comparing",
    "evaluate": "evaluating",
    "load": "saving",
    "read_table": "files.reader",
    "save": "saving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shelflife' has no attribute {name!r}")
    return getattr(import_module(f"shelflife.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
