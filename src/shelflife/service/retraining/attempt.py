"""One retraining from start to end. Only its last transaction can change what is served."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Row

from shelflife._support.printable import printable
from shelflife.errors import InputError
from shelflife.service.errors import Unavailable
from shelflife.service.messages import Retraining
from shelflife.service.registry import Registry, Served
from shelflife.service.retiring import retire_old_versions
from shelflife.service.retraining.candidate import Trial, Verdict
from shelflife.service.retraining.labelled import History
from shelflife.service.retraining.quarantine import Quarantine
from shelflife.service.retraining.triggers import NotDue, Triggers
from shelflife.service.store import runs, shadows, stretches, versions
from shelflife.service.store.database import Database


def retrain(
    registry: Registry, history: History | None = None, n_jobs: int = -1, *, approve: bool = False
) -> Retraining:
    """Retrain in this process."""
    with registry.database.writing() as connection:
        seq = runs.begin(connection, "request")
    return carry_out(registry, seq, history, n_jobs, approve=approve)


def retrain_if_due(
    registry: Registry, history: History | None, n_jobs: int, *, approve: bool = False
) -> Retraining | NotDue:
    """Do in this process what a server would do by itself just now."""
    served, triggers = registry.active(), Triggers(has_history=history is not None, share=1, retry_seconds=0)
    with registry.database.reading() as connection:
        cause = triggers.due(connection, served, head := versions.head(connection))
    if isinstance(cause, NotDue):
        return cause
    with registry.database.writing() as connection:
        if versions.head(connection).activation != head.activation or runs.is_under_way(connection):
            return NotDue("Another retraining, or a change of model, has just come between.")
        seq = runs.begin(connection, cause)
    return carry_out(registry, seq, history, n_jobs, approve=approve)


def carry_out(
    registry: Registry, seq: int, history: History | None, n_jobs: int, *, approve: bool = False
) -> Retraining:
    """Do a retraining that has been begun, and record how it ended. To `approve` is to leave the switch to a person."""
    database = registry.database
    with _holding_lease(database, seq):
        with database.reading() as connection:
            run = runs.run_row(connection, seq)
            version = versions.activation_row(connection, run.activation).version
        try:
            served = registry.get(version)
            trial = Trial.of(registry, run, served, history, n_jobs)
            verdict = trial if isinstance(trial, Verdict) else Quarantine(trial).verdict()
            if approve and verdict.state == "switched":
                verdict = replace(verdict, state="held", shadow="approval")
            _conclude(database, run, served, verdict)
        except Exception as error:  # a user's estimator may raise anything
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            with database.writing() as connection:
                runs.end(connection, seq, "failed", printable(cause[:1000]))
    with suppress(Unavailable):  # the next retraining will see to it
        retire_old_versions(registry)
    with database.reading() as connection:
        return runs.described(runs.run_row(connection, seq))


def _conclude(database: Database, run: Row[Any], served: Served, verdict: Verdict) -> None:
    with database.writing() as connection:
        if not runs.renew(connection, run.seq):
            return
        head, version = versions.head(connection), None
        if head.activation != run.activation:
            dropped = "The active model was changed meanwhile, so the candidate was dropped."
            runs.end(connection, run.seq, "skipped", dropped)
            return
        for labels, cause in verdict.set_aside:
            stretches.set_aside(connection, labels, cause)
        if verdict.model:
            version = versions.add_model(
                connection, verdict.file, verdict.model, verdict.seen_through, served.family
            )
        if version and verdict.shadow:
            shadows.begin(connection, version, verdict.shadow, head.decisions, verdict.message)
        elif version:
            versions.activate(
                connection, version, "update" if run.cause in ("labels", "shelf_life") else "retraining"
            )
        elif verdict.set_aside:
            shadows.end_candidate(connection)
        runs.end(connection, run.seq, verdict.state, verdict.message, verdict.comparison, version)


@contextmanager
def _holding_lease(database: Database, seq: int) -> Iterator[None]:
    done = threading.Event()

    def keep_renewing() -> None:
        while not done.wait(runs.LEASE_SECONDS / 6):
            with suppress(Unavailable), database.writing() as connection:
                runs.renew(connection, seq)

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield
    except KeyboardInterrupt:
        with suppress(Unavailable), database.writing() as connection:
            runs.abandon(connection, seq)
        raise
    finally:
        done.set()
