"""Results go to standard output; notes and errors go to standard error."""

import sys
from collections.abc import Iterable
from glob import glob
from pathlib import Path
from typing import TextIO

from shelflife._support.atomic import check_writable, write_text
from shelflife._support.printable import printable
from shelflife.errors import InputError

_RENAMED = {
    "sample_weight": "weight",
    "amounts": "amount",
    "correcting_groups": "correcting_group",
    "costs": "cost",
    "groups": "group",
}


def as_option(name: str, value: object) -> str:
    """The option that stands for one of the library's arguments."""
    if name == "header":
        return "--no-header"
    if name == "trusted" and isinstance(value, list):
        return " ".join(f"--trust {own}" for own in value)
    return f"--{_RENAMED.get(name, name).replace('_', '-')}" + ("" if value is None else f" {value!r}")


def show(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(
        printable(text).encode(encoding, "backslashreplace").decode(encoding),
        file=stream,
        flush=True,
    )


def tell(text: str) -> None:
    show(text, sys.stderr)


def deliver(text: str, path: str | None) -> None:
    """Write text that a program will read, to a file or to standard output. Only a terminal gets it escaped."""
    if path in (None, "-"):
        sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
        sys.stdout.buffer.flush()
    else:
        write_text(str(path), text)


def check_model_output(output: str | None, inputs: Iterable[str]) -> None:
    if output in (None, "-"):
        raise InputError("A model is written to a file. Name one with --output MODEL.shelf.")
    check_outputs([output], inputs)


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    taken = {Path(name).resolve() for pattern in inputs for name in (pattern, *glob(pattern))}  # noqa: PTH207
    for output in outputs:
        if output not in (None, "-"):
            check_writable(str(output))
            if (target := Path(str(output)).resolve()) in taken and not target.is_char_device():
                raise InputError(
                    f"Writing {output} would replace a file that this command uses. Choose another name."
                )
            taken.add(target)
