"""Summaries for the terminal."""

import textwrap

from shelflife._support.printable import printable
from shelflife.report.summary import Summary, Table

_WIDTH = 88
_MOST_NAMES = 8


def summary_text(summary: Summary) -> str:
    verdict = summary.verdict
    lines = _wrapped(f"{verdict.headline}. {verdict.warning} {verdict.outcome}".replace(".  ", ". "))
    for paragraph in (verdict.next_step and f"Next: {verdict.next_step}", verdict.reasons):
        lines += _wrapped(paragraph)
    lines += ["", *_wrapped(summary.facts)]
    for question, answer in summary.answers.values():
        lines += ["", question, *_wrapped(f"{answer.headline}. {answer.detail}", "  ")]
    for table in (table for section in summary.sections for table in section.tables if table.in_text):
        lines += ["", table.title, *_aligned(table)]
    lines += _list("What to do", summary.advice) + _list("Notes", summary.notes + _left_out(summary.left_out))
    return printable("\n".join(lines))


def _left_out(by_reason: dict[str, list[str]]) -> list[str]:
    return [
        f"Not a feature ({reason}): {', '.join(names[:_MOST_NAMES])}"
        + (f" and {len(names) - _MOST_NAMES:,} more." if len(names) > _MOST_NAMES else ".")
        for reason, names in by_reason.items()
    ]


def _aligned(table: Table) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [
        "  " + "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _list(title: str, items: list[str]) -> list[str]:
    return ["", title, *(line for item in items for line in _wrapped(item, "  - "))] if items else []


def _wrapped(text: str, lead: str = "") -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )
