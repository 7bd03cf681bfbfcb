"""The user's labels, checked, numbered and put in time order."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Ints
from shelflife.data.frames import as_series, check_length, take, text_of
from shelflife.data.timeline import Timeline
from shelflife.errors import InputError, listing
from shelflife.learners.base import MAX_CLASSES


def checked_labels(y: Any, n_rows: int) -> pl.Series:
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    labels = as_series(y, "y")
    check_length(n_rows, len(labels), "labels")
    if labels.dtype.is_float() and not (labels.is_finite() & (labels == labels.round())).all():
        raise InputError(
            "Unknown label type: continuous. The label must hold classes, not measurements: "
            "choose another column, or cut this one into classes first."
        )
    return labels.cast(pl.String) if labels.dtype in (pl.Categorical, pl.Enum) else labels


def coded(labels: pl.Series, y: Any, rows: Ints, least: int = 2) -> tuple[Array, Ints]:
    """The classes in the user's own type, sorted, and the class of each of `rows`."""
    labels = labels.gather(rows)
    firsts = labels.arg_unique().to_numpy()
    if len(firsts) > MAX_CLASSES:
        raise InputError(
            f"The label has {len(firsts):,} different values, such as {listing(labels[firsts[:3]])}, and the "
            f"limit is {MAX_CLASSES} classes. Choose the column that holds the class, or merge rare classes."
        )
    if len(firsts) < least:
        raise InputError(
            f"The label has only one class, {labels[0]!r}, so there is nothing to tell apart. "
            "Add rows of another class, or check that this is the right column."
        )
    originals = np.asarray(take(y if hasattr(y, "shape") else np.asarray(y, dtype=object), rows[firsts]))
    originals = np.array(originals.tolist()) if originals.dtype.kind in "OU" else originals
    if originals.dtype.kind not in "biufU":  # dates, intervals and the like go by their text
        originals = np.array([text_of(label) for label in labels.gather(firsts)])
    order = np.argsort(originals)
    codes = labels.replace_strict(labels.gather(firsts[order]), range(len(firsts)), return_dtype=pl.Int16)
    return originals[order], codes.to_numpy()


def timeline_of_labelled(times: list[pl.Series], labels: pl.Series) -> tuple[Timeline, Ints | None]:
    """The order of the rows that have a label and a time, and how many with no label come just before each."""
    timed = pl.repeat(True, len(labels), eager=True)
    for column in times:
        check_length(len(labels), len(column), "times")
        timed &= column.is_not_null()
    if not (timed & labels.is_not_null()).any():
        raise InputError(f"No row has a label{' and a time' if times else ''}. Check the column names.")
    timeline = Timeline.of([column.filter(timed) for column in times], int(timed.sum()))
    if not timed.all():
        timeline = replace(timeline, rows=timed.arg_true().to_numpy().astype(np.int64)[timeline.rows])
    if not labels.has_nulls():
        return timeline, None
    labelled = np.flatnonzero(labels.is_not_null().to_numpy()[timeline.rows])
    ranks = np.arange(len(labelled))  # a span in rows counts labelled ones
    columns = timeline.take(labelled).columns if times else (ranks,)
    return replace(timeline, rows=timeline.rows[labelled], columns=columns, ranks=ranks), np.diff(
        labelled, prepend=-1
    ) - 1
