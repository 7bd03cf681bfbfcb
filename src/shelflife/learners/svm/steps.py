"""Compiled coordinate steps within a working set, whose kernel block fits the processor's cache."""

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife._support.compiled import compiled

_OVERSHOOT = 1.5


@compiled()
def _best(gains: Floats, count: int) -> int:
    """The place of the largest of the first `count` gains, which are float32.

    Floats above zero order as their bits do, and a maximum over integers vectorises.
    """
    bits = gains.view(np.int32)
    best = 0
    for place in range(count):
        best = max(best, (np.int64(bits[place]) << 32) | place)  # type: ignore[assignment]
    return best & 0xFFFFFFFF


@compiled(fastmath=True)
def pair_steps(
    kernel: Floats, wishes: Floats, values: Floats, low: Floats, high: Floats, tolerance: float, steps: int
) -> None:
    """Sequential minimal optimisation of `values` = yα in [low, high], choosing pairs to second order.

    `wishes` is y − K(yα), the bias that would put each row on its margin.
    """
    count, real = len(values), kernel.dtype.type
    diagonal, gains = np.empty(count, kernel.dtype), np.empty(count, np.float32)
    can_rise, can_fall = np.empty(count, kernel.dtype), np.empty(count, kernel.dtype)
    flat = real(1e-30)
    for row in range(count):
        diagonal[row] = kernel[row, row]
        can_rise[row], can_fall[row] = values[row] < high[row], values[row] > low[row]
        flat = max(flat, real(np.finfo(kernel.dtype).eps) * diagonal[row])
    lowest = real(np.inf)
    for row in range(count):
        if can_fall[row]:
            lowest = min(lowest, wishes[row])

    for _ in range(steps):
        for row in range(count):
            gains[row] = (wishes[row] - lowest) * can_rise[row]
        up = _best(gains, count)
        along, wish, own = kernel[up], wishes[up], diagonal[up]
        for row in range(count):
            gains[row] = (wish - wishes[row]) * can_fall[row]
        farthest = _best(gains, count)
        if not (can_rise[up] and can_fall[farthest] and wish - wishes[farthest] > tolerance):
            return
        lowest = wishes[farthest] - real(2) * (wish - wishes[farthest])
        for row in range(count):
            gains[row] *= abs(gains[row]) / max(own + diagonal[row] - real(2) * along[row], flat)
        down = _best(gains, count)

        curvature = max(own + diagonal[down] - real(2) * along[down], flat)
        room_up, room_down = high[up] - values[up], values[down] - low[down]
        step = min((wish - wishes[down]) / curvature, room_up, room_down)
        values[up] = high[up] if step == room_up else values[up] + step
        values[down] = low[down] if step == room_down else values[down] - step
        for row in (up, down):
            can_rise[row], can_fall[row] = values[row] < high[row], values[row] > low[row]
        against, size = kernel[down], real(step)
        for row in range(count):
            wishes[row] -= size * (along[row] - against[row])


@compiled()
def tilt_block(block: Floats, scale: float, tilt: Floats, signs: Floats) -> None:
    """Turn the square K in the top left into (scale K − tilt·1' − 1·tilt') * signs·signs'."""
    factor = block.dtype.type(scale)
    for row in range(len(tilt)):
        values, own, sign = block[row], tilt[row], signs[row]
        for column in range(len(tilt)):
            values[column] = (factor * values[column] - (own + tilt[column])) * (sign * signs[column])


@compiled(fastmath=True)
def greedy_steps(
    kernel: Floats,
    correcting: Floats,
    spans: Ints,
    surplus: Floats,
    slack: Floats,
    exact_alpha: Floats,
    exact_beta: Floats,
    ceilings: Floats,
    tolerance: float,
    steps: int,
) -> int:
    """Minimise the regularized form over α, β ≥ 0 and α ≤ `ceilings`, a row at a time. Returns the steps taken.

    `kernel` is Q and `surplus` the margins less 1; row i of `correcting` counts within `spans[i]`.
    The gradient is `surplus + slack` in α and `slack` in β. Steps are chosen in the kernel's
    precision but summed in float64, where a small one still moves a large variable.
    """
    count, real = len(surplus), kernel.dtype.type
    zero, half = real(0), real(0.5)
    alpha, beta, room = np.empty_like(surplus), np.empty_like(surplus), np.empty_like(surplus)
    stiff, smooth = np.empty_like(surplus), np.empty_like(surplus)
    per_stiff, per_smooth, per_both = np.empty_like(stiff), np.empty_like(stiff), np.empty_like(stiff)
    for row in range(count):
        alpha[row], beta[row] = exact_alpha[row], exact_beta[row]
        room[row] = ceilings[row] - exact_alpha[row]
        stiff[row], smooth[row] = kernel[row, row], correcting[row, row]
        per_stiff[row], per_smooth[row] = 1 / stiff[row], 1 / smooth[row]
        per_both[row] = 1 / (stiff[row] + smooth[row])
    gains = np.empty(count, np.float32)

    for step in range(steps):
        if step % 16 == 0:
            for row in range(count):
                both = surplus[row] + slack[row]
                gains[row] = max(
                    both if alpha[row] > zero else zero,
                    -both if room[row] > zero else zero,
                    abs(slack[row]) if beta[row] > zero else -slack[row],
                )
            if not gains[_best(gains, count)] > tolerance:
                return step

        for row in range(count):  # the best of three moves: α against β, β alone, α alone
            lack, level = -surplus[row], -slack[row]
            traded = min(max(lack * per_stiff[row], -alpha[row]), beta[row], room[row])
            in_beta = max(level * per_smooth[row], -beta[row])
            in_alpha = min(max((lack + level) * per_both[row], -alpha[row]), room[row])
            gains[row] = max(
                traded * (lack - half * stiff[row] * traded),
                in_beta * (level - half * smooth[row] * in_beta),
                in_alpha * (lack + level - half * (stiff[row] + smooth[row]) * in_alpha),
            )
        chosen = _best(gains, count)

        old_alpha, old_beta = exact_alpha[chosen], exact_beta[chosen]
        new_alpha, new_beta = _row_optimum(
            old_alpha,
            old_beta,
            ceilings[chosen],
            np.float64(surplus[chosen]),
            np.float64(slack[chosen]),
            np.float64(stiff[chosen]),
            np.float64(smooth[chosen]),
        )
        alpha[chosen], beta[chosen], room[chosen] = new_alpha, new_beta, ceilings[chosen] - new_alpha
        exact_alpha[chosen], exact_beta[chosen] = new_alpha, new_beta
        moved = real(new_alpha - old_alpha)
        if moved != zero:
            along = kernel[chosen]
            for row in range(count):
                surplus[row] += moved * along[row]
        start, stop = spans[chosen, 0], spans[chosen, 1]
        along, near = correcting[chosen, start:stop], slack[start:stop]
        moved = real((new_alpha - old_alpha) + (new_beta - old_beta))
        for row in range(len(near)):
            near[row] += moved * along[row]

        if new_beta == 0 and slack[chosen] > 0:
            continue
        # Shifting β between two similar rows is a long flat valley that single steps only creep down.
        their_beta, their_smooth = beta[start:stop], smooth[start:stop]
        own_slack, own_beta, own_smooth = slack[chosen], beta[chosen], smooth[chosen]
        flat = real(1e-6) * own_smooth
        for row in range(len(near)):
            rise = near[row] - own_slack
            curvature = max(own_smooth + their_smooth[row] - real(2) * along[row], flat)
            shift = min(max(rise / curvature, -own_beta), their_beta[row])
            gains[row] = shift * (rise - half * curvature * shift)
        partner = _best(gains, len(near))
        curvature = max(own_smooth + their_smooth[partner] - real(2) * along[partner], flat)
        wanted = (near[partner] - own_slack) / curvature
        taken = min(max(wanted, -new_beta), exact_beta[start + partner])
        if taken != 0:
            exact_beta[chosen] += taken
            exact_beta[start + partner] -= taken
            beta[chosen], their_beta[partner] = exact_beta[chosen], exact_beta[start + partner]
            shift = real(taken)
            against = correcting[start + partner, start:stop]
            for row in range(len(near)):
                near[row] += shift * (along[row] - against[row])
    return steps


@compiled()
def _row_optimum(
    alpha: float, beta: float, ceiling: float, surplus: float, slack: float, stiff: float, smooth: float
) -> tuple[float, float]:
    """The best α, β ≥ 0 for one row, overshot where that stays feasible."""
    new_alpha = alpha - surplus / stiff
    new_beta = beta - slack / smooth + surplus / stiff
    if new_alpha < 0 or new_beta < 0:
        # The optimum is on an edge. It is on α = 0 if the gradient there pushes α down.
        new_alpha, new_beta = 0.0, max(0.0, alpha + beta - slack / smooth)
        if surplus - stiff * alpha + slack + smooth * (new_beta - alpha - beta) < 0:
            new_alpha, new_beta = max(0.0, alpha + (smooth * beta - surplus - slack) / (stiff + smooth)), 0.0
    if new_alpha > ceiling:
        new_alpha, new_beta = ceiling, max(0.0, alpha + beta - slack / smooth - ceiling)
    far_alpha, far_beta = alpha + _OVERSHOOT * (new_alpha - alpha), beta + _OVERSHOOT * (new_beta - beta)
    return (far_alpha, far_beta) if 0 <= far_alpha <= ceiling and far_beta >= 0 else (new_alpha, new_beta)


@compiled()
def violations(
    surplus: Floats, slack: Floats, alpha: Floats, beta: Floats, ceilings: Floats
) -> tuple[Floats, Floats]:
    """How far each α and each β is from optimal within its bounds. Negative when safely at rest."""
    in_alpha, in_beta = np.empty_like(alpha), np.empty_like(beta)
    for row in range(len(alpha)):
        gradient = surplus[row] + slack[row]
        off_zero = abs(gradient) if alpha[row] < ceilings[row] else gradient
        in_alpha[row] = off_zero if alpha[row] > 0 else -gradient
        in_beta[row] = abs(slack[row]) if beta[row] > 0 else -slack[row]
    return in_alpha, in_beta
