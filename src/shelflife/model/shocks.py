"""Tell a shock from the small steps by which data move. On its first day, a broken feed looks like a real change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import entr

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.backtest.choice import choose
from shelflife.data.column import Column
from shelflife.data.frames import text_of
from shelflife.data.timeline import moment_text
from shelflife.evaluation.recalibration import reweighted
from shelflife.learners.base import Inputs
from shelflife.model.promotion import FEWEST_TO_UPDATE, compared, is_clearly_worse, side_by_side
from shelflife.model.trained import TrainedModel
from shelflife.model.training import inputs_at
from shelflife.study.rows import LabelledRows

_FEWEST = 50  # rows in a shock
_EVIDENCE = 15.0  # a log likelihood ratio: sound probabilities reach it in one stretch out of millions
_SLACK = 0.25  # of the labels' entropy, that a row must exceed: a mild drift is no shock, however long
_DOUBT = 0.02  # of every probability, so that a few confident errors are no shock
_HABIT = 1 / 3  # of the forward tests: a few bad days in the past are none
_USUALLY_NEAR = 0.75  # of the rows in a stretch: with fewer, the column is far out
_MOST_ROWS, _OLD_ROWS = 50_000, 1000
_OLD_RARE_ROWS = 80  # outside the commonest class: enough to show that a candidate is worse


@dataclass(frozen=True, eq=False)
class Stray:
    """A stretch of rows in which a column is far outside its training range, and changes their decisions."""

    column: Column
    rows: slice
    median: float

    def __str__(self) -> str:
        assert self.column.usual
        low, high, now = (f"{float(f'{own:.3g}'):,.10g}" for own in (*self.column.usual[::2], self.median))
        return (
            f"Column {self.column.name[:60]!r} is far outside its training range: about {now}, "
            f"where training had {low} to {high}."
        )


@dataclass(frozen=True, eq=False)
class Shock:
    """`rows` are positions in time order. It is over once enough later rows are sound again."""

    kind: Literal["shock", "step"]
    cause: str
    rows: Ints
    is_over: bool = False

    def described(self, rows: LabelledRows) -> str:
        first, last = (moment_text(rows.timeline.moment(int(at))) for at in self.rows[[0, -1]])
        span = f" from {first} to {last}" * (rows.timeline.unit != "rows")
        return f"{self.cause} That concerns {len(self.rows):,} labelled rows{span}."


class _Suspect(NamedTuple):
    rows: slice
    cause: str
    may_be_over: bool = True


def strays(model: TrainedModel, inputs: Inputs) -> list[Stray]:
    """Needs no label. The rows are in time order."""
    found, features = [], inputs.features
    for at, column in enumerate(features.schema.columns):
        is_far = column.far_out(values := features.values[:, at])
        for rows in _stretches(is_far - (1 - _USUALLY_NEAR), _FEWEST / 2):
            far = rows.start + np.flatnonzero(is_far[rows])
            if len(far) >= _FEWEST and _changes_decisions(model, inputs[far[-_OLD_ROWS:]], at):
                found.append(Stray(column, rows, float(np.median(values[far]))))
    return found


def find_shock(model: TrainedModel, rows: LabelledRows, is_new: Mask) -> Shock | None:
    """In the rows that the model has yet to learn. `is_new` is in time order."""
    if is_new.sum() < _FEWEST:
        return None
    # Rows that it has learnt count too. One class's labels may come in bulk, and alone they would look wild.
    start = max(int(is_new.argmax()), len(is_new) - _MOST_ROWS)
    inputs = inputs_at(model, rows, rows.timeline.take(slice(start, None)))
    suspects = [_Suspect(own.rows, str(own)) for own in strays(model, inputs)]
    if np.array_equal(rows.classes, model.recipe.classes):  # a new class is news, and no fault
        probabilities, (earlier, labels) = model.probabilities(inputs), np.split(rows.labels, [start])
        suspects += _unlikely_labels(model, probabilities, labels)
        suspects += _one_label_only(model, probabilities, labels, earlier)
    for stretch, cause, may_be_over in suspects:
        if is_new[start:][stretch].sum() >= _FEWEST:
            whole = _with_neighbours(stretch, [own.rows for own in suspects])
            is_over = may_be_over and len(inputs) - whole.stop >= FEWEST_TO_UPDATE
            new = start + whole.start + np.flatnonzero(is_new[start:][whole])
            return None if _is_erratic(model) else Shock("shock", cause, new, is_over)
    return None


def large_step(
    model: TrainedModel, candidate: TrainedModel, rows: LabelledRows, is_new: Mask
) -> Shock | None:
    """The candidate has unlearnt the past: it decides the rows before the new ones otherwise, and worse."""
    rare = max(1 - float(model.data.class_shares.max()), _OLD_RARE_ROWS / _MOST_ROWS)
    old = rows.take(np.flatnonzero(~is_new)[-max(_OLD_ROWS, round(_OLD_RARE_ROWS / rare)) :])
    if len(old.labels) < FEWEST_TO_UPDATE or not np.array_equal(rows.classes, model.recipe.classes):
        return None
    before, after, amounts = side_by_side(model, candidate, old, 0.0)
    changed = np.mean(before.decisions != after.decisions)
    # A weak model's few flags change at every update.
    if changed <= rare / 2 or not _mostly_differ(before.decisions, after.decisions):
        return None
    comparison = compared(before, after, model.recipe.limits, amounts)
    # The active model has learnt these rows and may know them by heart, so its forecast is the fairer bar.
    if not is_clearly_worse(comparison) or (
        model.forecast and comparison.candidate_loss <= model.forecast.loss
    ):
        return None
    cause = (
        f"Learning the new labels changes {changed:.{0 if changed > 0.1 else 1}%} of the decisions on the "
        f"{len(before):,} rows before them, for the worse."
    )
    return Shock("step", cause, np.flatnonzero(is_new))


def shock_of_update(model: TrainedModel, updated: TrainedModel, rows: LabelledRows) -> Shock | None:
    rows = rows.take(slice(rows.timeline.after(updated.data.end)))  # without labels that are not mature
    is_new = np.arange(len(rows.labels)) >= rows.timeline.after(model.data.end)
    if not is_new.any():
        return None
    return find_shock(model, rows, is_new) or large_step(model, updated, rows, is_new)


def _with_neighbours(stretch: slice, others: list[slice]) -> slice:
    """One fault may show in two ways, as labels do that were sorted apart. Either part alone would mislead."""
    near = [own for own in others if max(own.start - stretch.stop, stretch.start - own.stop) < _FEWEST]
    return slice(min(own.start for own in near), max(own.stop for own in near))


def _unlikely_labels(model: TrainedModel, probabilities: Floats, labels: Ints) -> Iterator[_Suspect]:
    """The stretches in which the classes' shares alone foretell the labels far better than the model does."""
    known = model.data.class_shares
    surprise = _surprise(probabilities, labels, known)
    for rows in _stretches(surprise, _EVIDENCE):
        expected = probabilities[rows].mean(axis=0)
        seen = np.bincount(labels[rows], minlength=len(known)) / len(labels[rows])
        # Base rates swing in sound feeds. That is all, if no class has dwindled and the scores fit at the new level.
        moved = reweighted(probabilities[rows], seen / np.maximum(expected, 1e-12))
        if (seen >= known / 3).all() and _surprise(moved, labels[rows], known).sum() < _EVIDENCE:
            continue
        rarer = np.argsort(known)[:-1]  # the commonest class mirrors them
        code = rarer[np.abs(seen - expected)[rarer].argmax()]
        cause = (
            "The labels do not fit the model, which foretells them worse than no model does. "
            f"{seen[code]:.0%} are {_named(model, code)}, and it expected {expected[code]:.0%}."
        )
        # Where a class is rare, a hundred rows may pass with no surprise. The end takes as much evidence as the start.
        yield _Suspect(rows, cause, bool(surprise[rows.stop :].cumsum().min(initial=0) <= -_EVIDENCE))


def _one_label_only(
    model: TrainedModel, probabilities: Floats, labels: Ints, earlier: Ints
) -> Iterator[_Suspect]:
    """Runs of the commonest class, as long as never before. No one label in them is unlikely."""
    usual = int(model.data.class_shares.argmax())
    starts, stops = _runs(labels == usual)
    longest = np.diff(_runs(earlier == usual), axis=0).max(initial=_FEWEST)
    for rows in map(slice, starts[stops - starts > longest], stops[stops - starts > longest], strict=True):
        others = 1 - probabilities[rows, usual]
        if np.maximum(others - _DOUBT, 0).sum() >= _EVIDENCE:
            expected = f"where the model expected {others.sum():,.0f} others"
            yield _Suspect(rows, f"Every label is {_named(model, usual)}, {expected}.")


def _is_erratic(model: TrainedModel) -> bool:
    """Such stretches are this feed's habit. To wait each one out would be never to learn."""
    if not model.record:
        return False
    choice, known = choose(model.record, model.recipe.objective), model.data.class_shares
    tests = list(map(choice.decided, model.record.blocks))
    failed = sum(any(_stretches(_surprise(own.probabilities, own.labels, known), _EVIDENCE)) for own in tests)
    return failed > _HABIT * len(tests)


def _surprise(probabilities: Floats, labels: Ints, known: Floats) -> Floats:
    """For each row, the log likelihood ratio of these labels' own shares to the probabilities, less the slack."""
    shares = ((np.bincount(labels, minlength=len(known)) + 0.5) / (len(labels) + len(known) / 2))[labels]
    given = (1 - _DOUBT) * probabilities[np.arange(len(labels)), labels] + _DOUBT * shares
    return np.asarray(np.log(shares / given) - _SLACK * entr(known).sum())


def _stretches(evidence: Floats, least: float) -> Iterator[slice]:
    """Consecutive rows whose sum reaches `least`, as a CUSUM chart finds them. The worst comes first."""
    left = [slice(0, len(evidence))]
    while left:
        part = left.pop()
        sums = np.append(0.0, np.cumsum(evidence[part]))
        stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
        start = int(np.argmin(sums[: stop + 1]))
        if sums[stop] - sums[start] >= least:
            yield (found := slice(part.start + start, part.start + stop))
            left += [slice(part.start, found.start), slice(found.stop, part.stop)]


def _runs(is_set: Mask) -> Ints:
    """Their starts, and their stops."""
    return np.flatnonzero(np.diff(is_set, prepend=False, append=False)).reshape(-1, 2).T


def _named(model: TrainedModel, code: int) -> str:
    return repr(text_of(model.recipe.classes[code])[:60])


def _changes_decisions(model: TrainedModel, inputs: Inputs, at: int) -> bool:
    """Against the same rows with the column's usual value."""
    if not model.is_explainable:  # it reads the user's own table, so that cannot be tried
        return True
    features, usual = inputs.features, inputs.features.schema.columns[at].usual
    assert usual
    values = features.values.copy()
    values[:, at] = usual[1]
    return _mostly_differ(
        model.decide(inputs).codes, model.decide(Inputs(replace(features, values=values))).codes
    )


def _mostly_differ(one: Ints, other: Ints) -> bool:
    """Among the rows that either gives anything but the commonest decision, which are the ones that matter."""
    commonest = np.bincount(np.append(one, other)).argmax()
    changed = np.sum(one != other)
    return bool(changed >= 5 and changed > np.sum((one != commonest) | (other != commonest)) / 2)
