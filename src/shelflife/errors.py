"""The one error that bad input raises, the warnings, and helpers for wording them."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that shelflife cannot use. The message names the fault and the way out.

    Examples
    --------
    >>> from shelflife import audit
    >>> audit([[1], [2]], [0, 1], questions=["drfit"])
    Traceback (most recent call last):
    shelflife.errors.InputError: There is no question 'drfit'. Did you mean 'drift'?
    """


class UnseenCategoryWarning(UserWarning):
    """Rows to decide have categories that training never saw. They count as missing.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=UnseenCategoryWarning, record=True) as shown:
    ...     warnings.warn("Not shown.", UnseenCategoryWarning)
    >>> shown
    []
    """


class MissingTimeWarning(UserWarning):
    """Rows to decide state no time, so what the model derives from it counts as missing.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=MissingTimeWarning, record=True) as shown:
    ...     warnings.warn("Not shown.", MissingTimeWarning)
    >>> shown
    []
    """


class HistoryWarning(UserWarning):
    """The training rows hold something that misleads, such as a leak or labels that have not matured.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=HistoryWarning, record=True) as shown:
    ...     warnings.warn("Not shown.", HistoryWarning)
    >>> shown
    []
    """


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message."""
    shown = [repr(value) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near."""
    by_folded = {str(choice).casefold(): choice for choice in choices}
    if nearest := get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values())}."
