"""A log's rows in time order: those that have a label, and those that wait for one."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Ints, Mask
from shelflife.cells.names import words_in
from shelflife.cells.number_dates import read_as_dates_note
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline
from shelflife.data.times import Times
from shelflife.errors import InputError, argument
from shelflife.evaluation.coverage import NO_LABEL, Decided
from shelflife.evaluation.predictions import Predictions
from shelflife.study.checks import with_believable_times
from shelflife.study.given import Given
from shelflife.study.labels import checked_labels, labelled_rows
from shelflife.study.rows import LabelledRows

_SERIALS, _SERIAL_OF_1970 = (32_874, 51_136), 25_569  # Excel counts days; these are 1990 to 2040
_DATE_NAME = re.compile(r"date|stamp|(?<![a-z])(?:at|on|when|day|month)(?![a-z])")


@dataclass(frozen=True)
class Labelling:
    """What the user says of how the labels came."""

    sample_weight: Any
    silence: Any
    gap: Span


def log_rows(
    y: Any,
    labelling: Labelling,
    time: Any,
    usable: pl.Series,
    least_classes: int = 2,
    zone: str | None = "UTC",
    by_calendar: bool | None = None,
) -> tuple[LabelledRows, Ints, Array]:
    """The `usable` rows with a label and a believable time; then those with no label, and their times.

    Excel's serial dates are looked for unless `by_calendar` is None, as for a model that keeps its own units.
    """
    labels = checked_labels(y, len(usable))
    if len(usable) and not usable.any():
        raise InputError("No row has a score or a decision.")
    if len(usable) and not labels.count():
        raise InputError(
            "No row has a label yet. To estimate their cost from a saved model, use `shelflife predict` or "
            "model.estimate(X)."
        )
    times = Times.of(y, time).on_clock(zone)
    times = times if by_calendar is None else _with_serial_dates(times, by_calendar)
    weights = Given.of(None, labels.to_frame(), labelling.sample_weight, "weights").series
    is_usable, silence = usable.to_numpy(), labelling.silence
    rows = labelled_rows(labels, y, times, weights, silence, labelling.gap, least_classes, is_usable)
    notes = [*times.notes, *rows.notes]
    is_awaited = is_usable & (labels.is_null().to_numpy() | (silence is not None))
    is_awaited[rows.timeline.rows] = False
    if unused := len(labels) - len(rows.timeline) - (is_awaited.sum() if silence is not None else 0):
        notes.append(f"Left out {unused:,} rows with no label, time, score or decision.")
    awaited = _in_order(np.flatnonzero(is_awaited), times, rows.timeline)
    return with_believable_times(replace(rows, notes=tuple(notes))), *awaited


def with_awaited(
    table: Predictions, awaited: Predictions | None, silent: Mask | None
) -> tuple[Predictions, Ints, Decided]:
    """All rows in time order, the places of the labelled ones among them, and how they were decided."""
    everyone = Predictions.joined(
        [replace(own, decided=own.decisions) for own in (awaited, table) if own is not None]
    )
    order, watched = np.argsort(everyone.times, kind="stable"), table.costs.watched
    everyone, labelled = everyone[order], np.argsort(order)[-len(table) :]
    labels, is_silent = np.full(len(everyone), NO_LABEL), np.zeros(len(everyone), dtype=bool)
    labels[labelled], is_silent[labelled] = table.labels, False if silent is None else silent
    scores, decisions = everyone.probabilities[:, watched].sum(axis=1), everyone.decisions
    decided = Decided(
        everyone.times,
        labels,
        watched[decisions],
        scores,
        is_silent if is_silent.any() else None,
        decisions=decisions,
    )
    return everyone, labelled, decided


def _in_order(rows: Ints, times: Times, labelled: Timeline) -> tuple[Ints, Array]:
    """With no time column, a row has the time of the next labelled one. One that lacks a time counts as newest."""
    if not times.columns:
        return rows, np.searchsorted(labelled.rows, rows)
    column = times.columns[0].alias("")
    own = (
        Timeline.of([column.gather(rows).fill_null(strategy="max")], len(rows))
        if column.gather(rows).count()
        else None
    )
    return (rows[own.rows], own.times) if own else (rows, np.full(len(rows), labelled.times[-1]))


def _with_serial_dates(times: Times, by_calendar: bool) -> Times:
    """Other counts fall in the same range, so it takes a name or a period that speaks of dates."""
    if not times.columns or not (first := times.columns[0]).dtype.is_numeric() or not first.count():
        return times
    days = first.cast(pl.Float64).to_numpy()
    fits = (days >= _SERIALS[0]) & (days < _SERIALS[1])
    if fits.sum() < 0.99 * first.count():
        return times
    seconds = (np.where(fits, days, np.nan) - _SERIAL_OF_1970) * 86_400
    dates = pl.Series(first.name, (seconds.round() * 1e6).astype("M8[us]"))
    if by_calendar or _DATE_NAME.search(words_in(first.name)):
        note = read_as_dates_note(first.name, first, dates)
        return replace(times, columns=[dates, *times.columns[1:]], notes=(*times.notes, note))
    note = (
        f"Column {first.name!r} was read as numbers. If they are Excel's dates, from {dates.min():%Y-%m-%d}, "  # type: ignore[str-bytes-safe]
        f"a period such as {argument('period', '1mo')} has them read so."
    )
    return replace(times, notes=(*times.notes, note))
