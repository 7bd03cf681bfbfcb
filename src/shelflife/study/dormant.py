"""Columns that said nothing in training, and may yet: a gauge that is fitted later, a flag that is first raised."""

from contextlib import suppress
from dataclasses import replace

from shelflife.cells.left_out import LeftOut
from shelflife.data.column import Column
from shelflife.data.frames import only
from shelflife.data.schema import Schema
from shelflife.data.typed_table import TypedTable
from shelflife.errors import InputError
from shelflife.study.recipe import Recipe
from shelflife.study.rows import LabelledRows
from shelflife.study.selection import useless_columns


def dormant_columns(recipe: Recipe) -> list[Column]:
    """As text, since nothing has shown their type."""
    return [
        Column(name, "category")
        for name, why in recipe.left_out.items()
        if why in (LeftOut.EMPTY, LeftOut.CONSTANT)
    ]


def with_dormant_columns(recipe: Recipe, rows: LabelledRows) -> tuple[Recipe, LabelledRows]:
    """With those that now vary among the features. The `rows` have whichever of them they were given."""
    named = recipe.settings.categorical
    for name in (own.name for own in dormant_columns(recipe) if own.name in rows.features.columns):
        if rows.features[name].drop_nulls().n_unique() < 1 + (recipe.left_out[name] == LeftOut.CONSTANT):
            continue
        with suppress(InputError):  # a stray word among numbers, which a new fit will name
            table = TypedTable(only(rows.features, [name])).with_text_read(named)
            (column,) = Schema.typed_as(table, named).columns
            if column.kind != "date" and not useless_columns(table.frame, rows.timeline, named):
                left_out = {other: why for other, why in recipe.left_out.items() if other != name}
                schema = replace(recipe.schema, columns=(*recipe.schema.columns, column))
                recipe = replace(recipe, schema=schema, left_out=left_out)
                rows = replace(rows, features=rows.features.with_columns(table.frame))
    return recipe, rows
