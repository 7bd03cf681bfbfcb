"""Account for a log's rows with no label, by the decisions that they got."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelflife._support.arrays import Ints
from shelflife.evaluation.coverage import Coverage, allows_for, coverage_of
from shelflife.evaluation.predictions import Predictions
from shelflife.history.findings import Finding
from shelflife.history.one_sided import sample_note, stretch_words, unseen_words, way_out
from shelflife.study.log import Log
from shelflife.study.log_rows import with_awaited

_SPARED = 0.25  # of the rows: with more of them one-sided, the rest cannot speak for the log


@dataclass(frozen=True, eq=False)
class LogCoverage:
    log: Log
    everyone: Predictions
    labelled: Ints  # the places of the log's labelled rows among everyone
    coverage: Coverage

    @classmethod
    def of(cls, log: Log) -> Self:
        table, watched = log.predictions, log.predictions.costs.watched
        if log.awaited is None and log.silent is None:
            return cls(log, table, np.arange(len(table)), Coverage.complete(np.ones(len(table), dtype=bool)))
        everyone, labelled, rows = with_awaited(table, log.awaited, log.silent)
        return cls(log, everyone, labelled, coverage_of(rows, watched))

    @property
    def may_be_late(self) -> bool:
        """Whether delay alone could explain which rows have a label."""
        return self.coverage.unseen.is_bad_news or not (self.coverage.unseen or self.coverage.is_sampled)

    def applied(self) -> Log:
        log, coverage, everyone = self.log, self.coverage, self.everyone
        if not (coverage.unseen or coverage.is_sampled):
            return log
        weights = coverage.weights[self.labelled]
        kept = np.flatnonzero(weights * ~coverage.one_sided[self.labelled])
        # Inside the gap, the other side's labels may yet come.
        young = log.timeline.back(len(log.timeline), log.gap) if log.silent is None else len(log.timeline)
        is_overdue = young == len(log.timeline) or everyone.times < log.timeline.times[young]
        if (count := int(np.sum(coverage.one_sided & is_overdue))) or not len(kept):
            times = everyone.times[coverage.one_sided][[0, -1]]
            if log.timeline.unit == "rows":  # these times count only the labelled rows
                times = np.flatnonzero(coverage.one_sided)[[0, -1]]
            cause = f"{stretch_words(log.timeline, *times)}, {unseen_words(coverage.unseen)}."
            if count > _SPARED * len(everyone) or not len(kept):
                finding = Finding("one_sided_labels", "critical", cause, count)
                log = replace(log, findings=(finding, *log.findings), awaited=None)
                return replace(log.take(np.flatnonzero(weights)), everyone=everyone, unseen=coverage.unseen)
            message = f"{cause} Those {count:,} rows were left out. {way_out(coverage.unseen)}"
            log = replace(
                log, findings=(*log.findings, Finding("one_sided_stretch", "warning", message, count))
            )
        log, given = log.take(kept), log.predictions.weights[kept]
        is_later = everyone.times > log.predictions.times[-1]
        log = replace(log, awaited=everyone[is_later] if is_later.any() else None)
        if not coverage.is_sampled or ((given != 1).any() and allows_for(given, weights[kept])):
            return log
        return replace(
            log,
            predictions=replace(log.predictions, weights=given * weights[kept]),
            everyone=everyone[~coverage.one_sided] if (given == 1).all() else None,
            notes=(*log.notes, sample_note(weights[kept])),
        )
