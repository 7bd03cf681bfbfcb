"""What the user may say about a file when the file itself does not settle it."""

from dataclasses import dataclass

from shelflife.errors import InputError, argument

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """How a file is spelt. Whatever is left as None is worked out from the file.

    >>> ReadOptions(separator="tab", decimal=",").separator
    '\\t'
    """

    sheet: str | int | None = None  # a name, or a position counted from 1
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    header: bool = True

    def __post_init__(self) -> None:
        for name in ("encoding", "separator", "date_format"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{argument(name)} must be text; got {value!r:.60}.")
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or separator in '"\r\n\0':
                raise InputError(
                    f"{argument('separator')} must be one character, or 'tab'; got {separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{argument('decimal')} must be '.' or ','; got {self.decimal!r}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError(
                f"{argument('date_format')} takes codes such as '%d/%m/%Y'; got {self.date_format!r}."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError, ValueError:
                raise InputError(
                    f"{argument('encoding', self.encoding)} is unknown. Try a name such as utf-8, cp1251 or shift_jis."
                ) from None
