"""The labelled rows that a recipe is applied to."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.data.derived import Derived
from shelflife.data.timeline import Timeline
from shelflife.history.findings import Finding


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledRows:
    """`timeline`, `labels`, `weights`, `sampling` and `unlabelled` are for the usable rows, in time order.

    All else has every row, in the order given.
    """

    timeline: Timeline
    classes: Array
    labels: Ints
    weights: Floats | None = None  # how many rows each one stands for, unless that is one
    sampling: Floats | None = None  # the factor in those that makes up for rows with no label
    unlabelled: Ints | None = None  # how many rows with no label come just before each
    everyone: Timeline | None = None  # with the rows that have no label, until those are accounted for
    whole: Timeline | None = None  # the same, if no weight could account for them
    silent: Mask | None = None  # the label is only that no news came
    features: pl.DataFrame
    own_cells: list[Any] | None = (
        None  # the same columns in the user's library, for an estimator that reads those
    )
    amounts: pl.Series | None = None
    groups: pl.Series | None = None
    correcting_groups: pl.Series | None = None
    privileged: pl.DataFrame | None = None
    timed_by_clock: Mask | None = None  # rows that stated no time, and so were decided without one
    derivable: Derived | None = None  # in a first table: all that may be derived from its time
    without_label: int = 0
    without_time: int = 0
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    def take(self, kept: Ints | slice) -> Self:
        ordered = {name: getattr(self, name) for name in ("labels", "weights", "sampling", "unlabelled")}
        taken = {name: own[kept] for name, own in ordered.items() if own is not None}
        return replace(self, timeline=self.timeline.take(kept), **taken)

    def weighted(self, weights: Floats) -> Self:
        """A span in rows then counts the rows that these stand for."""
        if np.allclose(weights, 1):
            return replace(self, weights=None)
        ranks = np.round(weights.cumsum() - weights).astype(np.int64)
        return replace(self, weights=weights, timeline=replace(self.timeline, ranks=ranks))

    @property
    def passed_over(self) -> int:
        """How many rows with no label lie among those with one, unless weights make up for them."""
        return 0 if self.unlabelled is None or self.weights is not None else int(self.unlabelled[1:].sum())

    @property
    def class_totals(self) -> Floats:
        return np.bincount(self.labels, self.weights, len(self.classes)).astype(np.float64)

    def absent_classes(self) -> list[Any]:
        return list(self.classes[np.bincount(self.labels, minlength=len(self.classes)) == 0].tolist())

    def with_finding(self, finding: Finding) -> Self:
        return replace(self, findings=(*self.findings, finding))
