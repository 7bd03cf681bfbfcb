"""Make a candidate from the labels that a retraining may use, and say whether it goes into service."""

import io
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import structs
from sqlalchemy import Row

from shelflife._support.arrays import Ints, Mask
from shelflife.data.frames import text_of
from shelflife.errors import listing
from shelflife.history.one_sided import unseen_words
from shelflife.model.file import as_bytes, read_model
from shelflife.model.promotion import (
    FEWEST_TO_TEST,
    FEWEST_TO_UPDATE,
    Comparison,
    candidate_wins,
    compare,
    held_out,
    is_clearly_worse,
    must_prove_itself,
)
from shelflife.model.trained import TrainedModel
from shelflife.model.updating import refitted, updated
from shelflife.report.words import LossWords, counted
from shelflife.service.health import staleness
from shelflife.service.messages import RunState
from shelflife.service.outcomes import window_rows
from shelflife.service.registry import Registry, Served
from shelflife.service.retraining.labelled import (
    ARRIVAL,
    SEQ,
    History,
    as_rows,
    joined_once,
    labelled_decisions,
    read_history,
    usable_labels,
)
from shelflife.service.store import log, runs, shadows, stretches, versions
from shelflife.service.stored_labels import StoredLabels
from shelflife.study.checks import trustworthy
from shelflife.study.rows import LabelledRows

_LEAST_TEST_LIMIT = 2000
_CANNOT_UNLEARN = (
    "The active model may have learnt rows that were forgotten. To be rid of them, retrain with --history."
)


@dataclass(frozen=True)
class Verdict:
    state: RunState
    message: str
    comparison: Comparison | None = None
    model: TrainedModel | None = None  # as it was read back from `file`
    file: bytes = b""
    seen_through: int = 0
    shadow: shadows.Cause | None = None  # why the model must wait, if it does not go into service
    set_aside: tuple[tuple[list[int], str], ...] = ()  # the labels of each stretch, and its cause


@dataclass(frozen=True, eq=False)
class Trial:
    """`seqs`, `arrivals` and `is_news` have every row, in the order given."""

    registry: Registry
    served: Served
    rows: LabelledRows
    seqs: Ints  # of each row's decision
    arrivals: Ints  # the `seq` of each row's label
    is_news: Mask  # to the active model
    margin: float
    n_jobs: int
    has_history: bool
    in_full: bool
    is_stale: bool
    has_forgotten: bool  # rows that the active model may have learnt

    @classmethod
    def of(
        cls, registry: Registry, run: Row[Any], served: Served, history: History | None, n_jobs: int
    ) -> Self | Verdict:
        usable = usable_labels(registry.database, served, run.decisions_known, run.labels_known)
        stored = labelled_decisions(registry.database, served, usable, run.labels_known)
        with registry.database.reading() as connection:
            learnt = runs.labels_learnt(connection, served.version)
            margin = next((row.margin for row in log.latest_decisions(connection, 1)), 0.0)
            is_stale = staleness(connection, served, versions.head(connection)) is not None
            has_forgotten = runs.has_forgotten(connection, served.version)
            restored = stretches.labels_in(connection, versions.made_at(connection, served.version))
        # Later decisions, and earlier ones whose label has come, changed or been restored since.
        is_news = (pl.col(SEQ) > served.seen_through) | (pl.col(ARRIVAL) > (learnt or run.labels_known))
        is_news |= pl.col(ARRIVAL).is_in(restored)
        if has_forgotten and not (history or len(stored)):
            return Verdict("skipped", _CANNOT_UNLEARN)
        if not has_forgotten and (refusal := _too_few(FEWEST_TO_UPDATE, len(stored.filter(is_news)))):
            return _one_sided(usable, served) or refusal
        table = joined_once(read_history(history, served) if history else None, stored, served)
        rows = as_rows(table, served.recipe, usable)
        return cls(
            registry,
            served,
            trustworthy(served.recipe, rows),  # no test may use the others either
            table[SEQ].to_numpy(),
            table[ARRIVAL].to_numpy(),
            table.select(is_news).to_series().to_numpy(),
            margin,
            n_jobs,
            has_history=history is not None,
            in_full=run.cause in ("request", "schedule"),
            is_stale=is_stale,
            has_forgotten=has_forgotten,
        )

    def verdict(self) -> Verdict:
        if self.has_forgotten and not must_prove_itself(self.served.original, self.rows):
            return self._refusal(self.rows) or self.offered(
                self._refitted(self.rows), "Fitted in full, without the rows that were forgotten."
            )
        if not must_prove_itself(self.served.model, self.rows):
            return self._unless_worse()
        verdict = self._only_if_better()
        if self.has_forgotten and not verdict.model:
            return replace(verdict, message=f"{verdict.message} {_CANNOT_UNLEARN}")
        return verdict

    def unchecked(self) -> Verdict:
        """A candidate that has learnt all the rows, whatever they teach."""
        if refusal := self._refusal(self.rows):
            return refusal
        is_whole = not must_prove_itself(self.served.model, self.rows)
        return self.offered(self._updated() if is_whole else self._refitted(self.rows), "")

    def offered(self, model: TrainedModel, message: str) -> Verdict:
        file, last = as_bytes(model), int(self.seqs[self.rows.timeline.rows].max())
        return Verdict(
            "switched", message, None, read_model(io.BytesIO(file), self.registry.trusted), file, last
        )

    def _unless_worse(self) -> Verdict:
        count = int(self.is_news[self.rows.timeline.rows].sum())
        if refusal := _too_few(FEWEST_TO_UPDATE, count) or self._refusal(self.rows):
            return refusal
        model = self._refitted(self.rows) if self.in_full else self._updated()
        done = "Updated" if model.record and model.record.updates else "Fitted in full"
        return self._checked(model, f"{done} with {counted(count, 'new label')}.")

    def _only_if_better(self) -> Verdict:
        """The candidate must win on rows that neither model has seen."""
        is_unseen = self.seqs > self.served.seen_through
        count = int(is_unseen[self.rows.timeline.rows].sum())
        if refusal := _too_few(FEWEST_TO_TEST, count) or self._refusal(self.rows):
            return refusal
        train, test = held_out(self.served.model, self.rows, is_unseen, self._most_tested)
        if min(len(train), len(test)) < FEWEST_TO_TEST / 4:
            why = "Too few of the newest rows are past the gap, and in groups of their own, to test on."
            return Verdict("skipped", f"{why} Send more labels.")
        if refusal := self._refusal(earlier := self.rows.take(train)):
            return refusal
        comparison = compare(self.served.model, self._refitted(earlier), self.rows.take(test), self.margin)
        figures = self.in_words(comparison)
        if not candidate_wins(comparison, is_stale=self.is_stale):
            return Verdict("kept", f"{figures}: not clearly better.", comparison)
        if comparison.mends_limit:
            figures += ", and it kept to the limit better"
        elif comparison.brier_p_value < comparison.p_value:
            figures += ", and its probabilities were better"
        # The test rows are the newest, and so the ones that a model for moving data can least do without.
        return self._checked(self._refitted(self.rows), f"{figures}.", comparison)

    def _updated(self) -> TrainedModel:
        served = self.served
        return updated(served.model, served.recipe, self.rows, self.seqs > served.seen_through, self.n_jobs)

    def _refitted(self, rows: LabelledRows) -> TrainedModel:
        return refitted(self.served.model, self.served.recipe, rows, self.n_jobs)

    def _checked(self, model: TrainedModel, message: str, won: Comparison | None = None) -> Verdict:
        """The very bytes that would be served decide the newest rows. They have learnt these, so losing is damning."""
        offer, used = self.offered(model, message), self.rows.timeline.rows
        assert offer.model
        newest = self.rows.take(np.flatnonzero(self.is_news[used])[-self._most_tested :])
        check = structs.replace(compare(self.served.model, offer.model, newest, self.margin), held_out=False)
        if is_clearly_worse(check):
            return Verdict("kept", f"{self.in_words(check)}: clearly worse.", check)
        return replace(offer, comparison=won or check)

    def _refusal(self, rows: LabelledRows) -> Verdict | None:
        if absent := list(map(text_of, rows.absent_classes())):
            way_out = "Label some" + ", or give the original table with --history" * (not self.has_history)
            return Verdict("skipped", f"No row to train on has the class {listing(absent)}. {way_out}.")
        return None

    def in_words(self, comparison: Comparison) -> str:
        loss = LossWords.of(self.served.model.data)
        return (
            f"On {counted(comparison.rows, 'recent row')} the candidate's {loss.noun} was "
            f"{loss(comparison.candidate_loss)} and version {self.served.version}'s {loss(comparison.active_loss)}"
        )

    @property
    def _most_tested(self) -> int:
        return max(window_rows(self.served), _LEAST_TEST_LIMIT)


def _one_sided(usable: StoredLabels, served: Served) -> Verdict | None:
    if not (usable.coverage.one_sided & (usable.seqs > served.seen_through)).any():
        return None
    cause = unseen_words(usable.coverage.unseen).capitalize()
    return Verdict("skipped", f"{cause}, so the new labels would mislead. The status says what to do.")


def _too_few(wanted: int, fresh: int) -> Verdict | None:
    if fresh >= wanted:
        return None
    return Verdict(
        "skipped",
        f"It takes {wanted} labelled decisions that the active model has not seen, and there are {fresh}. "
        "Send more labels.",
    )
