"""A log's scores or decisions, as people hold them."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.data.column import Column
from shelflife.data.frames import as_frame, as_series, factorised, has_names, text_of
from shelflife.data.schema import Schema
from shelflife.errors import InputError, argument, listing
from shelflife.evaluation.costs import Costs
from shelflife.history.findings import Finding
from shelflife.history.odd_scores import are_confidences, codes_among, has_two_scales
from shelflife.study.labels import checked_labels
from shelflife.study.score_columns import columns_by_class

_FLAGS = {"true": 1, "false": 0, "1": 1, "0": 0}
WITH_DECISIONS = "give the decisions with it: as a second column, or with --decision"


@dataclass(frozen=True, eq=False)
class Scores:
    """Every row, in the order given. Where there are both, the numbers are the confidence in the decisions."""

    numbers: Floats | None
    decisions: pl.Series | None
    names: list[str] | None = None
    findings: tuple[Finding, ...] = ()

    @classmethod
    def of(cls, scores: Any, y: Any) -> Self:
        table = _as_table(scores)
        decided = [own for own in table if _holds_decisions(own, y)] if table.width <= 2 else []
        decisions = decided[0] if len(decided) == 1 else None
        if decisions is not None and table.width == 1:
            return cls(None, decisions)
        table = pl.DataFrame([own for own in table if decisions is None or own.name != decisions.name])
        numbers, findings = _without_codes(_numbers(table), checked_labels(y, len(table)))
        return cls(numbers, decisions, table.columns if has_names(scores) else None, findings)

    @property
    def usable(self) -> pl.Series:
        if self.numbers is None:
            assert self.decisions is not None
            return self.decisions.is_not_null()
        scored = pl.Series(~np.isnan(self.numbers.sum(axis=1)))
        return scored if self.decisions is None else scored & self.decisions.is_not_null()

    @property
    def single(self) -> Floats | None:
        """The one score of each row, if it is for one class."""
        if self.numbers is None or self.decisions is not None or self.numbers.shape[1] > 1:
            return None
        return self.numbers[:, 0]

    def by_class(
        self, rows: Ints, classes: Array, costs: Costs, rising: Mask, notes: list[str]
    ) -> tuple[Floats, Ints | None]:
        """A column for each class, and any decisions. A single score is for the class that `rising` marks."""
        if self.decisions is None:
            assert self.numbers is not None
            if self.single is not None:
                return np.where(rising, self.numbers[rows], 1 - self.numbers[rows]), None
            order = columns_by_class(self.names, self.numbers.shape[1], classes, notes)
            return self.numbers[rows][:, order], None
        decided = decision_codes(self.decisions.gather(rows), classes, costs)
        chosen: Floats = np.eye(len(classes), dtype=np.float32)[decided]
        if self.numbers is None:
            return chosen, decided
        sure = self.numbers[rows] / (100 if self.numbers[rows].max() > 1 else 1)
        if sure.max() > 1 or sure.min() < 1 / len(classes) - 0.01:  # they may have been rounded
            raise InputError(
                f"Beside decisions, a score is the confidence in each, from 1/{len(classes)} to 1, and these "
                "are not. Give only the scores, or only the decisions."
            )
        notes.append("The scores are taken as the confidence in each decision.")
        return np.where(chosen, sure, (1 - sure) / (len(classes) - 1)), decided

    def doubts(self, n_classes: int) -> tuple[Finding, ...]:
        if self.single is None:
            return self.findings
        scores = self.single[~np.isnan(self.single)]
        if n_classes == 2 and are_confidences(scores):
            message = (
                "The scores come down to one half and never below it, as the confidence in the predicted class "
                f"does. If that is what they are, {WITH_DECISIONS}. If the log has only flagged rows, add the others."
            )
            return (*self.findings, Finding("confidences", "critical", message, len(scores)))
        if has_two_scales(scores):
            message = (
                f"{np.mean(scores <= 1):.0%} of the scores lie from 0 to 1, and the others reach {scores.max():.4g}. "
                "If they are from two versions of the model, evaluate each alone."
            )
            return (*self.findings, Finding("two_versions", "warning", message, len(scores)))
        return self.findings


def threshold_of(given: Any, are_probabilities: bool) -> float:
    """A number, or its text. 20% is 0.2."""
    value = given
    if isinstance(given, str):
        try:
            value = float(given.strip().removesuffix("%").strip().replace(",", ".") + "e-2" * ("%" in given))
        except ValueError:
            value = None
    if not (isinstance(value, Real) and np.isfinite(float(value))):
        raise InputError(
            f"{argument('threshold')} must be a number, such as 620, 0.2 or 20%. Got {given!r:.60}."
        )
    if isinstance(given, str) and "%" in given and not are_probabilities:
        raise InputError(
            f"{argument('threshold', given)} is a probability, and these scores are not. Give the score itself; "
            f"or, to flag that share of the rows, {argument('flag_at_most')}."
        )
    return float(value)


def decision_codes(cells: pl.Series, classes: Array, costs: Costs) -> Ints:
    """Decisions are classes; or, with two classes that are words, flags for the watched one."""
    if cells.dtype == pl.String:
        distinct, places = factorised(cells)
    else:
        values, places = np.unique(cells.to_numpy(), return_inverse=True)
        distinct = values.tolist()
    column = Column("", "category", tuple(map(text_of, classes.tolist())))

    def code(cell: Any) -> int:
        if (known := column.codes.get(column.category(cell))) is not None:
            return int(known)
        if len(classes) == 2 and (flag := _FLAGS.get(text_of(cell).strip().lower())) is not None:
            return costs.positive if flag else 1 - costs.positive
        raise InputError(
            f"{cells.name.capitalize()} must be numbers or classes, and {cell!r:.60} is neither. "
            f"The classes are {listing(classes.tolist())}."
        )

    return np.array([0 if cell is None else code(cell) for cell in distinct])[places]


def _as_table(scores: Any) -> pl.DataFrame:
    if isinstance(scores, str) or not hasattr(scores, "__len__"):
        raise InputError(f"Scores must be numbers or decisions, one for each row. Got {scores!r:.60}.")
    is_table = len(scores.shape if hasattr(scores, "shape") else np.shape(scores[:1])) == 2
    return as_frame(scores) if is_table else as_series(scores, "scores").to_frame()


def _holds_decisions(cells: pl.Series, y: Any) -> bool:
    """Truths and words are decisions, as are numbers that are all classes or all 0 and 1."""
    some = cells.alias("").drop_nulls()
    if not cells.dtype.is_numeric():
        has_decimals = some.head(1000).cast(pl.String).str.contains(r"^\s*[+-]?(\d*[.,]\d|\d+ ?%)")
        return bool(2 * has_decimals.sum() <= len(has_decimals))
    if not (some.head(1000) % 1 == 0).all():
        return False
    distinct = set(map(text_of, some.unique().head(1000)))
    return distinct <= {"0", "1"} or distinct <= set(map(text_of, as_series(y).unique()))


def _numbers(table: pl.DataFrame) -> Floats:
    try:
        spelt = Schema.infer(table).by_name if pl.String in table.dtypes else {}
        columns = (
            own if (own := spelt.get(name)) and own.kind == "number" else Column(name, "number")
            for name in table.columns
        )
        return np.column_stack([column.encode(table[column.name])[0] for column in columns])
    except InputError as error:
        raise InputError(f"Scores must be numbers. {error}") from None


def _without_codes(numbers: Floats, labels: pl.Series) -> tuple[Floats, tuple[Finding, ...]]:
    if not labels.count():
        return numbers, ()
    is_usual = (labels == labels.alias("").drop_nulls().mode().sort()[0]).cast(pl.Float64).to_numpy()
    codes = sorted({code for column in numbers.T for code in codes_among(column, is_usual)})
    if not codes:
        return numbers, ()
    is_code = np.isin(numbers, codes)
    count = int(is_code.any(axis=1).sum())
    message = (
        f"{count:,} rows have the score {' or '.join(f'{code:.0f}' for code in codes)}, which does not fit the "
        'others and seems to mean "no score". They were left out.'
    )
    return np.where(is_code, np.nan, numbers), (Finding("no_score", "warning", message, count),)
