"""Make a candidate from the labels that a retraining may use, and say whether it goes into service."""

import io
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs
from sqlalchemy import Row

from shelflife._support.arrays import Mask
from shelflife.errors import listing
from shelflife.history.findings import Finding
from shelflife.model.file import as_bytes, read_model
from shelflife.model.trained import TrainedModel
from shelflife.report.words import LossWords, counted
from shelflife.service.health import staleness
from shelflife.service.messages import Comparison, RunState
from shelflife.service.outcomes import window_rows
from shelflife.service.registry import Registry, Served
from shelflife.service.retraining.comparison import (
    FEWEST_TO_TEST,
    FEWEST_TO_UPDATE,
    candidate_wins,
    compare,
    is_clearly_worse,
    split,
)
from shelflife.service.retraining.overlap import joined_once
from shelflife.service.retraining.rows import (
    History,
    LoggedRows,
    absent_classes,
    checked,
    read_history,
    refreshed,
    stored_rows,
    trained,
)
from shelflife.service.store import log, runs, versions

_LEAST_TEST_LIMIT = 2000
_WHOLE = 0.9  # of the rows that the active model learnt from


@dataclass(frozen=True)
class Verdict:
    state: RunState
    message: str
    comparison: Comparison | None = None
    model: TrainedModel | None = None  # that is to go into service, as it was read back from `file`
    file: bytes = b""
    seen_through: int = 0


def judge(registry: Registry, run: Row[Any], served: Served, history: History | None, n_jobs: int) -> Verdict:
    parts = stored_rows(registry.database, served, run.decisions_known, run.labels_known)
    with registry.database.reading() as connection:
        learnt = runs.labels_learnt(connection, served.version)
    if refusal := _too_few(FEWEST_TO_UPDATE, *(part.news_to(served, learnt) for part in parts)):
        return refusal
    joined = joined_once(read_history(history, served) if history else None, parts, served)
    rows, findings = checked(joined, served.recipe)
    with registry.database.reading() as connection:
        margin = next((row.margin for row in log.latest_decisions(connection, 1)), 0.0)
        is_stale = staleness(connection, served, versions.head(connection)) is not None
    trial = _Trial(
        registry, served, rows, rows.news_to(served, learnt), findings, margin, n_jobs, history is not None
    )
    if served.model.forecast and len(rows) >= _WHOLE * served.model.data.rows:
        verdict = trial.unless_worse(in_full=run.cause in ("request", "schedule"))
    else:
        verdict = trial.only_if_better(is_stale=is_stale)
    return replace(verdict, message=" ".join([verdict.message, *(finding.message for finding in findings)]))


@dataclass(frozen=True, eq=False)
class _Trial:
    registry: Registry
    served: Served
    rows: LoggedRows
    is_new: Mask  # to the active model
    findings: list[Finding]
    margin: float
    n_jobs: int
    has_history: bool

    def unless_worse(self, *, in_full: bool) -> Verdict:
        """A candidate that knows all that the active model does, and more, has the benefit of the doubt."""
        if refusal := _too_few(FEWEST_TO_UPDATE, self.is_new) or self._refusal(self.rows):
            return refusal
        model = (trained if in_full else refreshed)(self.rows, self.served, self.n_jobs, self.findings)
        done = "Updated" if model.evidence and model.evidence.updates else "Fitted in full"
        return self._checked(model, f"{done} with {counted(int(self.is_new.sum()), 'new label')}.")

    def only_if_better(self, *, is_stale: bool) -> Verdict:
        """One with fewer rows to learn from must win on rows that neither model has seen."""
        if refusal := _too_few(FEWEST_TO_TEST, self.rows.later_than(self.served)) or self._refusal(self.rows):
            return refusal
        train, test = split(self.rows, self.served, self._most_tested)
        if test.sum() < FEWEST_TO_TEST / 4:
            return Verdict(
                "skipped",
                "Too few of the newest rows are in groups of their own to test on. Send more labels.",
            )
        if refusal := self._refusal(earlier := self.rows.where(train)):
            return refusal
        candidate = trained(earlier, self.served, self.n_jobs)
        comparison = compare(self.served.model, candidate, self.rows.where(test), self.margin)
        figures = self._in_words(comparison)
        if not candidate_wins(comparison, is_stale=is_stale):
            return Verdict("kept", f"{figures}: not clearly better.", comparison)
        if comparison.mends_limit:
            figures += ", and it kept to the limit better"
        elif comparison.brier_p_value < comparison.p_value:
            figures += ", and its probabilities were better"
        # The test rows are the newest, and so the ones that a model for moving data can least do without.
        return self._checked(
            trained(self.rows, self.served, self.n_jobs, self.findings), f"{figures}.", comparison
        )

    def _checked(self, model: TrainedModel, message: str, won: Comparison | None = None) -> Verdict:
        """The very bytes that would be served decide the newest rows. They have learnt these, so losing is damning."""
        file = as_bytes(model)
        model = read_model(io.BytesIO(file), self.registry.trusted)
        newest = self.rows.where(self.is_new & (np.cumsum(self.is_new[::-1])[::-1] <= self._most_tested))
        check = structs.replace(compare(self.served.model, model, newest, self.margin), held_out=False)
        if is_clearly_worse(check):
            return Verdict("kept", f"{self._in_words(check)}: clearly worse.", check)
        seen_through = int(self.rows.facts["seq"].to_numpy().max())
        return Verdict("switched", message, won or check, model, file, seen_through)

    def _refusal(self, rows: LoggedRows) -> Verdict | None:
        if absent := absent_classes(rows, self.served):
            way_out = "Label some" + ", or give the original table with --history" * (not self.has_history)
            return Verdict("skipped", f"No row to train on has the class {listing(absent)}. {way_out}.")
        return None

    def _in_words(self, comparison: Comparison) -> str:
        loss = LossWords.of(self.served.model.data)
        return (
            f"On {counted(comparison.rows, 'recent row')} the candidate's {loss.noun} was "
            f"{loss(comparison.candidate_loss)} and version {self.served.version}'s {loss(comparison.active_loss)}"
        )

    @property
    def _most_tested(self) -> int:
        return max(window_rows(self.served), _LEAST_TEST_LIMIT)


def _too_few(wanted: int, *are_new: Mask) -> Verdict | None:
    if (fresh := sum(int(own.sum()) for own in are_new)) >= wanted:
        return None
    return Verdict(
        "skipped",
        f"It takes {wanted} labelled decisions that the active model has not seen, and there are {fresh}. "
        "Send more labels.",
    )
