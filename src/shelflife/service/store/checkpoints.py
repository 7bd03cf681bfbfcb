"""The right to checkpoint an SQLite store, which one process has at a time.

Before SQLite 3.51.3, checkpoints from two connections can race with a commit and lose it. The lock is itself an
SQLite database, so it works wherever the store does, and ends with its process.
"""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

_READERS_MILLISECONDS = 50  # decisions wait while a checkpoint waits for readers


def beside(store: str, ending: str) -> Path:
    return Path(f"{Path(store).resolve()}-{ending}")


def claim(store: str, seconds: float) -> sqlite3.Connection | None:
    """Close the result to give the right up. None if another keeps it for so many seconds, or owns its file."""
    path = beside(store, "lock")
    with suppress(OSError):
        _create_like(path, Path(store).stat())
    if not os.access(path, os.R_OK | os.W_OK):
        return None
    lock = sqlite3.connect(path, timeout=seconds, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        return None
    return lock


def _create_like(path: Path, store: os.stat_result) -> None:
    """With the store's owner and mode, as SQLite makes its own files. Else root would lock the service out."""
    # Only if it is new: closing any handle of a file that exists would drop this process's lock.
    handle = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    try:
        if hasattr(os, "fchown"):
            os.fchmod(handle, store.st_mode & 0o666 | 0o600)
            os.fchown(handle, store.st_uid if os.geteuid() == 0 else -1, store.st_gid)
    finally:
        os.close(handle)


def requests(connection: Connection) -> int:
    """How often it was asked that the log be emptied, since it last was. The store's header holds the count."""
    return int(connection.exec_driver_sql("PRAGMA user_version").scalar_one())


def set_requests(connection: Connection, count: int) -> None:
    connection.exec_driver_sql(f"PRAGMA user_version = {count}")


def empty_log(connection: Connection) -> bool:
    """Move the log into the main file and cut it to nothing, unless it is in use. This spends the connection."""
    connection.detach()
    # The race needs a log that is wholly checkpointed, since only then can a commit restart it. So add to it first.
    connection.exec_driver_sql("PRAGMA wal_autocheckpoint = 0")
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    set_requests(connection, asked := requests(connection))
    connection.commit()
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_READERS_MILLISECONDS}")
    if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
        return False
    if asked:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        if requests(connection) == asked:  # a later request may have come too late for this checkpoint
            set_requests(connection, 0)
        connection.commit()
    return True
