"""What the columns that `evaluate` was not given say of a log."""

import re
from contextlib import suppress

import polars as pl

from shelflife.cells.names import words_in
from shelflife.cells.options import ReadOptions
from shelflife.errors import InputError, argument, listing
from shelflife.files.reader import load_table
from shelflife.history.findings import Finding

_VERSION = re.compile(
    r"((model|scorer|scorecard|score)[\W_]*)?(version|ver)|(model|scorecard)([\W_]*(id|name))?"
)
_OWNER = re.compile(
    r"(customer|cust|client|account|acct|user|member|patient|borrower|loan|card|policy|machine|device)"
    r"([\W_]*(id|no|nr|number|key))?"
)


def hints_of(
    files: list[str], options: ReadOptions, unread: list[str], *, versions: bool, groups: bool
) -> list[Finding]:
    def named(pattern: re.Pattern[str]) -> list[pl.Series]:
        names = [name for name in unread if pattern.fullmatch(words_in(name))]
        if names and "-" not in files:
            with suppress(InputError):  # nobody asked for these columns, so their faults stop nothing
                table = load_table(files, options, categorical=names, features=names)
                return [column.drop_nulls() for column in table.frame]
        return []

    hints = []
    for column in named(_VERSION) if versions else ():
        if column.n_unique() > 1:
            message = (
                f"Column {column.name!r} holds {listing(column.unique(maintain_order=True), 3)}. "
                "If those are versions of the model, these figures mix them: evaluate each alone."
            )
            hints.append(Finding("two_versions", "warning", message, len(column), (column.name,)))
    for column in named(_OWNER) if groups else ():
        if 1 < column.n_unique() <= len(column) / 2:
            message = (
                f"Each {column.name!r} has about {len(column) / column.n_unique():.0f} rows. If those share an "
                f"outcome, chance can look like decay: give {argument('group', column.name)}."
            )
            hints.append(Finding("recurring_rows", "warning", message, len(column), (column.name,)))
    return hints
