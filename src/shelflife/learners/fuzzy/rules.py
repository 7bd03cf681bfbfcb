"""Conditions and rules, in the user's names and units, and how they read."""

import json
import math
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from shelflife.data.frames import text_of

KEYWORDS = frozenset(
    {"if", "is", "not", "one", "of", "and", "then", "weight", "missing", "pin", "ban", "base"}
)
EPOCH = datetime(1970, 1, 1)
DAY = timedelta(days=1)
_FIRST_DAY, _LAST_DAY = (datetime.min - EPOCH).days, (datetime.max - EPOCH).days


class Edge(NamedTuple):
    """A soft threshold: membership is one half at `at`, and 0 or 1 from `spread` away. Spread 0 is sharp."""

    at: float
    spread: float


@dataclass(frozen=True)
class Range:
    """A number or date lies above one edge, below another, or between the two."""

    column: str
    low: Edge | None
    high: Edge | None
    words: str = field(default="", compare=False)  # such as "at least high", if the edges are the model's own
    dates: bool = field(default=False, compare=False)
    unit: str = field(
        default="", compare=False
    )  # such as "days earlier"; the numbers then speak for themselves

    def __str__(self) -> str:
        numbers = self.in_numbers()
        return f"{quoted(self.column)} is " + (
            f"{self.words} ({numbers})" if self.words and not self.unit else numbers
        )

    def in_numbers(self) -> str:
        edges = [self._edge(edge) for edge in (self.low, self.high) if edge]
        above, below = (
            ("after", "before")
            if self.dates
            else ("more than", "less than")
            if self.unit
            else ("above", "below")
        )
        direction = "between" if len(edges) == 2 else above if self.low else below
        return f"{direction} {' and '.join(edges)} {self.unit}".rstrip()

    def _edge(self, edge: Edge) -> str:
        at = moment(edge.at).isoformat().removesuffix("T00:00:00") if self.dates else number(edge.at)
        return f"about {at} ± {number(edge.spread)}{' days' * self.dates}" if edge.spread else at


@dataclass(frozen=True)
class OneOf:
    """A category is among some, or is not."""

    column: str
    categories: tuple[str, ...]
    negated: bool = False

    def __str__(self) -> str:
        names = ", ".join(map(quoted, self.categories))
        choice = names if len(self.categories) == 1 else f"one of {{{names}}}"
        return f"{quoted(self.column)} is {'not ' * self.negated}{choice}"


@dataclass(frozen=True)
class Missing:
    """A value is missing, or is a category that training never saw."""

    column: str

    def __str__(self) -> str:
        return f"{quoted(self.column)} is missing"


type Condition = Range | OneOf | Missing


@dataclass(frozen=True)
class Rule:
    """IF every condition holds THEN `label`.

    Parameters
    ----------
    conditions : tuple
        Each has the `column` that it tests, and prints as in the rule file.
    label : object
        The class that the rule speaks for.
    weight : float, default=1.0
        What it adds to that class's score where it holds in full.
    pinned : bool, default=False
        Whether fitting again keeps it.
    support : float, default=None
        The share of training rows that it covers. None if it has been edited since training.
    precision : float, default=None
        The share of those rows that have its label. None likewise.

    Attributes
    ----------
    text : str
        The rule in words. Each parameter is an attribute too.

    Examples
    --------
    >>> from shelflife.learners.fuzzy import FuzzyRuleClassifier
    >>> model = FuzzyRuleClassifier().fit([[x] for x in range(100)], ["ok"] * 80 + ["fraud"] * 20)
    >>> model.rules_[0].label, model.rules_[0].conditions[0].column
    ('fraud', 'x0')
    """

    conditions: tuple[Condition, ...]
    label: Any
    weight: float = 1.0
    pinned: bool = False
    support: float | None = None
    precision: float | None = None

    @cached_property
    def text(self) -> str:
        """The rule as the rule file has it, without its weight."""
        return f"IF {' AND '.join(map(str, self.conditions))} THEN {quoted(text_of(self.label))}"

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Reason:
    """A rule that fired on a row, as `FuzzyRuleClassifier.explain` gives it.

    Attributes
    ----------
    rule : int
        The rule's place in `rules_`.
    text : str
        The rule in words.
    label : object
        The class that it speaks for.
    firing : float
        How far it holds for the row, at most 1.
    contribution : float
        Its weight times its firing.

    Examples
    --------
    >>> from shelflife.learners.fuzzy import FuzzyRuleClassifier
    >>> model = FuzzyRuleClassifier().fit([[x] for x in range(100)], ["ok"] * 80 + ["fraud"] * 20)
    >>> reason = model.explain([[99]])[0][0]
    >>> reason.label, reason.firing
    ('fraud', 1.0)
    """

    rule: int
    text: str
    label: Any
    firing: float
    contribution: float


def quoted(name: str) -> str:
    """A name as the rule file spells it: bare if that is unambiguous, else as a printable JSON string."""
    if re.fullmatch(r"-?\w[\w.-]*", name) and name.casefold() not in KEYWORDS:
        return name
    escaped = (c if c.isprintable() and c not in '"\\' else json.dumps(c)[1:-1] for c in name)
    return f'"{"".join(escaped)}"'


def number(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def moment(days: float) -> datetime:
    """Days since 1970 as a date and time. A margin round a placeholder such as 9999-12-31 is cut short."""
    return EPOCH + min(max(float(days), _FIRST_DAY), _LAST_DAY) * DAY


def rounded_edge(edge: Edge, *, dates: bool) -> Edge:
    """Drop the digits that are small against the spread, so that the text is both short and exact."""
    at, spread = float(edge.at), float(edge.spread)
    if spread > 0:
        digits = 1 - math.floor(math.log10(spread))
        at, spread = round(at, digits), round(spread, digits)
    if dates:
        units = (DAY, timedelta(hours=1), timedelta(minutes=1), timedelta(seconds=1))
        unit = next((unit for unit in units if unit / DAY <= spread / 2), timedelta(milliseconds=1))
        at = round((moment(edge.at) - EPOCH) / unit) * unit / DAY
    return Edge(at, spread)
