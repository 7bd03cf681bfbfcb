"""After a shock, the sound version keeps serving until later labels tell a real change from a bad day."""

from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import Row

from shelflife._support.arrays import Ints, Mask
from shelflife.data.spans import Span
from shelflife.model.promotion import FEWEST_TO_UPDATE, compare, verdict_of
from shelflife.model.shocks import Shock, find_shock, large_step
from shelflife.service.outcomes import window_rows
from shelflife.service.retraining.candidate import Trial, Verdict
from shelflife.service.store import runs, shadows, stretches, versions

_LASTING = Span(30 * 3600, "seconds")  # a day, and room for doubt about when it began
_LASTING_LABELS, _LASTING_SHARE = 500, 0.05  # with no dates: so many, and this share of those learnt


class Quarantine:
    """One retraining's look at the new labels, and at the candidate that an earlier one left in shadow."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self._set_aside = trial, list[tuple[list[int], str]]()
        with trial.registry.database.reading() as connection:
            row = shadows.candidate(connection)
            self._waiting: Row[Any] | None = row if row and row.cause != "approval" else None
            self._learnt = (row and runs.labels_learnt(connection, row.version)) or 0
            self._seen_through = versions.model_row(connection, row.version).seen_through if row else 0
            self._vouched_for = stretches.labels_in(connection, restored_after=0.0)

    def verdict(self) -> Verdict:
        shock = self._lasting_shock()
        if self._waiting and (shock or self._waiting.cause == "step"):
            verdict = self._after_waiting(self._waiting, shock)
        else:
            verdict = self._held(shock, self.trial.unchecked()) if shock else self._unless_large()
        notes = [f"Set aside: {cause}" for _, cause in self._set_aside]
        notes += [own.message for own in self.trial.rows.findings if own.kind != "falling_rate"]
        return replace(verdict, message=" ".join([verdict.message, *notes]), set_aside=tuple(self._set_aside))

    def _lasting_shock(self) -> Shock | None:
        """Those that are over are set aside: the sound version is right again."""
        while (
            shock := find_shock(self.trial.served.model, self.trial.rows, self._suspects)
        ) and shock.is_over:
            self._put_aside(shock.rows, shock.described(self.trial.rows))
        return shock

    def _unless_large(self) -> Verdict:
        verdict, trial = self.trial.verdict(), self.trial
        is_unvouched = self._suspects.sum() >= trial.is_news[trial.rows.timeline.rows].sum() / 2
        if verdict.model and self._suspects.any() and is_unvouched:
            step = large_step(trial.served.model, verdict.model, trial.rows, self._suspects)
            return self._held(step, verdict) if step else verdict
        return verdict

    def _after_waiting(self, waiting: Row[Any], shock: Shock | None) -> Verdict:
        trial = self.trial
        is_learnt = (self._arrivals <= self._learnt) & (
            trial.seqs[trial.rows.timeline.rows] <= self._seen_through
        )
        if not len(first := shock.rows if shock else np.flatnonzero(self._suspects & is_learnt)):
            return self._unless_large()  # its labels have been corrected or forgotten
        if len(later := self._later_than(int(first[0]), is_learnt)) < FEWEST_TO_UPDATE:
            return Verdict(
                "held", f"Too early to tell a real change from a bad day. Version {waiting.version} waits."
            )
        candidate = trial.registry.shadow(waiting.version)
        comparison = compare(trial.served.model, candidate, trial.rows.take(later), trial.margin)
        figures, standing = trial.in_words(comparison), verdict_of(comparison, is_stale=True)
        # A tie must end too, or no update would ever go live again.
        if shock:
            is_in_it = np.isin(later, shock.rows).sum() >= FEWEST_TO_UPDATE
            is_settled = is_in_it and comparison.candidate_loss <= comparison.active_loss
        else:
            is_settled = len(later) >= window_rows(trial.served)
        if standing == "better" or (standing == "undecided" and is_settled):
            verdict = trial.verdict()
            return replace(verdict, message=f"The change has lasted. {figures}. {verdict.message}")
        if shock:  # it may take more of the new rows to learn the change
            return self._held(shock, trial.unchecked())
        if standing == "undecided":
            return Verdict(
                "held", f"{figures}: too close to call. Version {waiting.version} waits.", comparison
            )
        self._put_aside(first, waiting.message)
        return self._unless_large()

    def _later_than(self, start: int, is_learnt: Mask) -> Ints:
        """Rows that can show a change to have lasted: past the candidate's own, and past a day from its start."""
        timeline, model = self.trial.rows.timeline, self.trial.served.model
        unlearnt = np.arange(np.flatnonzero(is_learnt).max(initial=-1) + 1, len(timeline))
        if timeline.dated:
            return unlearnt[unlearnt >= timeline.ahead(start, _LASTING)]
        has_lasted = len(timeline) - start > max(_LASTING_LABELS, _LASTING_SHARE * model.data.rows)
        return unlearnt if has_lasted else unlearnt[:0]

    def _held(self, shock: Shock, offer: Verdict) -> Verdict:
        cause = shock.described(self.trial.rows)
        if not offer.model:
            return replace(offer, message=f"{cause} {offer.message}")
        return replace(offer, state="held", message=cause, shadow=shock.kind)

    def _put_aside(self, positions: Ints, cause: str) -> None:
        self._set_aside.append((self._arrivals[positions].tolist(), cause))
        kept = np.delete(np.arange(len(self._arrivals)), positions)
        self.trial, self._waiting = replace(self.trial, rows=self.trial.rows.take(kept)), None

    @property
    def _arrivals(self) -> Ints:
        return self.trial.arrivals[self.trial.rows.timeline.rows]

    @property
    def _suspects(self) -> Mask:
        """In time order: the new labels, but for those that a person has restored."""
        return self.trial.is_news[self.trial.rows.timeline.rows] & ~np.isin(self._arrivals, self._vouched_for)
