"""The right to checkpoint an SQLite store, which one process has at a time.

Before SQLite 3.51.3, checkpoints from two connections can race with a commit and lose it. The lock is itself an
SQLite database, so it works wherever the store does, and ends with its process.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path


def claim(store: str, seconds: float) -> sqlite3.Connection | None:
    """Close the result to give the right up. None if another has kept it for so many seconds."""
    path = Path(f"{Path(store).resolve()}-lock")
    with suppress(FileExistsError):  # closing any handle of a file that exists would drop this process's lock
        path.touch(0o600, exist_ok=False)
    lock = sqlite3.connect(path, timeout=seconds, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        return None
    return lock
