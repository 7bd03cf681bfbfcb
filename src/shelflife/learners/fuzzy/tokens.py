"""The words, names, numbers and dates of a rule file."""

import json
import math
import re
from datetime import datetime, timedelta

from shelflife.cells.zones import clock_offset
from shelflife.errors import InputError
from shelflife.learners.fuzzy.rules import DAY, EPOCH

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|#.*|\+/?-|[(){},±"]|(?:(?!\+/?-)[^\s(){},±"#])+')
_MARKS = frozenset("(){},±")


def lines_of(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))


class Tokens:
    """One line, consumed from the left. A quoted name keeps its quotes, so it never passes for a keyword."""

    def __init__(self, line: str) -> None:
        tokens = [
            "±" if token in ("+-", "+/-") else token for token in _TOKEN.findall(line) if token[0] != "#"
        ]
        if '"' in tokens:
            raise InputError("A quotation mark is not closed.")
        self.left = tokens[::-1]

    def peek(self) -> str:
        return self.left[-1].casefold() if self.left else ""

    def accept(self, *words: str) -> str:
        return self.left.pop().casefold() if self.peek() in words else ""

    def expect(self, *words: str) -> str:
        if "is" in words and self.peek()[:1] in ("<", ">", "=", "!"):
            raise InputError("Write a comparison in words, such as `is below 21`, `is above 21` or `is red`.")
        if not (word := self.accept(*words)):
            raise self.unexpected(" or ".join(map(repr, words)))
        return word

    def until(self, *stops: str) -> list[str]:
        words = []
        while self.left and self.peek() not in stops:
            words.append(self.left.pop().casefold())
        return words

    def name(self, what: str, *stops: str) -> str:
        """A quoted name, or bare words up to the next stop."""
        if self.peek().startswith('"'):
            try:
                return str(json.loads(self.left.pop(), strict=False))
            except ValueError:
                raise InputError("Inside quotation marks, write a backslash as \\\\.") from None
        words = []
        while self.left and self.peek() not in stops and self.peek() not in _MARKS:
            words.append(self.left.pop())
        if not words:
            raise self.unexpected(what)
        return " ".join(words)

    def number(self) -> float:
        try:
            if math.isfinite(value := float(self.peek().replace("−", "-"))):
                self.left.pop()
                return value
        except ValueError:
            pass
        raise self.unexpected("a number such as 1250.5")

    def date(self, zone: str | None) -> float:
        try:
            moment = datetime.fromisoformat(self.peek().upper())
            moment += clock_offset(moment, zone) - (moment.utcoffset() or timedelta())
        except ValueError, OverflowError:
            raise self.unexpected("a date such as 2024-01-31 or 2024-01-31T08:30") from None
        self.left.pop()
        return (moment.replace(tzinfo=None) - EPOCH) / DAY

    def unexpected(self, wanted: str) -> InputError:
        found = f"{self.left[-1]!r:.60}" if self.left else "the end of the line"
        return InputError(f"Expected {wanted}, found {found}.")
