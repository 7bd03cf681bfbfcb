"""No news is a label too, once the gap is over."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from shelflife._support.arrays import Mask
from shelflife.data.frames import text_of
from shelflife.data.spans import Span
from shelflife.data.timeline import Timeline
from shelflife.errors import InputError, argument
from shelflife.evaluation.costs import class_index
from shelflife.history.far_times import believable


@dataclass(frozen=True, eq=False)
class Silenced:
    labels: pl.Series  # in the order given, with none for a row that is too young
    silent: Mask
    timeline: Timeline  # of the rows that are old enough
    notes: tuple[str, ...]


def silenced(
    labels: pl.Series, everyone: Timeline, silence: object, gap: Span, *, is_known: bool
) -> Silenced:
    """Young rows are left out from the first with no label, since those that have one are just the bad news."""
    label, is_null = _as_label(silence, labels, is_known), labels.is_null().to_numpy()
    mature = everyone.back(believable(everyone)[1], gap)
    waiting = np.flatnonzero(is_null[everyone.rows[mature:]])
    stop = everyone.edge_before(mature + int(waiting[0])) if len(waiting) else len(everyone)
    if not stop:
        raise InputError(
            f"No row is older than the gap of {gap}, so no silence counts yet. Give a longer history."
        )
    silent, is_young = np.zeros((2, len(labels)), dtype=bool)
    silent[everyone.rows[:stop]], is_young[everyone.rows[stop:]] = is_null[everyone.rows[:stop]], True
    notes = [
        f"{silent.sum():,} rows with no label count as {text_of(label[0])!r:.40}. "
        "That is wrong for any that were blocked, and so could bring no news." * bool(silent.any()),
        f"The newest {is_young.sum():,} rows are left out until the gap of {gap} is over."
        * bool(is_young.any()),
    ]
    filled = labels.clone().scatter(np.flatnonzero(silent), label[0]).scatter(np.flatnonzero(is_young), None)
    return Silenced(filled, silent, everyone.take(slice(stop)), tuple(filter(None, notes)))


def _as_label(silence: object, labels: pl.Series, is_known: bool) -> pl.Series:
    """In the labels' own type. Where they are all bad news, no row has this class. A model may know it."""
    seen = labels.drop_nulls().unique().sort()
    try:
        return seen.gather([class_index(silence, np.array(seen.to_list()))])
    except InputError as error:
        spelt = pl.Series([text_of(silence)])
        if labels.dtype == pl.Boolean:
            new = spelt.str.to_lowercase().replace_strict(
                ["true", "1", "false", "0"], [True, True, False, False], default=None
            )
        else:
            new = spelt.cast(labels.dtype, strict=False)
        if not (is_known or len(seen) == 1) or new.has_nulls():
            raise InputError(
                f"{argument('silence')} names no class. {error} If no row has it yet, label one row so."
            ) from None
        return new
