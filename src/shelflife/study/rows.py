"""The labelled rows that a recipe is applied to."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from shelflife._support.arrays import Array, Ints
from shelflife.data.timeline import Timeline


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledRows:
    """`timeline` and `labels` hold the usable rows, in time order. All else has every row, in the order given."""

    timeline: Timeline
    classes: Array
    labels: Ints
    features: pl.DataFrame
    own_cells: list[Any] | None = (
        None  # the same columns in the user's library, for an estimator that reads those
    )
    amounts: pl.Series | None = None
    groups: pl.Series | None = None
    correcting_groups: pl.Series | None = None
    privileged: pl.DataFrame | None = None
    without_label: int = 0
    without_time: int = 0
    notes: tuple[str, ...] = ()
