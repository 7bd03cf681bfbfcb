"""Which rows get a label? Where that depends on the decision, the labelled rows are weighted to stand for the rest.

The rows are cut into periods wherever the labelled share changes, and each period into strata by decision and score.
A stratum with a sample of labels is weighted by the inverse of its share. One with none cannot be made up for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from shelflife._support.arrays import Array, Floats, Ints, Mask
from shelflife.data.timeline import edges_of

NO_LABEL = -1

_EVIDENCE, _EVIDENCE_AT_THRESHOLD = 10, 5  # in nats: at the best of all cuts, and at the one to be expected
_CANDIDATES = 4000
_FEWEST_LABELS = 5  # to stand for a stratum
_NOTABLE = 0.1  # of a side, for a stratum with no labels to matter
_COMPLETE, _MOSTLY, _ALL_BUT = 0.9, 0.8, 0.95
_FEWEST_BLOCKED = 20
_SORTED = 20  # steps in one direction, which chance never makes


@dataclass(frozen=True)
class Unseen:
    """The side whose outcomes the labels do not show. It is false if they show both."""

    flagged: bool = False
    passed: bool = False
    is_bad_news: bool = False  # passed rows get a label only when they turn out bad

    def __bool__(self) -> bool:
        return self.flagged or self.passed

    def __or__(self, other: Self) -> Self:
        return type(self)(
            *(mine or its for mine, its in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True, eq=False)
class Decided:
    """Rows in time order, with a label or without."""

    times: Array
    labels: Ints  # NO_LABEL where there is none
    flagged: Mask
    scores: Floats
    silent: Mask | None = None  # the label is only that no news came
    chances: Floats | None = None  # of being drawn for a check, or 0
    checked: Mask | None = None
    decisions: Ints | None = None  # the classes that were decided, where they are known

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [name for name, own in vars(parts[0]).items() if own is not None]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    @property
    def groups(self) -> list[Mask]:
        """The rows of each decision."""
        keys = self.flagged if self.decisions is None else self.decisions
        return [keys == key for key in np.unique(keys)]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{name: own[rows] for name, own in vars(self).items() if own is not None})


@dataclass(frozen=True, eq=False)
class Coverage:
    """For each row."""

    weights: Floats  # 0 for a row with no label that can be used
    one_sided: Mask  # in a period of which some part is unseen
    is_unseen: Mask  # in such a part
    unseen: Unseen = Unseen()

    @classmethod
    def complete(cls, has_label: Mask) -> Self:
        return cls(has_label.astype(np.float64), *np.zeros((2, len(has_label)), dtype=bool))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        unseen = Unseen()
        for part in parts:
            unseen |= part.unseen
        weights, one_sided, is_unseen = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("weights", "one_sided", "is_unseen")
        )
        return cls(weights, one_sided, is_unseen, unseen)

    def __getitem__(self, rows: slice) -> Self:
        one_sided = self.one_sided[rows]
        return type(self)(
            self.weights[rows], one_sided, self.is_unseen[rows], self.unseen if one_sided.any() else Unseen()
        )

    @property
    def is_sampled(self) -> bool:
        return bool((self.weights[~self.one_sided] > 1 + 1e-9).any())


def coverage_of(rows: Decided, watched: Mask, news: Mask | None = None) -> Coverage:
    """`watched` has the classes that a flag stands for. By default those are also the ones that may be bad `news`."""
    news = watched if news is None else news
    rows = _without_blocked(rows)
    has_label = rows.labels != NO_LABEL
    if has_label.all() or not has_label.any():
        return Coverage.complete(has_label)
    periods = [
        rows[start:stop] for start, stop in pairwise(steady_runs(has_label, _moments(rows), rows.flagged))
    ]
    parts = [_of_period(period, watched, news) for period in periods]
    joined = Coverage.joined(parts)
    # In a file that is sorted by score, a side with no labels passes for a time with none.
    if not joined.unseen and _lacks_a_side(rows.flagged, has_label):
        return _of_period(rows, watched, news)
    unseen = joined.unseen
    # A lull with no row of the unseen side, or with only its bad news, looks complete and is not.
    return Coverage.joined(
        [
            part if _shows(period, unseen, news) else replace(part, one_sided=np.full(len(period), True))
            for period, part in zip(periods, parts, strict=True)
        ]
    )


def allows_for(given: Floats, sampling: Floats) -> bool:
    """Whether the user's weights for some labelled rows already make up for the sample among them."""
    heavy = np.flatnonzero(sampling > np.sqrt(sampling.max()))
    light = np.setdiff1d(np.arange(heavy[0], heavy[-1]), heavy) if len(heavy) else heavy
    if not len(light):
        return True
    stated, found = (own[heavy].mean() / own[light].mean() for own in (given, sampling))
    return bool(stated > np.sqrt(found))


def steady_runs(hits: Mask, keys: Array, sides: Mask | None = None) -> list[int]:
    """Bounds between which each side's share of hits is steady, by binary segmentation. Equal keys stay together."""
    edges = edges_of(keys)
    members = np.ones((1, len(hits)), dtype=bool) if sides is None else np.array([sides, ~sides])
    totals = np.pad(np.array([members & hits, members]).cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    bounds, open_runs = {0, len(hits)}, [(0, len(hits))]
    while open_runs:
        start, stop = open_runs.pop()
        cuts = edges[np.searchsorted(edges, start, "right") : np.searchsorted(edges, stop)]
        cuts = cuts[:: len(cuts) // _CANDIDATES + 1]
        head = totals[..., cuts] - totals[..., [start]]
        evidence = evidence_of_change(head, totals[..., [stop]] - totals[..., cuts]).sum(axis=0)
        if evidence.max(initial=0) > _EVIDENCE:
            bounds.add(cut := int(cuts[evidence.argmax()]))
            open_runs += [(start, cut), (cut, stop)]
    return sorted(bounds)


def evidence_of_change(one: Array, other: Array) -> Floats:
    """The log likelihood ratio of two shares against one. Each has its hits first, and then its rows."""

    def fit(hits: Array, rows: Array) -> Floats:
        share = hits / np.maximum(rows, 1)
        return np.asarray(xlogy(hits, share) + xlogy(rows - hits, 1 - share))

    return fit(*one) + fit(*other) - fit(*(one + other))


def _moments(rows: Decided) -> Array:
    """The times; but a list that is sorted by score is one moment, or its two ends would pass for two periods."""
    steps = np.sign(np.diff(rows.scores))
    moves, times = np.flatnonzero(steps), rows.times.copy()
    bounds = edges_of(steps[moves]) if len(moves) else np.zeros(1, dtype=np.int64)
    for at in np.flatnonzero(np.diff(bounds) >= _SORTED):
        first, last = moves[bounds[at]], moves[bounds[at + 1] - 1] + 1
        times[first : last + 1] = times[first]
    return times


def is_sorted(scores: Floats) -> bool:
    steps = np.diff(scores[-_SORTED:])
    return bool(len(scores) > 1 and ((steps >= 0).all() or (steps <= 0).all()))


def _of_period(rows: Decided, watched: Mask, news: Mask) -> Coverage:
    weights, by_lot = _design_weights(rows)
    has_label, result = weights > 0, Coverage.complete(weights > 0)
    if has_label.all() or not has_label.any():
        return result
    strata = _strata(rows, has_label)
    best = max(has_label[stratum].mean() for stratum in strata)
    for stratum in strata:
        if has_label[stratum].sum() >= _FEWEST_LABELS or len(strata) == 1:
            result.weights[stratum] = weights[stratum] * best * len(stratum) / weights[stratum].sum()
        elif has_label[stratum].mean() < best / 2:
            result.is_unseen[stratum] = True

    def is_only_bad(side: Mask, least: float) -> bool:
        known = side & has_label
        is_thin = _FEWEST_LABELS <= known.sum() < _COMPLETE * side.sum() and not by_lot[known].any()
        return bool(is_thin and news[rows.labels[known]].mean() >= least)

    # A ruined model passes bad rows too, but which of them get a label does not depend on its scores.
    if len(strata) > 1:
        is_bad_news = any(
            is_only_bad(own, _MOSTLY) for own in (~rows.flagged, _far_half(rows, ~rows.flagged))
        )
    else:
        is_bad_news = is_only_bad(np.full(len(rows), True), _ALL_BUT)
    if is_bad_news:
        result.is_unseen[~rows.flagged | is_only_bad(rows.flagged, _ALL_BUT)] = True
    # A few rows cannot move the catch rate much, even if they are all of their side.
    bad = np.sum(watched[rows.labels] & has_label)
    lost = [own for own in rows.groups if result.is_unseen[own].sum() > _NOTABLE * np.maximum(own.sum(), bad)]
    flagged, passed = (any(side[own].any() for own in lost) for side in (rows.flagged, ~rows.flagged))
    result.one_sided[:] = flagged or passed
    return replace(result, unseen=Unseen(flagged, passed, is_bad_news))


def _design_weights(rows: Decided) -> tuple[Floats, Mask]:
    """Where a side gets its labels through checks, those alone are a fair sample. Also gives the rows so weighted."""
    has_label = rows.labels != NO_LABEL
    weights, by_lot = has_label.astype(np.float64), np.zeros(len(rows), dtype=bool)
    if rows.chances is None or rows.checked is None:
        return weights, by_lot
    for side in (rows.flagged, ~rows.flagged):
        drawn, others = side & rows.checked, side & ~rows.checked
        answered = drawn & has_label
        if (
            answered.sum() >= _FEWEST_LABELS
            and has_label[others].sum() < _MOSTLY * others.sum() * has_label[drawn].mean()
        ):
            weights[side], by_lot[side] = 0, True
            weights[answered] = 1 / rows.chances[answered]
    return weights, by_lot


def _strata(rows: Decided, has_label: Mask) -> list[Ints]:
    """A decision whose labelled share is like that of the others stays with them."""
    order, groups = np.argsort(rows.scores, kind="stable"), rows.groups
    least = _EVIDENCE_AT_THRESHOLD + np.log(max(len(groups) - 1, 1))
    apart = [own for own in groups if evidence_of_change(*_by_side(own, has_label)) > least]
    rest = ~np.any([np.zeros(len(rows), dtype=bool), *apart], axis=0)
    sides = [order[own[order]] for own in (*apart, rest) if own.any()]
    return [
        side[start:stop]
        for side in sides
        for start, stop in pairwise(steady_runs(has_label[side], rows.scores[side]))
    ]


def _by_side(flagged: Mask, has_label: Mask) -> Ints:
    """For the other rows and then for the flagged ones: how many have a label, and how many there are."""
    return np.array([(np.sum(has_label & side), side.sum()) for side in (~flagged, flagged)])


def _lacks_a_side(flagged: Mask, has_label: Mask) -> bool:
    counts = _by_side(flagged, has_label)
    return bool(counts[:, 0].min() < _FEWEST_LABELS and evidence_of_change(*counts) > _EVIDENCE)


def _shows(rows: Decided, unseen: Unseen, news: Mask) -> bool:
    """Whether these rows have labels for what is unseen elsewhere."""
    has_label = rows.labels != NO_LABEL
    passed = _far_half(rows, ~rows.flagged) & ~(news[rows.labels] & unseen.is_bad_news)
    wanted = [_far_half(rows, rows.flagged)] * unseen.flagged + [passed] * unseen.passed
    return not has_label.any() or all(np.sum(side & has_label) >= _FEWEST_LABELS for side in wanted)


def _far_half(rows: Decided, side: Mask) -> Mask:
    """Rows near the threshold prove little: whoever chose the labels may have drawn the line elsewhere."""
    if not side.any():
        return side
    middle = np.median(rows.scores[side])
    return side & np.where(rows.flagged, rows.scores >= middle, rows.scores <= middle)


def _without_blocked(rows: Decided) -> Decided:
    """A blocked row brings no news, whatever it was. Flagged rows that bring less than passed ones do were blocked."""
    if rows.silent is None:
        return rows
    has_label, labels = rows.labels != NO_LABEL, rows.labels.copy()
    is_news = has_label & ~rows.silent
    flagged = np.flatnonzero(rows.flagged & has_label & (True if rows.checked is None else ~rows.checked))
    for start, stop in pairwise(steady_runs(is_news[flagged], rows.times[flagged])):
        if len(run := flagged[start:stop]) >= _FEWEST_BLOCKED:
            passed = (has_label & ~rows.flagged)[run[0] : run[-1]]
            usual = is_news[run[0] : run[-1]][passed].sum() / max(passed.sum(), 1)
            if is_news[run].mean() <= usual / 2:
                labels[run[rows.silent[run]]] = NO_LABEL
    return replace(rows, labels=labels)
