"""The checks of a history, applied to a log. Its own scores stand in for the features."""

from dataclasses import replace
from typing import Any

import numpy as np

from shelflife._support.arrays import Floats
from shelflife.data.folds import group_codes
from shelflife.data.timeline import moment_text
from shelflife.errors import InputError, argument
from shelflife.evaluation.figures import auc_rows
from shelflife.evaluation.predictions import Predictions
from shelflife.evaluation.roc import Ranking
from shelflife.history.findings import Finding
from shelflife.history.maturity import Tail, odd_tail
from shelflife.history.odd_scores import jump_in
from shelflife.history.panels import are_snapshots, hidden_groups
from shelflife.study.log import Log
from shelflife.study.log_coverage import LogCoverage

_BINS = 20


def checked(log: Log, groups: Any, n_rows: int) -> Log:
    """Without the labels that have not had time to come in, and with the groups that were given or can be seen."""
    coverage = LogCoverage.of(log)
    if coverage.may_be_late and (mature := _mature(log)) is not log:
        coverage = LogCoverage.of(mature)
    log = coverage.applied()
    return log if log.unseen else _with_versions_named(_with_groups(log, groups, n_rows))


def _mature(log: Log) -> Log:
    table, unlabelled = log.predictions, None
    if log.awaited is not None:
        unlabelled = np.bincount(np.searchsorted(table.times, log.awaited.times), minlength=len(table) + 1)[
            :-1
        ]
    tail = odd_tail(table.labels, unlabelled, log.timeline, lambda start: _expected(table, start))
    if tail is None or (tail.kind == "falling" and _ranks_worse(table, tail)):
        return log
    # Those that have no label are not a fair sample of the newest rows, so all of these get the estimate.
    young = table[tail.start :]
    awaited = young if log.awaited is None else Predictions.joined([log.awaited, young])
    return replace(
        log.take(np.arange(tail.start)),
        awaited=awaited[np.argsort(awaited.times, kind="stable")],
        findings=(*log.findings, _tail_finding(tail, log)),
    )


def _expected(table: Predictions, start: int) -> Floats:
    """The shares of the classes that earlier rows had, at the scores of the rows from `start` on."""
    scores = table.probabilities[:, np.bincount(table.labels).argmax()]
    edges = np.unique(np.quantile(scores[:start], np.arange(1, _BINS) / _BINS))
    bins = np.searchsorted(edges, scores, "right")
    counts = np.zeros((len(edges) + 1, table.probabilities.shape[1]))
    np.add.at(counts, (bins[:start], table.labels[:start]), 1)
    counts += counts.sum(axis=0) / start  # one average row, for a bin that had none
    return np.asarray((counts / counts.sum(axis=1, keepdims=True))[bins[start:]].mean(axis=0))


def _ranks_worse(table: Predictions, tail: Tail) -> bool:
    """By more than the rows that are not reported yet can explain, hidden as they are among the others."""
    old, new = (
        Ranking.of(own.probabilities[:, tail.code], own.labels == tail.code)
        for own in (table[: tail.start], table[tail.start :])
    )
    hidden = max(tail.before - tail.now, 0) / (1 - tail.now)
    explained = old.auc - hidden * (old.auc - 0.5)
    rows = auc_rows(explained, new.hits[-1], new.alarms[-1])
    return bool(rows and new.auc < explained - 3 * np.sqrt(explained * (1 - explained) / rows))


def _tail_finding(tail: Tail, log: Log) -> Finding:
    count, span = len(log.timeline) - tail.start, log.timeline.between(tail.start - 1, len(log.timeline) - 1)
    name = f"{log.classes[tail.code].item()!r:.40}"
    cause = {
        "unreported": "so they seem not to be reported yet",
        "selected": "and many rows have none yet",
        "falling": "which the scores do not explain, so they may come late",
    }[tail.kind]
    message = (
        f"In the last {span}, {name} is {tail.now:.1%} of the labels, against {tail.before:.1%} before, {cause}. "
        f"Those {count:,} rows count as having no label yet. If their labels are final, evaluate them alone."
    )
    if tail.kind == "selected":
        message += f" If no news means the harmless class, give {argument('silence')} and {argument('gap')}."
    kind: Any = "falling_rate" if tail.kind == "falling" else "immature_labels"
    return Finding(kind, "warning", message, count, span=span)


def _with_groups(log: Log, groups: Any, n_rows: int) -> Log:
    timeline, labels = log.timeline, log.predictions.labels
    if groups is not None:
        if not hasattr(groups, "__len__") or np.ndim(groups) > 1:
            raise InputError(f"{argument('groups')} must have one value for each row. Got {groups!r:.60}.")
        return replace(log, groups=group_codes(groups, n_rows)[timeline.rows])
    if not are_snapshots(timeline):
        return log
    if (found := hidden_groups(timeline, labels)) is not None:
        note = (
            "By their order, the rows are of the same customers or parts at each time. The tests and intervals "
            f"allow for that. To be sure of it, give {argument('groups')}."
        )
        return replace(log, groups=found, notes=(*log.notes, note))
    note = (
        f"The rows come at {len(timeline.edges) - 1:,} times. If the same customers or parts return each time, "
        f"chance can look like decay: give {argument('groups')}."
    )
    return replace(log, notes=(*log.notes, note))


def _with_versions_named(log: Log) -> Log:
    table = log.predictions
    if log.is_saved_model or not log.has_scores or any(own.kind == "two_versions" for own in log.findings):
        return log
    scores, is_usual = (
        table.probabilities[:, table.costs.positive],
        table.labels == np.bincount(table.labels).argmax(),
    )
    if (start := jump_in(scores, is_usual)) is None:
        return log
    when = f"row {start + 1:,}" if log.timeline.unit == "rows" else moment_text(log.timeline.moment(start))
    before, after = (np.median(1 - own if log.flags_below else own) for own in np.split(scores, [start]))
    message = (
        f"The scores change all at once at about {when}: their median goes from {before:.3g} to {after:.3g}. "
        "If a new version of the model began then, evaluate each alone."
    )
    return replace(
        log, findings=(*log.findings, Finding("two_versions", "warning", message, len(table) - start))
    )
