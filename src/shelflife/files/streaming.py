"""Read a table of any size in batches, typed as a trained model's schema says."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

import polars as pl

from shelflife.cells.inference import TEXT_TYPES, as_text, standard
from shelflife.cells.names import Names
from shelflife.cells.numerals import percent_signs
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import (
    ALWAYS_MISSING,
    Cells,
    category_key,
    first,
    is_missing,
    nothing,
    respelt,
    sample,
    trimmed,
)
from shelflife.cells.readings import Readings
from shelflife.data.schema import Column, Schema
from shelflife.errors import InputError
from shelflife.files.formats.detect import open_part
from shelflife.files.formats.grid import Grid
from shelflife.files.formats.part import Batch, Part
from shelflife.files.formats.sources import Source, expand

_TYPES: dict[Literal["number", "date"], pl.DataType] = {"number": pl.Float64(), "date": pl.Datetime("us")}


def stream_table(
    source: Source, options: ReadOptions, schema: Schema, keep: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """Every data row in order: the schema's columns, then the `keep` columns as the file spells them.

    Numbers are floats, dates are datetimes in UTC and categories are text. A `keep` column that is
    also in the schema appears once, typed. Each file is checked to its end before its first batch.
    """
    paths, empty = expand(source), True
    features = Names(schema.names)
    extra = [name for name in keep if not features.matches(name)]
    kept: list[str] | None = None
    for path in paths:
        with open_part(path, options, [*schema.names, *extra]) as part:
            names = part.names
            if kept is None:
                kept = [names.columns[names.position(name)] for name in extra]
            positions = _feature_positions(part, schema) | {name: names.position(name) for name in kept}
            converters = {
                name: reader.read for name, reader in _survey(part, positions, options, schema).items()
            }
            for batch in part.batches(positions):
                empty = empty and batch.frame.is_empty()
                yield pl.DataFrame(
                    [
                        converters.get(raw.name, _verbatim)(raw.alias("")).alias(raw.name)
                        for raw in batch.frame
                    ]
                )
    if empty:
        raise InputError(f"{part.file} has column names but no rows. Export it again with its data.")


def _verbatim(raw: pl.Series) -> pl.Series:
    return as_text(raw).replace("", None)


def _feature_positions(part: Part, schema: Schema) -> dict[str, int]:
    names = part.names
    if not schema.named and not all(map(names.matches, schema.names)):  # trained on an array
        named = [position for position, name in enumerate(names.columns) if name]
        if len(named) != len(schema.names):
            raise InputError(
                f"{part.file} has {len(named)} columns, but the model was trained on {len(schema.names)} "
                "without names. Give just those, in the same order."
            )
        return dict(zip(schema.names, named, strict=True))
    return {name: names.position(name) for name in schema.names}


class _ColumnReader:
    """Reads one of the schema's columns, once `survey` has seen all of it."""

    def __init__(self, column: Column, options: ReadOptions, *, stored: bool) -> None:
        self.column = column
        trained = (column.spelling or "").removesuffix("%") or None
        self.readings = None if column.kind == "category" else Readings(column.kind, options, stored, trained)
        self.spelling: str | None = None

    def survey(self, cells: Cells) -> None:
        values, kind = cells.values, self.column.kind
        if values.dtype in TEXT_TYPES:
            cells = cells.holding(values.cast(pl.String))
            if not self.readings:
                cells.check_lengths()
            elif len(some := sample(cells.values)) and not self.readings.narrow(cells, some):
                raise self.readings.misfit(cells)
        elif (
            self.readings and values.count() and (values.dtype in (pl.Date, pl.Datetime)) != (kind == "date")
        ):
            raise cells.fault(first(values.is_not_null()), f"is not a {kind}, as it was in training.")
        if kind == "number":
            self._check_percent(cells)

    def _check_percent(self, cells: Cells) -> None:
        """9.1% reads as 0.091, which is a hundred times off if the other file meant the same by 9.1."""
        had_signs = (self.column.spelling or "").endswith("%")
        if cells.values.dtype == pl.String and percent_signs(cells.values).any():
            if not had_signs:
                problem = (
                    "has a percent sign, and the training file had none. Write the number as it was there."
                )
                raise cells.fault(first(percent_signs(cells.values)), problem)
        elif had_signs:
            numbers = cells.values.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False).abs()
            if (numbers > 1).sum() > numbers.count() / 2:
                problem = (
                    "has no percent sign, and the training file had. Add it, or write shares such as 0.091."
                )
                raise cells.fault(first(numbers > 1), problem)

    def read(self, raw: pl.Series) -> pl.Series:
        if not self.readings:
            return self._categories(as_text(raw))
        dtype = _TYPES[self.readings.kind]
        if raw.dtype not in TEXT_TYPES:
            return standard(raw).cast(dtype)
        if self.spelling is None:
            return nothing(raw).cast(dtype)
        return self.readings.parse(raw.cast(pl.String), self.spelling).cast(dtype)

    def _categories(self, text: pl.Series) -> pl.Series:
        """Each cell as training spelt it: 3.0 for 3, or TRUE for true, is the same category."""
        known = pl.Series(self.column.categories, dtype=pl.String)
        keys = _canonical(known)
        distinct = text.unique()
        cleaned = trimmed(distinct)
        alike = _canonical(cleaned).replace_strict(
            keys.filter(keys.is_unique()),
            known.filter(keys.is_unique()),
            default=None,
            return_dtype=pl.String,
        )
        missing = is_missing(cleaned, ALWAYS_MISSING) | (cleaned == "NA")
        names = alike.fill_null(cleaned.set(missing, None))
        for exact in (cleaned, distinct):
            names = exact.zip_with(exact.is_in(self.column.categories).fill_null(False), names)
        return respelt(text, distinct, names)


def _canonical(text: pl.Series) -> pl.Series:
    text = category_key(trimmed(text))
    text = text.str.replace(r"^(-?(?:0|[1-9][0-9]*)),([0-9]{1,2}|[0-9]{4,})$", "${1}.${2}")
    return text.str.replace(r"^(-?(?:0|[1-9][0-9]*))(?:\.0+|(\.[0-9]*[1-9])0+)$", "${1}${2}")


def _survey(
    part: Part, positions: dict[str, int], options: ReadOptions, schema: Schema
) -> dict[str, _ColumnReader]:
    """Read the file once to find its faults, and the one spelling of each column."""
    readers = {
        column.name: _ColumnReader(column, options, stored=positions[column.name] in part.stored_numbers)
        for column in schema.columns
    }
    for batch in part.batches(positions):
        for name, reader in readers.items():
            reader.survey(Cells.of(batch.frame[name], [(part.file, batch.rows)]))
    surveyed = [reader.readings for reader in readers.values() if reader.readings]
    proven = {readings.proven for readings in surveyed}
    if any(readings.doubt for readings in surveyed):
        proven |= _proven_elsewhere(part, {positions[name] for name in readers}, options)
    for reader in readers.values():
        if reader.readings and reader.readings.fitting:
            reader.spelling = reader.readings.settle(proven, part.separator)
    return readers


def _proven_elsewhere(part: Part, used: set[int], options: ReadOptions) -> set[str | None]:
    """Spellings shown by columns that the model does not use, such as the time. They outweigh training's."""
    others = {str(at): at for at, name in enumerate(part.names.columns) if name and at not in used}
    if not others or not isinstance(part, Grid):
        return set()
    alive = [
        (name, Readings(kind, options, at in part.stored_numbers))
        for name, at in others.items()
        for kind in _TYPES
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
