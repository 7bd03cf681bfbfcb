"""With no time named, the row order stands for it, unless the rows were plainly sorted by something else."""

from dataclasses import replace

import numpy as np
import polars as pl

from shelflife.errors import InputError, argument
from shelflife.history.findings import Finding
from shelflife.history.sort_order import is_sorted_by_label, sort_key
from shelflife.study.rows import LabelledRows


def checked_order(rows: LabelledRows, features: pl.DataFrame, *, named: bool, seed: int) -> LabelledRows:
    key = sort_key(features, rows.timeline.rows, rows.labels)
    if key and named and features[key].dtype.is_numeric():
        raise InputError(
            f"The rows are sorted by {key!r}, and no time was named, so that order would pass for time. If it is "
            f"time, give {argument('time', key)}. If not, name the real time, or shuffle the rows."
        )
    if not (key or is_sorted_by_label(rows.labels)):
        return rows
    message = (
        f"The rows are sorted by {repr(key) if key else 'the label'}, and no time was named. They were shuffled, "
        f"so nothing here speaks of change over time. If their order is time, give it as {argument('time')}."
    )
    return shuffled(rows, Finding("sorted_rows", "critical", message, columns=(key,) if key else ()), seed)


def shuffled(rows: LabelledRows, finding: Finding, seed: int) -> LabelledRows:
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(rows.labels))
    timeline = replace(rows.timeline, rows=rows.timeline.rows[order])
    everyone = rows.everyone and replace(rows.everyone, rows=rng.permutation(rows.everyone.rows))
    mixed = replace(rows.take(order), timeline=timeline, unlabelled=None, everyone=everyone)
    return mixed.with_finding(finding)
