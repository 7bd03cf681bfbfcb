"""The compiled inner loop of the matrix form: clipped Newton steps on an augmented Lagrangian."""

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife._support.compiled import compiled

# Rows of the arrays that `sweep` takes, by what they hold a value for.
ALPHA, SIGN, TILT, CEILING, GRADIENT = range(5)  # each training row
PRESSURE, MEAN, SCALE, LEVERAGE = range(4)  # each constraint
TOTAL, TARGET, CAP, TIE_PRICE, VISITS, TARGET_GRADIENT = range(6)  # each group
BIAS, IMBALANCE = range(2)  # the whole problem

_OVERSHOOT = 1.4
_VISITS_PER_TARGET_STEP = 16


@compiled(fastmath=True)
def _pull(direction: Floats, pressure: Floats) -> tuple[float, float]:
    """The gradient and curvature along `direction` that the active constraints give."""
    real = pressure.dtype.type
    slope = curvature = real(0)
    for column in range(len(pressure)):
        active = direction[column] * real(pressure[column] > 0)
        slope += active * pressure[column]
        curvature += active * active
    return float(slope), float(curvature)


@compiled(fastmath=True)
def _curvature_over(direction: Floats, pressure: Floats, step: float) -> float:
    """Counts constraints active before or after the step. With only the former, steps can diverge."""
    real = pressure.dtype.type
    curvature, size = real(0), real(step)
    for column in range(len(pressure)):
        peak = max(pressure[column], pressure[column] + size * direction[column])
        active = direction[column] * real(peak > 0)
        curvature += active * active
    return float(curvature)


@compiled(fastmath=True)
def _advance(values: Floats, direction: Floats, step: float) -> None:
    size = values.dtype.type(step)
    for column in range(len(values)):
        values[column] += size * direction[column]


@compiled(fastmath=True)
def sweep(
    order: Ints,
    kernel: Floats,
    kernel_slots: Ints,
    kernel_columns: Ints,
    correcting: Floats,
    correcting_slots: Ints,
    group_of: Ints,
    column_starts: Ints,
    scores: Floats,
    rows: Floats,
    constraints: Floats,
    groups: Floats,
    shared: Floats,
    stiffness: float,
    tie_weight: float,
    ignored: float,
) -> None:
    """Step each row in `order`, unless its gradient is within `ignored` of optimal.

    `kernel` and `scores` may cover all rows or just these; `kernel_columns` says where each row is.

    A constraint is split into its centred part, (R − MEAN) * SCALE times α, and LEVERAGE times the
    group's TARGET: a variable up to CAP that a penalty ties to the group's TOTAL of α. PRESSURE is
    the constraint's multiplier plus `stiffness` times its excess.
    """
    centred = np.empty(correcting.shape[1], correcting.dtype)
    for place in range(len(order)):
        row, own_column = order[place], kernel_columns[place]
        group = group_of[row]
        start, stop = column_starts[group], column_starts[group + 1]
        pressure, raw = constraints[PRESSURE, start:stop], correcting[correcting_slots[place]]
        mean, scale = constraints[MEAN, start:stop], constraints[SCALE, start:stop]
        for column in range(len(pressure)):
            centred[column] = (raw[column] - mean[column]) * scale[column]

        alpha, sign, tilt = rows[ALPHA, row], rows[SIGN, row], rows[TILT, row]
        slope, curvature = _pull(centred, pressure)
        tie = groups[TIE_PRICE, group] + tie_weight * (groups[TOTAL, group] - groups[TARGET, group])
        gradient = sign * (scores[own_column] + shared[BIAS] - tilt * shared[IMBALANCE]) - 1 + slope + tie
        room = rows[CEILING, row] - alpha
        rows[GRADIENT, row] = -gradient if alpha <= 0 else gradient if room <= 0 else abs(gradient)
        if rows[GRADIENT, row] > ignored:
            along = kernel[kernel_slots[place]]
            own = max(along[own_column] - 2 * tilt, 0.0) + tie_weight
            step = min(room, max(-alpha, -_OVERSHOOT * gradient / (own + stiffness * curvature)))
            curvature = _curvature_over(centred, pressure, stiffness * step)
            step = min(room, max(-alpha, -_OVERSHOOT * gradient / (own + stiffness * curvature)))
            rows[ALPHA, row] = rows[CEILING, row] if step == room else alpha + step
            groups[TOTAL, group] += step
            shared[IMBALANCE] += sign * step
            shared[BIAS] -= sign * step * tilt
            _advance(scores, along, sign * step)
            _advance(pressure, centred, stiffness * step)

        groups[VISITS, group] += 1
        if groups[VISITS, group] >= min(_VISITS_PER_TARGET_STEP, len(pressure) // 4):
            groups[VISITS, group] = 0
            leverage, room = constraints[LEVERAGE, start:stop], groups[CAP, group] - groups[TARGET, group]
            slope, curvature = _pull(leverage, pressure)
            gradient = slope - groups[TIE_PRICE, group]
            gradient -= tie_weight * (groups[TOTAL, group] - groups[TARGET, group])
            groups[TARGET_GRADIENT, group] = abs(gradient) if room > 0 else gradient
            step = min(room, -gradient / (tie_weight + stiffness * curvature))
            curvature = _curvature_over(leverage, pressure, stiffness * step)
            step = min(room, -gradient / (tie_weight + stiffness * curvature))
            groups[TARGET, group] = groups[CAP, group] if step == room else groups[TARGET, group] + step
            _advance(pressure, leverage, stiffness * step)
