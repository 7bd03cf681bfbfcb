"""Account for a table's rows with no label: weigh a sample, and leave out or own up to what no weight can mend."""

from dataclasses import replace

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.data.timeline import Timeline, moment_text
from shelflife.errors import InputError, argument
from shelflife.evaluation.coverage import NO_LABEL, Coverage, Decided, Unseen, coverage_of
from shelflife.history.evidence import too_few
from shelflife.history.findings import Finding
from shelflife.study.propensity import coverage_by_features
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows

_SOUND = 0.25  # of the labelled rows, for the one-sided rest to be done without


def accounted_for(
    recipe: Recipe,
    rows: LabelledRows,
    newest: tuple[Mask, Floats] | None = None,
    *,
    has_sound_past: bool = False,
) -> LabelledRows:
    """`newest` has the flags and scores of the last rows, if those are known. Other rows have only their features."""
    if (everyone := rows.everyone) is None:
        return rows
    labels = labels_of_everyone(rows)
    coverage, is_decided = coverage_by_features(recipe, rows, labels), False
    if newest and (start := len(labels) - len(newest[0])) < len(labels):
        silent = None if rows.silent is None else rows.silent[everyone.rows[start:]]
        known = coverage_of(Decided(labels[start:], *newest, silent), recipe.costs.watched)
        if is_decided := bool(known.unseen or known.is_sampled):
            earlier = coverage_by_features(recipe, rows, labels[:start])
            coverage = replace(Coverage.joined([earlier, known]), unseen=known.unseen or earlier.unseen)
    is_sound = (coverage.weights > 0) & ~coverage.one_sided
    if not coverage.unseen:
        return covered(rows, coverage, is_sound)
    cause = one_sided_cause(coverage, everyone, is_decided=is_decided)
    counts = np.bincount(labels[is_sound], minlength=len(recipe.classes))
    is_ample = (
        counts.all() and not too_few(counts, recipe.classes) and is_sound.sum() >= _SOUND * len(rows.labels)
    )
    if is_ample or (has_sound_past and counts.all()):
        left_out = len(rows.labels) - int(is_sound.sum())
        message = f"{cause} The {left_out:,} labels of that time would mislead, and were left out. "
        message += way_out(coverage.unseen)
        finding = Finding("one_sided_labels", "warning", message, left_out)
        return covered(rows, coverage, is_sound).with_finding(finding)
    rest = "To judge a model on just the kind of row that has labels, delete the others."
    if coverage.unseen.is_bad_news:
        raise InputError(
            f"{cause} A model of these labels would flag everything. {way_out(coverage.unseen)} {rest}"
        )
    message = f"{cause} What a model would catch or cost cannot be known. {way_out(coverage.unseen)} {rest}"
    finding = Finding("one_sided_labels", "critical", message, int(coverage.is_unseen.sum()))
    return replace(rows, everyone=None, unlabelled=None, whole=everyone).with_finding(finding)


def labels_of_everyone(rows: LabelledRows) -> Ints:
    assert rows.everyone is not None
    labels = np.full(max(rows.everyone.rows.max(), rows.timeline.rows.max()) + 1, NO_LABEL)
    labels[rows.timeline.rows] = rows.labels
    return labels[rows.everyone.rows]


def covered(rows: LabelledRows, coverage: Coverage, kept: Mask) -> LabelledRows:
    """The `kept` rows of everyone. The user's own weights are taken to allow for any sample already."""
    assert rows.everyone is not None
    weights = np.zeros(max(rows.everyone.rows.max(), rows.timeline.rows.max()) + 1)
    weights[rows.everyone.rows] = coverage.weights * kept
    weights = weights[rows.timeline.rows]
    rows = replace(rows, everyone=None).take(used := np.flatnonzero(weights))
    if not (coverage.is_sampled or coverage.unseen):
        return rows
    rows = replace(rows, unlabelled=None)  # they are explained, and no sign of late labels
    if rows.weights is not None or not coverage.is_sampled:
        return rows
    note = (
        "Some kinds of row have a label less often than others, so the labelled ones stand for the rest: "
        f"each for up to {weights.max():,.3g} rows."
    )
    return replace(rows.weighted(weights[used]), notes=(*rows.notes, note))


def one_sided_cause(coverage: Coverage, everyone: Timeline, *, is_decided: bool) -> str:
    first, last = np.flatnonzero(coverage.one_sided)[[0, -1]].tolist()
    ends = [moment_text(everyone.moment(at)) for at in (first, last)]
    where = f"From {'row ' * (everyone.unit == 'rows')}{ends[0]} to {ends[1]}"
    if is_decided or coverage.unseen.is_bad_news:
        return f"{where}, {unseen_words(coverage.unseen, is_decided=is_decided)}."
    share = coverage.is_unseen.sum() / coverage.one_sided.sum()
    return (
        f"{where}, one kind of row never has a label, as when only flagged or only approved rows get one. "
        f"That is at least {share:.0%} of the rows there."
    )


def unseen_words(unseen: Unseen, *, is_decided: bool = True) -> str:
    if unseen.is_bad_news:
        which = "passed" if is_decided and not unseen.flagged else "many"
        return f"{which} rows have a label only where it is bad news"
    if unseen.flagged and unseen.passed:
        return "some scores have next to no labels, both among flagged rows and among passed ones"
    return f"{'flagged' if unseen.flagged else 'passed'} rows have next to no labels"


def way_out(unseen: Unseen) -> str:
    if unseen.is_bad_news:
        return f"If no news means the harmless class, name it with {argument('silence')}, and give {argument('gap')}."
    return "Label a random share of those rows: serve and predict ask for that with --check."
