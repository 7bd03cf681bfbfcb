"""Requests that wait together are decided together, on one thread, while the event loop takes more."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Sequence

from shelflife.service.deciding import Decider, Outcome
from shelflife.service.errors import Unavailable
from shelflife.service.messages import MOST_ROWS, Case, Decision
from shelflife.service.outages import Outages

logger = logging.getLogger("shelflife")
_MOST_WAITING = 20 * MOST_ROWS
_QUIET_TURNS = 4
_GATHERING_SECONDS = 0.002

_Waiting = tuple[list[Case], asyncio.Future[list[Decision]]]


class Batcher:
    """A batch is what came while the last one was stored, and what keeps coming for a moment after.

    No timer runs: a lone request waits only for a few empty turns of the event loop.
    """

    def __init__(self, decider: Decider) -> None:
        self._decider = decider
        self._waiting: list[_Waiting] = []
        self._waiting_rows, self._busy, self.outages = 0, False, Outages()
        self._batches: queue.SimpleQueue[list[_Waiting] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="shelflife-decide", daemon=True)

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._thread.start()

    def stop(self) -> None:
        self._batches.put(None)
        self._thread.join()

    def decide(self, cases: list[Case]) -> asyncio.Future[list[Decision]]:
        if self._waiting_rows > _MOST_WAITING:
            self.outages.failed(cause := "Too many rows are waiting to be decided.", 1)
            raise Unavailable(cause)
        future = self._loop.create_future()
        self._waiting.append((cases, future))
        self._waiting_rows += len(cases)
        if not self._busy:
            self._busy = True
            self._gather(time.monotonic() + _GATHERING_SECONDS)
        return future

    def _gather(self, deadline: float, seen: int = 0, quiet_turns: int = 0) -> None:
        quiet_turns = 0 if len(self._waiting) > seen else quiet_turns + 1
        if quiet_turns < _QUIET_TURNS and time.monotonic() < deadline:
            self._loop.call_soon(self._gather, deadline, len(self._waiting), quiet_turns)
        else:
            self._hand_over()

    def _hand_over(self) -> None:
        count = rows = 0
        while count < len(self._waiting) and rows < MOST_ROWS:
            rows += len(self._waiting[count][0])
            count += 1
        batch, self._waiting = self._waiting[:count], self._waiting[count:]
        self._waiting_rows -= rows
        self._busy = bool(batch)
        if batch:
            self._batches.put(batch)

    def _work(self) -> None:
        while batch := self._batches.get():
            outcomes: Sequence[Outcome]
            try:
                outcomes = self._decider.decide([cases for cases, _ in batch])
                if not all(isinstance(own, Exception) for own in outcomes):
                    self.outages.stored()
            except Exception as error:
                if not self.outages.failed_lately:
                    logger.error("No decision could be stored. %s", error)
                outcomes = [error] * len(batch)
                self.outages.failed(
                    str(error) if isinstance(error, Unavailable) else "The log has the cause.", len(batch)
                )
            self._loop.call_soon_threadsafe(self._answer, batch, outcomes)

    def _answer(self, batch: list[_Waiting], outcomes: Sequence[Outcome]) -> None:
        for (_, future), outcome in zip(batch, outcomes, strict=True):
            if future.cancelled():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
        self._gather(time.monotonic() + _GATHERING_SECONDS)
