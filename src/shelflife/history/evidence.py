"""Whether a history is long enough for any advice."""

import math
from dataclasses import dataclass
from typing import Any

from shelflife._support.arrays import Array, Ints

_FEWEST_ROWS = 200
_FEWEST_RARE = 40  # with fewer, one standard error of a catch rate of a half is over eight points


@dataclass(frozen=True)
class TooFew:
    """`rare` counts the rows outside the `usual` class. Copies of a row count as one."""

    rows: int
    rare: int
    usual: Any
    rows_needed: int
    rare_needed: int

    @property
    def reason(self) -> str:
        if self.rare >= self.rare_needed:
            return f"{self.rows:,} rows are too few. It would take about {self.rows_needed:,}."
        return (
            f"Only {self.rare:,} of {self.rows:,} rows are not {self.usual!r:.40}, which is too few. It would take "
            f"about {self.rare_needed}, or some {self.rows_needed:,} rows in all."
        )


def too_few(counts: Ints, classes: Array) -> TooFew | None:
    rows, rare = int(counts.sum()), int(counts.sum() - counts.max())
    if rows >= _FEWEST_ROWS and rare >= _FEWEST_RARE:
        return None
    needed = max(_FEWEST_ROWS, rows * _FEWEST_RARE / max(rare, 1))
    step = 10 ** (int(math.log10(needed)) - 1)
    return TooFew(rows, rare, classes[counts.argmax()].item(), math.ceil(needed / step) * step, _FEWEST_RARE)
