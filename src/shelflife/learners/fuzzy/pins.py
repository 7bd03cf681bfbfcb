"""What the pins of a rule file ask for, before there is a model to read them against."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from shelflife.data.frames import text_of
from shelflife.errors import InputError, suggestion
from shelflife.learners.fuzzy.tokens import Tokens, lines_of

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class _Pin(NamedTuple):
    dated_columns: set[str]
    label: str


def pinned_to_dates(text: str, names: list[str]) -> list[str]:
    """Those of the columns that a pinned rule compares with a calendar date."""
    dated = {column for pin in _pins(text) for column in pin.dated_columns}
    return [name for name in names if name in dated]


def unknown_class(text: str, classes: Iterable[Any]) -> str | None:
    """Words for the first pin on a class that is not among these."""
    known = list(map(text_of, classes))
    for pin in _pins(text):
        if pin.label not in known:
            return (
                f"A pinned rule is left out: no training row has the class {pin.label!r:.60}. "
                f"{suggestion(pin.label[:200], known)}"
            )
    return None


def _pins(text: str) -> Iterator[_Pin]:
    for line in lines_of(text):
        with suppress(InputError):  # reading the rules reports it, with its line
            tokens = Tokens(line)
            if tokens.accept("pin") and tokens.accept("if"):
                yield _pin(tokens)


def _pin(tokens: Tokens) -> _Pin:
    dated = set()
    while True:
        column = tokens.name("a column", "is")
        words = tokens.until("and", "then")
        if "between" in words[:-1]:  # as the last word, it is a category
            words += [tokens.expect("and"), *tokens.until("and", "then")]
        if any(map(_DATE.match, words)):
            dated.add(column)
        if tokens.expect("and", "then") == "then":
            return _Pin(dated, tokens.name("a class", "weight"))
