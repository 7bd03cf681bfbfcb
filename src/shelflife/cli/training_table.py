"""From the options that `audit` and `train` share to the arguments of the library."""

import pkgutil
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from shelflife.cli.options import Columns, Modelling, Reading
from shelflife.data.frames import text_of, without
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError
from shelflife.files.reader import load_table


@dataclass(frozen=True, eq=False)
class TrainingTable:
    X: TypedTable
    y: pl.Series
    roles: dict[str, Any]  # arguments of `fit`
    settings: dict[str, Any]  # arguments of AdaptiveClassifier; `audit` takes both


def read_training_table(
    files: list[str], reading: Reading, columns: Columns, modelling: Modelling
) -> TrainingTable:
    estimator = _estimator(modelling)
    if columns.correcting_group and columns.correcting_periods:
        raise InputError("Give --correcting-group or --correcting-periods, not both.")
    named = (columns.amount, columns.group, columns.correcting_group, *(columns.privileged or ()))
    table = load_table(
        files,
        reading.options,
        label=columns.label,
        time=columns.time or (),
        categorical=columns.categorical or (),
        ignore=columns.ignore or (),
        features=columns.features,
        keep=[name for name in named if name],
    )

    def one(name: str | None) -> str | None:
        return table.name(name) if name else None

    def several(names: list[str] | None) -> list[str]:
        return list(dict.fromkeys(table.name(name) for name in names or ()))

    y = table.frame[table.name(columns.label)]
    if y.name in map(one, named):
        raise InputError(f"Column {y.name!r} is the label, so it can have no other role.")
    roles = {
        "time": several(columns.time) or None,
        "amounts": one(columns.amount),
        "groups": one(columns.group),
        "privileged": several(columns.privileged) or None,
        "correcting_groups": one(columns.correcting_group) or columns.correcting_periods,
    }
    settings = {
        "estimator": estimator,
        "costs": _costs(modelling.cost, {text_of(label) for label in y.alias("").unique()})
        if modelling.cost
        else None,
        "categorical": [name for name in several(columns.categorical) if name != y.name],
        **{
            name: getattr(modelling, name)
            for name in ("horizon", "gap", "tolerance", "max_rows", "random_state", "n_jobs")
        },
    }
    return TrainingTable(replace(table, frame=without(table.frame, [y.name])), y, roles, settings)


def read_rule_file(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the rule file {path}, which must be UTF-8 text: {error}") from error


def _costs(given: list[str], classes: Collection[str]) -> dict[Any, float]:
    costs: dict[Any, float] = {}
    for text in given:
        name, _, number = (part.strip() for part in text.rpartition("="))
        try:
            cost = float(number if name else "")
        except ValueError:
            raise InputError(
                f"--cost takes CLASS=N or TRUE:PREDICTED=N, such as fraud=10. Got {text!r}."
            ) from None
        pairs = [(name[:at], name[at + 1 :]) for at, character in enumerate(name) if character == ":"]
        # A class may have a colon in its own name.
        known = next((pair for pair in pairs if set(pair) <= set(classes)), None)
        costs[name if name in classes or not pairs else known or pairs[0]] = cost
    return costs


def _estimator(modelling: Modelling) -> Any:
    if modelling.rules:
        if modelling.model not in (None, "fuzzy"):
            raise InputError("--rules is for --model fuzzy. Leave one of them out.")
        from shelflife.learners.fuzzy import FuzzyRuleClassifier

        text = read_rule_file(modelling.rules)
        if not re.search(r"^\s*(pin|ban)\b", text, re.IGNORECASE | re.MULTILINE):
            raise InputError(
                f"{modelling.rules} has no line that starts with PIN or BAN, so training would keep none of your "
                "edits. Pin the rules to keep, or apply the file as it is with `shelflife rules --edited`."
            )
        return FuzzyRuleClassifier(rules=text)
    if ":" not in (name := modelling.model or "boost"):
        return name
    sys.path.append(str(Path.cwd()))  # last, so that a stray file there cannot stand in for a library
    try:
        found = pkgutil.resolve_name(name)
        return found if hasattr(found, "fit") and not isinstance(found, type) else found()
    except Exception as error:
        raise InputError(
            f"Cannot make a model from {name!r} ({type(error).__name__}: {error}). Name a classifier, its class "
            "or a function that returns one, as in sklearn.ensemble:RandomForestClassifier."
        ) from error
