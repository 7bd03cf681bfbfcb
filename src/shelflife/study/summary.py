"""The account of a table that results and model files carry."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.cells.left_out import LeftOut
from shelflife.data.spans import Span, Unit
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.monitoring import BaseRate, base_rate_of
from shelflife.evaluation.objective import LossKind
from shelflife.history.evidence import TooFew
from shelflife.history.findings import Finding, Kind
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows


@dataclass(frozen=True)
class DataSummary:
    """The table as it was used."""

    rows: int  # with a label and a time
    rows_used: int  # fewer if the table was thinned
    rows_without_label: int
    rows_without_time: int
    classes: tuple[Any, ...]
    class_counts: tuple[int, ...]
    costs: tuple[tuple[float, ...], ...]  # by true class, then by decision
    watched: tuple[Any, ...]  # the classes whose misses the amounts scale
    typical_amount: float | None
    start: float | datetime
    end: float | datetime
    span: Span
    columns: tuple[str, ...]  # all that were given
    features: tuple[str, ...]
    loss_kind: LossKind
    left_out: dict[str, LeftOut]  # column: why
    notes: tuple[str, ...] = ()  # the findings' messages among them
    findings: tuple[Finding, ...] = ()
    too_few: TooFew | None = None
    limits: tuple[Limit, ...] = ()
    base_rate: BaseRate | None = None
    derived: dict[str, str] = field(default_factory=dict)  # column: what it measures of the row's time
    class_totals: tuple[float, ...] = ()  # the rows that each class's stand for, if they have weights

    @classmethod
    def of(cls, recipe: Recipe, rows: LabelledRows, rows_used: int, too_few: TooFew | None) -> Self:
        timeline = rows.timeline
        return cls(
            rows=len(rows.labels),
            rows_used=rows_used,
            rows_without_label=rows.without_label,
            rows_without_time=rows.without_time,
            classes=tuple(recipe.classes.tolist()),
            class_counts=tuple(np.bincount(rows.labels, minlength=len(recipe.classes)).tolist()),
            costs=tuple(map(tuple, recipe.costs.matrix.tolist())),
            watched=tuple(recipe.classes[recipe.costs.watched].tolist()),
            typical_amount=recipe.typical_amount,
            start=timeline.moment(0),
            end=timeline.moment(-1),
            span=timeline.between(0, len(timeline)),
            columns=recipe.columns,
            features=tuple(recipe.schema.names),
            loss_kind=recipe.objective.loss_kind,
            left_out=recipe.left_out,
            too_few=too_few,
            limits=recipe.limits,
            base_rate=base_rate_of(rows.labels, recipe.classes, recipe.costs, rows.weights),
            class_totals=() if rows.weights is None else tuple(rows.class_totals.tolist()),
            derived={
                column.name: column.measure for column in recipe.learnt_schema.columns if column.measure
            },
        )

    @property
    def volume(self) -> float:
        """How many rows the labelled ones stand for."""
        return sum(self.class_totals) or self.rows

    @property
    def class_shares(self) -> Floats:
        return np.asarray(np.array(self.class_totals or self.class_counts) / self.volume)

    @property
    def one_sided(self) -> Finding | None:
        """Why no figure can be had, if the labels leave out a kind of row."""
        return next(
            (own for own in self.findings if own.kind == "one_sided_labels"),
            None,
        )

    @property
    def is_outrun(self) -> bool:
        """Whether the labels have been one-sided for longer than a forecast reaches."""
        return any((own.kind, own.severity) == ("one_sided_stretch", "critical") for own in self.findings)

    def without(self, *kinds: Kind) -> Self:
        dropped = {finding.message for finding in self.findings if finding.kind in kinds}
        findings = tuple(finding for finding in self.findings if finding.kind not in kinds)
        return replace(
            self, findings=findings, notes=tuple(note for note in self.notes if note not in dropped)
        )

    def with_remarks(self, findings: Iterable[Finding] = (), notes: Iterable[str] = ()) -> Self:
        """A finding takes the place of an earlier one of its kind."""
        by_kind = {finding.kind: finding for finding in (*self.findings, *findings)}
        ranked = tuple(sorted(by_kind.values(), key=lambda finding: finding.severity != "critical"))
        told = dict.fromkeys([*(finding.message for finding in ranked), *self.notes, *notes])
        return replace(self, findings=ranked, notes=tuple(told))

    def in_rows(self, span: Span) -> Span:
        """A span as the number of rows that it held, on average."""
        return (
            span
            if span.unit == "rows"
            else Span(math.ceil(span.length * self.volume / (self.span.length or 1)), "rows")
        )

    def as_measured(self, span: Span, unit: Unit) -> Span:
        """For later rows whose time is in this unit. They may have no time but their order."""
        return span if span.unit == unit else self.in_rows(span)

    def in_time(self, span: Span) -> Span:
        """The reverse, in the table's own unit."""
        return (
            span
            if span.unit != "rows"
            else Span(span.length * self.span.length / self.volume, self.span.unit)
        )
