"""The label column: the user's own classes, checked for one class under two spellings."""

import polars as pl

from shelflife.cells.inference import category
from shelflife.cells.raw import ALWAYS_MISSING, Cells, first, is_missing, loose, present, respelt, trimmed
from shelflife.errors import argument, listing


def read_labels(cells: Cells, *, na_is_missing: bool) -> tuple[pl.Series, list[str]]:
    """Labels from text, and notes. `na_is_missing` says that the file writes NA for missing numbers."""
    cells.check_lengths()
    distinct = cells.values.unique().drop_nulls()
    names = present(distinct)
    integers = _integers(distinct)
    words = distinct.filter(~is_missing(distinct, ALWAYS_MISSING))
    fewest = 2 if len(words) > len(names) else 1  # beside a single class, None or NA is the other one
    if integers.count() == len(names) and integers.drop_nulls().n_unique() >= fewest:
        if integers.equals(distinct.cast(pl.Int64, strict=False)):
            labels = cells.values.cast(pl.Int64, strict=False)
        else:
            labels = cells.values.replace_strict(distinct, integers, default=None, return_dtype=pl.Int64)
        kept = pl.Series(dtype=pl.String)
    else:
        keep_na = True if names.n_unique() < 2 else False if na_is_missing else None
        cleaned = category(cells.holding(distinct), keep_na=keep_na)
        labels, kept = respelt(cells.values, distinct, cleaned), cleaned.drop_nulls().unique().sort()
        _refuse_twins(cells.holding(labels), kept)
    markers = set(trimmed(distinct.filter(is_missing(distinct)))) - {""}
    notes = []
    if dropped := sorted(markers - set(kept)):
        notes.append(
            f"Took {listing(dropped)} in column {cells.name!r} for a missing label. "
            f"If it is a class, name the column with {argument('categorical')}."
        )
    if "NA" in kept:
        notes.append(
            f"Took 'NA' in column {cells.name!r} for a class. "
            "If it means that the label is missing, empty those cells."
        )
    return labels, notes


def _integers(text: pl.Series) -> pl.Series:
    """1, +1 and 1.0 are one integer. 01 is a code, and 1.000 may be a thousand."""
    text = trimmed(text)
    digits = text.str.extract(r"^([+-]?(?:0|[1-9][0-9]*))(?:[.,](?:00?|0{4,}))?$")
    floats = text.str.extract(r"^([+-]?[0-9]\.[0-9]+[eE][+-][0-9]+)$").cast(pl.Float64)  # as NumPy writes
    whole = floats.set((floats != floats.round()).fill_null(False), None).cast(pl.Int64, strict=False)
    return digits.cast(pl.Int64, strict=False).fill_null(whole)


def _refuse_twins(cells: Cells, classes: pl.Series) -> None:
    plain = loose(classes)
    if not (repeated := plain.is_duplicated()).any():
        return
    twins = classes.filter(plain == plain[first(repeated)])
    counts = cells.values.filter(cells.values.is_in(twins.to_list())).alias("label").value_counts()
    by_use = counts.sort("count", "label")["label"]
    rare, usual = by_use[0], by_use[-1]
    raise cells.fault(
        first(cells.values == rare),
        f"differs from the label {usual!r:.60} ({cells.where(first(cells.values == usual))}) only in letter "
        "case or punctuation. Spell them alike, or, if they are two classes, name the column with "
        f"{argument('categorical')}.",
    )
