"""Why each row was decided as it was."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self, overload

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife._support.compiled import compiled
from shelflife.data.column import Column
from shelflife.data.frames import text_of
from shelflife.data.timeline import moment_text
from shelflife.errors import InputError
from shelflife.evaluation.recalibration import pooled, reweighted
from shelflife.learners.base import Contrast, Inputs
from shelflife.model.trained import Decisions, TrainedModel

MOST_REASONS = 100  # in a file or a reply
_CELLS_A_TURN = 200_000
_NOTHING, _SURE = 1e-9, 1e-15


@dataclass(frozen=True)
class Reason:
    """`contribution` is what it added to the row's score. `label` is the class that it speaks for."""

    text: str
    contribution: float
    label: Any


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Sequence[list[Reason]]):
    """For each row, its reasons, strongest first.

    A row's score is the log-odds of the watched class; with more than two classes, of the decided class against the
    likeliest other. It is its `base` plus the contributions of all its reasons.
    """

    scores: Floats
    base: Floats
    contributions: Floats  # by row and rank; zero where a row has no more reasons
    sources: Ints  # the column or rule of each
    values: Floats  # of those columns
    contrast: Contrast
    model: TrainedModel

    @classmethod
    def of(cls, model: TrainedModel, inputs: Inputs, decisions: Decisions, top: int | None) -> Self:
        model.check_explainable()
        if top is not None and not (isinstance(top, int | np.integer) and top > 0):
            raise InputError(f"The number of reasons must be a whole number from 1 up. Got {top!r}.")
        contrast, cells = _contrast(model, decisions), inputs.features.values
        width = len(model.rules.rules) if model.rules else cells.shape[1]
        scores, base = contrast.log_odds(decisions.probabilities, _SURE), np.zeros(len(cells))
        shape = len(cells), min(top or width, width)
        contributions = np.zeros(shape)
        sources = np.zeros(shape, np.int64)
        step = _CELLS_A_TURN // (width + 1) + 1
        for rows in (slice(start, start + step) for start in range(0, len(cells), step)):
            own, some = Contrast(contrast.toward[rows], contrast.against[rows]), Inputs(inputs.features[rows])
            by_source, base[rows] = _contributions(model, some, own)
            _keep_strongest(by_source, scores[rows], base[rows], contributions[rows], sources[rows])
        values = np.zeros(shape) if model.rules else np.take_along_axis(cells, sources, axis=1)
        return cls(scores, base, contributions, sources, values, contrast, model)

    def __len__(self) -> int:
        return len(self.scores)

    @overload
    def __getitem__(self, row: int) -> list[Reason]: ...
    @overload
    def __getitem__(self, row: slice) -> list[list[Reason]]: ...
    def __getitem__(self, row: int | slice) -> list[Reason] | list[list[Reason]]:
        """Made on demand: a million rows' objects would take longer than their arithmetic."""
        if isinstance(row, slice):
            return [self[at] for at in range(len(self))[row]]
        own = zip(
            *(table[row].tolist() for table in (self.contributions, self.sources, self.values)), strict=True
        )
        labels = self.model.recipe.classes[[self.contrast.against[row], self.contrast.toward[row]]].tolist()
        return [
            Reason(self.text(source, value), contribution, labels[contribution > 0])
            for contribution, source, value in own
            if contribution
        ]

    def __iter__(self) -> Iterator[list[Reason]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return repr(self[:10])[:-1] + ", ..." * (len(self) > 10) + "]"

    def columns(self) -> list[list[str | None]]:
        """For each rank, every row's reason and the class that it speaks for."""
        names, found = [text_of(label) for label in self.model.recipe.classes.tolist()], []
        for added, sources, values in zip(self.contributions.T, self.sources.T, self.values.T, strict=True):
            codes = np.where(added > 0, self.contrast.toward, self.contrast.against)
            keys, texts = np.where(added != 0, sources * len(names) + codes, -1), np.full(len(self), None)
            for key in np.unique(keys[keys >= 0]).tolist():
                rows, (source, code) = np.flatnonzero(keys == key), divmod(key, len(names))
                distinct, places = np.unique(values[rows], return_inverse=True)
                ending = "" if self.model.rules else f" (for {names[code]})"
                words = [self.text(source, value) + ending for value in distinct.tolist()]
                texts[rows] = np.array(words, dtype=object)[places]
            found.append(texts.tolist())
        return found

    def text(self, source: int, value: float) -> str:
        if rules := self.model.rules:
            return rules.rules[source].text
        column = self.model.recipe.learnt_schema.columns[source]
        return f"{column.name} is {_spoken(column, value)}"


def _contrast(model: TrainedModel, decisions: Decisions) -> Contrast:
    if len(model.recipe.classes) == 2:
        toward = np.full(len(decisions.codes), model.recipe.costs.positive)
        return Contrast(toward, 1 - toward)
    is_decided = decisions.codes[:, None] == np.arange(len(model.recipe.classes))
    return Contrast(
        decisions.codes.astype(np.int64), np.where(is_decided, -1, decisions.probabilities).argmax(axis=1)
    )


def _contributions(model: TrainedModel, inputs: Inputs, contrast: Contrast) -> tuple[Floats, Floats]:
    """The members' together, and the score that they start from."""
    policy, each = model.policy, [member.contributions(inputs, contrast) for member in model.members]
    weights = [member.weight for member in policy.members]
    starts = (reweighted(own.usual[None], model.class_weights) for own in each)
    usual = policy.recalibration(pooled(zip(weights, starts, strict=True), policy.pooling))
    values = sum(
        policy.recalibration.slope * weight * own.values for weight, own in zip(weights, each, strict=True)
    )
    return np.ascontiguousarray(values), contrast.log_odds(usual, _SURE)


@compiled()
def _keep_strongest(contributions: Floats, scores: Floats, base: Floats, kept: Floats, sources: Ints) -> None:
    """Where a model is not a plain sum, what is left over is first shared out by the contributions' sizes."""
    for row in range(len(contributions)):
        total = size = 0.0
        for contribution in contributions[row]:
            total, size = total + contribution, size + abs(contribution)
        if size < _NOTHING:
            base[row] = scores[row]
            continue
        spare = (scores[row] - base[row] - total) / size
        for source in range(contributions.shape[1]):
            contribution = contributions[row, source] + spare * abs(contributions[row, source])
            rank = kept.shape[1]
            while rank and abs(contribution) > max(abs(kept[row, rank - 1]), _NOTHING):
                rank -= 1
                if rank + 1 < kept.shape[1]:
                    kept[row, rank + 1], sources[row, rank + 1] = kept[row, rank], sources[row, rank]
                kept[row, rank], sources[row, rank] = contribution, source


def _spoken(column: Column, value: float) -> str:
    if value != value:
        return "missing or new" if column.kind == "category" and not column.measure else "missing"
    if column.kind == "category":
        return column.categories[int(value)]
    if column.kind == "date":
        return moment_text(
            datetime(1970, 1, 1) + timedelta(seconds=round(min(max(value, -7e5), 29e5) * 86_400))
        )
    if column.measure == "hour":
        return "{:02}:{:02}".format(*divmod(round(value * 60), 60))
    if column.measure:
        days = round(abs(value), 1)
        way = "earlier" if (value >= 0) == (column.measure == "days earlier") else "later"
        return f"{days:,.10g} day{'s' * (days != 1)} {way}"
    return f"{value:.7g}" if abs(value) < 1e7 else f"{value:.15g}"


def count_of(asked: str | int) -> int:
    if not (str(asked).isdecimal() and len(str(asked)) < 4 and 1 <= int(asked) <= MOST_REASONS):
        raise InputError(f"The number of reasons must be from 1 to {MOST_REASONS}. Got {asked!r:.40}.")
    return int(asked)
