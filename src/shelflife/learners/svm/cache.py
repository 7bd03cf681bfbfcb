"""Rows of a kernel matrix, computed when first asked for and kept within a memory limit."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.learners.svm import tiles
from shelflife.learners.svm.kernels import KernelColumns
from shelflife.learners.svm.workers import Workers

FEWEST_ROWS = 16
_BATCH = 256
_SHARES = 64


class _Task(NamedTuple):
    on_columns: Callable[[int, int], None]
    columns: int
    work: float


class RowCache:
    """A block-diagonal matrix with one block for each group; the decision kernel is a single block.

    Row `i` lies in `rows[slot]` and holds only the columns of its own block. `queries` are the
    blocks' rows, where those are not the same points as their columns.
    """

    def __init__(
        self,
        blocks: Sequence[KernelColumns],
        capacity: int,
        workers: Workers,
        queries: Sequence[Array] | None = None,
    ) -> None:
        self.blocks, self.workers = blocks, workers
        self._queries = queries or [block.points for block in blocks]
        self.starts = np.cumsum([0, *map(len, self._queries)])
        self.column_starts = np.cumsum([0, *(block.count for block in blocks)])
        count = int(self.starts[-1])
        capacity = min(count, capacity)
        self.cheap = all(block.cheap for block in blocks)
        self.complete = capacity == count
        # The system backs these pages only as they are written.
        self.rows = np.empty((capacity, max(block.width for block in blocks)), blocks[0].precision)
        self._slot_of = np.full(count, -1)
        self._row_in = np.full(capacity, -1)
        self._last_used = np.zeros(capacity, np.int64)
        self._filled = self._clock = 0

    def batches(self, rows: Ints) -> Iterator[slice]:
        """Parts of `rows` that are small enough to `fetch`."""
        step = min(_BATCH, len(self.rows))
        return (slice(start, start + step) for start in range(0, len(rows), step))

    def fetch(self, rows: Ints, sweeping: bool = False) -> Ints:
        """The slots of these distinct rows, valid until the next call.

        A sweep returns to a row only after all the others, so it gives up the newest rows first.
        """
        self._clock += 1
        slots = self._slot_of[rows]
        absent = slots < 0
        self._last_used[slots[~absent]] = self._clock
        if absent.any():
            missing = np.sort(rows[absent])
            vacant = self._vacate(len(missing), sweeping)
            self._slot_of[missing], self._row_in[vacant] = vacant, missing
            self._last_used[vacant] = self._clock
            for group, part in self.by_group(missing):
                block, queries = self.blocks[group], self._queries_at(group, missing[part])
                task = partial(self._compute, block, queries, vacant[part])
                self.workers.share(task, len(queries), len(queries) * block.work_per_row)
            slots = self._slot_of[rows]
        return slots

    def add(self, rows: Ints, factors: Floats, total: Floats, sweeping: bool = False) -> None:
        """Add `factors @ matrix[rows]` to `total`. The rows are in ascending order."""
        for tasks in self.additions(rows, factors, total, sweeping):
            _run(tasks, self.workers)

    def additions(
        self, rows: Ints, factors: Floats, total: Floats, sweeping: bool = False
    ) -> Iterator[list[_Task]]:
        """The work of `add`, in lots. Each must be done before the next is asked for."""
        needed = factors != 0
        if not needed.any():
            return
        rows, factors = rows[needed], factors[needed]
        for batch in [slice(None)] if self.cheap else self.batches(rows):
            slots = None if self.cheap else self.fetch(rows[batch], sweeping)
            tasks = []
            for group, part in self.by_group(rows[batch]):
                block, own = self.blocks[group], factors[batch][part]
                target = total[self.column_starts[group] : self.column_starts[group + 1]]
                if slots is None:
                    queries = self._queries_at(group, rows[part])
                    call = partial(tiles.add_gaussians, queries, block.strips, own, target)
                else:
                    call = partial(tiles.add_rows, self.rows, slots[part], own, target)
                tasks.append(
                    _Task(
                        call, block.count, len(own) * (block.work_per_row if self.cheap else 20 * block.count)
                    )
                )
            yield tasks

    def sweep(self) -> Iterator[tuple[Ints, Ints, slice]]:
        """Every row in parts of one group each: the rows, their slots, and the group's columns."""
        everyone = np.arange(self.starts[-1])
        for batch in self.batches(everyone):
            rows = everyone[batch]
            slots = self.fetch(rows, sweeping=True)
            for group, part in self.by_group(rows):
                yield rows[part], slots[part], slice(*self.column_starts[group : group + 2])

    def times(self, factors: Floats) -> Floats:
        """`factors @ matrix`."""
        total = np.zeros(self.column_starts[-1])
        self.add(np.arange(len(factors)), factors, total, sweeping=True)
        return total

    def by_group(self, rows: Ints) -> list[tuple[int, slice]]:
        """Each group among these ascending rows, and which of them it holds."""
        if len(self.blocks) == 1:
            return [(0, slice(0, len(rows)))]
        groups = self.starts.searchsorted(rows, side="right") - 1
        edges = [0, *(np.flatnonzero(groups[1:] != groups[:-1]) + 1).tolist(), len(rows)]
        return [(int(groups[start]), slice(start, stop)) for start, stop in pairwise(edges)]

    def _queries_at(self, group: int, rows: Ints) -> Array:
        queries: Array = self._queries[group][rows - self.starts[group]]
        return queries

    def _compute(self, block: KernelColumns, queries: Array, slots: Ints, start: int, stop: int) -> None:
        block.fill(queries[start:stop], self.rows, slots[start:stop])

    def _vacate(self, count: int, sweeping: bool) -> Ints:
        filled, self._filled = self._filled, min(len(self.rows), self._filled + count)
        fresh = np.arange(filled, self._filled)
        if len(fresh) == count:
            return fresh
        used, short = self._last_used[:filled], count - len(fresh)
        worth = np.where(used == self._clock, np.inf, -used if sweeping else used)
        evicted = np.argpartition(worth, short - 1)[:short]
        self._slot_of[self._row_in[evicted]] = -1
        return np.concatenate([fresh, evicted])


def add_together(rows: Ints, *sums: tuple[RowCache, Floats, Floats]) -> None:
    """`add` for several matrices, each with its factors and total, waking the threads once for all."""
    lots = (matrix.additions(rows, factors, total) for matrix, factors, total in sums)
    for together in zip_longest(*lots, fillvalue=[]):
        _run([task for lot in together for task in lot], sums[0][0].workers)


def _run(tasks: Sequence[_Task], workers: Workers) -> None:
    def shares(first: int, last: int) -> None:
        """The same shares of each task's columns, in whole strips."""
        for on_columns, count, _ in tasks:
            strips = -(-count // tiles.STRIP)
            on_columns(
                strips * first // _SHARES * tiles.STRIP, min(count, strips * last // _SHARES * tiles.STRIP)
            )

    workers.share(shares, _SHARES, sum(task.work for task in tasks))
