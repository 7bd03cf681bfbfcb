"""The rows that every question is asked of, and the account of them that results carry."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.cells.left_out import LeftOut
from shelflife.data.folds import apart_from, are_regular, group_codes, merged_groups, ordered_folds
from shelflife.data.frames import only, take
from shelflife.data.schema import Features, Schema
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError
from shelflife.evaluation.amounts import checked_amounts, filled, typical_of
from shelflife.evaluation.limits import Limit
from shelflife.evaluation.monitoring import BaseRate, base_rate_of
from shelflife.evaluation.predictions import Predictions
from shelflife.history.copies import copy_groups
from shelflife.history.evidence import TooFew, too_few
from shelflife.history.findings import Finding
from shelflife.learners.base import Examples, Inputs, Learner
from shelflife.learners.registry import learner_for
from shelflife.study.checks import copies_finding, leak_finding, trustworthy
from shelflife.study.dates import stated_days
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows
from shelflife.study.thinning import checked_limit, thin, usual_limit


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
    left_out: dict[str, LeftOut]  # column: why
    notes: tuple[str, ...]  # the findings' messages among them
    findings: tuple[Finding, ...] = ()
    too_few: TooFew | None = None
    limits: tuple[Limit, ...] = ()
    base_rate: BaseRate | None = None
    derived: dict[str, str] = field(default_factory=dict)  # column: what it measures of the row's time

    def is_priced_as(self, other: Self) -> bool:
        """Whether a loss means the same for both."""
        prices = ((own.limits or own.costs, own.typical_amount is None) for own in (self, other))
        return next(prices) == next(prices)

    def in_rows(self, span: Span) -> Span:
        """A span as the number of rows that it held, on average."""
        return (
            span
            if span.unit == "rows"
            else Span(math.ceil(span.length * self.rows / (self.span.length or 1)), "rows")
        )

    def in_time(self, span: Span) -> Span:
        """The reverse, in the table's own unit."""
        return (
            span if span.unit != "rows" else Span(span.length * self.span.length / self.rows, self.span.unit)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """A recipe's rows, thinned, encoded and in time order."""

    recipe: Recipe
    learner: Learner
    examples: Examples
    timeline: Timeline
    amounts: Floats | None
    groups: Ints | None  # the user's
    copies: Ints | None
    class_weights: Floats  # how many of the user's rows one kept row of each class stands for
    class_counts: Ints
    rows_without_label: int
    rows_without_time: int
    notes: list[str]
    findings: list[Finding]

    @classmethod
    def of(cls, recipe: Recipe, rows: LabelledRows) -> Self:
        settings, learner = recipe.settings, learner_for(recipe.settings.estimator)
        rows = trustworthy(recipe, rows)
        counts = np.bincount(rows.labels, minlength=len(recipe.classes))
        limit = checked_limit(settings.max_rows or default_rows(recipe, rows), counts)
        kept, class_weights = thin(rows.labels, counts, limit, settings.random_state)
        timeline = rows.timeline if len(kept) == len(rows.labels) else rows.timeline.take(kept)
        amounts, typical = _amounts(recipe, rows, timeline.rows)

        frame = only(rows.features, recipe.schema.names)[timeline.rows]
        schema, form, table = recipe.schema.fitted(frame), recipe.form and recipe.form.extended(frame), None
        if form:
            table = form.restore(
                [take(cells, timeline.rows) for cells in rows.own_cells or only(rows.features, schema.names)],
                schema,
            )
        groups = None if rows.groups is None else group_codes(rows.groups[timeline.rows], len(timeline))
        recipe = replace(recipe, schema=schema, form=form, typical_amount=typical)
        features = own = schema.encode(frame)
        if recipe.derived:
            features = recipe.derived.applied(own, stated_days(rows, timeline), recipe.learnt_schema)
        examples = Examples(
            inputs=Inputs(features, table),
            labels=rows.labels[kept],
            classes=recipe.classes,
            stakes=recipe.costs.stakes(1, None if typical is None else np.array([typical]))[0]
            * class_weights,
            groups=_correcting_groups(recipe, rows, timeline, groups),
            privileged=None if rows.privileged is None else _privileged(rows.privileged[timeline.rows]),
            ranks=np.repeat(timeline.edges[:-1], np.diff(timeline.edges)),
        )
        study = cls(
            recipe=recipe,
            learner=learner,
            examples=examples,
            timeline=timeline,
            amounts=amounts,
            groups=groups,
            copies=copy_groups(own.values, examples.labels, timeline.times),
            class_weights=class_weights,
            class_counts=counts,
            rows_without_label=rows.without_label,
            rows_without_time=rows.without_time,
            notes=[*rows.notes, *learner.notes],
            findings=list(rows.findings),
        )
        study._add_notes()
        return study

    def __len__(self) -> int:
        return len(self.timeline)

    @property
    def labels(self) -> Ints:
        return self.examples.labels

    @property
    def classes(self) -> Array:
        return self.recipe.classes

    @cached_property
    def whole_groups(self) -> Ints | None:
        """Rows that no split may part: copies, and the user's groups unless those recur all through the history."""
        if self.groups is None or self.recipe.roles.groups_recur:
            return self.copies
        alone = self.groups.max() + 1 + np.arange(len(self))
        return merged_groups(self.copies, np.where(are_regular(self.groups), alone, self.groups))

    @cached_property
    def copies_a_row(self) -> float:
        """How many times too sure a mean would be if it took every copy for a witness."""
        return 1.0 if self.copies is None else float(np.bincount(self.copies)[self.copies].mean())

    @cached_property
    def too_few(self) -> TooFew | None:
        if self.copies is None or len(self) < self.class_counts.sum():
            return too_few(self.class_counts, self.classes)
        return too_few(
            np.bincount(self.labels[np.unique(self.copies)], minlength=len(self.classes)), self.classes
        )

    @property
    def typical_stakes(self) -> Floats:
        """What an error on each class costs at the typical amount."""
        return self.examples.stakes / self.class_weights

    def predictions(self, rows: Ints, probabilities: Floats) -> Predictions:
        amounts = None if self.amounts is None else self.amounts[rows]
        return self.table(
            self.timeline.times[rows], self.labels[rows], probabilities, self.weights(rows), amounts
        )

    def table(
        self, times: Array, labels: Ints, probabilities: Floats, weights: Floats, amounts: Floats | None
    ) -> Predictions:
        """Any rows, priced as this study prices its own."""
        return Predictions(
            costs=self.recipe.costs,
            limit=self.recipe.limit,
            times=times,
            labels=labels,
            probabilities=probabilities,
            weights=weights,
            amounts=amounts,
            assumed_amounts=amounts
            if self.recipe.roles.amount_known
            else np.full(len(labels), self.recipe.typical_amount),
        )

    def blanking(self, names: Collection[str]) -> Self:
        """The same study with these columns constant, which any pipeline can still read."""
        recipe, inputs = self.recipe, self.examples.inputs
        blank = np.isin(recipe.learnt_schema.names, list(names))
        features = replace(
            inputs.features,
            values=np.where(blank, np.nan_to_num(inputs.features.values[0]), inputs.features.values),
        )
        table, first = None, np.zeros(len(self), dtype=np.int64)
        if recipe.form:
            cells = zip(recipe.schema.select(inputs.table), blank, strict=True)
            table = recipe.form.restore(
                [take(own, first) if is_blank else own for own, is_blank in cells], recipe.schema
            )
        roles = replace(
            recipe.roles,
            amount_known=recipe.roles.amount_known and (recipe.roles.amount or "amounts") not in names,
        )
        examples = replace(self.examples, inputs=Inputs(features, table))
        return replace(self, recipe=replace(recipe, roles=roles), examples=examples, notes=[], findings=[])

    def summary(self) -> DataSummary:
        recipe = self.recipe
        findings = tuple(sorted(self.findings, key=lambda finding: finding.severity != "critical"))
        return DataSummary(
            rows=int(self.class_counts.sum()),
            rows_used=len(self),
            rows_without_label=self.rows_without_label,
            rows_without_time=self.rows_without_time,
            classes=tuple(self.classes.tolist()),
            class_counts=tuple(self.class_counts.tolist()),
            costs=tuple(map(tuple, recipe.costs.matrix.tolist())),
            watched=tuple(self.classes[recipe.costs.watched].tolist()),
            typical_amount=recipe.typical_amount,
            start=self.timeline.moment(0),
            end=self.timeline.moment(-1),
            span=self.timeline.between(0, len(self)),
            columns=recipe.columns,
            features=tuple(recipe.schema.names),
            left_out=recipe.left_out,
            notes=(*(finding.message for finding in findings), *self.notes),
            findings=findings,
            too_few=self.too_few,
            limits=recipe.limits,
            base_rate=base_rate_of(self.labels, self.class_weights, self.classes, recipe.costs),
            derived={own.name: own.measure for own in recipe.learnt_schema.columns if own.measure},
        )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def weights(self, rows: Ints) -> Floats:
        return self.class_weights[self.labels[rows]]

    def apart_from(self, train: Ints, test: Ints) -> Ints:
        """The training rows that share no group with the test rows."""
        return apart_from(train, test, self.whole_groups)

    def size(self, rows: Ints) -> int:
        """How many labelled rows these are worth: a thinned class counts in full while the rarest is whole."""
        return round(float(self.weights(rows).sum() / self.class_weights.min()))

    def _add_notes(self) -> None:
        if self.copies is not None:
            self.findings.append(copies_finding(self.copies))
        if leak := leak_finding(
            self.recipe, self.examples.inputs.features, self.amounts, self.labels, self.class_weights
        ):
            self.findings.append(leak)
        if len(self) < self.class_counts.sum():
            self.note(
                f"The table was thinned from {self.class_counts.sum():,} to {len(self):,} rows, rare classes "
                "last. Losses are weighted back to the whole table."
            )
        if not self.recipe.roles.amount_known:
            self.note(
                "The amounts are known only afterwards, so decisions assume a typical one and pay the real one."
            )
        if self.recipe.roles.groups_recur:
            self.note(
                "The groups recur all through the history, as they will in service, so a group's rows are kept "
                "together only within each period."
            )
        elif self.groups is not None and are_regular(self.groups).any():
            self.note("Some groups recur all through the history. Those are parted by time, and no others.")


def default_rows(recipe: Recipe, rows: LabelledRows) -> int:
    side = (rows.groups, rows.privileged, rows.correcting_groups, recipe.roles.correcting_periods)
    most = learner_for(recipe.settings.estimator).most_rows(any(role is not None for role in side))
    return usual_limit(most, len(recipe.classes))


def _amounts(recipe: Recipe, rows: LabelledRows, kept: Ints) -> tuple[Floats | None, float | None]:
    """The amounts of the kept rows, and the typical one."""
    typical = recipe.typical_amount
    if rows.amounts is None:
        return None if typical is None else np.full(len(kept), typical), typical
    amounts = checked_amounts(rows.amounts, rows.amounts.name)
    if (mean := typical_of(amounts[rows.timeline.rows], recipe.costs.watched[rows.labels])) is not None:
        typical = mean
    elif typical is None:
        raise InputError(
            f"The amounts in {rows.amounts.name!r} are all missing for the watched class. Choose another column."
        )
    return filled(amounts[kept], typical), typical


def _correcting_groups(
    recipe: Recipe, rows: LabelledRows, timeline: Timeline, groups: Ints | None
) -> Ints | None:
    if periods := recipe.roles.correcting_periods:
        return ordered_folds([timeline.times], [periods])
    if rows.correcting_groups is None:
        return groups
    column = rows.correcting_groups[timeline.rows].alias("")
    return column.rank("dense").fill_null(0).to_numpy().astype(np.int64) - (not column.has_nulls())


def _privileged(frame: pl.DataFrame) -> Features:
    """These come late and unchecked, so text that is mostly numbers is numbers, and its stray words are missing."""

    def typed(column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return column
        numbers = column.alias("").cast(pl.Float64, strict=False).alias(column.name)
        return numbers if numbers.count() > column.count() / 2 else column

    frame = pl.DataFrame(list(map(typed, frame)))
    return Schema.typed_as(TypedTable(frame)).fitted(frame).encode(frame)
