"""Keep text from running as a formula when a spreadsheet opens a CSV file, and undo that on reading."""

import polars as pl

# Text that already starts with apostrophes gets one more, so that taking one off restores any cell.
_FORMULA = r"'*(?:[\t\r]|[\s\x00]*[=+\-@\uff1d\uff0b\uff0d\uff20])"
# A spreadsheet that expects another separator starts new cells inside ours.
_CELL_BREAK, _INNER_FORMULA = r"[;\t\n]", r"'* *[=+\-@]"
_PLAIN_NUMBER = r"^[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def inert(text: pl.Expr) -> pl.Expr:
    runs = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(_PLAIN_NUMBER)
    marked = pl.when(runs).then("'" + text).otherwise(text)
    return marked.str.replace_all(f"({_CELL_BREAK})({_INNER_FORMULA})", "${1}'${2}").name.keep()


def restored(text: pl.Expr) -> pl.Expr:
    text = text.str.replace_all(f"({_CELL_BREAK})'({_INNER_FORMULA})", "${1}${2}")
    return text.str.replace(f"^'({_FORMULA})", "${1}")
