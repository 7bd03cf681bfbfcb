"""Match the column names that a user types to those in a file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from shelflife.errors import InputError, advice_on, listing, suggestion


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.lstrip("\ufeff").strip())


def folded(name: str) -> str:
    return tidy(name).casefold()


def words_in(name: str) -> str:
    """In lower case, with orderNo as two words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


class Names:
    """A file's column names, looked up ignoring letter case and outer spaces."""

    def __init__(self, columns: Sequence[str], file: str = "The table", hint: str = "") -> None:
        self.columns, self.file, self.hint = columns, file, hint
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, column in enumerate(columns):
            if column:
                self._positions[folded(column)].append(position)

    def matches(self, name: str) -> list[int]:
        """Positions of the columns that `name` could mean. The exact spelling wins over another case."""
        alike = self._positions.get(folded(name), [])
        exact = ([at for at in alike if self.columns[at] == spelling] for spelling in (name, tidy(name)))
        return alike if len(alike) < 2 else next(filter(None, exact), alike)

    def position(self, name: str) -> int:
        found = self.matches(name)
        if not found:
            choices = suggestion(name, (column[:60] for column in self.columns if column))
            raise InputError(f"{self.file} has no column {name!r}. {choices}{self.hint}")
        if len(found) > 1:
            raise InputError(
                f"{self.file} has more than one column called {name!r:.60}: columns "
                f"{listing(position + 1 for position in found)}. Rename all but one"
                f"{advice_on('ignore', ', or leave them out with')}.{self.hint}"
            )
        return found[0]

    def positions(self, names: Sequence[str]) -> list[int]:
        """A column of its own for each name: x must not stand in for X as well."""
        found = list(map(self.position, names))
        taken: dict[int, str] = {}
        for name, position in zip(names, found, strict=True):
            if (other := taken.setdefault(position, name)) != name:
                raise InputError(
                    f"{self.file} has only {self.columns[position]!r:.60} for the two columns "
                    f"{listing([other, name])}. Add the other."
                )
        return found
