"""Run fits on an existing Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from shelflife.errors import InputError

_PATIENCE = 5  # seconds
_TRIES = 3


class ClusterJobs:
    """Calls `job(data, item)` on a cluster. The data are sent once, and again only if every copy was lost."""

    def __init__(self, client: Any, job: Callable[[Any, Any], Any], data: Any) -> None:
        self._client, self._job, self._data = client, job, data
        self._sent: Any = None

    def map(self, items: Sequence[Any]) -> Iterator[Any]:
        from distributed import KilledWorker

        done = 0
        for _ in range(_TRIES):
            try:
                self._sent = self._sent or self._client.scatter(self._data, broadcast=True, hash=False)
                futures = [
                    self._client.submit(self._job, self._sent, item, pure=False) for item in items[done:]
                ]
                for future in futures:
                    yield future.result()
                    done += 1
                return
            except (CancelledError, KilledWorker, OSError) as error:
                self._sent, failure = None, error
        raise InputError(
            f"The Dask cluster keeps losing its work ({failure}). Check its workers and their memory."
        )


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Within the block, fits go to the scheduler at `address`. With None they stay on this machine."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A cluster needs Dask. Install shelflife with its `dask` extra.") from error
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address (tcp://HOST:8786) and that it is running."
        ) from error
    from joblib import parallel_config

    with client, parallel_config(backend="dask"):
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start some with `dask worker`."
            ) from error
        yield
