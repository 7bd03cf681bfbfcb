"""Numbers, labels and times as a reader would say them."""

import math
from dataclasses import dataclass
from typing import Any

from shelflife.data.frames import text_of
from shelflife.data.timeline import moment_text
from shelflife.study.study import DataSummary


def number(value: float, digits: int = 3) -> str:
    """A few significant digits, and never an exponent."""
    if abs(value) < 1e-9:
        return "0"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def percent(share: float, digits: int = 2) -> str:
    return f"{number(100 * share, digits)}%"


def p_value(value: float) -> str:
    return "0.001 or less" if value <= 0.001 else number(value, 2)


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def label(value: Any) -> str:
    return f'"{shortened(text_of(value))}"'


def joined(items: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class LossWords:
    """Speaks of an error rate when every error costs 1, else of a cost per row."""

    is_rate: bool

    @classmethod
    def of(cls, data: DataSummary) -> "LossWords":
        ones = all(
            cost == (true != decided)
            for true, row in enumerate(data.costs)
            for decided, cost in enumerate(row)
        )
        return cls(ones and data.typical_amount is None)

    @property
    def noun(self) -> str:
        return "error rate" if self.is_rate else "cost per row"

    def __call__(self, loss: float) -> str:
        return percent(loss, 3) if self.is_rate else number(loss)


def costs_sentence(data: DataSummary) -> str:
    if LossWords.of(data).is_rate:
        return "Every error costs 1."
    parts = []
    for true, row in enumerate(data.costs):
        name, errors = (
            label(data.classes[true]),
            {cost for decided, cost in enumerate(row) if decided != true},
        )
        scaled = (
            " times the amount"
            if data.typical_amount is not None and data.classes[true] in data.watched
            else ""
        )
        if len(errors) == 1 and (errors != {1} or scaled):
            parts.append(f"missing {name} costs {errors.pop():,.12g}{scaled}")
        elif len(errors) > 1:
            unusual = [(decided, cost) for decided, cost in enumerate(row) if decided != true and cost != 1]
            parts += [
                f"calling {name} {label(data.classes[decided])} costs {cost:,.12g}{scaled}"
                for decided, cost in unusual
            ]
        if row[true]:
            parts.append(f"a rightly decided {name} costs {row[true]:,.12g}")
    text = "; ".join(parts[:6] + ["…"] * (len(parts) > 6))
    return f"{text[0].upper()}{text[1:]}. Any other error costs 1."


def table_sentence(data: DataSummary) -> str:
    order = (
        "in row order"
        if data.span.unit == "rows"
        else f"from {moment_text(data.start)} to {moment_text(data.end)}"
    )
    shape = f"{counted(len(data.features), 'feature')}, {len(data.classes)} classes"
    return f"{counted(data.rows, 'row')} {order}, {shape}."


def data_notes(data: DataSummary) -> list[str]:
    """What a reader must know of rows that were not used, then the notes, less those that the verdict has."""
    dropped = ((data.rows_without_label, "label"), (data.rows_without_time, "time"))
    return [
        *(f"Left out {counted(count, 'row')} with no {what}." for count, what in dropped if count),
        *(note for note in data.notes if note not in {finding.message for finding in data.findings}),
    ]
