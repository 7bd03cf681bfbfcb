"""Keep text from running as a formula when a spreadsheet opens a CSV file, and undo that on reading."""

import polars as pl

# Text that already starts with apostrophes gets one more, so that taking one off restores any cell.
_FORMULA = r"'*(?:[\t\r]|[\s\x00]*[=+\-@\uff1d\uff0b\uff0d\uff20])"
_PLAIN_NUMBER = r"^[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def inert(text: pl.Expr) -> pl.Expr:
    runs = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(_PLAIN_NUMBER)
    return pl.when(runs).then("'" + text).otherwise(text).name.keep()


def restored(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'({_FORMULA})", "${1}")
