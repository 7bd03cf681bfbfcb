"""Polars' threads do not survive a fork, and a child that calls on them waits for ever."""

import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import polars as pl

_PROBE_SECONDS = 3.0
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, in the flags of Linux's /proc/self/stat


def _began_as_fork() -> bool:
    """For a fork that came before this module was imported, which its hook has missed."""
    with suppress(OSError):
        return bool(
            int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC
        )
    return False


_forked, _in_use, _lost = _began_as_fork(), False, False


def polars_works() -> bool:
    """Call before work that needs Polars' threads. False in a fork of a process that had started them."""
    global _in_use
    _in_use = True
    return not (_lost or (_forked and _probe().is_alive()))


def require_polars(work: str) -> None:
    if not polars_works():
        raise RuntimeError(
            f"{work} needs Polars, whose threads did not survive the fork of this process. "
            'Start worker processes with the "spawn" method.'
        )


@cache
def _probe() -> threading.Thread:
    """Polars cannot be asked whether the parent started its threads, so give them a tiny job and see if it ends."""
    job = threading.Thread(target=_tiny_job, daemon=True)
    job.start()
    job.join(_PROBE_SECONDS)
    return job


def _tiny_job() -> None:
    """On one core a sort does without the threads, but a query does not."""
    pl.Series([2, 3, 1]).sort().to_frame().select(pl.first().filter(pl.first() > 1))


def _after_fork() -> None:
    global _forked, _lost
    _forked, _lost = True, _in_use


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
