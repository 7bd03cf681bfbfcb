"""Rows in the one form that the compiled scoring loops take."""

import numpy as np

from shelflife._support.arrays import Floats


def read_only(values: Floats) -> Floats:
    """Numba compiles apart for writable and read-only arrays. This way one variant serves both."""
    view = np.ascontiguousarray(values, dtype=np.float64).view()
    view.flags.writeable = False
    return view
