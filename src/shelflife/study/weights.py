"""The user's weights for rows."""

from typing import Any

import numpy as np

from shelflife._support.arrays import Floats, Ints, Mask
from shelflife.data.column import Column
from shelflife.errors import InputError, argument
from shelflife.study.rows import LabelledRows


def checked_weights(cells: Any, has_label: Mask) -> Floats:
    """A row with no label needs no weight. On average, a labelled row stands for at least itself."""
    name = argument("sample_weight")
    try:
        weights = Column("weight", "number").encode(cells)[0]
    except InputError as error:
        raise InputError(f"{name} must be numbers. {error}") from None
    if (wrong := (weights < 0) | (has_label & ~np.isfinite(weights))).any():
        found = (
            "has none that is finite" if np.isnan(weight := weights[wrong.argmax()]) else f"has {weight:g}"
        )
        raise InputError(
            f"{name} must be zero or more for each labelled row, and data row {wrong.argmax() + 1:,} {found}. "
            "Give the number of rows that it stands for."
        )
    if has_label.any() and not weights[has_label].any():
        raise InputError(f"{name} is zero for every labelled row. Give some rows a positive weight.")
    used = weights[has_label & (weights > 0)]
    return np.asarray(np.nan_to_num(weights, nan=1.0) / min(used.mean() if len(used) else 1, 1))


def split_weights(rows: LabelledRows, kept: Ints, thinning: Floats) -> tuple[Floats, Floats, Floats | None]:
    """The weights of the kept rows; then, for the learner, a factor for each class and any that is left for each row.

    A class's factor is put right in the probabilities afterwards, which suits any learner and costs it no rows. The
    learner is spared the `sampling`: a sample that was chosen by the features does not bias it, and weights add noise.
    """
    labels = rows.labels[kept]
    if rows.weights is None:
        return thinning[labels], thinning, None
    own, totals = rows.weights[kept], rows.class_totals
    sums = np.bincount(labels, own, len(totals))
    weights = own * np.divide(totals, sums, out=np.ones(len(totals)), where=sums > 0)[labels]
    own, by_class = own if rows.sampling is None else own / rows.sampling[kept], np.ones(len(totals))
    by_class[labels] = own
    return (
        (weights, by_class * thinning, None)
        if np.allclose(by_class[labels], own)
        else (weights, thinning, own)
    )


def ignores_the_class(weights: Floats, labels: Ints) -> bool:
    """As a sample's weights do, and unlike those of a table whose common class was undersampled."""
    classes = [weights[labels == code] for code in np.unique(labels)]
    is_even = np.allclose([own.min() for own in classes], weights.min())
    return bool(is_even and sum(np.ptp(own) > 0 for own in classes) > 1)
