"""Read files into one typed table."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from shelflife._support.forks import require_polars
from shelflife.cells import inference
from shelflife.cells.labels import read_labels
from shelflife.cells.left_out import LeftOut
from shelflife.cells.names import Names
from shelflife.cells.number_dates import as_dates, read_as_dates_note
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import Cells, Places, nothing, trimmed
from shelflife.cells.zones import in_local_zone, offsets_of, zone_of
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError, argument, listing
from shelflife.files.formats.detect import open_part
from shelflife.files.formats.part import Batch, Part
from shelflife.files.formats.sources import Source, expand
from shelflife.files.streaming import stream_table

__all__ = ["load_table", "read_table", "stream_table"]

ColumnNames = str | int | Iterable[str | int]
_CELLS_WORTH_THREADS = 50_000


def read_table(
    source: Source,
    *,
    label: str | None = None,
    time: ColumnNames | None = None,
    categorical: ColumnNames = (),
    ignore: ColumnNames = (),
    features: ColumnNames | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header: bool = True,
) -> pl.DataFrame:
    """Read CSV, TSV, Parquet, xlsx or JSON Lines into numbers, datetimes and text. Missing values are null.

    The content decides the format, which may be gzipped. Column names match whatever their letter case and
    outer spaces.

    Parameters
    ----------
    source : str, path-like or sequence of them
        A file, "-" for standard input, or a glob. Several files make one table.
    label : str, default=None
        The column of classes. They stay as written, or become integers if all are.
    time : str, int or sequence of them, default=None
        The columns of times, which must hold dates or numbers. Numbers such as 20240131 become dates.
    categorical : str, int or sequence of them, default=()
        Columns to read as text, in which only an empty cell is missing.
    ignore : str, int or sequence of them, default=()
        Columns to leave out. Their values are not checked.
    features : str, int or sequence of them, default=None
        The only columns to read, besides `label` and `time`. None reads all.
    sheet : str or int, default=None
        A workbook's sheet, by name or by position from 1. None takes the one that has the named columns.
    encoding : str, default=None
        Any Python codec. None chooses among UTF-8, UTF-16 and Windows-1252.
    separator : str, default=None
        One character, or "tab". None chooses among commas, semicolons, tabs, bars and spaces.
    decimal : {".", ","}, default=None
        The decimal mark. None works it out from the cells.
    date_format : str, default=None
        A `strftime` format such as "%d/%m/%Y", which a time of day may follow. None works it out from the cells.
    header : bool, default=True
        If False, the first row is data, and the columns are called "1", "2" and so on.

    Returns
    -------
    polars.DataFrame
        The table under the file's own column names. Rows with no label or time are still in it.

    Raises
    ------
    InputError
        If a file has a fault, or can be read in two ways. The message names the cell and the way out.

    Warns
    -----
    UserWarning
        For each thing that was skipped or put right, such as a title above the header.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "payments.csv")
    ...     _ = path.write_text("Day;Amount;Label\\n31.01.2024;1.234,50;ok\\n")
    ...     read_table(path, label="label", time="day").row(0)
    (datetime.datetime(2024, 1, 31, 0, 0), 1234.5, 'ok')
    """
    options = ReadOptions(sheet, encoding, separator, decimal, date_format, header)
    table = load_table(
        source, options, label=label, time=time, categorical=categorical, ignore=ignore, features=features
    )
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.frame


def load_table(
    source: Source,
    options: ReadOptions,
    *,
    label: str | None = None,
    time: ColumnNames | None = (),
    categorical: ColumnNames = (),
    ignore: ColumnNames = (),
    features: ColumnNames | None = None,
    keep: ColumnNames = (),
) -> TypedTable:
    """`read_table` with its account of the reading. Columns in `keep` must exist and survive `features`."""
    require_polars("Reading a file")
    chosen = None if features is None else _listed(features)
    request = _Request(
        _listed(label), _listed(time), _listed(categorical), _listed(ignore), _listed(keep), chosen
    )
    files: list[_File] = []
    left_out: dict[str, LeftOut] = {}
    notes: list[str] = []
    for path in expand(source):
        with open_part(path, options, request.names) as part:
            positions = request.positions(part, left_out)
            if files:
                positions = _as_in(files[0], part, positions)
            files.append(_File(part, positions, [batch for batch in part.whole(positions) if batch.rows]))
        left_out |= part.left_out
        notes += part.notes
    if not any(file.batches for file in files):
        raise InputError(f"{files[0].part.file} has column names but no rows. Export it again with its data.")
    typing = _TypeInference(options, request, files[0])
    frame = typing.table([file for file in files if file.batches])
    return TypedTable(frame, typing.spellings, left_out, tuple(dict.fromkeys(notes + typing.notes)))


def _listed(names: ColumnNames | None) -> list[str]:
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]


@dataclass(frozen=True)
class _Request:
    """The columns that the user named, as typed."""

    label: list[str]
    time: list[str]
    categorical: list[str]
    ignore: list[str]
    keep: list[str]
    features: list[str] | None

    @property
    def needed(self) -> list[str]:
        return [*self.label, *self.time, *self.keep]

    @property
    def names(self) -> list[str]:
        return [*self.needed, *self.categorical, *self.ignore, *(self.features or ())]

    def positions(self, part: Part, left_out: dict[str, LeftOut]) -> dict[str, int]:
        """The file's columns to read. Those passed over are entered in `left_out`."""
        names = part.names
        needed = {names.position(name) for name in self.needed}
        features = {names.position(name) for name in self.features or ()}
        ignored: set[int] = set()
        for name in self.categorical:
            names.position(name)
        for name in self.ignore:  # a name that an earlier file had need not be in this one
            known = names.matches(name) or Names(list(left_out)).matches(name) or part.left_out.get(name)
            ignored.update(names.matches(name) if known else [names.position(name)])
        if clash := sorted(ignored & needed):
            raise InputError(
                f"Column {names.columns[clash[0]]!r} is needed, so take it out of {argument('ignore')}."
            )
        positions = {}
        for position, name in enumerate(names.columns):
            if position in ignored:
                left_out[name] = LeftOut.IGNORED
            elif name and self.features is not None and position not in needed | features:
                left_out[name] = LeftOut.NOT_CHOSEN
            elif name:
                positions[name] = names.position(name)
        if not positions:
            raise InputError(
                f"No column of {part.file} is left to read. Check {argument('ignore')} and {argument('features')}."
            )
        return positions


@dataclass(frozen=True)
class _File:
    part: Part
    positions: dict[str, int]
    batches: list[Batch]

    def dialect(self) -> object:
        return type(self.part), self.part.separator, self.batches[0].frame.dtypes


def _as_in(first: _File, part: Part, positions: Mapping[str, int]) -> dict[str, int]:
    """A later file's columns, under the names and in the order of the first file's."""
    matched = {name: part.names.position(name) for name in first.positions}
    used = set(matched.values())
    if extra := [name for name, position in positions.items() if position not in used]:
        raise InputError(
            f"{part.file} has {listing(extra)}, which {first.part.file} lacks. "
            f"Give all files the same columns, or choose those to read with {argument('features')}."
        )
    return matched


class _TypeInference:
    """Turns the raw cells of all files into one typed frame."""

    def __init__(self, options: ReadOptions, request: _Request, first: _File) -> None:
        names = first.part.names
        self._options = options
        self._label, self._time, self._categorical = (
            {names.columns[names.position(name)] for name in asked}
            for asked in (request.label, request.time, request.categorical)
        )
        if both := self._label & self._time:
            raise InputError(
                f"Column {listing(both)} cannot be both {argument('label')} and {argument('time')}."
            )
        self._na_is_missing = False
        self.spellings: dict[str, str] = {}
        self.notes: list[str] = []

    def table(self, files: Sequence[_File]) -> pl.DataFrame:
        # Files saved alike are read as one, so that one day's file can settle the dates of another.
        runs = [list(run) for _, run in groupby(files, _File.dialect)]
        places = _places(files)
        pieces = [self._run(run) for run in runs]
        firsts = [run[0].part.file for run in runs]
        whole = (
            _joined(column, firsts, mixed=column[0].name in self._label)
            for column in zip(*pieces, strict=True)
        )
        return pl.DataFrame([self._finished(Cells.of(values, places)).alias(values.name) for values in whole])

    def _run(self, files: Sequence[_File]) -> list[pl.Series]:
        places = _places(files)
        raw = pl.concat([batch.frame for file in files for batch in file.batches], rechunk=False)
        stored = {name for f in files for name, at in f.positions.items() if at in f.part.stored_numbers}
        for file in files:
            file.batches.clear()
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            # Polars compiles its patterns anew in each new thread, which takes longer than typing a small table.
            each = pool.map if raw.height * raw.width > _CELLS_WORTH_THREADS else map
            typed = list(each(lambda text: self._typed(Cells.of(text, places), text.name in stored), raw))
        finished, spellings = inference.settled(raw.get_columns(), typed, files[0].part.separator)
        self.notes += [column.note for column in typed if column.note]
        self.spellings = spellings | self.spellings
        return finished

    def _typed(self, cells: Cells, stored: bool) -> inference.Typed:
        if cells.name in self._time:
            return inference.time(cells, self._options, stored=stored)
        if cells.name in self._categorical:
            return inference.Typed(inference.verbatim(cells))
        if cells.name in self._label:
            integers = cells.values.dtype.is_integer()
            return inference.Typed(cells.values if integers else inference.as_text(cells.values))
        typed = inference.feature(cells, self._options, stored=stored)
        has_markers = typed.readings and typed.values.null_count() > cells.values.null_count()
        if has_markers and "NA" in trimmed(cells.values.filter(typed.values.is_null())):
            self._na_is_missing = True  # only ever set, since columns are typed in several threads
        return typed

    def _finished(self, cells: Cells) -> pl.Series:
        values = cells.values
        if cells.name in self._label - self._categorical and values.dtype == pl.String:
            values, notes = read_labels(cells, na_is_missing=self._na_is_missing)
            self.notes += notes
        elif cells.name in self._time and values.dtype.is_numeric():
            if values.dtype.is_float() and (endless := values.is_infinite()).any():
                raise cells.fault(endless.arg_true()[0], "is not a time. Correct or empty the cell.")
            values = as_dates(values.alias(cells.name))
            if values.dtype.is_temporal():
                self.notes.append(read_as_dates_note(cells.name, cells.values, values))
        return values.cast(pl.Float64) if values.dtype == pl.Null else values


def _places(files: Sequence[_File]) -> Places:
    return [(file.part.file, batch.rows) for file in files for batch in file.batches]


def _joined(pieces: Sequence[pl.Series], files: Sequence[str], *, mixed: bool) -> pl.Series:
    """One column from files that were saved in different ways."""
    if len(pieces) == 1:
        return pieces[0]
    kinds = {_kind(piece): file for piece, file in zip(pieces, files, strict=True) if piece.count()}
    if len(kinds) > 1 and not mixed:
        found = " but ".join(f"{kind} in {file}" for kind, file in kinds.items())
        raise InputError(
            f"Column {pieces[0].name!r} holds {found}. Make them agree, or name it with {argument('categorical')}."
        )
    if all(map(zone_of, filled := [piece for piece in pieces if piece.count()])) and filled:
        instants = pl.concat(piece.cast(pl.Datetime("us", "UTC")) for piece in pieces)
        return in_local_zone(instants, pl.concat(map(offsets_of, pieces)), zone_of(filled[0]))
    frames = [(piece if piece.count() else nothing(piece)).to_frame() for piece in pieces]
    return pl.concat(frames, how="vertical_relaxed").to_series()


def _kind(values: pl.Series) -> str:
    if isinstance(values.dtype, pl.Datetime):
        return "times with UTC offsets" if values.dtype.time_zone else "dates"
    return "numbers" if values.dtype.is_numeric() else "text"
