"""The model file. Its format is described in docs/model-files.md."""

import io
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from shelflife._support.arrays import PlainData
from shelflife._support.atomic import replacing
from shelflife.errors import InputError
from shelflife.model.file.archive import Source, archived, read_archive
from shelflife.model.file.content import model_from_data, model_to_data
from shelflife.model.file.estimators import bare_from_data, check_trust, fitted_to_data
from shelflife.model.trained import TrainedModel


def as_bytes(model: Any) -> bytes:
    """The file of a `TrainedModel`, or of a bare classifier of ours."""
    is_bare = not isinstance(model, TrainedModel)
    return archived({"bare": fitted_to_data(model)} if is_bare else {"model": model_to_data(model)})


def write_model(model: Any, path: str | os.PathLike[str]) -> None:
    content = as_bytes(model)
    with replacing(path) as file:
        file.write(content)


def read_any(source: Source, trusted: Collection[str] = ()) -> Any:
    def build(content: PlainData) -> Any:
        check_trust(content, [trusted] if isinstance(trusted, str) else trusted)
        return bare_from_data(content["bare"]) if "bare" in content else model_from_data(content["model"])

    return read_archive(source, build)


def read_model(source: Source, trusted: Collection[str] = ()) -> TrainedModel:
    """A model that has its schema, costs and forecast, as predicting from files and serving need."""
    model = read_any(source, trusted)
    if not isinstance(model, TrainedModel):
        raise InputError(
            f"{source} holds a bare {type(model).__name__}, without costs or a forecast. "
            "Make the model with `shelflife train` or AdaptiveClassifier."
        )
    return model


def read_with_bytes(path: str, trusted: Collection[str] = ()) -> tuple[bytes, TrainedModel]:
    """A model and the very bytes that it came from, even if the file is replaced meanwhile."""

    class Named(io.BytesIO):
        def __str__(self) -> str:
            return path

    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    return content, read_model(Named(content), trusted)
