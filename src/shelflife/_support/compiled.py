"""The one way that hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums. Full fastmath would also assume that there is no NaN or infinity.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


def compiled(*, fastmath: bool = False, **options: Any) -> Callable[[Function], Function]:
    """Compile with Numba, free of the GIL and cached on disk.

    The cache does not notice a change in a callee from another file, so compiled functions call
    only compiled functions of their own module.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": _REORDER if fastmath else False, **options}

    def decorate(function: Function) -> Function:
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError):  # no writable folder: compile in each process instead
            dispatcher.enable_caching()
        return cast(Function, dispatcher)

    return decorate
