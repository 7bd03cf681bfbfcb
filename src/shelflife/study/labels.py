"""The user's labels, checked and numbered."""

from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Ints
from shelflife.data.frames import as_series, check_length, take, text_of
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


def coded(labels: pl.Series, y: Any, rows: Ints) -> tuple[Array, Ints]:
    """The classes in the user's own type, sorted, and the class of each of `rows`."""
    labels = labels.gather(rows)
    firsts = labels.arg_unique().to_numpy()
    if len(firsts) > MAX_CLASSES:
        raise InputError(
            f"The label has {len(firsts):,} different values, such as {listing(labels[firsts[:3]])}, and the "
            f"limit is {MAX_CLASSES} classes. Choose the column that holds the class, or merge rare classes."
        )
    if len(firsts) < 2:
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
