"""What the pins of a rule file ask for, before there is a model to read them against."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

from shelflife.data.frames import text_of
from shelflife.errors import InputError, suggestion
from shelflife.learners.fuzzy.tokens import Tokens, lines_of

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class _Pin(NamedTuple):
    dated_columns: set[str]
    categories: list[tuple[str, str]]  # with their columns
    label: str


def pinned_to_dates(text: str, names: list[str]) -> list[str]:
    """Those of the columns that a pinned rule compares with a calendar date."""
    dated = {column for pin in _pins(text) for column in pin.dated_columns}
    return [name for name in names if name in dated]


def pinned_categories(text: str) -> dict[str, set[str]]:
    """By column, what pinned rules name in the place of a category."""
    found: dict[str, set[str]] = {}
    for column, name in (pair for pin in _pins(text) for pair in pin.categories):
        found.setdefault(column, set()).add(name)
    return found


def category_names(tokens: Tokens) -> list[str]:
    """Read `red`, or `one of {red, blue}`."""
    if not tokens.accept("one"):
        return [tokens.name("a category", "and", "then")]
    tokens.expect("of")
    tokens.expect("{")
    names = [tokens.name("a category")]
    while tokens.expect(",", "}") == ",":
        names.append(tokens.name("a category"))
    return names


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
    dated, categories = set(), []
    while True:
        column = tokens.name("a column", "is")
        with suppress(InputError):
            ahead = deepcopy(tokens)
            ahead.expect("is")
            ahead.accept("not")
            categories += [(column, name) for name in category_names(ahead)]
        words = tokens.until("and", "then")
        if "between" in words[:-1]:  # as the last word, it is a category
            words += [tokens.expect("and"), *tokens.until("and", "then")]
        if any(map(_DATE.match, words)):
            dated.add(column)
        if tokens.expect("and", "then") == "then":
            return _Pin(dated, categories, tokens.name("a class", "weight"))
