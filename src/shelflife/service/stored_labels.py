"""Which stored decisions have a label that can be used, and for how many decisions each one stands."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from msgspec import json
from sqlalchemy import Connection

from shelflife._support.arrays import Floats, Ints
from shelflife.evaluation.costs import class_index
from shelflife.evaluation.coverage import NO_LABEL, Coverage, Decided, coverage_of
from shelflife.service.registry import Served
from shelflife.service.store import log, versions
from shelflife.service.stream_time import past_the_gap, row_times

_LOOKED_AT = 20_000  # decisions


@dataclass(frozen=True, eq=False)
class StoredLabels:
    """Decisions in order, with a label or without. Their `times` are their numbers."""

    decided: Decided
    coverage: Coverage

    @classmethod
    def of(cls, parts: Sequence[Decided], served: Served) -> Self:
        decided = Decided.joined(parts)
        return cls(decided, coverage_of(decided, served.recipe.costs.watched))

    @property
    def seqs(self) -> Ints:
        return self.decided.times

    @property
    def weights(self) -> Floats:
        """Nought for a decision that no figure or update may use."""
        return np.asarray(self.coverage.weights * ~self.coverage.one_sided)

    @property
    def is_even(self) -> bool:
        return not (self.coverage.unseen or self.coverage.is_sampled)


def decided_in(
    rows: Sequence[Any], served: Served, mature_by: float = np.inf, aside: Collection[int] = ()
) -> tuple[list[Any], Decided]:
    """Of rows from `log.labelling`, those that count. With `silence`, that is none later than `mature_by`."""
    codes, silence, watched = served.codes, served.recipe.settings.silence, served.recipe.costs.watched
    # Another file may have had other classes.
    rows = [
        row
        for row in rows
        if row.label in codes and (row.actual is None or row.actual in codes) and arrival_of(row) not in aside
    ]
    if mature_by < np.inf:
        rows = [row for row, time in zip(rows, row_times(rows, served), strict=True) if not time > mature_by]
    labels = np.array([codes.get(row.actual, NO_LABEL) for row in rows], dtype=np.int64)
    silent = None if silence is None else labels == NO_LABEL
    if silent is not None:
        labels[silent] = class_index(silence, served.recipe.classes)
    decisions = np.array([codes[row.label] for row in rows], dtype=np.int64)
    return rows, Decided(
        np.array([row.seq for row in rows], dtype=np.int64),
        labels,
        watched[decisions],
        probabilities_of(rows, served)[:, watched].sum(axis=1),
        silent,
        np.array([row.check_chance or 0.0 for row in rows]),
        np.array([bool(row.checked) for row in rows], dtype=bool),
        decisions,
    )


def arrival_of(row: Any) -> int:
    """What names a label: its `seq`, or minus that of its decision if it is only silence."""
    return int(row.arrival or -row.seq)


def newest_labels(connection: Connection, served: Served, labelled: int) -> tuple[list[Any], StoredLabels]:
    """Up to a little past the newest `labelled` decision. Where only the gap settles the labels, up to its end."""
    head, settings = versions.head(connection).decisions, served.recipe.settings

    def up_to(last: int, mature_by: float = np.inf) -> tuple[list[Any], StoredLabels]:
        found = log.labelling(connection, last - _LOOKED_AT + 1, last, None, with_features=mature_by < np.inf)
        rows, decided = decided_in(found, served, mature_by)
        return rows, StoredLabels.of([decided], served)

    if settings.silence is not None:
        return up_to(*past_the_gap(connection, served, head))
    rows, labels = up_to(last := min(head, labelled + _LOOKED_AT // 2))
    if labels.coverage.unseen and settings.gap.length:
        return up_to(min(past_the_gap(connection, served, head)[0], last))
    return rows, labels


def flagged_lack_labels(connection: Connection, served: Served) -> bool:
    """Whether flagged decisions get far fewer labels than passed ones."""
    last = next((row.seq for row in log.latest_outcomes(connection, 1)), 0)
    counts = np.zeros((2, 2))
    for name, found in log.labelled_shares(connection, last - _LOOKED_AT + 1, last).items():
        if name in served.codes:
            counts[int(served.recipe.costs.watched[served.codes[name]])] += found
    passed, flagged = counts[:, 1] / np.maximum(counts[:, 0], 1)
    return bool(counts[1, 0] and flagged < passed / 2)


def probabilities_of(rows: Sequence[Any], served: Served) -> Floats:
    stated = json.decode(f"[{','.join(row.probabilities for row in rows)}]")
    return np.array([[own.get(name, 0.0) for name in served.codes] for own in stated]).reshape(
        -1, len(served.codes)
    )
