"""The labelled rows that a retraining may use, and the fitting of a model on some of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Ints, Mask
from shelflife.cells.options import ReadOptions
from shelflife.data.frames import text_of
from shelflife.data.schema import Schema
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline
from shelflife.errors import InputError
from shelflife.evaluation.costs import class_index
from shelflife.files.reader import load_table, stream_table
from shelflife.history.findings import Finding
from shelflife.model.trained import TrainedModel
from shelflife.model.updating import updated
from shelflife.service.registry import Served
from shelflife.service.store import log
from shelflife.service.store.database import Database
from shelflife.service.stored_rows import stated_times, table_columns, times_of, typed_frame, usable_amounts
from shelflife.study.checks import trustworthy
from shelflife.study.dormant import awakened, dormant_columns
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows
from shelflife.study.study import DataSummary, Study

_MOST_UPDATES, _MOST_GROWTH = 50, 1.5  # between two full fits


@dataclass(frozen=True)
class History:
    """The table that the original model was trained on."""

    files: tuple[str, ...]
    options: ReadOptions


@dataclass(frozen=True, eq=False)
class LoggedRows:
    """Rows in time order. `facts` has each row's class `code` and its `time`.

    It also has the `seq` of its decision and, as `arrival`, that of its label. In the history both are 0.
    """

    table: pl.DataFrame
    facts: pl.DataFrame

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        table = pl.concat([part.table for part in parts], how="diagonal_relaxed")
        facts = pl.concat([part.facts for part in parts], how="vertical_relaxed")
        timed = [part.facts["time"].count() > 0 for part in parts]
        # History with times and decisions without, or the reverse, have only their order in common.
        if not (timed[0] and any(timed[1:] or timed)):
            return cls(table, facts.with_columns(time=None))
        return cls(table, facts.with_columns(pl.col("time").forward_fill().backward_fill())).in_time_order()

    def in_time_order(self) -> Self:
        order = self.facts.with_row_index().sort("time", maintain_order=True)["index"]
        return replace(self, table=self.table[order], facts=self.facts[order])

    def __len__(self) -> int:
        return len(self.facts)

    def where(self, mask: Mask) -> Self:
        return replace(self, table=self.table.filter(mask), facts=self.facts.filter(mask))

    def later_than(self, served: Served) -> Mask:
        """The rows that were decided after all that a version learnt from."""
        return np.asarray(self.facts["seq"].to_numpy() > served.seen_through)

    def news_to(self, served: Served, labels_learnt: int | None) -> Mask:
        """Those, and earlier ones whose label has come or changed since."""
        if labels_learnt is None:
            return self.later_than(served)
        return self.later_than(served) | np.asarray(self.facts["arrival"].to_numpy() > labels_learnt)

    def column(self, name: str | None) -> pl.Series | None:
        """None if no row has a value for it."""
        return self.table[name] if name and name in self.table.columns and self.table[name].count() else None

    @property
    def codes(self) -> Ints:
        return self.facts["code"].to_numpy()

    @property
    def timeline(self) -> Timeline:
        """With no times to tell earlier from later, the order of the rows does."""
        return Timeline.of([self.facts["time"]] if self.facts["time"].n_unique() > 1 else [], len(self))


def stored_rows(database: Database, served: Served, decisions: int, labels: int) -> list[LoggedRows]:
    """The first `decisions` decisions, with what the first `labels` labels said of them."""
    parts, columns = [], table_columns(served)
    for page in log.pages(database, decisions, labels, labelled=True):
        if rows := [row for row in page if row.actual in served.codes]:  # another file may have had others
            table = typed_frame(rows, columns, served)
            facts = {"code": [served.codes[row.actual] for row in rows], "seq": [row.seq for row in rows]}
            facts["arrival"] = [row.arrival for row in rows]
            parts.append(LoggedRows(table, pl.DataFrame({**facts, "time": times_of(rows, table, served)})))
    return parts


def read_history(history: History, served: Served) -> LoggedRows:
    """Features are read as `shelflife predict` reads them, and the label and time as in training."""
    recipe, files, time = served.recipe, list(history.files), served.recipe.time_column
    dormant = dormant_columns(recipe)
    label, columns = (
        recipe.roles.label or "label",
        [
            own
            for own in table_columns(served)
            if own is not time
            and own not in dormant
            and (recipe.date_parts or own not in recipe.derived_from)
        ],
    )
    schema = replace(recipe.schema, columns=tuple(columns))
    table = pl.concat(stream_table(files, history.options, schema, others=dormant), how="diagonal")
    read = load_table(files, history.options, label=label, time=time.name if time else None, features=())
    labels = read.frame[read.name(label)]
    try:
        codes = {value: class_index(value, recipe.classes) for value in labels.drop_nulls().unique()}
    except InputError as error:
        raise InputError(f"--history does not go with this model. {error}") from error
    facts = pl.DataFrame({"code": labels.replace_strict(codes, default=None, return_dtype=pl.Int64)})
    facts = facts.with_columns(seq=pl.lit(0, pl.Int64), arrival=pl.lit(0, pl.Int64), time=None)
    usable = labels.is_not_null()
    if recipe.date_parts:
        facts = facts.with_columns(time=stated_times(table, recipe))
        usable &= facts["time"].is_not_null()
    if time:
        times = read.frame[read.name(time.name)]
        if time.kind == "number" and times.dtype.is_temporal():  # numbers that only look like dates
            times = pl.concat(stream_table(files, history.options, Schema((time,)))).to_series()
        if times.dtype.is_temporal() != (time.kind == "date"):
            raise InputError(f"In --history, column {time.name!r} must hold {time.kind}s, as in training.")
        times = (
            times.dt.epoch("us").cast(pl.Datetime("us")) if time.kind == "date" else times.cast(pl.Float64)
        )
        facts, usable = facts.with_columns(time=times), usable & times.is_not_null()
    rows = LoggedRows(table, facts).where(usable.to_numpy())
    return rows.in_time_order() if time or recipe.date_parts else rows


def trained(rows: LoggedRows, served: Served, n_jobs: int, findings: Sequence[Finding] = ()) -> TrainedModel:
    """A model from the recipe of the served one, trained on these rows."""
    return TrainedModel.train(_study(rows, served, findings)[0], n_jobs)


def refreshed(rows: LoggedRows, served: Served, n_jobs: int, findings: Sequence[Finding]) -> TrainedModel:
    """An update of the served model; now and then a full fit, which alone measures the shelf life anew."""
    evidence, is_new = served.model.evidence, rows.later_than(served)
    if (
        evidence is None
        or evidence.updates >= _MOST_UPDATES
        or len(rows) > _MOST_GROWTH * evidence.fitted_rows
        or (~is_new).sum() < served.model.data.rows / 2
    ):
        return trained(rows, served, n_jobs, findings)
    study, labelled = _study(rows, served, findings)
    return updated(served.model, study, labelled, is_new[study.timeline.rows], n_jobs)


def _study(rows: LoggedRows, served: Served, findings: Sequence[Finding]) -> tuple[Study, LabelledRows]:
    recipe, labelled = awakened(
        served.recipe, replace(_labelled(rows, served.recipe), findings=tuple(findings))
    )
    spans = (recipe.settings.horizon, recipe.settings.gap)
    horizon, gap = (_testable(span, labelled.timeline, served.original.data) for span in spans)
    settings = replace(recipe.settings, horizon=horizon, gap=gap or Span(0, "rows"))
    return Study.of(replace(recipe, settings=settings), labelled), labelled


def checked(rows: LoggedRows, recipe: Recipe) -> tuple[LoggedRows, list[Finding]]:
    """The rows that can be trusted, and why the others cannot. No test may use those either."""
    seqs = rows.facts["seq"].to_numpy()
    stored = np.unique(seqs[seqs > 0])
    gaps = np.append(0, np.diff(stored, prepend=stored[:1] - 1) - 1)  # decisions with no label, before each
    kept = trustworthy(
        recipe, replace(_labelled(rows, recipe), unlabelled=gaps[np.searchsorted(stored, seqs, "right")])
    )
    treated = [finding for finding in kept.findings if finding.kind != "falling_rate"]
    return rows.where(np.isin(np.arange(len(rows)), kept.timeline.rows)), treated


def _labelled(rows: LoggedRows, recipe: Recipe) -> LabelledRows:
    roles, timeline, amounts = recipe.roles, rows.timeline, rows.column(recipe.roles.amount)
    privileged = [own for own in map(rows.column, roles.privileged) if own is not None]
    stated = stated_times(rows.table, recipe)
    columns = [
        own for own in (*recipe.schema.columns, *dormant_columns(recipe)) if own.name in rows.table.columns
    ]
    return LabelledRows(
        timeline=timeline,
        classes=recipe.classes,
        labels=rows.codes[timeline.rows],
        features=pl.DataFrame([column.series(rows.table[column.name]) for column in columns]),
        amounts=None if amounts is None else pl.Series(amounts.name, usable_amounts(amounts)),
        groups=rows.column(roles.group),
        correcting_groups=rows.column(roles.correcting_group),
        privileged=pl.DataFrame(privileged) if privileged else None,
        timed_by_clock=None if stated is None else (stated.is_null() & (rows.facts["seq"] > 0)).to_numpy(),
    )


def _testable(span: Span | None, timeline: Timeline, data: DataSummary) -> Span | None:
    """A horizon or gap in a unit that these rows have, or None if they are too few to test it."""
    if span is None:
        return None
    span = span if span.unit == timeline.unit else data.in_rows(span)
    return span if timeline.back(len(timeline), span) > 0.55 * len(timeline) else None


def absent_classes(rows: LoggedRows, served: Served) -> list[str]:
    counts = np.bincount(rows.codes, minlength=len(served.classes))
    return [text_of(label) for label in served.recipe.classes[counts == 0].tolist()]
