"""A simulated solder-joint inspection line, for the demo and for trying things out."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

_DAYS = 180
_PACKAGES = np.array(["0402", "0603", "QFN", "BGA"])


def inspection_line(rows: int = 8000, *, drift: float = 1.0, random_state: int = 0) -> pl.DataFrame:
    """Half a year of simulated joints. The column `verdict` says whether a joint is "good" or a "defect".

    Joints fail for too little solder, voids and poor placement, and that never changes. What drifts is the
    gauge: it reads the solder height ever higher, so that thin joints come to look sound. `drift=0` stops it.

    Parameters
    ----------
    rows : int, default=8000
        The number of joints.
    drift : float, default=1.0
        How fast the gauge drifts.
    random_state : int, default=0
        The seed.

    Returns
    -------
    polars.DataFrame
        One row for each joint, in time order.

    Examples
    --------
    >>> inspection_line(100).columns
    ['inspected_at', 'package', 'height_um', 'void_pct', 'offset_um', 'peak_temp_c', 'verdict']
    """
    rng = np.random.default_rng(random_state)
    elapsed = np.sort(rng.random(rows))
    package = rng.integers(len(_PACKAGES), size=rows)
    height, void, offset, heat = rng.normal(size=(4, rows))
    risk = -6.5 - 3.6 * height + 1.2 * void + 0.9 * np.abs(offset) + 0.8 * (package == 3)
    start = datetime(2026, 1, 5, 6)
    return pl.DataFrame(
        {
            "inspected_at": [
                start + timedelta(seconds=round(share * _DAYS * 86_400)) for share in elapsed.tolist()
            ],
            "package": _PACKAGES[package],
            "height_um": (120 + 12 * (height + 3.2 * drift * elapsed)).round(1),
            "void_pct": (8 * np.exp(0.35 * void)).round(1),
            "offset_um": (25 * offset).round(1),
            "peak_temp_c": (243 + 2.5 * heat).round(1),
            "verdict": np.where(rng.random(rows) < expit(risk), "defect", "good"),
        }
    )
