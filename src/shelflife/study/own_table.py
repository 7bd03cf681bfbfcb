"""Find the form in which a user's estimator can read the user's own columns, by trying it on a few rows."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from shelflife._support.arrays import Array
from shelflife.data.forms import ColumnForm, TableForm, library_of
from shelflife.data.frames import as_series, columns_of, has_names, only, take
from shelflife.data.schema import Records, Schema
from shelflife.learners.base import Learner
from shelflife.learners.estimator import EstimatorLearner
from shelflife.learners.introspection import named_categories, picks_columns
from shelflife.study.rows import LabelledRows

_TRIAL_ROWS = 300
_PANDAS_TYPES = {
    "boolean": "bool",
    "integer": "int64",
    "float": "float64",
    "duration": "m8[us]",
    "other": "object",
}
_AS_CATEGORIES, _AS_FULL_TEXT = ColumnForm("other", "category"), ColumnForm("other", "object", blank="")


class OwnTable:
    def __init__(self, learner: Learner, X: Any) -> None:
        self._learner = learner if type(learner) is EstimatorLearner else None
        self.X = X
        self.picks_columns = self._learner is not None and picks_columns(self._learner.estimator)

    def named_categories(self, names: list[str]) -> list[str]:
        return named_categories(self._learner.estimator, names) if self._learner else []

    def cells(self, schema: Schema, typed: pl.DataFrame) -> list[Any]:
        """The user's own columns, except where their text has been read as numbers or dates."""
        given = columns_of(self.X)
        return [
            given[name] if self.picks_columns or as_series(given[name]).dtype != pl.String else typed[name]
            for name in schema.names
        ]

    def form(self, schema: Schema, typed: pl.DataFrame, rows: LabelledRows) -> TableForm | None:
        """None if the estimator needs plain, complete numbers."""
        if self._learner is None or not schema.columns:
            return None
        is_plain = not has_names(self.X) and not schema.categorical.any()
        if is_plain and not self.picks_columns and not any(typed.null_count().row(0)):
            return None
        cells, schema = self.cells(schema, typed), schema.fitted(typed)
        forms = list(self._forms(cells, schema, only(typed, schema.names)))
        positions = _some_of_each_class(rows)
        some = [take(column, rows.timeline.rows[positions]) for column in cells]
        for form in forms:
            if self.picks_columns:
                table = new_rows = form.restore(some, schema)
            else:  # it must also take a row of missing values, and not mistake the codes of categories for numbers
                table = _in_words(form.restore(some, schema))
                new_rows = _in_words(form.restore(schema.select(Records([{}])), schema))
            if self._learner.reads(table, rows.classes[rows.labels[positions]], new_rows):
                return form
        return forms[0] if self.picks_columns or self.named_categories(schema.names) else None

    def _forms(self, cells: list[Any], schema: Schema, typed: pl.DataFrame) -> Iterator[TableForm]:
        """As given; then in pandas, with text as it is, as categories, and with no missing values."""
        library, given = library_of(self.X), tuple(map(ColumnForm.of, cells))
        named = self.named_categories(schema.names)
        is_text = [
            c.kind == "category" and (form.cells != "boolean" or c.name in named)
            for c, form in zip(schema.columns, given, strict=True)
        ]
        if self.picks_columns or (not any(is_text) and all(library_of(own) == library for own in cells)):
            yield TableForm(library, given)
        if not find_spec("pandas"):
            return
        if self.picks_columns and library == "polars":
            yield TableForm(
                "pandas", tuple(replace(form, dtype=_PANDAS_TYPES.get(form.cells)) for form in given)
            )

        def in_pandas(form: ColumnForm, text: bool, instead: ColumnForm) -> ColumnForm:
            if text and form.dtype == instead.dtype == "category" and form.cells == "other":
                return form
            return replace(instead if text else ColumnForm("float", "float64"), label=form.label)

        for instead in (_AS_CATEGORIES, _AS_FULL_TEXT) if any(is_text) else (_AS_CATEGORIES,):
            columns = (in_pandas(*column, instead) for column in zip(given, is_text, strict=True))
            yield TableForm("pandas", tuple(columns)).extended(typed)


def _some_of_each_class(rows: LabelledRows) -> Array:
    most = max(_TRIAL_ROWS // len(rows.classes), 20)
    members = (np.flatnonzero(rows.labels == code) for code in range(len(rows.classes)))
    return np.sort(np.concatenate([own[:: len(own) // most + 1] for own in members]))


def _in_words(table: Any) -> Any:
    if library_of(table) != "pandas":
        return table
    table = table.copy()
    for label, column in table.items():
        if str(column.dtype) == "category":
            table[label] = column.cat.rename_categories(lambda name: f"word {name}")
        elif column.dtype == object and column.map(type).eq(str).all():
            table[label] = ("word " + column).astype(object)
    return table
