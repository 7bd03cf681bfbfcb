"""The user's labels, checked, numbered and put in time order."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Ints, Mask
from shelflife.data.frames import as_series, check_length, take, text_of
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline
from shelflife.data.times import Times
from shelflife.errors import InputError, argument, listing
from shelflife.learners.base import MAX_CLASSES
from shelflife.study.rows import LabelledRows
from shelflife.study.silence import silenced
from shelflife.study.weights import checked_weights


def labelled_rows(
    labels: pl.Series,
    y: Any,
    times: Times,
    weights: Any,
    silence: Any,
    gap: Span,
    least_classes: int,
    usable: Mask | None = None,
) -> LabelledRows:
    """As yet without their features. A row of no weight is as good as absent.

    `least_classes` is 1 for a model that knows its classes.
    """
    has_label = labels.is_not_null().to_numpy() | (silence is not None)
    masses = None if weights is None else checked_weights(weights, has_label)
    counted = pl.Series(np.ones(len(labels), dtype=bool) if masses is None else ~has_label | (masses > 0))
    counted = counted if usable is None else counted & pl.Series(usable)
    everyone, silent, notes = timeline_of(times.columns, counted), None, tuple[str, ...]()
    without_time = int((counted & pl.Series(has_label)).sum() - has_label[everyone.rows].sum())
    if silence is not None:
        found = silenced(labels, everyone, silence, gap, is_known=least_classes == 1)
        y = labels = found.labels
        everyone, silent, notes = found.timeline, found.silent, found.notes
    timeline, unlabelled = labelled_part(everyone, labels)
    classes, codes = coded(labels, y, timeline.rows, least_classes)
    rows = LabelledRows(
        timeline=timeline,
        classes=classes,
        labels=codes,
        unlabelled=unlabelled,
        everyone=everyone if len(everyone) > len(timeline) or silent is not None else None,
        silent=silent,
        features=pl.DataFrame(),
        without_label=int(np.sum(~has_label)),
        without_time=without_time,
        notes=notes,
    )
    return rows if masses is None else rows.weighted(masses[timeline.rows])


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
    labels, labels_lacking = labels.gather(rows), labels.has_nulls()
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
            + f" If no label means another class, name it with {argument('silence')}."
            * labels_lacking
        )
    originals = np.asarray(take(y if hasattr(y, "shape") else np.asarray(y, dtype=object), rows[firsts]))
    originals = np.array(originals.tolist()) if originals.dtype.kind in "OU" else originals
    if originals.dtype.kind not in "biufU":  # dates, intervals and the like go by their text
        originals = np.array([text_of(label) for label in labels.gather(firsts)])
    order = np.argsort(originals)
    codes = labels.replace_strict(labels.gather(firsts[order]), range(len(firsts)), return_dtype=pl.Int16)
    return originals[order], codes.to_numpy()


def timeline_of(times: list[pl.Series], counted: pl.Series) -> Timeline:
    """The order of those rows that are `counted` and have a time."""
    for column in times:
        check_length(len(counted), len(column), "times")
        counted = counted & column.is_not_null()
    if not counted.any():
        raise InputError(f"No row has a label{' and a time' if times else ''}. Check the column names.")
    timeline = Timeline.of([column.filter(counted) for column in times], int(counted.sum()))
    if counted.all():
        return timeline
    return replace(timeline, rows=counted.arg_true().to_numpy().astype(np.int64)[timeline.rows])


def labelled_part(everyone: Timeline, labels: pl.Series) -> tuple[Timeline, Ints | None]:
    """The rows that have a label, and how many with none come just before each."""
    if not labels.has_nulls():
        return everyone, None
    if not len(labelled := np.flatnonzero(labels.is_not_null().to_numpy()[everyone.rows])):
        timed = everyone.unit != "rows"
        raise InputError(f"No row has a label{' and a time' * timed}. Check the column names.")
    ranks = np.arange(len(labelled))  # a span in rows counts labelled ones
    columns = (ranks,) if everyone.unit == "rows" else everyone.take(labelled).columns
    timeline = replace(everyone, rows=everyone.rows[labelled], columns=columns, ranks=ranks)
    return timeline, np.diff(labelled, prepend=-1) - 1
