"""Tell a shock from the small steps by which data move. On its first day, a broken feed looks like a real change."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.data.column import Column
from shelflife.data.frames import text_of
from shelflife.data.timeline import moment_text
from shelflife.learners.base import Inputs
from shelflife.model.promotion import FEWEST_TO_UPDATE, compare, is_clearly_worse
from shelflife.model.trained import TrainedModel
from shelflife.model.training import inputs_at
from shelflife.study.rows import LabelledRows

_FEWEST = 50  # rows in a shock
_EVIDENCE = 15.0  # a log likelihood ratio: sound probabilities reach it in one stretch out of millions
_SLACK = 0.25  # of the labels' entropy, that a row must exceed: a mild drift is no shock, however long
_DOUBT = 0.02  # of every probability, so that a few confident errors are no shock
_USUALLY_NEAR = 0.75  # of the rows in a stretch: with fewer, the column is far out
_LARGE_STEP = 0.05  # of all decisions: a weak model's few flags change at every update
_MOST_ROWS, _OLD_ROWS = 50_000, 1000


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


def strays(model: TrainedModel, inputs: Inputs) -> list[Stray]:
    """Needs no label. The rows are in time order."""
    found, features = [], inputs.features
    for at, column in enumerate(features.schema.columns):
        is_far = column.far_out(values := features.values[:, at])
        if is_far.sum() < _FEWEST:
            continue
        rows, _ = _worst_stretch(is_far - (1 - _USUALLY_NEAR))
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
    suspects = [(own.rows, str(own)) for own in strays(model, inputs)]
    if np.array_equal(rows.classes, model.recipe.classes):  # a new class is news, and no fault
        suspects += _unlikely_labels(model, model.probabilities(inputs), rows.labels[start:])
    for stretch, cause in suspects:
        if len(new := start + stretch.start + np.flatnonzero(is_new[start:][stretch])) >= _FEWEST:
            return Shock("shock", cause, new, len(inputs) - stretch.stop >= FEWEST_TO_UPDATE)
    return None


def large_step(
    model: TrainedModel, candidate: TrainedModel, rows: LabelledRows, is_new: Mask
) -> Shock | None:
    """The candidate has unlearnt the past: it decides the rows before the new ones otherwise, and worse."""
    old = rows.take(np.flatnonzero(~is_new)[-_OLD_ROWS:])
    if len(old.labels) < FEWEST_TO_UPDATE or not np.array_equal(rows.classes, model.recipe.classes):
        return None
    before, after = (own.decide(inputs_at(own, old, old.timeline)).codes for own in (model, candidate))
    is_large = np.mean(before != after) > _LARGE_STEP and _mostly_differ(before, after)
    if not (is_large and is_clearly_worse(compare(model, candidate, old, 0.0))):
        return None
    cause = (
        f"Learning the new labels changes {np.mean(before != after):.0%} of the decisions on the "
        f"{len(before):,} rows before them, for the worse."
    )
    return Shock("step", cause, np.flatnonzero(is_new))


def shock_of_update(model: TrainedModel, updated: TrainedModel, rows: LabelledRows) -> Shock | None:
    is_new = np.arange(len(rows.labels)) >= rows.timeline.after(model.data.end)
    return find_shock(model, rows, is_new) or large_step(model, updated, rows, is_new)


def _unlikely_labels(model: TrainedModel, probabilities: Floats, labels: Ints) -> list[tuple[slice, str]]:
    """The stretch in which the classes' shares alone foretell the labels far better than the model does."""
    shares = (np.bincount(labels, minlength=probabilities.shape[1]) + 0.5) / (
        len(labels) + probabilities.shape[1] / 2
    )
    known = np.array(model.data.class_counts) / model.data.rows
    entropy = -np.sum(known * np.log(known, where=known > 0, out=np.zeros_like(known)))
    given = (1 - _DOUBT) * probabilities[np.arange(len(labels)), labels] + _DOUBT * shares[labels]
    rows, evidence = _worst_stretch(np.log(shares[labels] / given) - _SLACK * entropy)
    if evidence < _EVIDENCE:
        return []
    expected = probabilities[rows].mean(axis=0)
    seen = np.bincount(labels[rows], minlength=len(shares)) / len(labels[rows])
    # Base rates swing in sound feeds. That is all, if no class has dwindled and the scores still fit at the new level.
    if (seen >= known / 3).all():
        moved = probabilities[rows] * seen / np.maximum(expected, 1e-12)
        own = (moved / moved.sum(axis=1, keepdims=True))[np.arange(len(moved)), labels[rows]]
        odds = seen[labels[rows]] / ((1 - _DOUBT) * own + _DOUBT * seen[labels[rows]])
        if np.sum(np.log(odds) - _SLACK * entropy) < _EVIDENCE:
            return []
    rarer = np.argsort(known)[:-1]  # the commonest class mirrors them
    code = rarer[np.abs(seen - expected)[rarer].argmax()]
    cause = (
        "The labels do not fit the model, which foretells them worse than no model does. "
        f"{seen[code]:.0%} are {text_of(model.recipe.classes[code])[:60]!r}, and it expected {expected[code]:.0%}."
    )
    return [(rows, cause)]


def _worst_stretch(evidence: Floats) -> tuple[slice, float]:
    """The consecutive rows with the highest sum, as a CUSUM chart finds them."""
    sums = np.append(0.0, np.cumsum(evidence))
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    start = int(np.argmin(sums[: stop + 1]))
    return slice(start, stop), float(sums[stop] - sums[start])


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
