"""From the options that `audit`, `compare` and `train` share to the arguments of the library."""

import pkgutil
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from shelflife.cells.names import Names
from shelflife.cli.options import Columns, Costing, Modelling, Reading, search_current_folder
from shelflife.data.frames import text_of, without
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError, argument
from shelflife.files.reader import load_table
from shelflife.learners.registry import DEFAULT
from shelflife.study.recipe import Recipe


@dataclass(frozen=True, eq=False)
class TrainingTable:
    X: TypedTable
    y: pl.Series
    roles: dict[str, Any]  # arguments of `fit`
    settings: dict[str, Any]  # arguments of AdaptiveClassifier; `audit` takes both


def read_training_table(
    files: list[str], reading: Reading, columns: Columns, costing: Costing, modelling: Modelling
) -> TrainingTable:
    if columns.correcting_group and columns.correcting_periods:
        raise InputError("Give --correcting-group or --correcting-periods, not both.")
    named = (
        columns.amount,
        columns.weight,
        columns.group,
        columns.correcting_group,
        *(columns.privileged or ()),
    )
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
        "sample_weight": one(columns.weight),
        "groups": one(columns.group),
        "privileged": several(columns.privileged) or None,
        "correcting_groups": one(columns.correcting_group) or columns.correcting_periods,
    }
    settings = {
        **pricing_of(costing, y),
        "categorical": [name for name in several(columns.categorical) if name != y.name],
        "known": [
            table.name(name) if Names(table.frame.columns).matches(name) else name
            for name in columns.known or ()
        ],
        **{
            name: getattr(modelling, name)
            for name in ("horizon", "gap", "silence", "max_rows", "random_state", "n_jobs")
        },
    }
    return TrainingTable(replace(table, frame=without(table.frame, [y.name])), y, roles, settings)


def label_of(recipe: Recipe, given: str | None) -> str:
    if label := given or recipe.roles.label:
        return label
    raise InputError("The model does not know the name of its label column. Give it with --label.")


def read_rule_file(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the rule file {path}, which must be UTF-8 text: {error}") from error


def pricing_of(costing: Costing, y: pl.Series) -> dict[str, Any]:
    pricing: dict[str, Any] = {
        "costs": costing.cost and _costs(costing.cost, set(map(text_of, y.alias("").unique())))
    }
    for name in ("catch_at_least", "flag_at_most"):
        given = getattr(costing, name) or []
        if len(given) > 1:
            raise InputError(
                f"The limits conflict: one threshold serves one class, so give {argument(name)} once."
            )
        label, _, share = (part.strip() for part in "".join(given).rpartition("="))
        if given and not label:
            raise InputError(f"{argument(name)} takes CLASS=SHARE, such as defect=98%. Got {given[0]!r}.")
        pricing[name] = {label: share} if given else None
    return pricing


def estimators_of(modelling: Modelling) -> dict[str, Any]:
    """By the name given. A rule file belongs to the fuzzy model."""
    names = modelling.model or ["fuzzy" if modelling.rules else DEFAULT]
    if modelling.rules and "fuzzy" not in names:
        raise InputError("--rules is for --model fuzzy. Leave one of them out.")
    return {name: _estimator(name, modelling.rules if name == "fuzzy" else None) for name in names}


def estimator_of(modelling: Modelling) -> Any:
    if len(set(modelling.model or ())) > 1:
        raise InputError("This command takes one --model. To choose among several, use `shelflife compare`.")
    return next(iter(estimators_of(modelling).values()))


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


def _estimator(name: str, rules: str | None) -> Any:
    if rules:
        from shelflife.learners.fuzzy import FuzzyRuleClassifier

        text = read_rule_file(rules)
        if not re.search(r"^\s*(pin|ban)\b", text, re.IGNORECASE | re.MULTILINE):
            raise InputError(
                f"{rules} has no line that starts with PIN or BAN, so training would keep none of your "
                "edits. Pin the rules to keep, or apply the file as it is with `shelflife rules --edited`."
            )
        return FuzzyRuleClassifier(rules=text)
    if ":" not in name:
        return name
    search_current_folder()
    try:
        found = pkgutil.resolve_name(name)
        return found if hasattr(found, "fit") and not isinstance(found, type) else found()
    except Exception as error:
        raise InputError(
            f"Cannot make a model from {name!r} ({type(error).__name__}: {error}). Name a classifier, its class "
            "or a function that returns one, as in sklearn.ensemble:RandomForestClassifier."
        ) from error
