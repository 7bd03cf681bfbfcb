"""A server's background thread: follow the active version, check the triggers, and mind the worker."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import msgspec

from shelflife.service.errors import Conflict, Unavailable
from shelflife.service.messages import Cause, Retraining
from shelflife.service.registry import Registry
from shelflife.service.retraining.labelled import History
from shelflife.service.retraining.triggers import NotDue, Triggers
from shelflife.service.retraining.worker import Job
from shelflife.service.store import runs, versions

logger = logging.getLogger("shelflife")
_REST = 10  # times as long as a check took, since it holds up decisions
_IDLE_CHECKS = 10  # without a new label, the triggers are looked at this much more rarely
_SECRETS = ("SHELFLIFE_TOKEN", "SHELFLIFE_STORE")


class Supervisor:
    def __init__(
        self,
        registry: Registry,
        triggers: Triggers,
        history: History | None,
        n_jobs: int,
        seconds: float = 1.0,
    ) -> None:
        self.registry, self.triggers, self.history, self.n_jobs = registry, triggers, history, n_jobs
        self.worker: subprocess.Popen[bytes] | None = None
        self.failing_since: float | None = None  # to read the store
        self._seconds, self._version = seconds, registry.active().version
        self._news: object = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="shelflife-watch", daemon=True)
        self._minder: threading.Thread | None = None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        if self.worker and self._minder:
            self.worker.kill()
            self._minder.join()

    def retrain(self, cause: Cause) -> Retraining:
        with self.registry.database.writing() as connection:
            run = runs.run_row(connection, runs.begin(connection, cause))
        self._launch(run.seq, cause)
        return runs.described(run)

    def check(self) -> None:
        """Load the active version if it is new, and start a retraining if one is due."""
        database = self.registry.database
        served = self.registry.active()
        if served.version != self._version:
            self._version = served.version
            logger.info("Version %d is active.", served.version)
        with database.reading() as connection:
            head, before = versions.head(connection), runs.latest(connection, 1)
            # Measuring the cost takes time from decisions, and only a label can change it.
            news = head.activation, head.labels, before, time.monotonic() // (_IDLE_CHECKS * self._seconds)
            if head.version != served.version or news == self._news:
                return
            cause, self._news = self.triggers.due(connection, served, head), news
        if not isinstance(cause, NotDue):
            with suppress(Conflict):
                with database.writing() as connection:
                    # Another instance, or a rollback, may have come between.
                    if runs.latest(connection, 1) != before or versions.head(connection)[:2] != head[:2]:
                        return
                    seq = runs.begin(connection, cause)
                self._launch(seq, cause)

    def _watch(self) -> None:
        spent = 0.0
        while not self._stopping.wait(max(self._seconds, _REST * spent)):
            try:
                began = time.thread_time()
                self.check()
                spent = min(time.thread_time() - began, 1)
            except Unavailable as error:
                if not self.failing_since:
                    self.failing_since = time.time()
                    logger.error("%s", error)
            except Exception:
                logger.exception("Checking the triggers failed.")
            else:
                self.failing_since = None

    def _launch(self, seq: int, cause: Cause) -> None:
        logger.info("Retraining %d began (%s).", seq, cause.replace("_", " "))
        job = Job(
            self.registry.database.address,
            seq,
            self.registry.trusted,
            self.history,
            self.n_jobs,
            self.triggers.approve,
        )
        self.worker = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                Job.__module__,
            ],  # -P: a file in this folder cannot pose as a library
            stdin=subprocess.PIPE,
            bufsize=0,
            env={name: value for name, value in os.environ.items() if name not in _SECRETS},
            start_new_session=True,  # Ctrl-C is for the server, which then stops the worker
        )
        self._minder = threading.Thread(target=self._mind, args=(self.worker, job), daemon=True)
        self._minder.start()

    def _mind(self, worker: subprocess.Popen[bytes], job: Job) -> None:
        assert worker.stdin
        with worker.stdin:
            with suppress(BrokenPipeError):
                worker.stdin.write(msgspec.json.encode(job) + b"\n")
            worker.wait()
        with suppress(Unavailable), self.registry.database.writing() as connection:  # else the lease lapses
            runs.abandon(connection, job.seq)  # does nothing to a retraining that has ended
            run = runs.described(runs.run_row(connection, job.seq))
            logger.info("Retraining %d %s. %s", run.id, run.state, run.message)
