"""When to update or retrain without being asked."""

import math
import time
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

from sqlalchemy import Connection, Row

from shelflife.data.spans import Span
from shelflife.errors import InputError
from shelflife.evaluation.limits import share_of
from shelflife.model.promotion import FEWEST_TO_TEST, FEWEST_TO_UPDATE
from shelflife.service.health import is_paused, staleness
from shelflife.service.messages import Cause
from shelflife.service.outcomes import window_rows
from shelflife.service.registry import Served
from shelflife.service.store import runs, shadows, versions

USUAL_SHARE = "25%"
_WORTH_AN_UPDATE = 0.005  # new labels, as a share of those that the model has learnt from
_HOUR = 3600
NO_HISTORY = "Without --history, updates begin once the store has more labels than the model had."


@dataclass(frozen=True)
class NotDue:
    why: str


@dataclass(frozen=True)
class Triggers:
    when_stale: bool = (
        True  # on new labels, at the end of the shelf life, or when cost is above the forecast band
    )
    every: Span | None = None  # a duration on the clock, or a number of decisions
    share: float = 0.25  # of the time, that those first causes may take
    has_history: bool = False
    approve: bool = False  # a candidate waits in shadow for a person
    retry_seconds: float = 60  # after a failure; twice as long after each further one

    @classmethod
    def parse(cls, when_stale: bool, every: str | None, share: str = USUAL_SHARE) -> Self:
        span = None if every is None else Span.parse(every, "--retrain-every")
        if span and span.unit == "units":
            raise InputError("--retrain-every takes a duration such as 7d, or a number of decisions.")
        if not (part := share_of("--update-share", share)):
            raise InputError("--update-share must be more than 0. To have no updates, pass --keep-stale.")
        return cls(when_stale, span, part)

    def due(self, connection: Connection, served: Served, head: versions.Head) -> Cause | NotDue:
        last, model = runs.last_ended(connection), served.model
        labels, new_labels = head.labels, head.labels - (last.labels_known if last else 0)
        if served.recipe.settings.silence is not None:  # each new decision takes an old one past the gap
            labels = max(head.decisions - int(model.data.in_rows(served.recipe.settings.gap).length), 0)
            new_labels += head.decisions - (last.decisions_known if last else 0)
        # With fewer rows than the active model had, a candidate must prove itself. So must one for edited rules.
        can_update = bool(model.forecast) and (self.has_history or labels > model.data.rows)
        if served.version == served.family or not can_update:  # then only later decisions are new
            usable = min(new_labels, head.decisions - served.seen_through)
        else:
            usable = new_labels
        no_history = f" {NO_HISTORY}" * bool(model.forecast and not can_update)
        if is_paused(connection, head):
            return NotDue("A rollback has paused them, until you ask for one.")
        if runs.is_under_way(connection):
            return NotDue("One is under way.")
        if self._is_resting(connection):
            return NotDue("The last one failed. If one is still due after a rest, it will be tried again.")
        if self.when_stale and runs.has_forgotten(connection, served.version, last.started_at if last else 0):
            return "forgetting"
        if usable < (fewest := FEWEST_TO_UPDATE if can_update else FEWEST_TO_TEST):
            return NotDue(f"It takes {fewest} new labels, and there are {usable}.{no_history}")
        waiting = shadows.candidate(connection)
        # Else no candidate would stay long enough to be judged.
        if waiting and waiting.cause == "approval" and new_labels < window_rows(served):
            return NotDue(f"Version {waiting.version} awaits approval.")
        if self._is_scheduled(connection, head):
            return "schedule"
        if not self.when_stale:
            return NotDue("They start only on request or on schedule.")
        # A model that has just seen off a candidate would see off the next, unless much is new.
        has_defended = last is not None and last.activation == head.activation and last.state == "kept"
        if has_defended and new_labels < (wanted := math.ceil(window_rows(served) / 2)):
            return NotDue(
                f"The last one changed nothing, so it takes {wanted:,} new labels, and there are {new_labels:,}."
            )
        if last and not self._has_time(connection, last):
            return NotDue("They have had their share of the time.")
        if waiting or (can_update and new_labels >= _WORTH_AN_UPDATE * model.data.rows):
            return "labels"
        few = " The new labels are few beside those that it has learnt from." * can_update
        return staleness(connection, served, head) or NotDue(f"The model is not stale.{few}{no_history}")

    def _is_scheduled(self, connection: Connection, head: versions.Head) -> bool:
        """Updates in between do not put a full retraining off."""
        if not self.every:
            return False
        start, last = versions.last_activation(connection, *versions.BY_HAND), runs.last_full(connection)
        if self.every.unit == "rows":
            return bool(
                head.decisions - max(start.after_decision, last.decisions_known if last else 0)
                >= self.every.length
            )
        return bool(
            time.time() - max(start.activated_at, last.started_at if last else 0) >= self.every.length
        )

    def _is_resting(self, connection: Connection) -> bool:
        failed = list(
            takewhile(lambda row: runs.described(row).state == "failed", runs.latest(connection, 7))
        )
        return bool(failed) and time.time() - failed[0].updated_at < self.retry_seconds * 2 ** (
            len(failed) - 1
        )

    def _has_time(self, connection: Connection, last: Row[Any]) -> bool:
        """Within the last hour, or as much longer as one run needs."""
        span = max(_HOUR, (last.updated_at - last.started_at) / self.share)
        return bool(runs.seconds_spent(connection, time.time() - span) < self.share * span - 1e-3)
