"""Find out how a classifier will hold up on data that moves, then train one that does."""

from importlib import import_module
from typing import Any

# Imported on first use: scikit-learn alone takes a second, which `shelflife --help` must not pay.
_HOMES = {
    "AdaptiveClassifier": "adaptive",
    "EntropyDiscretizer": "learners.fuzzy",
    "ForwardSplit": "timeline.splitters",
    "FuzzyRuleClassifier": "learners.fuzzy",
    "InputError": "errors",
    "SVMPlusClassifier": "learners.svm",
    "TimeOrderedKFold": "timeline.splitters",
    "audit": "auditing",
    "load": "model_file",
    "read_table": "tables.reader",
    "save": "model_file",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shelflife' has no attribute {name!r}")
    return getattr(import_module(f"shelflife.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
