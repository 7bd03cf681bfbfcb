"""Rules as one SELECT statement that SQLite and PostgreSQL both run."""

from collections.abc import Sequence
from textwrap import dedent
from typing import Any

from shelflife.data.column import Column
from shelflife.data.derived import CYCLES
from shelflife.errors import InputError
from shelflife.learners.fuzzy.classifier import FuzzyRuleClassifier
from shelflife.learners.fuzzy.formulas import Formulas, Step, literal
from shelflife.learners.fuzzy.rules import quoted

_HEADER = """\
-- Fuzzy rules from shelflife: every row of the table, followed by its decision.
-- A missing value is NULL. Dates are in UTC. Read it from the innermost query outwards.
"""
_DAY_NUMBER = "365 * y + y / 4 - y / 100 + y / 400 + (153 * m + 2) / 5 + d - 719469"  # since 1970


def to_sql(
    model: FuzzyRuleClassifier,
    costs: Any = None,
    amount: str | None = None,
    scaled: Any = None,
    table: str = "rows",
    missing_amount: float = 1.0,
) -> str:
    """A query that adds the column `decision` to `table`.

    With `costs`, a matrix by true and predicted class, the decision is the one of least expected cost. The
    rows of the matrix where `scaled` is true are multiplied by the column `amount`, or by `missing_amount`.
    """
    rule_base = model.fitted_rules()
    formulas = Formulas(rule_base, _Sql(), costs, amount, scaled, missing_amount)
    inputs = [Step(f"input_{at}", _read(c), quoted(c.name)) for at, c in enumerate(formulas.inputs)]
    stages = [inputs] if inputs else []
    stages += formulas.scores({c.name: step.name for c, step in zip(formulas.inputs, inputs, strict=True)})
    if costs is not None:
        stages += formulas.probabilities()
        stages += formulas.expected_costs({column.name: _read(column) for column in formulas.inputs})
    query = ""
    for depth, stage in enumerate(stages):
        lines = ((f"  -- {s.note}\n" if s.note else "") + f"  {s.formula} AS {s.name}" for s in stage)
        # The OFFSET stops the planner from pasting a formula into every place that names it.
        query = "FROM (SELECT\n" + ",\n".join(lines) + f"\n{query}LIMIT 1 OFFSET 0) AS stage_{depth}\n"
    decision = formulas.decision([_label(label) for label in rule_base.labels])
    name = "decision"
    while name in {column.casefold() for column in (*rule_base.positions, amount or "")}:
        name += "_"
    source = _enclosed(table, '"')
    return f"{_HEADER}SELECT given.*, (SELECT {decision}\n{query}) AS {name}\nFROM {source} AS given;\n"


class _Sql:
    conjunction = " AND "

    def choose(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        return f"CASE {' '.join(f'WHEN {test} THEN {result}' for test, result in cases)} ELSE {otherwise} END"

    def exp(self, power: str) -> str:
        return f"EXP(CAST({power} AS DOUBLE PRECISION))"

    def is_missing(self, number: str) -> str:
        return f"({number} IS NULL OR ABS({number}) > 1e308)"  # PostgreSQL ranks NaN above infinity

    def is_among(self, text: str, column: Column, names: Sequence[str]) -> str:
        if set(column.categories) <= {"true", "false"}:  # SQLite stores a boolean as a number
            names = [*names, *("1" if name == "true" else "0" for name in names)]
        return f"{text} IN ({', '.join(map(_enclosed, names))})"


def _enclosed(text: str, mark: str = "'") -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot spell {text!r:.60}, which holds a NUL. Rename it and train again.")
    return mark + text.replace(mark, 2 * mark) + mark


def _label(label: object) -> str:
    if isinstance(label, bool | int):
        return str(label).upper()
    return literal(label) if isinstance(label, float) else _enclosed(str(label))


def _read(column: Column) -> str:
    cell = _cell(column.name)
    if column.measure:
        return _derived(column)
    if column.kind == "number":
        return f"CAST({cell} AS DOUBLE PRECISION)"
    return f"CAST({cell} AS TEXT)" if column.kind == "category" else _days(cell)


def _cell(name: str) -> str:
    return "given." + _enclosed(name, '"')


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
    # Years start in March here, which puts the leap day last.
    parts = dedent(f"""\
        FROM (SELECT iso,
          {year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END AS y,
          {month} + CASE WHEN {month} < 3 THEN 9 ELSE -3 END AS m,
          {day} AS d,
          3600 * {hour} + 60 * {minute} + CAST('0' || SUBSTR(iso, 18) AS DOUBLE PRECISION) AS seconds
        FROM (SELECT REPLACE(REPLACE(REPLACE(CAST(""")
    text = f"{cell} AS TEXT), '+00:00', ''), '+00', ''), 'Z', '')"
    return f"(SELECT {formula}\n{parts}{text} AS iso) AS spelled) AS parts)"
