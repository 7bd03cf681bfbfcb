"""The process in which a server retrains. Its job comes on standard input, where no process list shows it."""

import os
import sys
import threading
from contextlib import suppress

import msgspec

from shelflife.errors import InputError
from shelflife.service.registry import Registry
from shelflife.service.retraining.attempt import carry_out
from shelflife.service.retraining.labelled import History
from shelflife.service.store import runs
from shelflife.service.store.database import Database


class Job(msgspec.Struct):
    store: str
    seq: int
    trusted: tuple[str, ...]
    history: History | None
    n_jobs: int
    approve: bool = False


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # decisions come first
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    database = Database(job.store)
    threading.Thread(target=_end_with_server, args=(database, job.seq), daemon=True).start()
    try:
        carry_out(Registry(database, job.trusted), job.seq, job.history, job.n_jobs, approve=job.approve)
    except InputError as error:
        sys.exit(f"Retraining {job.seq}: {error}")


def _end_with_server(database: Database, seq: int) -> None:
    """Standard input ends when the server does, however it dies."""
    os.read(sys.stdin.fileno(), 1)
    try:
        with suppress(InputError), database.writing() as connection:
            runs.abandon(connection, seq)
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
