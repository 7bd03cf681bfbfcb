"""Columns that were filled in after the outcome.

An honest predictor makes a class likely, and more so by degrees. A leak makes it certain, all at once: a fee
is charged only on defaults, and a reason is given only for a return.
"""

import numpy as np
from scipy.special import xlogy

from shelflife._support.arrays import Floats, Ints, Mask

_ROWS_A_CLASS = 4000
_PURE, _NEARLY, _ABRUPT = (
    0.985,
    0.8,
    0.45,
)  # a class's share where a column settles it; nearly; and just beside
_USUAL = 0.6  # that a row is of a class with a larger share tells little
_EVIDENCE = 25  # nats against so pure a stretch by chance
_FEWEST_ROWS, _FEWEST_RUNS = 15, 8
_EACH, _TOGETHER = (
    0.04,
    0.25,
)  # of the rows outside the commonest class: what one column, and all, must settle
_MOST_FLAGS = 10


def leaking_columns(
    values: Floats, categorical: Mask, labels: Ints, class_weights: Floats
) -> tuple[list[int], float]:
    """The suspects, worst first, and the share of the rows outside the commonest class whose label they settle."""
    rng, counts = np.random.default_rng(0), np.bincount(labels, minlength=len(class_weights))
    most = max(2 * _ROWS_A_CLASS // len(counts), 200)
    rows = rng.permutation(
        np.flatnonzero(rng.random(len(labels)) * counts[labels] < most)
    )  # ties in no order
    sample = _Sample(
        labels[rows],
        class_weights * np.maximum(counts / most, 1),
        np.diff(labels, prepend=-1).astype(bool).cumsum()[rows],
    )
    if sample.telling.sum() < _FEWEST_ROWS:
        return [], 0.0
    columns = np.ascontiguousarray(values[rows].T)
    settled = {at: sample.settled_by(cells, categorical[at]) for at, cells in enumerate(columns)}
    shares = {at: sample.share(own) for at, own in settled.items() if own.any()}
    suspects, covered = [], np.zeros(len(rows), dtype=bool)
    for at in sorted(shares, key=lambda at: -shares[at]):
        if shares[at] >= _TOGETHER or sample.share(settled[at] & ~covered) >= _EACH:
            suspects.append(at)
            covered |= settled[at]
    together = sample.share(covered)
    if together < 0.95 and (flags := sample.flags_that_make_the_label(columns)):
        return list(dict.fromkeys([*suspects, *flags])), 1.0
    return (suspects, together) if together >= _TOGETHER else ([], 0.0)


class _Sample:
    def __init__(self, labels: Ints, class_weights: Floats, runs: Ints) -> None:
        """`runs` numbers the stretches of history that have one label."""
        self.labels, self.class_weights, self.runs = labels, class_weights, runs
        self.weights, self.n_classes = class_weights[labels], len(class_weights)
        self.shares = np.bincount(labels, self.weights, self.n_classes) / self.weights.sum()
        self.telling = labels != self.shares.argmax()
        self.notable = np.flatnonzero((self.shares < _USUAL) & (self.shares > 0))

    def share(self, rows: Mask) -> float:
        rows = rows & np.isin(self.labels, self.notable)
        if (
            len(np.unique(self.runs[rows])) < _FEWEST_RUNS
        ):  # any column that tells the time settles a few long runs
            return 0.0
        return float(min(self.weights[rows].sum() / self.weights[self.telling].sum(), 1))

    def settled_by(self, cells: Floats, is_category: bool) -> Mask:
        """The rows whose label this column settles."""
        order = np.argsort(cells)
        ordered, settled = cells[order], np.zeros(len(cells), dtype=bool)
        present = int(np.searchsorted(ordered, np.nan))
        steps = np.append(True, ordered[1:] != ordered[:-1])
        steps[present + 1 :] = False
        if is_category or steps.sum() <= 12:
            settled[order] = self._in_pure_cells(steps.cumsum() - 1, self.labels[order])
            return settled
        if self._is_pure(self.labels[order[present:]]):
            settled[order[present:]] = True
        edges = np.append(np.flatnonzero(steps[:present]), present)
        for rows, ends in ((order[:present], edges), (order[:present][::-1], present - edges[::-1])):
            settled[rows[: self._pure_end(self.labels[rows], ends)]] = True
        return settled

    def flags_that_make_the_label(self, columns: Floats) -> list[int]:
        """A few columns of two or three values each that leave next to no error when read together."""
        flags = {}
        for at, cells in enumerate(columns):
            if (
                len(np.unique(cells[:50])) <= 3
                and 1 < len((distinct := np.unique(cells, return_inverse=True))[0]) <= 3
            ):
                flags[at] = distinct[1]
        chosen = sorted(flags, key=lambda at: -self._likelihood(flags[at]))[:_MOST_FLAGS]

        def errors(some: list[int]) -> float:
            cells = np.unique(
                sum((flags[at] * 3**place for place, at in enumerate(some)), 0 * self.labels.astype(int)),
                return_inverse=True,
            )[1]
            table = self._crossed(cells, self.labels)
            others = (
                table[cells] - np.eye(self.n_classes)[self.labels]
            )  # each row is judged by the others in its cell
            wrong = (others * self.class_weights + self.shares * 1e-3).argmax(axis=1) != self.labels
            return float(self.weights[wrong].sum() / self.weights[self.telling].sum())

        least = errors(chosen) if len(chosen) > 1 else 1.0
        for at in reversed(chosen) if least < 0.5 else ():
            if (without := errors([other for other in chosen if other != at])) <= least + 0.005:
                chosen, least = [other for other in chosen if other != at], without
        return chosen if least < 0.03 and self.share(self.telling) else []

    def _in_pure_cells(self, cells: Ints, labels: Ints) -> Mask:
        table = self._crossed(cells, labels)
        rates = table * self.class_weights / (table @ self.class_weights)[:, None]
        found = np.zeros(len(cells), dtype=bool)
        for code in self.notable[(rates[:, self.notable] >= _PURE).any(axis=0)]:
            pure = (rates[:, code] >= _PURE) & (table[:, code] * self._surprise(code) > _EVIDENCE / 3)
            nearly = (rates[:, code] > _NEARLY) & (rates[:, code] < _PURE)
            if table[nearly, code].sum() < table[pure, code].sum() / 3 and self._is_pure(labels[pure[cells]]):
                found |= pure[cells]
        return found

    def _pure_end(self, labels: Ints, edges: Ints) -> int:
        """How many rows from this end have one class, if that stops abruptly; else 0."""
        code = int(np.bincount(labels[:_FEWEST_ROWS], minlength=1).argmax())
        if code not in self.notable or np.count_nonzero(labels[:_FEWEST_ROWS] == code) < _FEWEST_ROWS - 1:
            return 0
        # The end is where the class has gained most, with each other row counting as many as purity allows.
        gains = np.where(labels == code, 1.0, -12 * self.class_weights[labels] / self.class_weights[code])
        end = int(edges[np.append(0, gains.cumsum())[edges].argmax()])
        besides = (labels[end : end + size] for size in (max(end // 20, 12), max(end // 5, 40)))
        rates = (np.average(own == code, weights=self.class_weights[own]) for own in besides if len(own))
        return end if all(rate < _ABRUPT for rate in rates) and self._is_pure(labels[:end]) else 0

    def _is_pure(self, labels: Ints) -> bool:
        counts = np.bincount(labels, minlength=self.n_classes)
        code = int(counts.argmax())
        is_sure = counts[code] >= _FEWEST_ROWS and counts[code] * self._surprise(code) > _EVIDENCE
        return bool(
            is_sure and counts[code] * self.class_weights[code] >= _PURE * (counts @ self.class_weights)
        )

    def _surprise(self, code: int) -> float:
        return -float(np.log(np.mean(self.labels == code)))

    def _crossed(self, cells: Ints, labels: Ints) -> Ints:
        size = (int(cells.max()) + 1) * self.n_classes
        return np.bincount(cells * self.n_classes + labels, minlength=size).reshape(-1, self.n_classes)

    def _likelihood(self, cells: Ints) -> float:
        table = self._crossed(cells, self.labels)
        return float(xlogy(table, table / table.sum(axis=1, keepdims=True)).sum())
