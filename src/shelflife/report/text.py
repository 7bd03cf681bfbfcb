"""Summaries for the terminal."""

import textwrap

from shelflife._support.printable import printable
from shelflife.model.trained import TrainedModel
from shelflife.questions.results import Results
from shelflife.report.answers import (
    QUESTION_TEXTS,
    Answer,
    advice_of,
    answer_to,
    answers_of,
    policy_words,
    verdict_of,
)
from shelflife.report.words import LossWords, costs_sentence, data_notes, joined, shortened, table_sentence
from shelflife.study.study import DataSummary

_WIDTH = 88
_MOST_NAMES = 8


def audit_text(results: Results) -> str:
    answers = answers_of(results)
    verdict = verdict_of(results)
    lines = [
        *_wrapped(f"{verdict.headline}. {verdict.detail}"),
        *_wrapped(f"{_table(results.data)} Model: {results.model}."),
    ]
    for name, answer in answers.items():
        lines += _answer(QUESTION_TEXTS[name], answer)
    if (changes := results.changes) and (changes.relation_changed or changes.only_moved):
        lines += ["", "What changed?"]
        if related := [shortened(change.feature) for change in changes.relation_changed]:
            lines += _wrapped(f"The relation to the label moved for {joined(related)}.", "  ")
        if moved := [shortened(name) for name in changes.only_moved]:
            lines += _wrapped(f"Only the values moved for {joined(moved)}.", "  ")
    lines += _list("What to do", advice_of(results))
    return printable("\n".join(lines + _notes(results.data)))


def model_text(model: TrainedModel) -> str:
    loss = LossWords.of(model.data)
    lines = [line for finding in model.data.findings for line in (*_wrapped(finding.message), "")]
    lines += [*_wrapped(f"Trained on {policy_words(model.policy)}."), *_wrapped(_table(model.data))]
    answers = {name: answer_to(getattr(model, name), loss) for name in ("forecast", "shelf_life")}
    for name, answer in answers.items():
        lines += _answer(QUESTION_TEXTS[name], answer)
    lines += _list("What to do", [answer.advice for answer in answers.values() if answer.advice])
    return printable("\n".join(lines + _notes(model.data)))


def _table(data: DataSummary) -> str:
    return f"{table_sentence(data)} {costs_sentence(data)}"


def _answer(question: str, answer: Answer) -> list[str]:
    return ["", question, *_wrapped(f"{answer.headline}. {answer.detail}", "  ")]


def _notes(data: DataSummary) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in data.left_out.items():
        by_reason.setdefault(reason, []).append(shortened(name))
    left_out = [
        f"Not a feature ({reason}): {', '.join(names[:_MOST_NAMES])}"
        + (f" and {len(names) - _MOST_NAMES:,} more." if len(names) > _MOST_NAMES else ".")
        for reason, names in by_reason.items()
    ]
    return _list("Notes", data_notes(data) + left_out)


def _list(title: str, items: list[str]) -> list[str]:
    return ["", title, *(line for item in items for line in _wrapped(item, "  - "))] if items else []


def _wrapped(text: str, lead: str = "") -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False
    )
