"""Read a file of labels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from shelflife.cells import inference
from shelflife.cells.inference import as_text
from shelflife.cells.names import Names, folded, words_in
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import MISSING, Cells
from shelflife.data.frames import text_of
from shelflife.errors import InputError, argument
from shelflife.evaluation.costs import class_index
from shelflife.files.formats.detect import open_part
from shelflife.files.formats.sources import expand
from shelflife.files.reader import load_table
from shelflife.service.messages import MOST_ROWS, Label
from shelflife.service.registry import Registry, Served
from shelflife.service.store import log, versions

_TIME_NAME = re.compile(r"time|date|stamp|(?<![a-z])(?:at|on|ts|when|day|created|modified)(?![a-z])")
_WHOLE = re.compile(r"(-?\d+)(\.0+)?")


@dataclass(eq=False)
class _File:
    name: str
    rows: list[int]  # as an editor shows them
    clocks: list[pl.Series]  # the columns that may say when a label was given
    options: ReadOptions
    is_strict: bool  # whether the user named that column

    @cached_property
    def times(self) -> dict[str, list[Any]]:
        """Read only when labels conflict, so that an odd date refuses no other file."""
        times = {}
        for column in self.clocks:
            with suppress(*() if self.is_strict else (InputError,)):
                typed = inference.time(Cells.of(column, [(self.name, self.rows)]), self.options, stored=True)
                times[folded(column.name)] = inference.settled([column], [typed], None)[0][0].to_list()
        return times


@dataclass(eq=False, slots=True)
class _Row:
    label: Label
    file: _File = field(repr=False)
    at: int

    @property
    def place(self) -> str:
        return f"{self.file.name}, row {self.file.rows[self.at]}"


def read_labels(
    registry: Registry,
    files: list[str],
    options: ReadOptions,
    id_column: str,
    label_column: str | None = None,
    privileged: Sequence[str] = (),
    time_column: str | None = None,
    keep_last: bool = False,
) -> list[Label]:
    """One for each id that has any. Of labels that differ, the newest counts.

    Unless they are named, the label and the privileged columns are found under their names in training.
    """
    if privileged and "-" in files:
        raise InputError("With --privileged the labels are read twice, so they must be in a file.")
    if time_column and keep_last:
        raise InputError(f"Give {argument('time')} or {argument('keep_last')}, not both.")
    served, rows = registry.active(), list[_Row]()
    for path in expand(files):
        with open_part(path, options, [id_column, label_column] if label_column else [id_column]) as part:
            names, column = part.names, label_column or _label_column(part.names, served)
            if folded(id_column) == folded(column):
                raise InputError("--id and --label must name two different columns.")
            used = {"id": names.position(id_column), "label": names.position(column)}
            clocks = [names.position(time_column)] if time_column else _time_columns(names, [*used.values()])
            try:
                batches = list(part.batches(used | {str(at): at for at in clocks}))
            except InputError:  # a column that was only guessed at must not refuse the file
                if time_column or not clocks or path == "-":
                    raise
                batches, clocks = list(part.batches(used)), []
        pairs = [
            pair
            for batch in batches
            for pair in zip(*(as_text(batch.frame[name]).to_list() for name in used), strict=True)
        ]
        if not pairs:
            continue
        file = _File(
            part.file,
            [row for batch in batches for row in batch.rows],
            [pl.concat(own.frame[str(at)] for own in batches).alias(names.columns[at]) for at in clocks],
            options,
            time_column is not None,
        )
        found = [name for name in served.recipe.roles.privileged if path != "-" and names.matches(name)]
        extras: list[Any] = [None] * len(pairs)
        if wanted := privileged or found:
            table = load_table(path, options, features=wanted).frame
            spelt = {folded(name): name for name in served.recipe.roles.privileged}
            extras = table.rename({name: spelt.get(folded(name), name) for name in table.columns}).to_dicts()
        own = list(_labelled(file, pairs, extras, served, id_column))
        _spell_as_stored(registry, own, served)
        if label_column is None and folded(column) == "label" and _is_output_of_predict(names, served):
            _refuse_own_decisions(registry, [row.label for row in own], part.file)
        rows += own
    by_id = defaultdict(list)
    for row in rows:
        by_id[row.label.id].append(row)
    return [(own[-1] if keep_last or len(own) == 1 else _newest(own)).label for own in by_id.values()]


def _label_column(names: Names, served: Served) -> str:
    trained = served.recipe.roles.label or "label"
    kept = "input_label" if trained == "label" else trained  # as `predict --keep` calls it
    return next((name for name in (kept, trained, "label") if names.matches(name)), trained)


def _time_columns(names: Names, used: list[int]) -> list[int]:
    return [
        at for at, name in enumerate(names.columns) if at not in used and _TIME_NAME.search(words_in(name))
    ]


def _labelled(
    file: _File, pairs: Sequence[tuple[Any, ...]], extras: Sequence[Any], served: Served, id_column: str
) -> Iterator[_Row]:
    for at, ((name, label), extra) in enumerate(zip(pairs, extras, strict=True)):
        text = (label or "").strip()
        if text and (text in served.classes or text.lower() not in MISSING):
            known = {column: cell for column, cell in (extra or {}).items() if cell is not None}
            row = _Row(Label(name, text if text in served.classes else label, known or None), file, at)
            if not name or "\0" in name:
                raise InputError(f"{row.place} has a label but no usable {id_column!r}. Correct it.")
            yield row


def _spell_as_stored(registry: Registry, rows: list[_Row], served: Served) -> None:
    """One empty cell makes a spreadsheet or pandas write 3000 as 3000.0, in the labels or in the rows decided."""
    doubtful = [
        row for row in rows if row.label.label not in served.classes or _WHOLE.fullmatch(str(row.label.id))
    ]
    classes: dict[int, Any] = {}
    for start in range(0, len(doubtful), MOST_ROWS):
        some = doubtful[start : start + MOST_ROWS]
        with registry.database.reading() as connection:
            stored = log.current_labels(connection, {str(row.label.id) for row in some})
            unknown = [
                (row.label, _other_spelling(str(row.label.id))) for row in some if row.label.id not in stored
            ]
            stored |= log.current_labels(connection, {other for _, other in unknown}) if unknown else {}
            for version in {own.version for own in stored.values()} - classes.keys():
                classes[version] = np.array(versions.classes_of(connection, version))
        for label, other in unknown:
            label.id = other if other in stored else label.id
        for row in some:
            if row.label.label not in served.classes and (decision := stored.get(str(row.label.id))):
                own = classes[decision.version]
                try:
                    row.label.label = text_of(own[class_index(row.label.label, own)].item())
                except InputError as error:
                    raise InputError(f"{row.place}: {error} No label was stored.") from None


def _other_spelling(name: str) -> str:
    match = _WHOLE.fullmatch(name)
    return name if not match else match[1] if match[2] else f"{name}.0"


def _newest(rows: list[_Row]) -> _Row:
    """Of one id's rows: by their times, else the later file's. The order within a file says nothing."""
    for among in (rows, [row for row in rows if row.file is rows[-1].file]):
        if len({row.label.label for row in among}) == 1:
            return among[-1]
        picks = [pick for name in among[-1].file.times if (pick := _latest_by(name, among))]
        if len({pick.label.label for pick in picks}) == 1:
            return picks[0]
    last = among[-1]
    first = next(row for row in among if row.label.label != last.label.label)
    raise InputError(
        f"{first.place} gives the id {last.label.id!r:.80} the label {first.label.label!r:.60}, and row "
        f"{last.file.rows[last.at]} gives it {last.label.label!r:.60}. Nothing says which is newer, so no label was "
        f"stored. Remove one, name a column that tells with {argument('time')}, or pass {argument('keep_last')} "
        "if corrections stand below what they correct."
    )


def _latest_by(column: str, rows: list[_Row]) -> _Row | None:
    if not all(column in row.file.times for row in rows):
        return None
    times = [row.file.times[column][row.at] for row in rows]
    try:
        latest = max(times)
    except TypeError:  # a time is missing, or the files hold different kinds
        return None
    newest = [row for row, time in zip(rows, times, strict=True) if time == latest]
    return newest[-1] if len({row.label.label for row in newest}) == 1 else None


def _is_output_of_predict(names: Names, served: Served) -> bool:
    has_probabilities = all(names.matches(f"probability_{name}") for name in served.classes)
    return has_probabilities and not names.matches("decided_at")  # which `export --details` has


def _refuse_own_decisions(registry: Registry, labels: Sequence[Label], file: str) -> None:
    """Taken for the truth, they would show a model that never errs. If any differs, someone has reviewed them."""
    for start in range(0, len(labels), MOST_ROWS):
        some = {str(label.id): label.label for label in labels[start : start + MOST_ROWS]}
        with registry.database.reading() as connection:
            stored = log.find(connection, some)
        if any(row.label.lower() != str(some[name]).lower() for name, row in stored.items()):
            return
    if labels:
        raise InputError(
            f"In {file}, column 'label' holds the model's own decisions. "
            "Name the column of true classes with --label."
        )
