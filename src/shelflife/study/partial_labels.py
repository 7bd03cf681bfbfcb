"""Account for a table's rows with no label: weigh a sample, and leave out or own up to what no weight can mend."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.data.timeline import Timeline
from shelflife.errors import InputError, argument
from shelflife.evaluation.coverage import NO_LABEL, Coverage, Decided, Unseen, allows_for, coverage_of
from shelflife.history.evidence import too_few
from shelflife.history.findings import Finding
from shelflife.history.one_sided import sample_note, stretch_words, unseen_words, way_out
from shelflife.study.propensity import coverage_by_features
from shelflife.study.recipe import Recipe, Settings
from shelflife.study.rows import LabelledRows
from shelflife.study.weights import ignores_the_class

_MISSED_FLAGS = 10
_SOUND = 0.25  # of the labelled rows, for the one-sided rest to be done without


class NewRows(NamedTuple):
    """What a model decides for a table's last rows, and the share of them that it was forecast to flag."""

    decisions: Ints
    scores: Floats
    share_flagged: float


def accounted_for(
    recipe: Recipe,
    rows: LabelledRows,
    newest: NewRows | None = None,
    *,
    has_sound_past: bool = False,
) -> LabelledRows:
    """Rows other than the `newest` have only their features to go by."""
    if (everyone := rows.everyone) is None:
        return rows
    labels = _labels_of_everyone(rows)
    if newest and len(newest.decisions):
        coverage, is_decided = _old_and_new(recipe, rows, labels, newest, has_sound_past)
    else:
        coverage, is_decided = (
            coverage_by_features(recipe, rows, labels, is_strict=rows.weights is None),
            False,
        )
    is_sound = (coverage.weights > 0) & ~coverage.one_sided
    if not coverage.unseen:
        return _covered(rows, coverage, is_sound)
    cause = _cause(coverage, everyone, is_decided=is_decided)
    counts = np.bincount(labels[is_sound], minlength=len(recipe.classes))
    is_ample = (
        counts.all() and not too_few(counts, recipe.classes) and is_sound.sum() >= _SOUND * len(rows.labels)
    )
    if is_ample or (has_sound_past and counts.all()):
        left_out = len(rows.labels) - int(is_sound.sum())
        message = f"{cause} The {left_out:,} labels of that time would mislead, and were left out. "
        message += way_out(coverage.unseen)
        finding = Finding("one_sided_stretch", "warning", message, left_out)
        return _covered(rows, coverage, is_sound).with_finding(
            _if_newest(finding, coverage, everyone, recipe.settings)
        )
    rest = "To judge a model on just the kind of row that has labels, delete the others."
    if coverage.unseen.is_bad_news:
        raise InputError(
            f"{cause} A model of these labels would flag everything. {way_out(coverage.unseen)} {rest}"
        )
    message = f"{cause} What a model would catch or cost cannot be known. {way_out(coverage.unseen)} {rest}"
    finding = Finding("one_sided_labels", "critical", message, int(coverage.is_unseen.sum()))
    return replace(rows, everyone=None, unlabelled=None, whole=everyone).with_finding(finding)


def _old_and_new(
    recipe: Recipe, rows: LabelledRows, labels: Ints, newest: NewRows, has_sound_past: bool
) -> tuple[Coverage, bool]:
    """Also whether the decisions show a side to be unseen. Something else than this model may choose the labels."""
    assert rows.everyone is not None
    start = len(labels) - len(newest.decisions)
    new, old = (
        rows.everyone.take(slice(start, None)),
        coverage_by_features(recipe, rows, labels[:start], is_strict=not has_sound_past),
    )
    if has_sound_past and rows.weights is not None:  # they passed when their decisions were known
        old = replace(Coverage.complete(old.weights > 0), weights=old.weights)
    silent = None if rows.silent is None else rows.silent[new.rows]
    flagged = recipe.costs.watched[newest.decisions]
    decided = Decided(new.times, labels[start:], flagged, newest.scores, silent, decisions=newest.decisions)
    known = coverage_of(decided, recipe.costs.watched)
    # A model that has stopped flagging gives reviewers nothing to label.
    if newest.share_flagged * len(new) > _MISSED_FLAGS and not (flagged.any() or known.weights.any()):
        known = Coverage(known.weights, ~flagged, ~flagged, Unseen(passed=True))
    is_explained = known.unseen or known.is_sampled or (labels[start:] != NO_LABEL).all()
    later = known if is_explained else coverage_by_features(recipe, rows, labels, is_strict=False)[start:]
    return replace(Coverage.joined([old, later]), unseen=later.unseen or old.unseen), bool(known.unseen)


def _if_newest(finding: Finding, coverage: Coverage, everyone: Timeline, settings: Settings) -> Finding:
    """Where the newest rows are one-sided, their other labels may be late. If not, the forecast may be out of date."""
    sound = np.flatnonzero(coverage.weights * ~coverage.one_sided)
    if not len(tail := np.flatnonzero(coverage.one_sided[(start := int(sound[-1]) + 1) :])):
        return finding
    span = everyone.between(start - 1, len(everyone) - 1)
    overdue = min(everyone.back(len(everyone), settings.gap), start + int(tail[-1]) + 1)
    horizon_end = everyone.ahead(start, settings.horizon) if settings.horizon else start + start // 10
    late = f" If the other labels just come later, set {argument('gap', span.as_argument())}." * (
        overdue > start
    )
    finding = replace(finding, message=finding.message + late, span=span)
    if coverage.unseen.is_bad_news and start > len(everyone) / 2:
        return replace(finding, kind="immature_labels")
    return replace(finding, severity="critical") if overdue > horizon_end else finding


def _labels_of_everyone(rows: LabelledRows) -> Ints:
    assert rows.everyone is not None
    labels = np.full(max(rows.everyone.rows.max(), rows.timeline.rows.max()) + 1, NO_LABEL)
    labels[rows.timeline.rows] = rows.labels
    return labels[rows.everyone.rows]


def _covered(rows: LabelledRows, coverage: Coverage, kept: Mask) -> LabelledRows:
    """The `kept` rows of everyone."""
    assert rows.everyone is not None
    weights = np.zeros(max(rows.everyone.rows.max(), rows.timeline.rows.max()) + 1)
    weights[rows.everyone.rows] = coverage.weights * kept
    weights = weights[rows.timeline.rows]
    rows = replace(rows, everyone=None).take(used := np.flatnonzero(weights))
    if not (coverage.is_sampled or coverage.unseen):
        return rows
    rows = replace(rows, unlabelled=None)  # they are explained, and no sign of late labels
    if not coverage.is_sampled:
        return rows
    sampling, given = weights[used], rows.weights
    if given is not None and allows_for(given, sampling):
        return replace(rows, sampling=given) if ignores_the_class(given, rows.labels) else rows
    rows = rows.weighted(sampling if given is None else sampling * given)
    return replace(rows, sampling=sampling, notes=(*rows.notes, sample_note(sampling)))


def _cause(coverage: Coverage, everyone: Timeline, *, is_decided: bool) -> str:
    where = stretch_words(everyone, *everyone.times[coverage.one_sided][[0, -1]])
    if is_decided or coverage.unseen.is_bad_news:
        return f"{where}, {unseen_words(coverage.unseen, is_decided=is_decided)}."
    share = coverage.is_unseen.sum() / coverage.one_sided.sum()
    return (
        f"{where}, one kind of row never has a label, as when only flagged or only approved rows get one. "
        f"That is at least {share:.0%} of the rows there."
    )
