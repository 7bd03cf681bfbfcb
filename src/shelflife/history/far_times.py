"""Times that cannot be right, such as 9999-12-31 for "not yet" or 2062 for 2026."""

import numpy as np

from shelflife.data.timeline import Timeline

_YEAR = 365.25 * 86_400e6
_STRAY_SHARE = 0.05
_FAR_NUMBERS, _FAR_DATES = 20, 2  # times the span of the other times


def believable(timeline: Timeline) -> tuple[int, int]:
    """The positions between which times lie with the rest. Those outside are cut off by a wide, empty gap."""
    edges, n_rows = timeline.edges, len(timeline)
    if timeline.unit == "rows" or len(edges) < 7:
        return 0, n_rows
    # A placeholder counts once among the distinct times, however many rows have it.
    outer = max(int(_STRAY_SHARE * len(edges)), 2 if len(edges) > 8 else 1)
    early, late = (
        timeline.times[ends].astype(np.float64) for ends in (edges[: outer + 1], edges[-outer - 2 : -1])
    )
    span = late[0] - early[-1]
    wide = _FAR_NUMBERS * span
    if timeline.dated:
        wide = min(max(_FAR_DATES * span, _YEAR / 2), max(span / 2, 10 * _YEAR))

    def are_strays(rows: int, distinct: int, gap: float) -> bool:
        """Many rows are a part of the history, unless they share a date or two that lie years away."""
        return rows <= _STRAY_SHARE * n_rows or (distinct <= 3 and (gap > 10 * _YEAR or not timeline.dated))

    start, stop = 0, n_rows
    for at in np.flatnonzero(np.diff(early) > wide).tolist():
        start = int(edges[at + 1]) if are_strays(edges[at + 1], at + 1, early[at + 1] - early[at]) else start
    for at in np.flatnonzero(np.diff(late) > wide)[::-1].tolist():
        edge = int(edges[at - outer - 1])
        stop = edge if are_strays(n_rows - edge, outer - at, late[at + 1] - late[at]) else stop
    return start, stop
