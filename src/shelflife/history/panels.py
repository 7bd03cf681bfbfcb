"""Logs that hold the same customers month after month, though no column says so."""

import numpy as np

from shelflife._support.arrays import Ints
from shelflife.data.timeline import Timeline

_ROWS_A_TIME, _WEEK = 30, 7 * 86_400
_ALIKE = 0.2  # the least correlation of a customer's successive labels that is worth a note


def are_snapshots(timeline: Timeline) -> bool:
    """Many rows at each of a few times, which are a week or more apart if they are dates."""
    times = len(timeline.edges) - 1
    return 2 < times <= len(timeline) / _ROWS_A_TIME and (not timeline.dated or timeline.resolution >= _WEEK)


def hidden_groups(timeline: Timeline, labels: Ints) -> Ints | None:
    """Each position's group, if the rows were given customer by customer, or in one order at each time."""
    sizes = np.diff(timeline.edges)
    moment = np.repeat(np.arange(len(sizes)), sizes)
    given, runs = np.argsort(timeline.rows), np.empty(len(labels), dtype=np.int64)
    steps = np.diff(moment[given], prepend=moment[given[0]])
    runs[given] = np.cumsum(steps * (1 if np.sum(steps > 0) >= np.sum(steps < 0) else -1) <= 0)
    places = np.arange(len(labels)) - timeline.edges[moment]
    is_usual = labels == np.bincount(labels).argmax()
    surprise = is_usual - (np.bincount(moment, is_usual) / sizes)[moment]
    for groups in (runs, places):
        order = np.argsort(groups, kind="stable")
        products = (surprise[order][1:] * surprise[order][:-1])[np.diff(groups[order]) == 0]
        least = max(_ALIKE * surprise.var() * len(products), 5 * np.sqrt(products @ products))
        if len(products) > len(labels) / 2 and products.sum() > least:
            return groups
    return None
