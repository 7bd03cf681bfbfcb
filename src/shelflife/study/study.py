"""The rows that every question is asked of."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.folds import apart_from, are_regular, group_codes, merged_groups, ordered_folds
from shelflife.data.frames import only, take
from shelflife.data.schema import Features, Schema
from shelflife.data.timeline import Timeline
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError
from shelflife.evaluation.amounts import checked_amounts, filled, typical_of
from shelflife.evaluation.objective import Objective
from shelflife.evaluation.predictions import Predictions
from shelflife.history.copies import copy_groups
from shelflife.history.evidence import too_few
from shelflife.learners.base import Examples, Inputs, Learner
from shelflife.learners.registry import learner_for
from shelflife.study.checks import copies_finding, leak_finding, trustworthy
from shelflife.study.dates import stated_days
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows
from shelflife.study.stage import Basis, FeatureStage
from shelflife.study.summary import DataSummary
from shelflife.study.thinning import checked_limit, thin, usual_limit
from shelflife.study.weights import split_weights


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """A recipe's rows, thinned, encoded and in time order."""

    recipe: Recipe
    learner: Learner
    stage: FeatureStage
    timeline: Timeline
    weights: Floats  # how many of the user's rows each one stands for
    thinning: Floats  # how many labelled rows one of each class stands for
    class_weights: Floats  # how much rarer each class looks to a learner than it is
    fit_weights: Floats | None  # the rest of the weights, which a learner must heed itself
    amounts: Floats | None
    groups: Ints | None  # the user's
    copies: Ints | None
    data: DataSummary  # of the whole table, with what the checks of its history found
    one_sided: LabelledRows | None  # the rows, if those with no label are unlike the others

    @classmethod
    def of(cls, recipe: Recipe, rows: LabelledRows) -> Self:
        settings, learner = recipe.settings, learner_for(recipe.settings.estimator)
        rows = trustworthy(recipe, rows)
        counts = np.bincount(rows.labels, minlength=len(recipe.classes))
        limit = checked_limit(settings.max_rows or default_rows(recipe, rows), counts)
        kept, thinning = thin(rows.labels, counts, limit, settings.random_state)
        weights, class_weights, fit_weights = split_weights(rows, kept, thinning)
        timeline = rows.timeline if len(kept) == len(rows.labels) else rows.timeline.take(kept)
        amounts, typical = _amounts(recipe, rows, timeline.rows)

        frame = only(rows.features, recipe.schema.names)[timeline.rows]
        schema = recipe.schema.fitted(frame, learner.required_categories())
        form, table = recipe.form and recipe.form.extended(frame), None
        if form:
            table = form.restore(
                [take(cells, timeline.rows) for cells in rows.own_cells or only(rows.features, schema.names)],
                schema,
            )
        groups = None if rows.groups is None else group_codes(rows.groups[timeline.rows], len(timeline))
        encoded = Examples(
            inputs=Inputs(schema.encode(frame), table),
            labels=rows.labels[kept],
            classes=recipe.classes,
            stakes=class_weights,
            groups=_correcting_groups(recipe, rows, timeline, groups),
            privileged=None if rows.privileged is None else _privileged(rows.privileged[timeline.rows]),
            ranks=np.repeat(timeline.edges[:-1], np.diff(timeline.edges)),
        )
        stage = FeatureStage(encoded, stated_days(rows, timeline), rows.derivable or recipe.derived)
        derived = stage.derived_after(len(kept)) if rows.derivable else recipe.derived
        recipe = replace(recipe, schema=schema, form=form, typical_amount=typical, derived=derived)
        copies = copy_groups(encoded.inputs.features.values, encoded.labels, timeline.times)
        distinct = counts
        if copies is not None and len(kept) == len(rows.labels):
            distinct = np.bincount(encoded.labels[np.unique(copies)], minlength=len(counts))
        features = stage.examples(derived).inputs.features
        findings = (
            None if copies is None else copies_finding(copies),
            leak_finding(recipe, features, amounts, encoded.labels, _class_means(encoded, weights)),
        )
        data = DataSummary.of(recipe, rows, len(kept), too_few(distinct, recipe.classes)).with_remarks(
            [*rows.findings, *filter(None, findings)],
            [*rows.notes, *learner.notes, *_notes(recipe, len(rows.labels), len(kept), groups)],
        )
        return cls(
            recipe=recipe,
            learner=learner,
            stage=stage,
            timeline=timeline,
            weights=weights,
            thinning=thinning,
            fit_weights=fit_weights,
            class_weights=class_weights,
            amounts=amounts,
            groups=groups,
            copies=copies,
            data=data,
            one_sided=rows if rows.whole else None,
        )

    def __len__(self) -> int:
        return len(self.timeline)

    @property
    def labels(self) -> Ints:
        return self.stage.encoded.labels

    @property
    def classes(self) -> Array:
        return self.recipe.classes

    @cached_property
    def passed(self) -> Floats:
        """How many of the user's rows come before each position, and before the end."""
        return np.append(0, self.weights.cumsum())

    def position_after(self, rows: float) -> int:
        """The reverse."""
        return int(np.searchsorted(self.passed, rows - 1e-6).clip(max=len(self)))

    def edge_near(self, rows: float) -> int:
        """The same where it parts no equal times."""
        return self.timeline.edge_near(self.position_after(rows))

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

    def class_counts(self, rows: Ints, weights: Floats | None = None) -> Floats:
        """Of the user's rows that these stand for."""
        masses = self.weights[rows] * (1 if weights is None else weights)
        return np.bincount(self.labels[rows], masses, len(self.classes)).astype(np.float64)

    def label_counts(self, rows: Ints) -> Ints:
        """Of the labelled rows that these were thinned from. A weight adds no evidence."""
        return np.round(np.bincount(self.labels[rows], minlength=len(self.classes)) * self.thinning).astype(
            np.int64
        )

    def objective_after(self, known: int) -> Objective:
        """As the first `known` rows would have set it."""
        typical = self.recipe.typical_amount
        if self.amounts is not None and known < len(self):
            is_watched = self.recipe.costs.watched[self.labels[:known]]
            typical = typical_of(self.amounts[:known], is_watched, self.weights[:known]) or float(
                self.amounts[: known + 1].mean()
            )
        return self.recipe.objective.as_of(self.class_counts(np.arange(known)), typical)

    def basis_after(self, known: int) -> Basis:
        derived = self.stage.derived_after(known) if known < len(self) else self.recipe.derived
        return Basis(derived, tuple((self.objective_after(known).stakes * self.class_weights).tolist()))

    def predictions(self, rows: Ints, probabilities: Floats) -> Predictions:
        amounts = None if self.amounts is None else self.amounts[rows]
        return self.recipe.objective.predictions(
            self.timeline.times[rows], self.labels[rows], probabilities, self.weights[rows], amounts
        )

    def blanking(self, names: tuple[str, ...]) -> Self:
        """The same study with these columns constant, which any pipeline can still read."""
        recipe, stage = self.recipe, replace(self.stage, blanked=names)
        if recipe.form:
            inputs, first = stage.encoded.inputs, np.zeros(len(self), dtype=np.int64)
            columns = zip(recipe.schema.names, recipe.schema.select(inputs.table), strict=True)
            table = recipe.form.restore(
                [take(cells, first) if name in names else cells for name, cells in columns], recipe.schema
            )
            stage = replace(stage, encoded=replace(stage.encoded, inputs=replace(inputs, table=table)))
        amount_known = recipe.roles.amount_known and (recipe.roles.amount or "amounts") not in names
        return replace(
            self, recipe=replace(recipe, roles=replace(recipe.roles, amount_known=amount_known)), stage=stage
        )

    def apart_from(self, train: Ints, test: Ints) -> Ints:
        """The training rows that share no group with the test rows."""
        return apart_from(train, test, self.whole_groups)

    def size(self, rows: Ints) -> int:
        """How many labelled rows these are worth: a thinned class counts in full while the rarest is whole."""
        return round(float(self.thinning[self.labels[rows]].sum() / self.thinning.min()))


def _class_means(examples: Examples, weights: Floats) -> Floats:
    sums, counts = (np.bincount(examples.labels, own, len(examples.classes)) for own in (weights, None))
    return np.where(counts > 0, sums / np.maximum(counts, 1), 1.0)


def _notes(recipe: Recipe, rows: int, kept: int, groups: Ints | None) -> Iterator[str]:
    if kept < rows:
        yield (
            f"The table was thinned from {rows:,} to {kept:,} rows, rare classes last. "
            "Losses are weighted back to the whole table."
        )
    if not recipe.roles.amount_known:
        yield "The amounts are known only afterwards, so decisions assume a typical one and pay the real one."
    if recipe.roles.groups_recur:
        yield (
            "The groups recur all through the history, as they will in service, so a group's rows are kept "
            "together only within each period."
        )
    elif groups is not None and are_regular(groups).any():
        yield "Some groups recur all through the history. Those are parted by time, and no others."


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
    if (
        mean := typical_of(amounts[rows.timeline.rows], recipe.costs.watched[rows.labels], rows.weights)
    ) is not None:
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
