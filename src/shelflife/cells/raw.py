"""A column of raw cells that knows where each came from, and what counts as a missing value."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from shelflife.cells.limits import MAX_CELL_BYTES
from shelflife.errors import InputError

Places = Sequence[tuple[str, Sequence[int]]]  # each stretch of rows: its file and its row numbers

_ERRORS = ["#n/a", "#n/a n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"]
_LOCAL_ERRORS = ["#calc!", "#error!", "#nv", "#wert!", "#zahl!", "#bezug!", "#n/d", "#valeur!", "#¡div/0!"]
# These never name a category. The further ones can, so they are missing only among numbers and dates.
ALWAYS_MISSING = ["", "?", "n/a", "null", "(null)", "nan", "<na>", "\\n", *_ERRORS, *_LOCAL_ERRORS]
MISSING = [*ALWAYS_MISSING, "na", "n.a.", "none", "nil", "nat", "missing", "-", "--", "–", "—", "."]
MISSING += ["0000-00-00", "0000-00-00 00:00:00"]

BLANKS = " \t\n\r\0\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_SAMPLE = 500
_PLAIN_PUNCTUATION = str.maketrans("\u2018’“”–", "''\"\"-")


@dataclass(frozen=True)
class Cells:
    name: str
    values: pl.Series
    places: Places

    @classmethod
    def of(cls, series: pl.Series, places: Places) -> Cells:
        """The values go without their name, because Polars would take one like ^a$ for a pattern."""
        return cls(series.name, series.alias(""), places)

    @classmethod
    def in_memory(cls, series: pl.Series) -> Cells:
        return cls.of(series, [("The table", range(len(series)))])

    def holding(self, values: pl.Series) -> Cells:
        return Cells(self.name, values, self.places)

    def where(self, index: int) -> str:
        for file, rows in self.places:
            if index < len(rows):
                return f"{file}, row {rows[index]}"
            index -= len(rows)
        raise IndexError(index)

    def quote(self, index: int) -> str:
        """The start of a message about one cell."""
        return f"{self.where(index)}, column {self.name!r:.60}: {str(self.values[index])[:60]!r}"

    def fault(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.quote(index)} {problem}")

    def check_lengths(self) -> None:
        if (too_long := self.values.str.len_bytes() > MAX_CELL_BYTES).any():
            problem = f"is longer than the limit of {MAX_CELL_BYTES:,} bytes. Leave it out."
            raise self.fault(first(too_long), problem)


def first(mask: pl.Series) -> int:
    return int(mask.arg_true()[0])


def nothing(like: pl.Series) -> pl.Series:
    """A column of the same name and length with no values, and so no type."""
    return pl.Series(like.name, dtype=pl.Null).clear(len(like))


def trimmed(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(BLANKS)


def marks_missing(cells: pl.Expr, markers: Sequence[str] = MISSING) -> pl.Expr:
    return cells.str.strip_chars(BLANKS).str.to_lowercase().is_in(markers).fill_null(True)


def is_missing(text: pl.Series, markers: Sequence[str] = MISSING) -> pl.Series:
    return text.to_frame().select(marks_missing(pl.first(), markers)).to_series()


def present(text: pl.Series) -> pl.Series:
    """In one query, which costs less than a call for each step."""
    return (
        text.to_frame()
        .select(pl.first().filter(~marks_missing(pl.first())).str.strip_chars(BLANKS))
        .to_series()
    )


def sample(text: pl.Series) -> pl.Series:
    """Some cells from all over the column that hold a value; empty only if none does."""
    text = text.drop_nulls()
    some = present(text.gather_every(len(text) // _SAMPLE + 1))
    return some if len(some) or len(text) < _SAMPLE else present(text).head(_SAMPLE)


def misfits(text: pl.Series, values: pl.Series) -> pl.Series:
    """Positions of the cells that hold something, but from which no value was read."""
    if values.null_count() == text.null_count():
        return pl.Series(dtype=pl.UInt32)
    unread = (values.is_null() & text.is_not_null()).arg_true()
    return unread.filter(~is_missing(text.gather(unread)))


def untidy(text: pl.Series) -> pl.Series:
    """Distinct values, among them all that are padded, not ASCII, or could mark a missing value."""
    if text.head(_SAMPLE).n_unique() > _SAMPLE / 2:  # identifiers: hashing them all would be slow
        text = text.filter(text.str.contains(r"^$|^[^!-~]|[^!-~]$|[^\x00-\x7f]|^[#?(<\\]|^[Nn][^0-9]{1,3}$"))
    return text.unique()


def loose_word(text: str) -> str:
    """What is left of a word whichever way it was typed: case, width, spacing and a final stop aside."""
    if not (text.isascii() and text.isprintable()):
        text = re.sub(r"\x1b\[[0-9;]*m", "", unicodedata.normalize("NFKC", text)).translate(
            _PLAIN_PUNCTUATION
        )
        text = "".join({"Cf": "", "Cc": " "}.get(unicodedata.category(letter), letter) for letter in text)
    return " ".join(text.lower().removesuffix(".").split())


def word_key(text: str) -> str:
    """Like `loose_word`, except that one-letter codes, which often differ only in case, stay apart."""
    return loose_word(text) if len(text) > 1 else text


def loose(words: pl.Series) -> pl.Series:
    return pl.Series(map(loose_word, words), dtype=pl.String)


def category_key(words: pl.Series) -> pl.Series:
    return pl.Series(map(word_key, words), dtype=pl.String)


def respelt(text: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    """The text with each of the distinct values `old` replaced. Not a copy if none differs."""
    changed = old.ne_missing(new)
    return text.replace(old.filter(changed), new.filter(changed)) if changed.any() else text
