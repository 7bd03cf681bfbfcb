"""When to retrain without being asked."""

import time
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from shelflife.data.spans import Span
from shelflife.errors import InputError
from shelflife.service.health import is_paused, staleness, window_rows
from shelflife.service.messages import Cause
from shelflife.service.registry import Served
from shelflife.service.retraining.comparison import FEWEST_LABELS
from shelflife.service.store import runs, versions


@dataclass(frozen=True)
class Triggers:
    when_stale: bool = True  # at the end of the shelf life, or when cost is above the forecast band
    every: Span | None = None  # a duration on the clock, or a number of decisions

    @classmethod
    def parse(cls, when_stale: bool, every: str | None) -> Self:
        span = None if every is None else Span.parse(every, "--retrain-every")
        if span and span.unit == "units":
            raise InputError("--retrain-every takes a duration such as 7d, or a number of decisions.")
        return cls(when_stale, span)

    def due(self, connection: Connection, served: Served, head: versions.Head) -> Cause | None:
        last = next(iter(runs.latest(connection, 1)), None)
        new_labels = head.labels - (last.labels_known if last else 0)
        if new_labels < FEWEST_LABELS or head.decisions - served.seen_through < FEWEST_LABELS:
            return None
        if (last and runs.described(last).state == "running") or is_paused(connection, head):
            return None
        activation = versions.activation_row(connection, head.activation)
        if self.every:
            elapsed: float
            if self.every.unit == "rows":
                elapsed = head.decisions - max(activation.after_decision, last.decisions_known if last else 0)
            else:
                elapsed = time.time() - max(activation.activated_at, last.started_at if last else 0)
            if elapsed >= self.every.length:
                return "schedule"
        # A stale model that has just beaten a candidate would beat the next, unless much is new.
        has_defended = last is not None and last.activation == head.activation
        if not self.when_stale or (has_defended and new_labels < window_rows(served) / 2):
            return None
        return staleness(connection, served, head)
