"""From what the user hands over to checked, encoded rows in time order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils import _safe_indexing

from shelflife._support.arrays import Array, Floats, Ints
from shelflife.data.folds import group_codes, groups_recur, ordered_folds
from shelflife.data.frames import as_frame, as_series, check_length, has_names, text_of, without
from shelflife.data.roles import columns_equal_to, columns_named, names_in, without_columns
from shelflife.data.schema import Features, Schema
from shelflife.data.timeline import Timeline, time_columns
from shelflife.errors import InputError, listing
from shelflife.evaluation.amounts import checked_amounts
from shelflife.evaluation.costs import Costs
from shelflife.learners.base import MAX_CLASSES, Examples, Inputs, Learner
from shelflife.study.selection import date_columns, giveaway_columns, useless_columns
from shelflife.study.study import Study

_AMPLE_ROWS, _AMPLE_RATIO = 50_000, 50  # past both, more rows of the commonest class teach next to nothing


@dataclass(frozen=True)
class Roles:
    """What is known of each row besides its features. Each is the values, or the name(s) of columns of X."""

    time: Any = None
    amounts: Any = None
    groups: Any = None
    privileged: Any = None
    correcting_groups: Any = None


def prepare_study(
    X: Any,
    y: Any,
    roles: Roles,
    categorical: Sequence[str],
    costs: Any,
    learner: Learner,
    max_rows: int | None,
    seed: int,
) -> Study:
    frame = as_frame(X)
    if 0 in frame.shape:
        Features.of(X)  # raises, in the words that scikit-learn users know
    y = columns_named(X, y) if isinstance(y, str) else y
    if getattr(y, "shape", None) == (len(frame), 1):
        y = y.iloc[:, 0] if hasattr(y, "iloc") else as_frame(y).to_series()
    categorical = [categorical] if isinstance(categorical, str) else categorical
    labels = _checked_labels(y, len(frame))
    times = time_columns(columns_named(X, roles.time))
    timeline, without_time = _timeline_of_labelled(times, labels)
    classes, codes = _coded(labels, y, timeline.rows)
    counts = np.bincount(codes)
    has_side_information = any(
        role is not None for role in (roles.groups, roles.privileged, roles.correcting_groups)
    )
    kept, class_weights = _thin(codes, counts, max_rows or learner.most_rows(has_side_information), seed)
    timeline = timeline if len(kept) == len(codes) else timeline.take(kept)

    groups, correcting, privileged = _side_information(X, len(frame), roles, timeline)
    recurring = groups is not None and groups_recur(groups)
    # A group that will turn up in service is worth learning, and a pipeline may count on its column.
    left_out = _columns_with_roles(X, frame, roles, keep_groups=recurring or learner.wants_table())
    if has_names(X):
        copies = (name for name in columns_equal_to(frame, labels) if name == getattr(y, "name", None))
        left_out |= dict.fromkeys(copies, "it is the label")
    amounts = amount_column = None
    if roles.amounts is not None:
        column = _role_frame(X, roles.amounts, "amounts", len(frame)).to_series()
        amounts = checked_amounts(column)[timeline.rows]
        amount_column = next(iter(names_in(X, roles.amounts) or columns_equal_to(frame, column)), None)
    amounts_known = amount_column not in left_out
    inputs = _inputs(X, frame, timeline, categorical, learner, left_out, keep=[amount_column or ""])

    parsed_costs = Costs.parse(costs, classes, counts, with_amounts=amounts is not None)
    typical = None if amounts is None else float(np.average(amounts, weights=class_weights[codes[kept]]))
    stakes = parsed_costs.stakes(1, None if typical is None else np.array([typical]))[0] * class_weights
    study = Study(
        Examples(inputs, codes[kept], classes, stakes, correcting, privileged),
        timeline,
        parsed_costs,
        amounts,
        typical,
        amount_column,
        amounts_known,
        groups,
        recurring,
        class_weights,
        counts,
        labels.null_count(),
        without_time,
        frame.columns,
        left_out,
    )
    _add_notes(study)
    if not times and (dated := date_columns(frame)):
        study.note(f"No time column was named, so the row order stands for time. Did you mean {dated[0]!r}?")
    return study


def _checked_labels(y: Any, n_rows: int) -> pl.Series:
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.")
    labels = as_series(y, "y")
    check_length(n_rows, len(labels), "labels")
    if labels.dtype.is_float() and not (labels.is_finite() & (labels == labels.round())).all():
        raise InputError(
            "Unknown label type: continuous. The label must hold classes, not measurements: "
            "choose another column, or cut this one into classes first."
        )
    return labels


def _timeline_of_labelled(times: list[pl.Series], labels: pl.Series) -> tuple[Timeline, int]:
    """The order of the rows that have a label and a time, and how many labelled rows have no time."""
    usable = labels.is_not_null()
    for column in times:
        check_length(len(labels), len(column), "times")
        usable &= column.is_not_null()
    if not usable.any():
        raise InputError(f"No row has a label{' and a time' if times else ''}. Check the column names.")
    if usable.all():
        return Timeline.of(times or None, len(labels)), 0
    rows = usable.arg_true().to_numpy().astype(np.int64)
    timeline = Timeline.of([column.filter(usable) for column in times] or None, len(rows))
    return replace(timeline, rows=rows[timeline.rows]), len(labels) - labels.null_count() - len(rows)


def _coded(labels: pl.Series, y: Any, rows: Ints) -> tuple[Array, Ints]:
    """The classes in the user's own type, sorted, and the class of each of `rows`."""
    if labels.dtype in (pl.Categorical, pl.Enum):
        labels = labels.cast(pl.String)
    labels = labels.gather(rows)
    firsts = labels.arg_unique().to_numpy()
    if len(firsts) > MAX_CLASSES:
        raise InputError(
            f"The label has {len(firsts):,} different values, such as {listing(labels[firsts[:3]])}, and the "
            f"limit is {MAX_CLASSES} classes. Choose the column that holds the class, or merge rare classes."
        )
    if len(firsts) < 2:
        raise InputError(
            f"The label has only one class, {labels[0]!r}, so there is nothing to tell apart. "
            "Add rows of another class, or check that this is the right column."
        )
    originals = np.asarray(
        _safe_indexing(
            y if hasattr(y, "shape") or isinstance(y, list) else np.asarray(y), rows[firsts].tolist()
        )
    )
    if originals.dtype == object:
        originals = np.array(originals.tolist())
    if originals.dtype.kind not in "biufU":  # dates, intervals and the like go by their text
        originals = np.array([text_of(label) for label in labels.gather(firsts)])
    order = np.argsort(originals)
    codes = labels.replace_strict(labels.gather(firsts[order]), range(len(firsts)), return_dtype=pl.Int16)
    return originals[order], codes.to_numpy()


def _thin(codes: Ints, counts: Ints, max_rows: int, seed: int) -> tuple[Ints, Floats]:
    """Keep rare classes whole and sample the rest without regard to time. Returns positions and weights."""
    if len(codes) <= max_rows:
        return np.arange(len(codes)), np.ones(len(counts))
    quotas, room = counts.copy(), max_rows
    for place, code in enumerate(np.argsort(counts)):
        quotas[code] = max(1, min(counts[code], room // (len(counts) - place)))
        room -= quotas[code]
    commonest = counts.argmax()
    others = quotas.sum() - quotas[commonest]
    quotas[commonest] = min(quotas[commonest], max(_AMPLE_ROWS, max_rows // 4, _AMPLE_RATIO * others))
    rng = np.random.default_rng(seed)
    kept = [
        rng.choice(np.flatnonzero(codes == code), quota, replace=False) for code, quota in enumerate(quotas)
    ]
    return np.sort(np.concatenate(kept)), counts / quotas


def _side_information(
    X: Any, n_rows: int, roles: Roles, timeline: Timeline
) -> tuple[Ints | None, Ints | None, Features | None]:
    """The groups that splits respect, the groups that SVM+ corrects by, and the privileged features."""

    def in_order(role: Any, name: str) -> pl.DataFrame:
        return _role_frame(X, role, name, n_rows)[timeline.rows]

    groups = correcting = None
    if roles.groups is not None:
        groups = correcting = group_codes(in_order(roles.groups, "groups").to_series(), len(timeline))
    if isinstance(roles.correcting_groups, int):
        if roles.correcting_groups < 1:
            raise InputError(
                f"The number of correcting periods must be at least 1, got {roles.correcting_groups}."
            )
        correcting = ordered_folds([timeline.times], [roles.correcting_groups])
    elif roles.correcting_groups is not None:
        column = in_order(roles.correcting_groups, "correcting groups").to_series().alias("")
        correcting = column.rank("dense").fill_null(0).to_numpy().astype(np.int64) - (not column.has_nulls())
    privileged = None if roles.privileged is None else Features.of(in_order(roles.privileged, "privileged"))
    return groups, correcting, privileged


def _role_frame(X: Any, role: Any, name: str, n_rows: int) -> pl.DataFrame:
    values = columns_named(X, role)
    is_table = len(getattr(values, "shape", ())) == 2 or (len(values) and np.ndim(next(iter(values))) == 1)
    frame = (
        as_frame(values) if is_table else as_series(values, getattr(values, "name", None) or name).to_frame()
    )
    check_length(n_rows, len(frame), f"{name} values")
    return frame


def _columns_with_roles(X: Any, frame: pl.DataFrame, roles: Roles, *, keep_groups: bool) -> dict[str, str]:
    left_out = dict.fromkeys(names_in(X, roles.correcting_groups), "it names the correcting group")
    left_out |= dict.fromkeys(() if keep_groups else names_in(X, roles.groups), "it names the group")
    left_out |= dict.fromkeys(names_in(X, roles.time), "it is the time")
    if has_names(X) and roles.privileged is not None:
        for column in _role_frame(X, roles.privileged, "privileged", len(frame)):
            names = [column.name] if names_in(X, roles.privileged) else columns_equal_to(frame, column)
            left_out |= dict.fromkeys(names, "it is privileged: known only after the decision")
    return left_out


def _inputs(
    X: Any,
    frame: pl.DataFrame,
    timeline: Timeline,
    categorical: Sequence[str],
    learner: Learner,
    left_out: dict[str, str],
    keep: list[str],
) -> Inputs:
    """Encode the feature columns, adding those that are not used to `left_out`."""
    table = None
    frame = without(frame, left_out)[timeline.rows] if len(left_out) < frame.width else pl.DataFrame()
    if learner.wants_table():
        table = _safe_indexing(without_columns(X, left_out), timeline.rows)
    elif has_names(X):
        left_out |= useless_columns(frame, timeline.columns, keep=[*keep, *categorical])
        frame = without(frame, left_out)
    if not frame.width:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:5])
        raise InputError(f"No column is left to learn from ({reasons}). Add columns known at decision time.")
    schema = Schema.infer(frame, [name for name in categorical if name not in left_out])
    return Inputs(replace(schema, named=has_names(X)).encode(frame), table)


def _add_notes(study: Study) -> None:
    for name in giveaway_columns(study.examples.inputs.features, study.labels):
        study.note(
            f"Column {name!r} alone gives the label away. If it is not known when the decision is made, "
            "leave it out: every figure here is too hopeful until then."
        )
    if len(study) < study.class_counts.sum():
        study.note(
            f"The table was thinned from {study.class_counts.sum():,} to {len(study):,} rows, rare classes "
            "last. Losses are weighted back to the whole table."
        )
    if not study.amounts_known:
        study.note(
            "The amounts are known only afterwards, so decisions assume the mean amount and pay the real one."
        )
    if study.groups_recur:
        study.note(
            "The groups recur all through the history, as they will in service, so a group's rows are kept "
            "together only within each period."
        )
