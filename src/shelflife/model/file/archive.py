"""The container of a model file: a ZIP of one JSON document and the arrays and estimators it points to."""

import io
import json
import os
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, BinaryIO

import numpy as np

from shelflife._support.arrays import PlainData
from shelflife.errors import InputError
from shelflife.model.file import format_1, format_2

Source = str | os.PathLike[str] | BinaryIO

FORMAT_VERSION = 3
_MARK = "shelflife model"
_DOCUMENT = "model.json"
_MOST_BYTES = 8 * 2**30
_MAY_BE_NAN = ("fills",)


def archived(content: PlainData) -> bytes:
    """`content` is JSON, except that arrays and bytes may stand anywhere in it."""
    members: dict[str, bytes] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = f"parts/{len(members)}.{'bin' if isinstance(value, bytes) else 'npy'}"
        if isinstance(value, np.ndarray):
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
            value = buffer.getvalue()
        if not isinstance(value, bytes):
            raise InputError(f"A model file cannot hold {value!r:.60}. Use text, whole numbers or booleans.")
        members[name] = value
        return {"$part": name}

    document = {
        "format": _MARK,
        "version": FORMAT_VERSION,
        "written_by": version("shelflife"),
        "content": content,
    }
    text = json.dumps(document, default=set_aside)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in {_DOCUMENT: text.encode(), **members}.items():
            # ZipInfo's fixed date makes the same model the same file.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def read_archive(path: Source, build: Callable[[PlainData], Any]) -> Any:
    """Hand the content to `build`. Whatever is wrong with the file becomes one clear error."""
    try:
        with zipfile.ZipFile(path) as archive:
            return build(_content(archive, path))
    except InputError, ImportError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    except Exception as error:  # each library fails on damaged bytes in its own way
        raise InputError(
            f"{path} is not a shelflife model file, or it is damaged or cut short ({error}). "
            "Copy it again, or make one with `shelflife train`."
        ) from error


def _content(archive: zipfile.ZipFile, path: Source) -> PlainData:
    if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {_MOST_BYTES // 2**30} GB.")

    def fetched(item: PlainData) -> Any:
        if any(_has_nan(value) for name, value in item.items() if name not in _MAY_BE_NAN):
            raise ValueError("it holds numbers that are not numbers")
        if item.keys() != {"$part"} or item["$part"] not in archive.namelist():
            return item
        data = archive.read(item["$part"])
        return np.load(io.BytesIO(data), allow_pickle=False) if item["$part"].endswith(".npy") else data

    document = json.loads(archive.read(_DOCUMENT), object_hook=fetched)
    if document["format"] != _MARK:
        raise ValueError("another program wrote it")
    if document["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {document['version']}, from shelflife {document['written_by']}. This is shelflife "
            f"{version('shelflife')}, which reads formats up to {FORMAT_VERSION}. Upgrade shelflife."
        )
    content: PlainData = document["content"]
    for older in (format_1, format_2)[document["version"] - 1 :]:
        content = older.upgraded(content)
    return content


def _has_nan(value: Any) -> bool:
    if isinstance(value, float):  # a file holds thousands, and NumPy is slow on each alone
        return value != value
    if isinstance(value, list):
        return any(map(_has_nan, value))
    return isinstance(value, np.ndarray) and bool((value != value).any())
