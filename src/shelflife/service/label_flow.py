"""Are labels still coming?"""

from datetime import datetime

import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from shelflife.service.forgetting import deleted_so_far
from shelflife.service.outcomes import Outcomes, window_rows
from shelflife.service.registry import Served
from shelflife.service.store import log, versions
from shelflife.service.stored_rows import moment_at

_PATIENCE = 3  # times the longest wait so far
_ARRIVALS_TO_GO_BY = 3


class LabelFlow(Struct):
    """When the last label came, how many decisions have been made since, and whether that is far more than usual."""

    last_label_at: datetime | None
    decisions_since: int
    stopped: bool


def label_flow(connection: Connection, outcomes: Outcomes, served: Served, head: versions.Head) -> LabelFlow:
    """Waits are counted in decisions, so a quiet weekend is none."""
    outcomes = outcomes[~np.isnan(outcomes.labelled_at)]
    arrival = log.last_arrival(connection)
    gap = served.model.data.in_rows(served.model.recipe.settings.gap).length
    if arrival is not None:
        then = log.decided_by(connection, arrival, head.decisions)
    else:  # any that came were deleted with their decisions
        then = deleted.decisions if (deleted := deleted_so_far(connection)) else 0
    longest = float(max(window_rows(served), gap))
    if arrival is not None and len(outcomes):
        seqs = outcomes.predictions.times
        times = np.maximum.accumulate(np.append(outcomes.decided_at, arrival))
        counts = np.unique(
            np.interp(outcomes.labelled_at, times, np.append(seqs, max(then, seqs[-1]))).round()
        )
        waits = np.diff(counts) if len(counts) >= _ARRIVALS_TO_GO_BY else np.diff(counts, prepend=seqs[0])
        longest = max(waits.max(), window_rows(served) / _PATIENCE)
    since = head.decisions - then
    return LabelFlow(
        None if arrival is None else moment_at(arrival), since, bool(since > _PATIENCE * longest)
    )
