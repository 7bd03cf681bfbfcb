"""The one error that bad input raises, the warnings, and helpers for wording them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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


class ShockWarning(UserWarning):
    """An update has learnt from rows that a broken feed would explain as well as a real change.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=ShockWarning, record=True) as shown:
    ...     warnings.warn("Not shown.", ShockWarning)
    >>> shown
    []
    """


def _in_python(name: str, value: object) -> str:
    return f"{name}={'' if value is None else repr(value)}"


_spellings: list[Callable[[str, object], str]] = [_in_python]


def argument(name: str, value: object = None) -> str:
    """An argument for a message, as the user would type it: gap='2d' in Python, and --gap '2d' in a command."""
    return _spellings[-1](name, value)


@contextmanager
def arguments_spelt(spelling: Callable[[str, object], str]) -> Iterator[None]:
    _spellings.append(spelling)
    try:
        yield
    finally:
        _spellings.pop()


_lacking: list[str] = []


def advice_on(name: str, words: str) -> str:
    """Words that end in an argument, or nothing where the caller has no such argument."""
    return "" if name in _lacking else f"{words} {argument(name)}"


@contextmanager
def lacking_argument(name: str) -> Iterator[None]:
    _lacking.append(name)
    try:
        yield
    finally:
        _lacking.pop()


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
