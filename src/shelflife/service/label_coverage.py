"""For the status: do the labels cover both the flagged decisions and the passed ones?"""

from datetime import datetime

import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from shelflife.evaluation.one_sided import OneSided, checks_wanted
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.statistics import kish_rows
from shelflife.service.outcomes import window_rows
from shelflife.service.registry import Served
from shelflife.service.store import log
from shelflife.service.stored_labels import StoredLabels
from shelflife.service.stored_rows import moments_of


class LabelCoverage(Struct):
    """`effective_rows` is how many evenly drawn labels those of the cost are worth.

    If one side is only sampled, `sampled` names it. If it has lately had no labels, `one_sided` says what is known.
    """

    effective_rows: int
    sampled: str | None = None
    checks_wanted: int | None = None  # of that side, for the catch rate to be known to within ten points
    one_sided: OneSided | None = None
    since: datetime | None = None


def label_coverage(
    connection: Connection, served: Served, labels: StoredLabels | None, recent: Predictions
) -> LabelCoverage:
    found = LabelCoverage(round(kish_rows(recent.weights)))
    if labels is None or labels.is_even:
        return found
    decided, coverage, watched = labels.decided, labels.coverage, served.recipe.costs.watched
    flagged, base_rate = float(decided.flagged.mean()), float(decided.scores.mean())
    start = int(np.flatnonzero(labels.weights).max(initial=-1)) + 1
    tail = start + np.flatnonzero(coverage.one_sided[start:])
    if len(tail) > window_rows(served) * bool(start):  # a few may only be waiting for the other side's labels
        known = decided[tail[coverage.weights[tail] > 0]]
        codes = np.where(known.flagged, watched.argmax(), watched.argmin())
        table = served.recipe.objective.predictions(
            known.times,
            known.labels,
            np.eye(len(watched))[codes],
            coverage.weights[tail][coverage.weights[tail] > 0],
            decided=codes,
        )
        found.one_sided = OneSided.of(coverage.unseen, table, flagged, base_rate)
        found.checks_wanted = found.one_sided.checks_wanted
        found.since = next(
            iter(moments_of(log.decisions_at(connection, [int(labels.seqs[tail[0]])]), served))
        )
    elif len(recent) and recent.weights.max() > 1.5 * recent.weights.min():
        is_flagged = bool(watched[recent.decisions[recent.weights.argmax()]])
        found.sampled = "flagged" if is_flagged else "passed"
        found.checks_wanted = checks_wanted(flagged if is_flagged else 1 - flagged, base_rate)
    return found
