"""Numbers, labels and times as a reader would say them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from shelflife.cells.left_out import LeftOut
from shelflife.data.frames import text_of
from shelflife.data.timeline import moment_text
from shelflife.errors import argument
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.objective import LossKind
from shelflife.study.summary import DataSummary

BARELY_BETTER = 0.95  # of the loss with no model
_LOSSES = {
    LossKind.COST: "cost per row",
    LossKind.ERROR_RATE: "error rate",
    LossKind.FALSE_ALARMS: "false-alarm rate",
    LossKind.MISSED: "share missed",
}
DECAY_CAUSES = {
    "ranking": "it ranks the rows worse",
    "base_rate": "the base rate has moved",
    "threshold": "its scores have shifted against its threshold",
}


def number(value: float, digits: int = 3) -> str:
    """A few significant digits, and never an exponent."""
    if abs(value) < 1e-9:
        return "0"
    rounded = abs(float(f"{value:.{digits}g}"))  # 9.96 is to become 10, not 10.0
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(rounded)), 0)}f}"


def percent(share: float | None, digits: int = 2) -> str:
    """With more digits near 100%, where 99.6% must not read as all."""
    if share is None:
        return "–"
    more = max(math.floor(-math.log10(2 - 2 * share)) - 1, 1) if 0.99 < share < 1 - 1e-7 else 0
    return f"{number(100 * share, max(digits, 2 + more))}%"


def change(share: float) -> str:
    return f"{share:+.0%}" if round(share, 2) else "0%"


def p_value(value: float) -> str:
    return "0.001 or less" if value <= 0.001 else number(value, 2)


def shortened(text: str, most: int = 40) -> str:
    """Cut in the middle, as long names often differ only in their endings."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"


def label(value: Any) -> str:
    return f'"{shortened(text_of(value))}"'


def joined(items: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class LossWords:
    kind: LossKind

    @classmethod
    def of(cls, data: DataSummary) -> LossWords:
        return cls(data.loss_kind)

    @property
    def noun(self) -> str:
        return _LOSSES[self.kind]

    @property
    def is_rate(self) -> bool:
        return self.kind != LossKind.COST

    @property
    def in_hindsight(self) -> str:
        """Under a limit, models are compared without the margin that the forecast includes."""
        has_limit = self.kind in (LossKind.FALSE_ALARMS, LossKind.MISSED)
        return " That is at the thresholds that just meet the limit, with no margin." * has_limit

    def __call__(self, loss: float | None) -> str:
        if loss is None:
            return "–"
        return percent(loss, 3) if self.is_rate else number(loss)


def limits_sentence(limits: Sequence[Limit], classes: Sequence[Any]) -> str:
    parts = [
        f"catch at least {100 * own.share:g}% of"
        if own.is_catch
        else f"flag at most {100 * own.share:g}% of rows as"
        for own in limits
    ]
    return (
        f"It must {' and '.join(f'{part} {label(classes[limits[0].code])}' for part in parts)}."
        if parts
        else ""
    )


def facts_of(data: DataSummary) -> str:
    return f"{table_sentence(data)} {limits_sentence(data.limits, data.classes) or costs_sentence(data)}"


def costs_sentence(data: DataSummary) -> str:
    if LossWords.of(data).is_rate:
        return "Every error costs 1."
    parts = []
    for true, row in enumerate(data.costs):
        name = label(data.classes[true])
        errors = {cost for decided, cost in enumerate(row) if decided != true}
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


def order_words(unit: str, start: float | datetime, end: float | datetime) -> str:
    return "in row order" if unit == "rows" else f"from {moment_text(start)} to {moment_text(end)}"


def table_sentence(data: DataSummary) -> str:
    order = order_words(data.span.unit, data.start, data.end)
    shape = f"{counted(len(data.features), 'feature')}, {len(data.classes)} classes"
    weighted = f", standing for {data.volume:,.0f}," * (round(data.volume) != data.rows)
    return f"{counted(data.rows, 'row')}{weighted} {order}, {shape}."


def data_notes(data: DataSummary) -> list[str]:
    """What a reader must know of rows that were not used, then the notes, less those that the verdict has."""
    dropped = ((data.rows_without_label, "label"), (data.rows_without_time, "time"))
    return [
        *(f"Left out {counted(count, 'row')} with no {what}." for count, what in dropped if count),
        *(note for note in data.notes if note not in {finding.message for finding in data.findings}),
    ]


def left_out_words(left_out: dict[str, LeftOut]) -> dict[str, list[str]]:
    """The columns that are no features, by their reason."""
    reasons = {
        LeftOut.IGNORED: f"named in {argument('ignore')}",
        LeftOut.NOT_CHOSEN: f"not among {argument('features')}",
        LeftOut.ROW_NAMES: "holds row names",
        LeftOut.UNNAMED: "has no name",
        LeftOut.LABEL: "it is the label",
        LeftOut.TIME: "it is the time",
        LeftOut.WEIGHT: "it is the weight",
        LeftOut.GROUP: "it names the group",
        LeftOut.CORRECTING_GROUP: "it names the correcting group",
        LeftOut.PRIVILEGED: "it is privileged: known only after the decision",
        LeftOut.EMPTY: "it is empty",
        LeftOut.CONSTANT: "it never changes",
        LeftOut.IDENTIFIER: "it identifies the row",
        LeftOut.REPEATS_TIME: "it repeats the time",
        LeftOut.SHORT_LIVED: "its values come in bursts and seldom return",
    }
    columns: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        columns.setdefault(reasons[reason], []).append(shortened(name))
    return columns
