"""What a user must hear of their pins and bans."""

import numpy as np
from scipy.special import xlogy

from shelflife._support.arrays import Floats, Ints
from shelflife.data.schema import Features
from shelflife.errors import listing, suggestion
from shelflife.learners.fuzzy.rule_base import RuleBase
from shelflife.learners.fuzzy.rules import OneOf

_LEVELS, _MOST_ROWS = 8, 20_000
_TELLING = 0.1  # the share of a banned column's variation that another must explain


def unknown_category(model: RuleBase) -> str | None:
    """Words for the first pin on a category that no training row has."""
    for condition in (own for rule in model.rules if rule.pinned for own in rule.conditions):
        known = model.sets_of(condition.column).column.categories
        for name in condition.categories if isinstance(condition, OneOf) else ():
            if name not in known:
                return (
                    f"A pinned rule tests {condition.column!r} for {name!r:.60}, which no training row has. "
                    f"{suggestion(name[:200], known)}"
                )
    return None


def unread_columns(model: RuleBase) -> set[str]:
    """Those that are banned outright, and that no pin tests either."""
    tested = {condition.column for rule in model.rules for condition in rule.conditions}
    return {ban[0] for ban in model.bans if len(ban) == 1} - tested


def stand_in_notes(model: RuleBase, features: Features) -> list[str]:
    """For each banned column, those in the rules that carry its information."""
    features, notes = features[:: len(features) // _MOST_ROWS + 1], []
    tested = dict.fromkeys(condition.column for rule in model.rules for condition in rule.conditions)

    def levels(name: str) -> Ints:
        place = model.positions[name]
        return _levels(features.values[:, place], is_category=features.schema.categorical[place])

    for banned in sorted(unread_columns(model)):
        shares = {name: _association(levels(banned), levels(name)) for name in tested}
        close = sorted((name for name in tested if shares[name] > _TELLING), key=lambda name: -shares[name])
        found = f"but the rules test {listing(close)}, which can stand in for it."
        notes.append(
            f"Column {banned!r} is banned, {found if close else 'and no one column in the rules goes with it.'}"
        )
    return notes


def _levels(values: Floats, *, is_category: bool) -> Ints:
    known = values[~np.isnan(values)]
    if not is_category and len(known):
        cuts = np.unique(np.quantile(known, np.arange(1, _LEVELS) / _LEVELS))
        values = np.where(
            np.isnan(values), np.nan, np.searchsorted(cuts, values) + np.searchsorted(cuts, values, "right")
        )
    return np.unique(values, return_inverse=True)[1]


def _association(first: Ints, second: Ints) -> float:
    """The mutual information beyond chance, as the squared correlation that would give as much."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1 / len(first))
    information = xlogy(table, table / np.outer(table.sum(axis=1), table.sum(axis=0))).sum()
    chance = (np.count_nonzero(table) - sum(table.shape) + 1) / (2 * len(first))
    return float(1 - np.exp(-2 * (information - max(chance, 0))))
