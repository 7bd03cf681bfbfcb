"""One retraining from start to end. Only its last transaction can change what is served."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row

from shelflife._support.printable import printable
from shelflife.errors import InputError, listing
from shelflife.history.findings import Finding
from shelflife.model.file import as_bytes, read_model
from shelflife.report.words import LossWords, counted
from shelflife.service.errors import Unavailable
from shelflife.service.health import staleness, window_rows
from shelflife.service.messages import Comparison, Retraining, RunState
from shelflife.service.registry import Registry, Served
from shelflife.service.retraining.comparison import FEWEST_LABELS, candidate_wins, compare, split
from shelflife.service.retraining.rows import (
    History,
    LoggedRows,
    absent_classes,
    checked,
    read_history,
    stored_rows,
    trained,
)
from shelflife.service.store import log, runs, versions
from shelflife.service.store.database import Database

_LEAST_TEST_LIMIT = 2000


@dataclass(frozen=True)
class _Verdict:
    state: RunState
    message: str
    comparison: Comparison | None = None
    file: bytes = b""
    seen_through: int = 0


def retrain(registry: Registry, history: History | None = None, n_jobs: int = -1) -> Retraining:
    """Retrain in this process."""
    with registry.database.writing() as connection:
        seq = runs.begin(connection, "request")
    return carry_out(registry, seq, history, n_jobs)


def carry_out(registry: Registry, seq: int, history: History | None, n_jobs: int) -> Retraining:
    """Do a retraining that has been begun, and record how it ended."""
    database = registry.database
    with _holding_lease(database, seq):
        with database.reading() as connection:
            run = runs.run_row(connection, seq)
            version = versions.activation_row(connection, run.activation).version
        try:
            served = registry.get(version)
            _conclude(database, run, served, _judge(registry, run, served, history, n_jobs))
        except Exception as error:  # a user's estimator may raise anything
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            with database.writing() as connection:
                runs.end(connection, seq, "failed", printable(cause[:1000]))
    with database.reading() as connection:
        return runs.described(runs.run_row(connection, seq))


def _judge(
    registry: Registry, run: Row[Any], served: Served, history: History | None, n_jobs: int
) -> _Verdict:
    parts = stored_rows(registry.database, served, run.decisions_known, run.labels_known)
    fresh, findings = (
        sum(int((part.facts["seq"] > served.seen_through).sum()) for part in parts),
        list[Finding](),
    )
    if fresh >= FEWEST_LABELS:
        rows, findings = checked(
            LoggedRows.join([read_history(history, served), *parts] if history else parts), served.recipe
        )
        fresh = int((rows.facts["seq"] > served.seen_through).sum())
    found = "".join(f" {finding.message}" for finding in findings)
    if fresh < FEWEST_LABELS:
        return _Verdict(
            "skipped",
            f"A fair test needs {FEWEST_LABELS} labelled decisions that the active model has not seen, and "
            f"there are {fresh}. Send more labels.{found}",
        )
    train, test = split(rows, served, max(window_rows(served), _LEAST_TEST_LIMIT))
    if test.sum() < FEWEST_LABELS / 4:
        return _Verdict(
            "skipped", "Too few of the newest rows are in groups of their own to test on. Send more labels."
        )
    earlier = rows.where(train)
    if absent := absent_classes(earlier, served):
        way_out = "Label some" if history else "Label some, or give the original table with --history"
        return _Verdict("skipped", f"No row to train on has the class {listing(absent)}. {way_out}.")
    with registry.database.reading() as connection:
        margin = log.latest_decisions(connection, 1)[0].margin
        is_stale = staleness(connection, served, versions.head(connection)) is not None
    comparison = compare(served.model, trained(earlier, served, n_jobs), rows.where(test), margin)
    loss = LossWords.of(served.model.data)
    figures = (
        f"On {counted(comparison.rows, 'recent row')} the candidate's {loss.noun} was "
        f"{loss(comparison.candidate_loss)} and version {served.version}'s {loss(comparison.active_loss)}"
    )
    if not candidate_wins(comparison, is_stale=is_stale):
        return _Verdict("kept", f"{figures}: not clearly better.{found}", comparison)
    # The test rows are the newest, and so the ones that a model for moving data can least do without.
    file = as_bytes(trained(rows, served, n_jobs, findings))
    read_model(io.BytesIO(file), registry.trusted)  # what cannot be loaded must never become active
    if comparison.mends_limit:
        figures += ", and it kept to the limit better"
    elif comparison.brier_p_value < comparison.p_value:
        figures += ", and its probabilities were better"
    return _Verdict(
        "switched", f"{figures}.{found}", comparison, file, int(rows.facts["seq"].to_numpy().max())
    )


def _conclude(database: Database, run: Row[Any], served: Served, verdict: _Verdict) -> None:
    with database.writing() as connection:
        if not runs.renew(connection, run.seq):
            return
        state, message, version = verdict.state, verdict.message, None
        if verdict.file and versions.head(connection).activation != run.activation:
            state, message = (
                "skipped",
                "The active model was changed meanwhile, so the candidate was dropped.",
            )
        elif verdict.file:
            classes = list(served.classes.values())
            version = versions.add_model(
                connection, verdict.file, classes, verdict.seen_through, served.family
            )
            versions.activate(connection, version, "retraining")
        runs.end(connection, run.seq, state, message, verdict.comparison, version)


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
