"""Rules as a C header that includes nothing and allocates nothing."""

import re
from collections.abc import Sequence
from typing import Any

from shelflife.data.column import Column
from shelflife.data.derived import CYCLES
from shelflife.data.frames import text_of
from shelflife.errors import InputError
from shelflife.learners.arithmetic import Pricing, Step, folded, ignores_case
from shelflife.learners.fuzzy.classifier import FuzzyRuleClassifier
from shelflife.learners.fuzzy.formulas import Formulas
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import quoted

_KINDS = {
    "number": ("double ", ""),
    "date": ("double ", ", in days since 1970-01-01 on the training table's clock"),
    "category": ("const char *", ", in UTF-8"),
}
_HEADER = """\
/* Fuzzy rules from shelflife, for C99 or C++. Do not compile with -ffast-math, which hides missing values.
 *
 * Fill in every field of a shelflife_row, with SHELFLIFE_MISSING for a missing number and a null pointer for
 * missing text. shelflife_decide returns the code of a class, and shelflife_label gives its name.
 */
#ifndef SHELFLIFE_RULES_H
#define SHELFLIFE_RULES_H

#define SHELFLIFE_CLASSES {n_classes}
#define SHELFLIFE_MISSING (0.0 / 0.0)

typedef struct {{
{fields}
}} shelflife_row;

static inline const char *shelflife_label(int code) {{
    static const char *const labels[SHELFLIFE_CLASSES] = {{{labels}}};
    return code >= 0 && code < SHELFLIFE_CLASSES ? labels[code] : 0;
}}

static inline int shelflife_is(const char *text, const char *name) {{
    if (!text) return 0;
    while (*text && *text == *name) text++, name++;
    return *text == *name;
}}

/* The same, whatever the case of the text and the spaces round it. The name is in lower case. */
static inline int shelflife_is_like(const char *text, const char *name) {{
    if (!text) return 0;
    while (*text == ' ') text++;
    while (*name && (*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) == *name) text++, name++;
    while (*text == ' ') text++;
    return !*text && !*name;
}}

/* e to a power from -600 to 0: halve the power until the series is short, then square back. */
static inline double shelflife_exp(double power) {{
    double sum = 1.0;
    int halvings = 0, term;
    for (; power < -0.5; halvings++) power /= 2.0;
    for (term = 16; term > 0; term--) sum = 1.0 + sum * power / term;
    for (; halvings > 0; halvings--) sum *= sum;
    return sum;
}}

{calendar}/* `probabilities` has room for SHELFLIFE_CLASSES numbers, or is a null pointer. */
static inline int shelflife_decide(const shelflife_row *row, double *probabilities) {{
{steps}
    (void)row;
    if (probabilities) {{
{stores}
    }}
    return {decision};
}}

#endif
"""
_COUNTER = "    static unsigned long long tied_rows; /* parts the rows that tie at the threshold */\n"
_CALENDAR = """\
/* Whole minutes since the year 0, for a time in days since 1970; or -1 if it is missing. */
static inline long long shelflife_minutes(double days) {{
    return days > -719468.0 && days < 3e6 ? (long long)((days + 719468.0) * 1440.0 + 1e-4) : -1;
}}

static inline double shelflife_hour(double days) {{
    long long minutes = shelflife_minutes(days);
    return minutes < 0 ? SHELFLIFE_MISSING : (double)(minutes % 1440) / 60.0;
}}

static inline const char *shelflife_weekday(double days) {{
    static const char *const names[7] = {{{weekday}}};
    long long minutes = shelflife_minutes(days);
    return minutes < 0 ? 0 : names[(minutes / 1440 + 2) % 7];
}}

/* Years start in March here, which puts the leap day last. */
static inline const char *shelflife_month(double days) {{
    static const char *const names[12] = {{{month}}};
    long long minutes = shelflife_minutes(days), day = minutes / 1440 % 146097;
    long long year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    return minutes < 0 ? 0 : names[((5 * (day - 365 * year - year / 4 + year / 100) + 2) / 153 + 2) % 12];
}}

"""


def to_c(
    model: FuzzyRuleClassifier,
    costs: Any = None,
    amount: str | None = None,
    scaled: Any = None,
    missing_amount: float = 1.0,
) -> str:
    """The rules as a header for C99 or C++.

    Parameters
    ----------
    model : FuzzyRuleClassifier
        A fitted classifier.
    costs : array-like of shape (n_classes, n_classes), default=None
        By true class in rows and decision in columns. The least expected cost then decides.
    amount : str, default=None
        A column of numbers that multiplies some rows of `costs`.
    scaled : array-like of bool of shape (n_classes,), default=None
        Which rows those are.
    missing_amount : float, default=1.0
        Stands in for an amount that is missing.

    Returns
    -------
    str
        A header whose `shelflife_decide` gives a row's class and probabilities.

    Examples
    --------
    >>> from shelflife.learners.fuzzy import FuzzyRuleClassifier, to_c
    >>> model = FuzzyRuleClassifier().fit([[x] for x in range(100)], ["ok"] * 80 + ["fraud"] * 20)
    >>> "double in_x0;" in to_c(model)
    True
    """
    return c_header(model.fitted_rules(), Pricing(costs, amount, scaled, missing_amount))


def c_header(rule_base: RuleBase, pricing: Pricing) -> str:
    formulas = Formulas(rule_base, _C(), pricing)
    counter = _COUNTER * bool(pricing.flag and pricing.flag.threshold.parts_a_tie)
    given = list({own.name: own for column in formulas.inputs for own in _sources(column)}.values())
    fields = _field_names(given)
    values = {
        own.name: _value(own, [f"row->{fields[source.name]}" for source in _sources(own)])
        for own in formulas.inputs
    }
    names = {str(cycle): ", ".join(map(_string, own)) for cycle, own in CYCLES.items()}
    stages = formulas.scores(values) + formulas.probabilities() + formulas.expected_costs(values)
    declarations = [
        f"    {_KINDS[c.kind][0]}{fields[c.name]}; {_comment(quoted(c.name) + _KINDS[c.kind][1])}"
        for c in given
    ]
    return _HEADER.format(
        n_classes=len(rule_base.labels),
        calendar=_CALENDAR.format_map(names) * any(own.measure in CYCLES for own in formulas.inputs),
        fields="\n".join(declarations) or "    char unused;",
        labels=", ".join(_string(text_of(label)) for label in rule_base.labels),
        steps=counter + "\n".join(_statement(step) for stage in stages for step in stage),
        stores="\n".join(f"        probabilities[{code}] = p_{code};" for code in formulas.codes),
        decision=formulas.decision([str(code) for code in formulas.codes]),
    )


class _C:
    conjunction, row_number = " && ", "++tied_rows"

    def choose(self, cases: Sequence[tuple[str, str]], otherwise: str) -> str:
        return f"({''.join(f'{test} ? {result} : ' for test, result in cases)}{otherwise})"

    def text(self, words: str) -> str:
        return _string(words)

    def exp(self, power: str) -> str:
        return f"shelflife_exp({power})"

    def is_missing(self, number: str) -> str:
        return f"{number} - {number} != 0.0"  # true of NaN and of infinity

    def is_among(self, text: str, column: Column, names: Sequence[str]) -> str:
        if ignores_case(column):
            return " || ".join(f"shelflife_is_like({text}, {_string(folded(name))})" for name in names)
        return " || ".join(f"shelflife_is({text}, {_string(name)})" for name in names)


def _sources(column: Column) -> list[Column]:
    """The fields that a column is worked out from: the row's time, the column as given, or both."""
    if not column.measure:
        return [column]
    time = Column(" ".join(column.time), "date")
    return [time] if column.measure in CYCLES else [time, Column(column.name, "date")]


def _value(column: Column, fields: list[str]) -> str:
    if column.measure in CYCLES:
        return f"shelflife_{column.measure}({fields[0]})"
    if column.measure:
        return f"({' - '.join(fields if column.measure == 'days earlier' else reversed(fields))})"
    return fields[0]


def _field_names(columns: list[Column]) -> dict[str, str]:
    """The prefix keeps a column's name clear of keywords and macros."""
    fields: dict[str, str] = {}
    for column in columns:
        stem = field = "in_" + "_".join(re.findall(r"[A-Za-z0-9]+", column.name))[:40]
        copies = 1
        while field in fields.values():
            copies += 1
            field = f"{stem.rstrip('_')}_{copies}"
        fields[column.name] = field
    return fields


def _statement(step: Step) -> str:
    note = f"    {_comment(step.note)}\n" if step.note else ""
    return f"{note}    const double {step.name} = {step.formula};"


def _string(text: str) -> str:
    if "\0" in text:
        raise InputError(f"C text cannot hold {text!r:.60}, which has a NUL. Rename it and train again.")
    spelled = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(spelled)}"'


def _comment(text: str) -> str:
    """Printable text as a comment, with nothing that could end it or form a trigraph."""
    plain = text.replace("±", "+-").encode("ascii", "backslashreplace").decode()
    spaced = re.sub(r"([*/?])(?=[*/?])", r"\1 ", plain)
    return f"/* {spaced} */"
