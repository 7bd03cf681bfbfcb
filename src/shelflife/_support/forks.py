"""Polars' threads do not survive a fork, and a child that calls on them waits for ever."""

import os

_in_use = _lost = False


def polars_works() -> bool:
    """Call before work that needs Polars' threads. False in a fork of a process that has done such work."""
    global _in_use
    _in_use = True
    return not _lost


def require_polars(work: str) -> None:
    if not polars_works():
        raise RuntimeError(
            f"{work} needs Polars, whose threads did not survive the fork of this process. "
            'Start worker processes with the "spawn" method.'
        )


def _after_fork() -> None:
    global _lost
    _lost = _in_use


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
