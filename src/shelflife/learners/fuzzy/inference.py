"""From rows to rule firings, class scores and probabilities."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from shelflife._support.arrays import Array, Floats, Ints
from shelflife._support.compiled import compiled

T_NORMS = ("min", "product", "lukasiewicz")
T_CONORMS = ("max", "probabilistic", "lukasiewicz")
SUM = len(T_CONORMS)  # how additive inference joins a class's rules
WINNERS, PROBABILITIES, FIRINGS = range(3)
_BLOCK = 256  # rows at a time: the loops vectorise and their arrays stay in the first cache


@register_jitable
def conjoin(t_norm: int, first: Any, second: Any) -> Any:
    if t_norm == 0:
        return np.minimum(first, second)
    return first * second if t_norm == 1 else np.maximum(first + second - 1.0, 0.0)


@register_jitable
def disjoin(t_conorm: int, first: Any, second: Any) -> Any:
    if t_conorm == SUM:
        return first + second
    if t_conorm == 0:
        return np.maximum(first, second)
    return first + second - first * second if t_conorm == 1 else np.minimum(first + second, 1.0)


@register_jitable
def trapezoid(value: Any, left: float, rise: float, right: float, fall: float) -> Any:
    return np.maximum(np.minimum(np.minimum((value - left) * rise, (right - value) * fall), 1.0), 0.0)


@compiled()
def evaluate(
    values: Floats,
    layout: Ints,
    shapes: Floats,
    tables: Floats,
    rule_codes: Ints,
    rule_weights: Floats,
    base: Floats,
    t_norm: int,
    t_conorm: int,
    wanted: int,
    out: Array,
) -> None:
    """Fill `out` with each row's winning class code, class probabilities or rule firings.

    Each condition of each rule has a row in `layout` (rule, column, start and size of its category table)
    and in `shapes` (its trapezoid, and its degree for a missing value), ordered by column.
    """
    block = min(_BLOCK, len(values))
    column = np.empty(block)
    firings = np.empty((len(rule_codes), block))
    scores = np.empty((len(base), block))
    for start in range(0, len(values), _BLOCK):
        rows, results = values[start : start + _BLOCK], out[start : start + _BLOCK]
        size = len(rows)
        firings[:] = 1.0
        scores[:] = 0.0
        for at in range(len(layout)):
            firing = firings[layout[at, 0]]
            position = layout[at, 1]
            table = layout[at, 2]
            n_categories = layout[at, 3]
            left, rise, right, fall = shapes[at, 0], shapes[at, 1], shapes[at, 2], shapes[at, 3]
            if_missing = shapes[at, 4]
            if at == 0 or position != layout[at - 1, 1]:
                for row in range(size):
                    column[row] = rows[row, position]
            if n_categories:
                for row in range(size):
                    degree = (
                        tables[table + int(column[row])] if 0 <= column[row] < n_categories else if_missing
                    )
                    firing[row] = conjoin(t_norm, firing[row], degree)
            else:
                for row in range(size):
                    degree = trapezoid(column[row], left, rise, right, fall)
                    firing[row] = conjoin(
                        t_norm, firing[row], if_missing if np.isnan(column[row]) else degree
                    )
        for rule in range(len(rule_codes)):
            score, firing, weight = scores[rule_codes[rule]], firings[rule], rule_weights[rule]
            for row in range(size):
                score[row] = disjoin(t_conorm, score[row], weight * firing[row])
            for row in range(size if wanted == FIRINGS else 0):
                results[row, rule] = firing[row]
        for row in range(0 if wanted == FIRINGS else size):
            winner, best = 0, -np.inf
            for code in range(len(base)):
                score_here = scores[code, row] + base[code]
                winner, best = code if score_here > best else winner, max(best, score_here)
            if wanted == WINNERS:
                results[row, 0] = winner
                continue
            total = 0.0
            for code in range(len(base)):
                score_here = scores[code, row] + base[code]
                results[row, code] = np.exp(score_here - best) if t_conorm == SUM else score_here
                total += results[row, code]
            for code in range(len(base)):
                results[row, code] /= total
