"""Time-aware splitters for scikit-learn's `cross_validate`, `GridSearchCV` and their kin."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from shelflife._support.arrays import Ints
from shelflife.data.folds import even_cuts, group_codes, groups_recur, known_before, ordered_folds
from shelflife.data.spans import Span, SpanLike, in_own_units
from shelflife.data.timeline import Timeline
from shelflife.data.times import Times
from shelflife.errors import InputError


class _TimeSplitter(BaseCrossValidator):  # type: ignore[misc]
    # With metadata routing on, scikit-learn passes these along without the user asking.
    __metadata_request__split = {"groups": True, "time": True}  # noqa: RUF012

    n_splits: Any
    time: Any

    def split(
        self, X: Any, y: Any = None, groups: Any = None, time: Any = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """Give the rows to train on and the rows to test, for each split.

        Parameters
        ----------
        X : array or data frame
            The rows, in any order.
        y : array, default=None
            Not used.
        groups : array, default=None
            Each row's group. No group is on both sides of a split, so leave out groups that last through
            the history. A row whose group is missing stands alone.
        time : array, several arrays, or column name(s) of X, default=None
            Takes the place of the splitter's own `time`.

        Returns
        -------
        iterator of (ndarray, ndarray)
            The numbers of the training rows and of the test rows, earliest test first.
        """
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        timeline = Timeline.of(self._times(X, self.time if time is None else time).columns, n_rows)
        return self._splits(timeline, None if groups is None else group_codes(groups, n_rows)[timeline.rows])

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, time: Any = None) -> int:
        """Count the splits.

        Parameters
        ----------
        X : array or data frame, default=None
            Not used.
        y : array, default=None
            Not used.
        groups : array, default=None
            Not used.
        time : array, default=None
            Not used.

        Returns
        -------
        int
            How many pairs `split` gives.
        """
        return int(np.prod(self._ways()))

    @abstractmethod
    def _splits(self, timeline: Timeline, codes: Ints | None) -> Iterator[tuple[Ints, Ints]]:
        """`codes` has the group at each position."""

    def _ways(self) -> list[int]:
        ways = list(self.n_splits) if isinstance(self.n_splits, Sequence) else [self.n_splits]
        if not ways or not all(isinstance(count, int | np.integer) and count >= 1 for count in ways):
            raise InputError(f"n_splits must be a positive whole number, got {self.n_splits!r}.")
        return ways

    def _times(self, X: Any, time: Any) -> Times:
        lengths = {name: getattr(self, name, None) for name in ("horizon", "window", "gap")}
        spans = [Span.parse(own, name, zero_allowed=True) for name, own in lengths.items() if own is not None]
        return Times.of(X, time, as_numbers=len(self._ways()) > 1 or in_own_units(spans))


class TimeOrderedKFold(_TimeSplitter):
    """Sort by time, cut near-equal blocks and hold out each in turn.

    Equal times never straddle a cut. With `groups`, each group goes whole to the block of its middle row.

    Parameters
    ----------
    n_splits : int or sequence of int, default=5
        The number of blocks. With several time columns give one number for each: `(3, 2)` cuts three ways
        on the first column and each part two ways on the second.
    time : array, several arrays, or column name(s) of X, default=None
        Numbers or dates; by default the row order. May instead be passed to `split`, which scikit-learn does
        when metadata routing is on.

    Attributes
    ----------
    n_splits : int or sequence of int
        As given.
    time : array, several arrays, column name(s) of X, or None
        As given.

    Examples
    --------
    >>> [test.tolist() for _, test in TimeOrderedKFold(2, time=[3, 1, 3, 2]).split([[0]] * 4)]
    [[1, 3], [0, 2]]
    """

    def __init__(self, n_splits: int | Sequence[int] = 5, *, time: Any = None) -> None:
        self.n_splits = n_splits
        self.time = time

    def _splits(self, timeline: Timeline, codes: Ints | None) -> Iterator[tuple[Ints, Ints]]:
        ways, wanted = self._ways(), self.get_n_splits()
        if len(ways) != len(timeline.columns):
            raise InputError(
                f"n_splits needs one number for each of the {len(timeline.columns)} time column(s), "
                f"such as {(2,) * len(timeline.columns)}. Got {self.n_splits!r}."
            )
        if wanted < 2:
            raise InputError("n_splits must make at least 2 folds.")
        if codes is not None and groups_recur(codes):
            warnings.warn(
                "These groups last through most of the history, so folds that keep them whole are not in time order. "
                "Leave out groups that will recur in service.",
                stacklevel=2,
            )
        folds = np.empty(len(timeline), dtype=np.int64)
        folds[timeline.rows] = ordered_folds(timeline.columns, ways, codes)
        if (made := folds.max() + 1) < wanted:
            raise InputError(
                f"There are too few distinct times for {wanted} folds: only {made} can be cut. Lower n_splits."
            )
        for fold in range(wanted):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


class ForwardSplit(_TimeSplitter):
    """Train on the past and test on what follows. The rows before the first test block are never tested.

    Equal times never straddle a cut. With `groups`, a group that is tested is left out of the training rows.

    Parameters
    ----------
    n_splits : int, default=5
        The number of test blocks. The last one ends with the latest row.
    horizon : int, str or timedelta, default=None
        The length of a test block, as a row count or a duration such as "14d". By default the rows are cut
        into `n_splits + 1` near-equal blocks.
    window : int, str or timedelta, default=None
        Train on this much history only. By default the training rows expand.
    gap : int, str or timedelta, default=0
        How late labels arrive: this much history before each test block is not trained on.
    time : array or column name of X, default=None
        Numbers or dates; by default the row order. May instead be passed to `split`, which scikit-learn does
        when metadata routing is on.

    Attributes
    ----------
    n_splits : int
        As given.
    horizon, window, gap : int, str, timedelta or None
        As given.
    time : array, column name of X, or None
        As given.

    Examples
    --------
    >>> [(train.tolist(), test.tolist()) for train, test in ForwardSplit(1, horizon=2, gap=1).split([[0]] * 5)]
    [([0, 1], [3, 4])]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        horizon: SpanLike | None = None,
        window: SpanLike | None = None,
        gap: SpanLike = 0,
        time: Any = None,
    ) -> None:
        self.n_splits = n_splits
        self.horizon = horizon
        self.window = window
        self.gap = gap
        self.time = time

    def _splits(self, timeline: Timeline, codes: Ints | None) -> Iterator[tuple[Ints, Ints]]:
        gap = Span.parse(self.gap, "gap", zero_allowed=True)
        bounds = self._test_bounds(timeline)
        for start, stop in pairwise(bounds):
            train = known_before(timeline, start, stop, gap, codes)
            if self.window is not None:
                train = train[
                    train >= timeline.back(timeline.back(start, gap), Span.parse(self.window, "window"))
                ]
            if not len(train):
                raise InputError(
                    f"Nothing is left to train on before {timeline.moment(start)}. Lower n_splits, horizon or "
                    "gap, widen the window, or leave out groups that span the whole history."
                )
            yield np.sort(timeline.rows[train]), np.sort(timeline.rows[start:stop])

    def _test_bounds(self, timeline: Timeline) -> list[int]:
        wanted = self.get_n_splits()
        if self.horizon is None:
            bounds = even_cuts(timeline.edges, wanted + 1)
        else:
            bounds = timeline.steps_back(Span.parse(self.horizon, "horizon"), wanted + 1)
        if len(bounds) < wanted + 2:
            raise InputError(
                f"There are too few rows or distinct times for {wanted} test blocks and something to train on. "
                "Lower n_splits or horizon."
            )
        return bounds[1:]
