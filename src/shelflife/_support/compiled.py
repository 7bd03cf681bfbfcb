"""The one way that hot loops are compiled.

Numba's public `cache=True` raises on a damaged or unwritable cache, and after a failed save runs the code of an older
source. Mending that takes its private parts, so pyproject.toml bounds its version.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
_CacheFile: Any = caching.IndexDataCacheFile  # it has no annotations

# Enough to vectorise sums. Full fastmath would also assume that there is no NaN or infinity.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


def compiled(*, fastmath: bool | set[str] = False, **options: Any) -> Callable[[Function], Function]:
    """Compile with Numba, free of the GIL and cached on disk.

    The cache does not notice a change in a callee from another file, so compiled functions call
    only compiled functions of their own module. Nor may they read a global that varies by machine.
    """
    fastmath = _REORDER if fastmath is True else fastmath
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, **options}

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError, OSError, AttributeError):  # no writable folder, or Numba's JIT is off
            dispatcher.enable_caching()
            cache = dispatcher._cache
            cache._cache_file.__class__ = _CheckedCacheFile
            cache.load_overload = partial(_load, cache)
            cache._guard_against_spurious_io_errors = lambda: suppress(OSError)  # the folder may go later
        return cast(Function, dispatcher)

    return decorate


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """Numba's loader first imports its whole compiler, which adds a sixth to the time of a small `predict` command."""
    rtsys.initialize(context)
    return cache._load_overload(signature, context)


class _CheckedCacheFile(_CacheFile):  # type: ignore[misc]
    """Any fault in the cache counts as a miss. Damaged pickles raise errors of every kind.

    Numba writes its index before the code, so after a failed save the index can name code for another
    source, signature or processor. The checksum therefore covers those as well as the code.
    """

    def save(self, key: Any, data: Any) -> None:
        with suppress(Exception):
            code = self._dump(data)
            super().save(key, (self._checksum(key, code), code))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, code = super().load(key)
            if checksum == self._checksum(key, code):
                return pickle.loads(code)
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}  # the next save replaces it

    def _checksum(self, key: Any, code: bytes) -> bytes:
        return sha256(repr((self._version, self._source_stamp, key)).encode() + code).digest()
