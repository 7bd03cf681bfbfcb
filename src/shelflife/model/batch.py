"""Turn batches of a file into batches of labels and probabilities."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from shelflife._support.arrays import Mask
from shelflife.cells.names import Names
from shelflife.cells.options import ReadOptions
from shelflife.data.frames import only, text_of
from shelflife.evaluation.expectation import Expectation
from shelflife.files.streaming import AS_SPELT, stream_table
from shelflife.learners.base import Inputs
from shelflife.model.explanation import Explanation, count_of
from shelflife.model.queue import urgency
from shelflife.model.random_checks import RandomChecks
from shelflife.model.trained import Decisions, TrainedModel, check_margin


@dataclass(frozen=True)
class Wanted:
    keep: Sequence[str] = ()
    margin: float = 0.0
    reasons: int = 0
    is_ranked: bool = False  # whether to add the keys that a `Queue` sorts by
    checks: RandomChecks | None = None


class BatchPrediction:
    """Call it on each batch. It counts the rows and the unseen categories, and sums up what to expect of them."""

    def __init__(self, model: TrainedModel, wanted: Wanted) -> None:
        check_margin(wanted.margin)
        if wanted.reasons:
            count_of(wanted.reasons)
            model.check_explainable()
        self.model, self.wanted = model, wanted
        self.rows, self.timeless, self.unseen = 0, 0, Counter[str]()
        self.expected: Expectation | None = None

    def batches(self, files: list[str], options: ReadOptions) -> Iterator[pl.DataFrame]:
        return stream_table(
            files, options, self.model.needed, self.wanted.keep, self.model.recipe.derived_from
        )

    def __call__(self, batch: pl.DataFrame) -> pl.DataFrame:
        inputs, classes = self.model.inputs(batch), self.model.recipe.classes
        decisions = self.decide(batch, inputs)
        self.rows += len(batch)
        expected = self.model.expectation(decisions)
        self.expected = expected if self.expected is None else self.expected + expected
        self.unseen += {name: int(rows.sum()) for name, rows in inputs.features.unseen.items()}
        self.timeless += 0 if inputs.features.timeless is None else int(inputs.features.timeless.sum())
        spelt = {name.removeprefix(AS_SPELT): name for name in batch.columns}
        batch = only(batch, spelt.values()).rename(
            {name: bare for bare, name in spelt.items() if name != bare}
        )

        names = [f"probability_{text_of(label)}" for label in classes.tolist()]
        results = [
            pl.Series("label", classes).gather(decisions.codes),
            *map(pl.Series, names, decisions.probabilities.T, strict=True),
        ]
        if self.wanted.checks:
            results.append(pl.Series("check", self.checked(decisions, self.wanted.checks), pl.Boolean))
        if count := self.wanted.reasons:
            texts = self.reasons(inputs, decisions)
            texts += [[None] * len(batch)] * (count - len(texts))
            results += [pl.Series(f"reason_{rank}", own, pl.String) for rank, own in enumerate(texts, 1)]
        if self.wanted.is_ranked:
            results += urgency(self.model, inputs, decisions)
        kept = only(
            batch,
            dict.fromkeys(batch.columns[Names(batch.columns).position(name)] for name in self.wanted.keep),
        )
        # The true label is the likeliest column to be kept, and it often has this very name.
        kept = kept.rename({result.name: f"input_{result.name}" for result in results}, strict=False)
        return pl.DataFrame([*kept, *results])

    def decide(self, batch: pl.DataFrame, inputs: Inputs) -> Decisions:
        return self.model.decide(inputs, margin=self.wanted.margin, ids=self.rows)

    def checked(self, decisions: Decisions, checks: RandomChecks) -> Mask:
        return checks.draw(decisions.codes, self.model.recipe)[1]

    def reasons(self, inputs: Inputs, decisions: Decisions) -> list[list[str | None]]:
        """For each rank, every row's reason."""
        return Explanation.of(self.model, inputs, decisions, self.wanted.reasons).columns()
