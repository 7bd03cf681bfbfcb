"""Numbers in a log that are not one model's scores: codes for "no score", confidences, and a second version."""

import re

import numpy as np

from shelflife._support.arrays import Floats, Mask

_MOST_CODES = 6  # at each end; bureaus have one for each reason
_FEWEST_LEVELS, _FEWEST_TIED = 5, 5
_APART, _FAR = 0.1, 3  # of the range of the other scores
_CODE = re.compile(r"-\d+|9+\d")
_SIDE = 100  # the fewest rows from which to judge how scores are spread


def codes_among(scores: Floats, is_usual: Floats) -> list[float]:
    """The values that stand for "no score". `is_usual` is 1 for the commonest class, and NaN with no label."""
    values, counts = np.unique(scores[np.isfinite(scores)], return_counts=True)
    is_whole, is_inside = values % 1 == 0, (values >= 0) & (values <= 1)
    if is_inside.all():
        return []
    if is_inside.sum() >= _FEWEST_LEVELS and is_whole[~is_inside].all() and (~is_inside).sum() <= _MOST_CODES:
        return list(values[~is_inside].tolist())
    # The scale is that of the values which cannot be codes, so that one code does not hide another.
    ends = min(_MOST_CODES, (len(values) - _FEWEST_LEVELS + 1) // 2)
    codes: list[float] = []
    for sign in (1, -1) if ends > 0 else ():
        own, tied, whole = values[::sign], counts[::sign], is_whole[::sign]
        span = abs(own[-1 - ends] - own[ends])
        step = np.median(np.diff(values))
        for count in range(ends, 0, -1):
            gap, outer = abs(own[count] - own[count - 1]), own[:count]
            if not whole[:count].all():
                continue
            is_spelt = all(_CODE.fullmatch(f"{value:.0f}") for value in outer)
            is_tied = tied[count - 1] >= _FEWEST_TIED
            is_apart = gap > max(_APART * span, _FEWEST_LEVELS * step)
            if is_apart and is_tied and (is_spelt or gap > _FAR * span):
                is_code = True
            elif is_tied and (is_apart or (is_spelt and count == 1)):
                is_code = _is_out_of_line(sign * scores, sign * own[count], is_usual)
            else:
                is_code = False
            if is_code:
                codes += outer.tolist()
                break
    return sorted(codes)


def _is_out_of_line(scores: Floats, lowest: float, is_usual: Floats) -> bool:
    """Whether the rows below `lowest` turn out more like the average row than their neighbours do."""
    known = ~np.isnan(is_usual + scores)
    scores, is_usual = scores[known], is_usual[known]
    below, rest = is_usual[scores < lowest], scores >= lowest
    if not (len(below) and rest.any()):
        return False
    near = is_usual[rest & (scores <= np.quantile(scores[rest], 0.1))]
    pooled = np.append(below, near)
    inward = (below.mean() - near.mean()) * np.sign(is_usual[rest].mean() - near.mean())
    return bool(inward > 3 * np.sqrt(pooled.var() * (1 / len(below) + 1 / len(near))))


def are_confidences(scores: Floats) -> bool:
    """The probability of the likelier of two classes comes right down to one half, and never below it."""
    shares = scores / 100 if 1 < scores.max() <= 100 else scores
    return bool(
        len(shares) >= _SIDE
        and shares.min() >= 0.5
        and 0.9 < shares.max() <= 1
        and len(np.unique(shares[shares < 0.55])) >= _FEWEST_TIED
    )


def has_two_scales(scores: Floats) -> bool:
    """Probabilities among points or percentages: the scores crowd below 1, thin out there at once, and go on."""
    fractions, beyond = np.mean((scores > 0) & (scores < 1)), np.mean(scores > 2)
    below, above = (int(np.sum((scores > low) & (scores < low + 0.5))) for low in (0.5, 1))
    return bool(np.minimum(fractions, beyond) > 0.05 and below > max(_SIDE, 5 * above) and scores.min() >= 0)


def jump_in(scores: Floats, is_usual: Mask) -> int | None:
    """The row from which the scores of the usual class lie elsewhere, all at once and for good."""
    rows = np.flatnonzero(is_usual)
    if len(rows) < 4 * _SIDE:
        return None
    own = scores[rows]
    # Quantiles show a change of spread as well as one of level.
    marks = np.unique(np.quantile(own, [0.1, 0.3, 0.5, 0.7, 0.9]))
    before = np.arange(1, len(own) + 1)
    best, at, mark = 0.0, 0, 0.0
    for value in marks:
        is_low = own <= value
        evidence = np.abs(np.cumsum(is_low - is_low.mean())) / np.sqrt(before * (len(own) + 1 - before))
        if (top := evidence[_SIDE:-_SIDE].max()) > best:
            best, at, mark = top, int(evidence[_SIDE:-_SIDE].argmax()) + _SIDE + 1, value
    near = max(_SIDE, len(own) // 20)
    whole, sudden = (
        np.mean(own[at : at + reach] <= mark) - np.mean(own[max(at - reach, 0) : at] <= mark)
        for reach in (len(own), near)
    )
    return int(rows[at]) if abs(whole) > 0.25 and sudden / whole > 0.75 else None
