"""Join the history to the stored rows. It may hold some of them too, and none must count twice."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from shelflife.service.registry import Served
from shelflife.service.retraining.rows import LoggedRows

_DISTINCT = 0.99  # of rows with no time, for a repeat not to be chance


def joined_once(history: LoggedRows | None, stored: Sequence[LoggedRows], served: Served) -> LoggedRows:
    """A row that is in both has its stored label, which may be a correction."""
    if history is None or not stored:
        return LoggedRows.join([history] if history else stored)
    times, is_timed = history.facts["time"], all(own.facts["time"].count() for own in (history, *stored))
    if is_timed and all(own.facts["time"].min() > times.max() for own in stored):  # type: ignore[operator]
        return LoggedRows.join([history, *stored])
    past = _keys([history], served, is_timed)
    if not is_timed and past["row"].is_unique().mean() < _DISTINCT:  # type: ignore[operator]
        return LoggedRows.join([history, *stored])
    logged = _keys(stored, served, is_timed).with_columns(pl.concat([own.facts["seq"] for own in stored]))
    seqs = past.join(logged, on=["row", "copy"], how="left", maintain_order="left")["seq"]
    # Rows that the model had from the history before they were decided are no test of it.
    if is_timed:
        is_learnt = (times <= served.original.data.end) | (times < served.model.data.end)
    else:
        is_learnt = pl.int_range(len(history), eager=True) < served.original.data.rows
    learnt = pl.col("seq").is_in(seqs.filter(is_learnt & (seqs > served.seen_through)).implode())
    as_history = pl.when(learnt).then(0).otherwise(pl.col("seq", "arrival")).name.keep()
    stored = [replace(own, facts=own.facts.with_columns(as_history)) for own in stored]
    rest = history.where(seqs.is_null().to_numpy())
    return LoggedRows.join([rest, *stored] if len(rest) else stored)


def _keys(parts: Sequence[LoggedRows], served: Served, is_timed: bool) -> pl.DataFrame:
    """A hash of each `row`, and which `copy` of it this is."""
    hashes = []
    for part in parts:
        cells = [own.series(part.table[own.name]) for own in served.recipe.schema.columns]
        cells += [part.facts["time"]] * is_timed
        # A stored date has been a float, and may be a microsecond off.
        cells = [own.dt.round("1ms").dt.epoch("ms") if own.dtype.is_temporal() else own for own in cells]
        hashes.append(pl.DataFrame({str(at): own for at, own in enumerate(cells)}).hash_rows())
    return pl.DataFrame({"row": pl.concat(hashes)}).with_columns(copy=pl.int_range(pl.len()).over("row"))
