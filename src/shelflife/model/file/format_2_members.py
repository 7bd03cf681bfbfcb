"""Turn a format 2 file's fitted models into today's."""

import numpy as np

from shelflife._support.arrays import PlainData
from shelflife._support.plain import plain
from shelflife.learners.forest import Forest
from shelflife.learners.linear import BEYOND, LINE, MISSING, LinearModel, Terms, term

_UNBOUNDED = 1e30  # terms are float32


def upgraded_member(old: PlainData, columns: list[PlainData]) -> PlainData:
    """`columns` are those that the model reads."""
    if old["kind"] == "boost":
        flags = {name: old[name] for name in ("timed", "gaps_as_zero") if name in old}
        return {"kind": "boost", "forest": plain(Forest.parse(old["trees"], **flags), keep_arrays=True)}
    if old["kind"] == "logistic":
        return {"kind": "linear", **plain(_logistic(old, columns), keep_arrays=True)}
    if old["kind"] == "linear":
        terms = old["terms"]
        shapes = np.reshape([term(0, LINE, *shape)[2:] for shape in terms["shapes"]], (-1, 6))
        terms |= {"shapes": shapes, "category_starts": terms["first_places"]}
    return old


def _logistic(old: PlainData, columns: list[PlainData]) -> LinearModel:
    """It had hard bounds, and its weights were for numbers, missing flags, common categories, then wild flags."""
    encoder = old["encoder"]
    numbers, centres, spreads = encoder["numbers"], encoder["centres"], encoder["spreads"]
    if not np.array_equal(encoder["fills"], centres):
        raise ValueError("its logistic model is malformed")
    bounds = ((encoder["bounds"] - centres) / spreads).clip(-_UNBOUNDED, _UNBOUNDED)
    lines = zip(numbers, centres, spreads, bounds.T, strict=True)
    listed = [term(at, LINE, centre, spread, 0.0, ends, np.inf) for at, centre, spread, ends in lines]
    listed += [term(column, MISSING) for column in encoder["gappy"]]
    wild = [
        term(numbers[at], BEYOND, encoder["fences"][side, at], 2 * side - 1) for side, at in encoder["wild"].T
    ]
    indicated = encoder["indicator_columns"]
    terms = Terms.listed(
        listed + wild, {at: len(columns[at]["categories"]) or 24 for at in np.unique(indicated)}
    )
    firsts = len(terms.columns) + terms.category_starts[terms.category_columns.searchsorted(indicated)]
    indexes = firsts + 1 + encoder["indicator_codes"].astype(np.int64)
    weights = np.zeros((len(old["offsets"]), len(terms.columns) + terms.category_starts[-1]))
    weights[:, np.r_[: len(listed), indexes, len(listed) : len(terms.columns)]] = old["weights"].T
    return LinearModel.of_seen(terms, weights, old["offsets"], old["seen"], old["n_classes"])
