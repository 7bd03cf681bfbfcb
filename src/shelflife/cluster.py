"""Run fits on an existing Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from shelflife.errors import InputError

_PATIENCE = 5  # seconds


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Within the block, fits go to the scheduler at `address`. With None they stay on this machine."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--cluster needs Dask. Install shelflife with its `dask` extra.") from error
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Check the address (tcp://HOST:8786) and that it is running."
        ) from error
    with client, parallel_config(backend="dask"):
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address} has no workers. Start some with `dask worker`.") from error
        yield
