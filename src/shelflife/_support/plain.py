"""The one way that values become plain data, for JSON results and for model files."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from typing import Any

import msgspec
import numpy as np

from shelflife._support.arrays import PlainData
from shelflife.errors import InputError

# Marks a field that methods need but readers do not.
INTERNAL = {"internal": True}


def plain(value: Any, *, keep_arrays: bool = False) -> Any:
    """Dataclasses become dicts and dates ISO text. A number that JSON cannot hold becomes None."""
    if is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in fields(value) if f.metadata != INTERNAL}
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not keep_arrays):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item, keep_arrays=keep_arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, keep_arrays=keep_arrays) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def rebuilt[Kind](data: Any, kind: type[Kind]) -> Kind:
    """The dataclass that `plain` took apart, with the type of each field checked."""
    return msgspec.convert(data, kind, dec_hook=lambda _, array: array)


def parameters_to_data(parameters: Mapping[str, Any]) -> PlainData:
    """An estimator's parameters. A dict becomes {"pairs": ...}, since JSON would turn its keys into text."""

    def stored(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {"pairs": [stored(name, pair) for pair in value.items()]}
        if isinstance(value, list | tuple):
            return [stored(name, item) for item in value]
        if callable(value):
            raise InputError(f"{name} is a function, and a stored model holds no code. Use a named one.")
        if not isinstance(value, str | int | float | np.generic | np.random.RandomState | None):
            raise InputError(f"{name} holds {value!r}, which cannot be stored. Use numbers or text.")
        return None if isinstance(value, np.random.RandomState) else plain(value)

    return {name: stored(name, value) for name, value in parameters.items()}


def parameters_from_data(data: PlainData) -> dict[str, Any]:
    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return dict(map(restored, value["pairs"]))
        return tuple(map(restored, value)) if isinstance(value, list) else value

    return {name: restored(value) for name, value in data.items()}
