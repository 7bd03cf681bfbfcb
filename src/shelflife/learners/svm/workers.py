"""Share a range of rows or columns among threads, when there is enough work to pay for them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from itertools import pairwise
from typing import Self

import joblib

# Entries of a kernel matrix, each times (features + 20): about 0.1 ms of work.
_WORTH_A_THREAD = 1e7

_cores = cache(joblib.cpu_count)


class Workers:
    """Threads that start on first use and end with the `with` block."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        wanted = n_jobs or 1
        self.count = wanted if wanted > 0 else max(1, _cores() + 1 + wanted)

    @cached_property
    def pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.count)

    def share(self, task: Callable[[int, int], object], length: int, work: float) -> None:
        """Call `task(start, stop)` on parts of `range(length)` that together cover it."""
        parts = min(self.count, length, int(work / _WORTH_A_THREAD))
        if parts < 2:
            task(0, length)
            return
        own, *others = pairwise(length * part // parts for part in range(parts + 1))
        pending = [self.pool.submit(task, *part) for part in others]
        task(*own)
        for result in pending:
            result.result()

    def both(self, one: Callable[[], None], other: Callable[[], None]) -> None:
        self.share(lambda start, stop: [task() for task in (one, other)[start:stop]], 2, 2 * _WORTH_A_THREAD)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "pool" in vars(self):
            self.pool.shutdown(cancel_futures=True)
