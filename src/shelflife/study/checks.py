"""Run the checks of a history, apply the treatments that are known, and say what was found."""

from dataclasses import replace
from itertools import compress

import numpy as np

from shelflife._support.arrays import Floats, Ints
from shelflife.data.schema import Features
from shelflife.data.timeline import moment_text
from shelflife.errors import argument, listing
from shelflife.history.far_times import believable
from shelflife.history.findings import Finding
from shelflife.history.leaks import leaking_columns
from shelflife.history.maturity import Tail, odd_tail
from shelflife.learners.logistic import Logistic
from shelflife.study.partial_labels import accounted_for
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows
from shelflife.study.side_models import SideModels

_MODEL_ROWS = 5000


def with_believable_times(rows: LabelledRows) -> LabelledRows:
    start, stop = believable(rows.timeline)
    if strays := len(rows.labels) - (stop - start):
        examples = [
            moment_text(rows.timeline.moment(end))
            for end, is_cut in ((0, start), (-1, stop < len(rows.labels)))
            if is_cut
        ]
        message = (
            f"One time, {examples[0]}, lies far from all the others. It counts as missing."
            if strays == 1
            else f"{strays:,} of the times, such as {' and '.join(examples)}, lie far from all the others. "
            "They count as missing."
        )
        rows = rows.take(slice(start, stop)).with_finding(
            Finding("impossible_times", "warning", message, strays)
        )
        rows = replace(rows, without_time=rows.without_time + strays)
    return rows


def trustworthy(recipe: Recipe, rows: LabelledRows) -> LabelledRows:
    """Without the rows whose time cannot be right, or whose labels are one-sided or have not had time to come in."""
    rows = accounted_for(recipe, with_believable_times(rows))
    if tail := odd_tail(
        rows.labels, rows.unlabelled, rows.timeline, lambda start: _expected(recipe, rows, start)
    ):
        finding = _tail_finding(tail, recipe, rows)
        rows = (rows if tail.kind == "falling" else rows.take(slice(tail.start))).with_finding(finding)
    return rows


def copies_finding(copies: Ints) -> Finding:
    count = len(copies) - len(np.unique(copies))
    message = f"{count:,} of the {len(copies):,} rows used repeat another in every feature. "
    message += "Copies stay together in every split."
    return Finding("copies", "warning", message, count)


def leak_finding(
    recipe: Recipe, features: Features, amounts: Floats | None, labels: Ints, weights: Floats
) -> Finding | None:
    values, categorical, names = features.values, features.schema.categorical, features.schema.names
    if amounts is not None and recipe.roles.amount_known and recipe.roles.amount not in names:
        values = np.c_[values, amounts]
        categorical = np.append(categorical, False)
        names = [*names, "amounts"]
    if (is_doubted := ~np.isin(names, recipe.settings.known)).sum() < len(names):
        values = values[:, is_doubted]
        categorical = categorical[is_doubted]
        names = [*compress(names, is_doubted)]
    positions, share = leaking_columns(values, categorical, labels, weights)
    if not positions:
        return None
    columns = tuple(names[at] for at in positions)
    subject, it = (
        (f"Column {listing(columns)} gives", "it is")
        if len(columns) == 1
        else (f"Columns {listing(columns, 5)} give", "they are")
    )
    extent = "" if share > 0.95 else f" for about {share:.0%} of the rows outside the commonest class"
    message = f"{subject} the label away{extent}. "
    message += f"If {it} not known when the decision is made, every figure here is too hopeful."
    return Finding("leak", "critical", message, columns=columns)


def _tail_finding(tail: Tail, recipe: Recipe, rows: LabelledRows) -> Finding:
    count, span = len(rows.labels) - tail.start, rows.timeline.between(tail.start - 1, len(rows.labels) - 1)
    name = f"{recipe.classes[tail.code].item()!r:.40}"
    shares = f"In the last {span}, {name} is {tail.now:.1%} of the labels, against {tail.before:.1%} before"
    if tail.kind == "falling":
        message = f"{shares}. If such labels come late, the newest rows are not mature: "
        message += f"drop them, and set {argument('gap')} to that delay."
        return Finding("falling_rate", "warning", message, count, span=span)
    cause = (
        "so they seem not to be reported yet" if tail.kind == "unreported" else "and many rows have none yet"
    )
    message = f"{shares}, {cause}. Those {count:,} rows were left out."
    gap = recipe.settings.gap
    if gap.unit != span.unit or gap.length < 0.8 * span.length:
        message += f" Labels seem to take that long, so set {argument('gap', span.as_argument())}."
    return Finding("immature_labels", "warning", message, count, span=span)


def _expected(recipe: Recipe, rows: LabelledRows, start: int) -> Floats:
    """The shares of the classes that a linear model of the earlier rows gives to those from `start` on."""
    later = np.arange(start, len(rows.labels), (len(rows.labels) - start) // _MODEL_ROWS + 1)
    models = SideModels.of(recipe, rows.features, rows.timeline.rows)
    return np.asarray(
        models.probabilities(Logistic(), rows.labels, np.arange(start), later, _MODEL_ROWS).mean(axis=0)
    )
