"""Which class each column of scores is for."""

import re

from shelflife._support.arrays import Array
from shelflife.cells.names import words_in
from shelflife.data.frames import text_of
from shelflife.errors import InputError, listing

_NEGATION = re.compile(r"(?<![^\W_])(?:not|non|no)[\W_]*$")


def columns_by_class(names: list[str] | None, width: int, classes: Array, notes: list[str]) -> list[int]:
    """By their names; or, where those name no class, in the order of the classes."""
    if width != len(classes):
        raise InputError(
            f"There are {width} columns of scores, and the labels have {len(classes)} classes. Give one for each."
        )
    if names is None:
        return list(range(width))
    spelt = [text_of(label) for label in classes.tolist()]
    found = [_classes_in(name, spelt) for name in names]
    # In score_1 and score_2 the digits count the columns, though 1 may be a class.
    if not any(found) or (not all(found) and all(own.isdigit() for own in spelt)):
        notes.append(
            f"The columns {listing(names)} are taken to be for {listing(classes.tolist())}, in turn."
        )
        return list(range(width))
    for choices in ([own[-1:] for own in found], found):  # fraud_model_p_clean is for the last that it names
        if order := _only_match([set(own or range(width)) for own in choices]):
            return order
    raise InputError(
        f"The names {listing(names)} do not say which class each column is for. Name them as in "
        f"{listing(f'p_{own}' for own in spelt)}. If they are several models' scores, evaluate each alone."
    )


def _classes_in(name: str, spelt: list[str]) -> list[int]:
    """Those that it names, from left to right. The longest wins, since not_fraud also holds fraud."""
    text, found = words_in(name), dict[int, int]()
    for code in sorted(range(len(spelt)), key=lambda code: -len(spelt[code])):
        edge = r"\d" if spelt[code].isdigit() else r"[^\W_]"
        words = r"[\W_]*".join(map(re.escape, re.split(r"(?<=\w)[ _-](?=\w)", words_in(spelt[code]))))
        for match in re.finditer(rf"(?<!{edge}){words}(?!{edge})", text):
            is_negated = len(spelt) == 2 and _NEGATION.search(text[: match.start()])
            found[match.start()] = 1 - code if is_negated else code
            text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
    return [found[start] for start in sorted(found)]


def _only_match(choices: list[set[int]]) -> list[int] | None:
    """Each class's column, if ruling out those that are taken leaves just one way."""
    columns: dict[int, int] = {}
    left = dict(enumerate(choices))
    while left:
        at = next((at for at, own in left.items() if len(own - columns.keys()) == 1), None)
        if at is None:
            return None
        (code,) = left.pop(at) - columns.keys()
        columns[code] = at
    return [columns[code] for code in range(len(choices))]
