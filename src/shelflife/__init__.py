"""Find out how a classifier will hold up on data that moves, then train one that does."""

from typing import TYPE_CHECKING

from shelflife._support.lazy import on_first_use

if TYPE_CHECKING:  # for editors and type checkers
    from shelflife.adaptive import AdaptiveClassifier as AdaptiveClassifier
    from shelflife.auditing import audit as audit
    from shelflife.backtest.splitters import ForwardSplit as ForwardSplit
    from shelflife.backtest.splitters import TimeOrderedKFold as TimeOrderedKFold
    from shelflife.comparing import compare as compare
    from shelflife.errors import HistoryWarning as HistoryWarning
    from shelflife.errors import InputError as InputError
    from shelflife.errors import MissingTimeWarning as MissingTimeWarning
    from shelflife.errors import ShockWarning as ShockWarning
    from shelflife.errors import UnseenCategoryWarning as UnseenCategoryWarning
    from shelflife.evaluating import evaluate as evaluate
    from shelflife.files.reader import read_table as read_table
    from shelflife.learners.fuzzy import EntropyDiscretizer as EntropyDiscretizer
    from shelflife.learners.fuzzy import FuzzyRuleClassifier as FuzzyRuleClassifier
    from shelflife.learners.svm.classifier import SVMPlusClassifier as SVMPlusClassifier
    from shelflife.saving import load as load
    from shelflife.saving import save as save

_HOMES = {
    "AdaptiveClassifier": "adaptive",
    "EntropyDiscretizer": "learners.fuzzy",
    "ForwardSplit": "backtest.splitters",
    "FuzzyRuleClassifier": "learners.fuzzy",
    "HistoryWarning": "errors",
    "ShockWarning": "errors",
    "InputError": "errors",
    "MissingTimeWarning": "errors",
    "SVMPlusClassifier": "learners.svm.classifier",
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
__getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
