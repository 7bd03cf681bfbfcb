"""The labelled rows that a retraining may use, and the fitting of a model on some of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from shelflife._support.arrays import Ints, Mask
from shelflife.adaptive import AdaptiveClassifier
from shelflife.cells.options import ReadOptions
from shelflife.data.frames import text_of
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline
from shelflife.errors import InputError
from shelflife.evaluation.costs import class_index
from shelflife.files.reader import load_table, stream_table
from shelflife.service.served import Served, in_rows
from shelflife.service.store import log
from shelflife.service.store.database import Database
from shelflife.service.stored_rows import table_columns, times_of, typed_frame


@dataclass(frozen=True)
class History:
    """The table that the original model was trained on."""

    files: tuple[str, ...]
    options: ReadOptions


@dataclass(frozen=True, eq=False)
class Evidence:
    """Rows in time order. `facts` has each row's class `code`, its `time`, and its decision's `seq` or 0."""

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

    @property
    def codes(self) -> Ints:
        return self.facts["code"].to_numpy()

    @property
    def times(self) -> pl.Series | None:
        """None where only the order of the rows can tell earlier from later."""
        return self.facts["time"] if self.facts["time"].n_unique() > 1 else None


def stored_evidence(database: Database, served: Served, decisions: int, labels: int) -> list[Evidence]:
    """The first `decisions` decisions, with what the first `labels` labels said of them."""
    parts, columns = [], table_columns(served)
    for page in log.pages(database, decisions, labels, labelled=True):
        if rows := [row for row in page if row.actual in served.codes]:  # another file may have had others
            table = typed_frame(rows, columns, served)
            facts = {"code": [served.codes[row.actual] for row in rows], "seq": [row.seq for row in rows]}
            parts.append(Evidence(table, pl.DataFrame({**facts, "time": times_of(rows, table, served)})))
    return parts


def read_history(history: History, served: Served) -> Evidence:
    """Features are read as `shelflife predict` reads them, and the label and time as in training."""
    model, files, time = served.original, list(history.files), served.time_column
    schema, label = model.decider_.schema, model.columns_.label or "label"
    extras = [c for c in table_columns(served) if c.name not in schema.by_name and c is not time]
    table = pl.concat(stream_table(files, history.options, schema, [column.name for column in extras]))
    table.columns = [*schema.names, *(column.name for column in extras)]
    numbers = [column.name for column in extras if column.kind == "number"]
    table = table.with_columns(pl.col(name).cast(pl.Float64, strict=False) for name in numbers)
    read = load_table(files, history.options, label=label, time=time.name if time else None, features=())
    labels = read.frame[read.name(label)]
    try:
        codes = {value: class_index(value, model.classes_) for value in labels.drop_nulls().unique()}
    except InputError as error:
        raise InputError(f"--history does not go with this model. {error}") from error
    facts = pl.DataFrame({"code": labels.replace_strict(codes, default=None, return_dtype=pl.Int64)})
    facts = facts.with_columns(seq=pl.lit(0, pl.Int64), time=None)
    usable = labels.is_not_null()
    if time:
        times = read.frame[read.name(time.name)]
        if times.dtype.is_temporal() != (time.kind == "date"):
            raise InputError(f"In --history, column {time.name!r} must hold {time.kind}s, as in training.")
        times = (
            times.dt.epoch("us").cast(pl.Datetime("us")) if time.kind == "date" else times.cast(pl.Float64)
        )
        facts, usable = facts.with_columns(time=times), usable & times.is_not_null()
    evidence = Evidence(table, facts).where(usable.to_numpy())
    return evidence.in_time_order() if time else evidence


def fitted(evidence: Evidence, served: Served, n_jobs: int) -> AdaptiveClassifier:
    """A model with the original's settings, columns and costs, trained on the evidence."""
    original, times = served.original, evidence.times
    decider, roles = original.decider_, original.columns_
    model: AdaptiveClassifier = clone(original).set_params(
        horizon=_testable(original.horizon, evidence, original),
        gap=_testable(original.gap, evidence, original) or 0,
        categorical=[name for name in original.categorical if name in decider.schema.by_name],
        n_jobs=n_jobs,
    )
    features = evidence.table[decider.schema.names]
    model.fit(
        features if decider.table_form is None else decider.inputs(features).table,
        original.classes_[evidence.codes],
        time=times,
        amounts=_amounts(evidence, original),
        groups=groups_of(evidence, roles.group),
        privileged=_privileged(evidence, roles.privileged),
        correcting_groups=roles.correcting_periods or _known(evidence, roles.correcting_group),
    )
    # Which classes are watched can depend on their shares, and must not change under the user.
    spellings = {column.name: column.spelling for column in decider.schema.columns if column.spelling}
    model.decider_ = replace(model.decider_.with_spellings(spellings), costs=decider.costs)
    model.data_, model.columns_ = replace(model.data_, watched=original.data_.watched), roles
    return model


def groups_of(evidence: Evidence, name: str | None) -> pl.Series | None:
    """A row that named no group is a group of its own."""
    if (groups := _known(evidence, name)) is None:
        return None
    alone = len(groups) + 1 + pl.int_range(len(groups), eager=True)
    return groups.rank("dense").cast(pl.Int64).fill_null(alone).alias("")


def _known(evidence: Evidence, name: str | None) -> pl.Series | None:
    return evidence.table[name].alias("") if name and evidence.table[name].count() else None


def _amounts(evidence: Evidence, original: AdaptiveClassifier) -> Any:
    name, typical = original.columns_.amount, original.decider_.typical_amount
    if (amounts := _known(evidence, name)) is not None:
        return name if name in original.decider_.schema.by_name else amounts
    return None if typical is None else np.full(len(evidence), typical)


def _privileged(evidence: Evidence, names: Sequence[str]) -> pl.DataFrame | None:
    """These columns were kept as text, since the model file does not say what type they had."""
    columns = []
    for text in (evidence.table[name] for name in names if evidence.table[name].count()):
        numbers = text.cast(pl.Float64, strict=False)
        columns.append(numbers if numbers.count() > text.count() / 2 else text)
    return pl.DataFrame(columns) if columns else None


def _testable(setting: Any, evidence: Evidence, original: AdaptiveClassifier) -> Span | None:
    """A horizon or gap in a unit that these rows have, or None if they are too few to test it."""
    if setting is None:
        return None
    span, timeline = Span.parse(setting, zero_allowed=True), Timeline.of(evidence.times, len(evidence))
    if span.unit != timeline.unit:
        span = in_rows(span, original)
    return span if timeline.back(len(timeline), span) > 0.55 * len(timeline) else None


def absent_classes(evidence: Evidence, served: Served) -> list[str]:
    counts = np.bincount(evidence.codes, minlength=len(served.classes))
    return [text_of(label) for label in served.model.classes_[counts == 0].tolist()]
