"""Why a column of the user's table is no feature. Model files store these codes, and reports word them."""

from enum import StrEnum, auto


class LeftOut(StrEnum):
    IGNORED = auto()
    NOT_CHOSEN = auto()
    ROW_NAMES = auto()
    UNNAMED = auto()
    LABEL = auto()
    TIME = auto()
    WEIGHT = auto()
    GROUP = auto()
    CORRECTING_GROUP = auto()
    PRIVILEGED = auto()
    EMPTY = auto()
    CONSTANT = auto()
    IDENTIFIER = auto()
    REPEATS_TIME = auto()
    SHORT_LIVED = auto()
