"""Read a table of any size in batches, typed as a trained model's schema says."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import polars as pl

from shelflife.cells.dates import parse_dates
from shelflife.cells.inference import as_text
from shelflife.cells.known import TYPES, KnownColumn, read_pointed, survey_pointed
from shelflife.cells.names import Names
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import Cells, sample
from shelflife.cells.readings import Readings
from shelflife.data.column import Column
from shelflife.data.schema import Schema
from shelflife.errors import InputError
from shelflife.files.formats.detect import open_part
from shelflife.files.formats.grid import Grid
from shelflife.files.formats.part import Batch, Part
from shelflife.files.formats.sources import Source, expand

AS_SPELT = "\0"


def stream_table(
    source: Source,
    options: ReadOptions,
    schema: Schema,
    keep: Sequence[str] = (),
    time: Sequence[Column] = (),
    others: Sequence[Column] = (),
) -> Iterator[pl.DataFrame]:
    """Every data row in order: the schema's columns, then the `keep` columns as the file spells them.

    Numbers are floats, dates are on their column's clock and categories are text as it stands. A `keep` column
    that is also in the schema appears once, typed. Each file is checked to its end before its first batch,
    which is empty if it has only a header.

    The `time` columns and any `others` follow the schema's, in a file that has them. If one is kept, its name starts
    with `AS_SPELT`.
    """
    features = Names(schema.names)
    extra = [name for name in keep if not features.matches(name)]
    kept: list[str] | None = None
    for path in expand(source):
        with open_part(path, options, [*schema.names, *extra]) as part:
            names, more = part.names, [own for own in others if part.names.matches(own.name)]
            timed = replace(schema, columns=(*schema.columns, *_times_in(part, time, options), *more))
            if kept is None:
                kept = [names.columns[names.position(name)] for name in extra]
            positions = _feature_positions(part, timed)
            typed = {at: name for name, at in positions.items()}
            twice = {name: typed[at] for name in kept if (at := names.position(name)) in typed}
            positions |= {name: names.position(name) for name in kept if name not in twice}
            known = _survey(part, positions, options, timed)
            frames = (batch.frame for batch in part.batches(positions))
            no_rows = pl.DataFrame(schema=dict.fromkeys(positions, pl.String))
            for frame in chain([next(frames, no_rows)], frames):
                yield pl.DataFrame(
                    _typed(frame, known, timed)
                    + [_verbatim(frame[own].alias("")).alias(AS_SPELT + name) for name, own in twice.items()]
                )


def _times_in(part: Part, time: Sequence[Column], options: ReadOptions) -> Sequence[Column]:
    """Dates such as 20240131, or seconds since 1970, are read as numbers, unless the user's format fits them."""
    if not time or not all(part.names.matches(column.name) for column in time):
        return ()
    if len(time) == 1:
        batches = part.batches({"time": part.names.position(time[0].name)})
        cells = next((batch.frame["time"].drop_nulls().head(100) for batch in batches), pl.Series())
        if (
            options.date_format
            and cells.dtype == pl.String
            and parse_dates(cells, options.date_format).count()
        ):
            return time
        if (
            not cells.dtype.is_temporal()
            and cells.cast(pl.String).cast(pl.Float64, strict=False).count() > len(cells) / 2
        ):
            return [Column(time[0].name, "number")]
    return time


def _typed(frame: pl.DataFrame, known: dict[str, KnownColumn], schema: Schema) -> list[pl.Series]:
    pointed = read_pointed(frame, known)

    def typed(name: str, raw: pl.Series) -> pl.Series:
        if name not in known:
            return _verbatim(raw)
        return pointed[name] if name in pointed else known[name].read(raw, schema.by_name[name].zone)

    return [typed(raw.name, raw.alias("")).alias(raw.name) for raw in frame]


def _verbatim(raw: pl.Series) -> pl.Series:
    return as_text(raw).replace("", None)


def _feature_positions(part: Part, schema: Schema) -> dict[str, int]:
    names = part.names
    if schema.named:
        return dict(zip(schema.names, names.positions(schema.names), strict=True))
    positions = schema.positions(names) or [position for position, name in enumerate(names.columns) if name]
    if len(positions) != len(schema.names):
        raise InputError(
            f"{part.file} has {len(positions)} columns, but the model was trained on {len(schema.names)} "
            "without names. Give just those, in the same order."
        )
    return dict(zip(schema.names, positions, strict=True))


def _survey(
    part: Part, positions: dict[str, int], options: ReadOptions, schema: Schema
) -> dict[str, KnownColumn]:
    """Read the file once to find its faults, and the one spelling of each column."""
    readers = {
        c.name: KnownColumn(c.kind, c.spelling, options, stored=positions[c.name] in part.stored_numbers)
        for c in schema.columns
        if c.kind != "category"
    }
    for batch in part.batches(positions):
        done = survey_pointed(batch.frame, readers)
        for name in (name for name in schema.names if name not in done):
            cells = Cells.of(batch.frame[name], [(part.file, batch.rows)])
            if name in readers:
                readers[name].survey(cells)
            elif cells.values.dtype == pl.String:
                cells.check_lengths()
    proven = {reader.readings.proven for reader in readers.values()}
    if any(reader.readings.doubt for reader in readers.values()):
        proven |= _proven_elsewhere(part, {positions[name] for name in schema.names}, options)
    for reader in readers.values():
        reader.settle(proven, part.separator)
    return readers


def _proven_elsewhere(part: Part, used: set[int], options: ReadOptions) -> set[str | None]:
    """Spellings shown by columns that the model does not use, such as the time. They outweigh training's."""
    others = {str(at): at for at, name in enumerate(part.names.columns) if name and at not in used}
    if not others or not isinstance(part, Grid):
        return set()
    alive = [
        (name, Readings(kind, options, at in part.stored_numbers))
        for name, at in others.items()
        for kind in TYPES
    ]

    def still_fits(text: pl.Series, readings: Readings, batch: Batch) -> bool:
        with suppress(InputError):  # a fault in such a column is of no account
            some = sample(text)
            return some.is_empty() or bool(readings.narrow(Cells.of(text, [(part.file, batch.rows)]), some))
        return False

    for batch in part.batches(others):
        alive = [
            (name, readings) for name, readings in alive if still_fits(batch.frame[name], readings, batch)
        ]
    return {readings.proven for _, readings in alive}
