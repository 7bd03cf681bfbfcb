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
    return rows, Decided(
        np.array([row.seq for row in rows], dtype=np.int64),
        labels,
        watched[np.array([codes[row.label] for row in rows], dtype=np.int64)],
        probabilities_of(rows, served)[:, watched].sum(axis=1),
        silent,
        np.array([row.check_chance or 0.0 for row in rows]),
        np.array([bool(row.checked) for row in rows], dtype=bool),
    )


def arrival_of(row: Any) -> int:
    """What names a label: its `seq`, or minus that of its decision if it is only silence."""
    return int(row.arrival or -row.seq)


def newest_labels(
    connection: Connection, served: Served, last: int, most: int
) -> tuple[list[Any], StoredLabels]:
    """For so many decisions up to the `last`; with `silence`, up to the last whose gap is over."""
    mature_by = np.inf
    if served.recipe.settings.silence is not None:
        last, mature_by = past_the_gap(connection, served, versions.head(connection).decisions)
    found = log.labelling(
        connection, last - max(most, _LOOKED_AT) + 1, last, None, with_features=mature_by < np.inf
    )
    rows, decided = decided_in(found, served, mature_by)
    return rows, StoredLabels.of([decided], served)


def flagged_lack_labels(connection: Connection, served: Served) -> bool:
    """Whether flagged decisions get far fewer labels than passed ones."""
    last = next((row.seq for row in log.latest_outcomes(connection, 1)), 0)
    labels = newest_labels(connection, served, last, 0)[1]
    has_label, flagged = labels.coverage.weights > 0, labels.decided.flagged
    return bool(
        0 < flagged.sum() < len(flagged) and has_label[flagged].mean() < has_label[~flagged].mean() / 2
    )


def probabilities_of(rows: Sequence[Any], served: Served) -> Floats:
    stated = json.decode(f"[{','.join(row.probabilities for row in rows)}]")
    return np.array([[own.get(name, 0.0) for name in served.codes] for own in stated]).reshape(
        -1, len(served.codes)
    )
