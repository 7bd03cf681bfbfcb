"""A model as one SELECT statement that SQLite, PostgreSQL and DuckDB all run."""

from collections.abc import Collection, Sequence
from typing import Any

from shelflife.data.column import Column
from shelflife.learners import sql_columns
from shelflife.learners.arithmetic import Arithmetic, Step, literal
from shelflife.learners.sql_columns import enclosed

_HEADER = """\
-- From shelflife: every row of the table, followed by its score, its strongest reason and its decision.
-- The score is the probability of {}. A missing value is NULL.
"""
_AT_ONCE = 12  # reasons compared in one step, whose text grows with their square


class Sql:
    conjunction, row_number = " AND ", "given.row_place"

    def choose(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        return f"CASE {' '.join(f'WHEN {test} THEN {result}' for test, result in cases)} ELSE {otherwise} END"

    def text(self, words: str) -> str:
        return enclosed(words)

    def exp(self, power: str) -> str:
        return f"EXP(CAST({power} AS DOUBLE PRECISION))"

    def is_missing(self, number: str) -> str:
        return f"({number} IS NULL OR ABS({number}) > 1e308)"  # PostgreSQL ranks NaN above infinity

    def is_among(self, text: str, column: Column, names: Sequence[str]) -> str:
        return sql_columns.is_among(text, column, names)


def query(
    model: Arithmetic,
    labels: list[Any],
    watched: int | None,
    factors: Sequence[float],
    table: str,
    taken: Collection[str],
) -> str:
    """`factors` turn the model's own probabilities into those that are reported. `taken` has the table's columns."""
    inputs = [
        Step(f"input_{at}", sql_columns.read(own), ascii(own.name)) for at, own in enumerate(model.inputs)
    ]
    values = {column.name: step.name for column, step in zip(model.inputs, inputs, strict=True)}
    deciding = [inputs, *model.scores(values), *model.probabilities(), *model.expected_costs(values)]
    chances = [f"chance_{code}" for code in model.codes]
    codes = list(map(str, model.codes))
    scoring = [
        *deciding,
        [
            *model.shares(
                [f"(p_{code} * {literal(factor)})" for code, factor in enumerate(factors)], "chance"
            ),
            Step("decided", model.decision(codes)),
        ],
    ]
    score = model.language.choose([(f"decided = {code}", chances[code]) for code in model.codes], "NULL")
    explaining, reason = _strongest(model, values, chances)
    results = {
        "score": (scoring, score if watched is None else chances[watched]),
        "reason": (scoring + explaining, reason),
        "decision": (deciding, model.decision(list(map(_label, labels)))),
    }
    lowered, columns = {name.casefold() for name in taken}, list[str]()
    for name, (stages, result) in results.items():
        while name in lowered:
            name += "_"
        columns.append(f"({_staged(stages, result, with_notes=stages is deciding)}) AS {name}")
    whose = "the decided class" if watched is None else f"the class {labels[watched]!a}"
    selected = ",\n\n".join(["SELECT given.*", *columns])
    source = enclosed(table, '"')
    if (flag := model.pricing.flag) and flag.threshold.parts_a_tie:
        source = f"(SELECT *, ROW_NUMBER() OVER () AS row_place FROM {source})"
    return (
        f"{_HEADER.format(whose)}{sql_columns.clock_note(model.inputs)}{selected}\nFROM {source} AS given;\n"
    )


def _strongest(model: Arithmetic, values: dict[str, str], chances: list[str]) -> tuple[list[list[Step]], str]:
    """With more than two classes, the reasons are for the decided class against the likeliest other."""
    stages, signs, choose = [], ["(-1)", "1"], model.language.choose
    if len(chances) > 2:
        others = [
            Step(f"other_{at}", choose([(f"decided = {at}", "-1")], own)) for at, own in enumerate(chances)
        ]
        rival = model.first([step.name for step in others], ">=", list(map(str, model.codes)))
        stages += [others, [Step("rival", rival)]]
        signs = [choose([(f"decided = {code}", "1"), (f"rival = {code}", "-1")], "0") for code in model.codes]
    pairs = [(f"ABS({contribution})", text) for contribution, text in model.contributions(values, signs)]
    if not pairs:
        return [], "CAST(NULL AS TEXT)"
    while True:
        sizes, texts = (
            [f"{what}_{len(stages)}_{at}" for at in range(len(pairs))] for what in ("size", "text")
        )
        stages.append(
            [
                *map(Step, sizes, (size for size, _ in pairs), strict=True),
                *map(Step, texts, (text for _, text in pairs), strict=True),
            ]
        )
        if len(pairs) == 1:
            return stages, choose([(f"{sizes[0]} > 1e-9", texts[0])], "NULL")
        groups = [slice(start, start + _AT_ONCE) for start in range(0, len(pairs), _AT_ONCE)]
        pairs = [
            (model.first(sizes[own], ">=", sizes[own]), model.first(sizes[own], ">=", texts[own]))
            for own in groups
        ]


def _staged(stages: list[list[Step]], result: str, *, with_notes: bool) -> str:
    parts: list[str] = []
    for stage in filter(None, stages):
        lines = [
            f"  -- {own.note}\n" * bool(own.note and with_notes) + f"  {own.formula} AS {own.name}"
            for own in stage
        ]
        start, source = ("SELECT *,", f"FROM stage_{len(parts) - 1} ") if parts else ("SELECT", "")
        # The OFFSET stops the planner from pasting a formula into every place that names it.
        parts.append(f"stage_{len(parts)} AS ({start}\n" + ",\n".join(lines) + f"\n{source}LIMIT 1 OFFSET 0)")
    return "WITH " + ",\n".join(parts) + f"\nSELECT {result} FROM stage_{len(parts) - 1}"


def _label(label: object) -> str:
    if isinstance(label, bool | int):
        return str(label).upper()
    return repr(label) if isinstance(label, float) else enclosed(str(label))
