"""A result in words, tables and charts. The terminal and the page both show this."""

from dataclasses import dataclass, field
from typing import Any, Literal

Tone = Literal["good", "warning", "bad", "plain"]


@dataclass(frozen=True)
class Answer:
    headline: str
    detail: str
    tone: Tone = "plain"
    advice: str | None = None


@dataclass(frozen=True)
class Verdict:
    """What to read if nothing else is, in this order."""

    headline: str
    tone: Tone
    warning: str = ""
    outcome: str = ""
    next_step: str = ""
    reasons: str = ""
    approves: bool = False  # whether it is to use or keep the model


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    in_text: bool = False  # whether the terminal shows it too


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    draw: str  # a function of `charts`, which is imported only for a page
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Section:
    title: str
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    template: str | None = None  # for a whole section that tables cannot show


@dataclass(frozen=True, kw_only=True)
class Summary:
    command: str
    verdict: Verdict
    facts: str
    answers: dict[str, tuple[str, Answer]]  # by name: the question and its answer
    advice: list[str]
    notes: list[str]
    sections: list[Section]
    left_out: dict[str, list[str]] = field(default_factory=dict)  # reason: columns
    context: dict[str, Any] = field(default_factory=dict)  # for the sections' templates
