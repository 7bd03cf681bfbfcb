"""How SQL reads a model's columns, alike in SQLite, PostgreSQL and DuckDB."""

from collections.abc import Sequence
from contextlib import suppress
from textwrap import dedent

from shelflife.cells.zones import clock_name
from shelflife.data.column import Column
from shelflife.data.derived import CYCLES
from shelflife.errors import InputError
from shelflife.learners.arithmetic import folded, ignores_case


def _whole(number: str, divisor: int) -> str:
    """DuckDB's division of whole numbers keeps the fraction."""
    return f"({number} - {number} % {divisor}) / {divisor}"


_DAY_NUMBER = (  # since 1970
    f"365 * y + {_whole('y', 4)} - {_whole('y', 100)} + {_whole('y', 400)} + {_whole('(153 * m + 2)', 5)} + d - 719469"
)


def is_among(text: str, column: Column, names: Sequence[str]) -> str:
    """A table may hold a code as a float, a truth as a number, or a word in another case."""
    spellings = dict.fromkeys(
        own for name in names for own in _spellings(name) if column.category(own) == name
    )
    if ignores_case(column):
        text, spellings = f"LOWER(TRIM({text}))", dict.fromkeys(map(folded, spellings))
    return f"{text} IN ({', '.join(map(enclosed, spellings))})"


def _spellings(name: str) -> list[str]:
    with suppress(ValueError, OverflowError):
        number = float({"true": "1", "false": "0"}.get(name.lower(), name))
        truths = {0: ["false"], 1: ["true"]}.get(int(number), [])
        return [name, *(f"{number:.{places}f}" for places in range(3)), *truths]
    return [name, f"{name} 00:00:00"] if name[:4].isdigit() else [name]


def enclosed(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot spell {text!r:.60}, which holds a NUL. Rename it and train again.")
    return mark + text.replace(mark, 2 * mark) + mark


def clock_note(columns: Sequence[Column]) -> str:
    """A line for the header. The databases share no way to convert a time."""
    clocks = {clock_name(column.zone) for column in columns if column.measure or column.kind == "date"}
    note = f"-- Give dates in {' or '.join(sorted(clocks))}, as in training. Their offsets are ignored.\n"
    return note if clocks else ""


def read(column: Column) -> str:
    cell = _cell(column.name)
    if column.measure:
        return _derived(column)
    if column.kind == "number":
        return f"CAST({cell} AS DOUBLE PRECISION)"
    return f"CAST({cell} AS TEXT)" if column.kind == "category" else _days(cell)


def _cell(name: str) -> str:
    return "given." + enclosed(name, '"')


def _derived(column: Column) -> str:
    cells = list(map(_cell, column.time))
    moment = cells[0] if len(cells) == 1 else _in_iso(*cells)
    if column.measure in ("days earlier", "days later"):
        ends = _days(moment), _days(_cell(column.name))
        return f"({' - '.join(ends if column.measure == 'days earlier' else reversed(ends))})"
    if column.measure == "hour":
        return _from_parts(moment, f"{_part(12)} + {_part(15)} / CAST(60 AS DOUBLE PRECISION)")
    place = "(m + 2) % 12" if column.measure == "month" else f"({_DAY_NUMBER} + 700003) % 7"
    names = " ".join(f"WHEN {at} THEN '{name}'" for at, name in enumerate(column.categories))
    return _from_parts(moment, f"CASE {place} {names} END")


def _in_iso(year: str, month: str, day: str = "1", hour: str = "0") -> str:
    """A month may be a number or an English name."""

    def padded(number: str) -> str:
        return f"SUBSTR(CAST(100 + CAST({number} AS INTEGER) AS TEXT), 2)"

    spelt = f"LOWER(SUBSTR(TRIM(CAST({month} AS TEXT)), 1, 3))"
    named = " ".join(f"WHEN '{name[:3].lower()}' THEN '{at}'" for at, name in enumerate(CYCLES["month"], 1))
    number = f"CASE {spelt} {named} ELSE CAST({month} AS TEXT) END"
    date = " || '-' || ".join([f"CAST(CAST({year} AS INTEGER) AS TEXT)", padded(number), padded(day)])
    return f"({date} || ' ' || {padded(hour)})"


def _days(cell: str) -> str:
    return _from_parts(cell, f"{_DAY_NUMBER} + seconds / 86400")


def _part(start: int, size: int = 2) -> str:
    return f"CAST('0' || SUBSTR(iso, {start}, {size}) AS INTEGER)"


def _from_parts(cell: str, formula: str) -> str:
    """The databases share no date function, but all spell a date as ISO 8601 text."""
    year, month, day, hour, minute = _part(1, 4), *map(_part, (6, 9, 12, 15))
    seconds = "REPLACE(SUBSTR(iso, 17), LTRIM(SUBSTR(iso, 17), ':.0123456789'), '')"  # without any offset
    # Years start in March here, which puts the leap day last.
    parts = dedent(f"""\
        FROM (SELECT iso,
          {year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END AS y,
          {month} + CASE WHEN {month} < 3 THEN 9 ELSE -3 END AS m,
          {day} AS d,
          3600 * {hour} + 60 * {minute} + CAST('0' || LTRIM({seconds}, ':') AS DOUBLE PRECISION) AS seconds
        FROM (SELECT CAST(""")
    return f"(SELECT {formula}\n{parts}{cell} AS TEXT) AS iso) AS spelled) AS parts)"
