"""Read a file of labels."""

from collections.abc import Iterator, Sequence
from typing import Any

from shelflife.cells.inference import as_text
from shelflife.cells.names import Names, folded
from shelflife.cells.options import ReadOptions
from shelflife.cells.raw import MISSING
from shelflife.errors import InputError
from shelflife.files.formats.detect import open_part
from shelflife.files.formats.sources import expand
from shelflife.files.reader import load_table
from shelflife.service.messages import MOST_ROWS, Label
from shelflife.service.registry import Registry, Served
from shelflife.service.store import log


def read_labels(
    registry: Registry,
    files: list[str],
    options: ReadOptions,
    id_column: str,
    label_column: str | None = None,
    privileged: Sequence[str] = (),
) -> list[Label]:
    """The rows that have a label. Of several rows for one id, the last counts.

    Unless they are named, the label and the privileged columns are found under their names in training.
    """
    if privileged and "-" in files:
        raise InputError("With --privileged the labels are read twice, so they must be in a file.")
    served, labels = registry.active(), dict[str, Label]()
    for path in expand(files):
        with open_part(path, options, [id_column, label_column] if label_column else [id_column]) as part:
            names, column = part.names, label_column or _label_column(part.names, served)
            if folded(id_column) == folded(column):
                raise InputError("--id and --label must name two different columns.")
            batches = part.batches({"id": names.position(id_column), "label": names.position(column)})
            pairs = [
                pair
                for batch in batches
                for pair in zip(*(as_text(own).to_list() for own in batch.frame), strict=True)
            ]
        found = [name for name in served.recipe.roles.privileged if path != "-" and names.matches(name)]
        extras: list[Any] = [None] * len(pairs)
        if pairs and (wanted := privileged or found):
            table = load_table(path, options, features=wanted).frame
            spelt = {folded(name): name for name in served.recipe.roles.privileged}
            extras = table.rename({name: spelt.get(folded(name), name) for name in table.columns}).to_dicts()
        own = list(_labelled(pairs, extras, served, id_column))
        if label_column is None and folded(column) == "label" and _is_output_of_predict(names, served):
            _refuse_own_decisions(registry, own, part.file)
        labels |= {str(label.id): label for label in own}
    return list(labels.values())


def _label_column(names: Names, served: Served) -> str:
    trained = served.recipe.roles.label or "label"
    kept = "input_label" if trained == "label" else trained  # as `predict --keep` calls it
    return next((name for name in (kept, trained, "label") if names.matches(name)), trained)


def _labelled(
    pairs: Sequence[tuple[Any, ...]], extras: Sequence[Any], served: Served, id_column: str
) -> Iterator[Label]:
    for number, ((name, label), extra) in enumerate(zip(pairs, extras, strict=True), 1):
        text = (label or "").strip()
        if text and (text in served.classes or text.lower() not in MISSING):
            if not name or "\0" in name:
                raise InputError(f"Data row {number:,} has a label but no usable {id_column!r}. Correct it.")
            known = {column: cell for column, cell in (extra or {}).items() if cell is not None}
            yield Label(name, text if text in served.classes else label, known or None)


def _is_output_of_predict(names: Names, served: Served) -> bool:
    has_probabilities = all(names.matches(f"probability_{name}") for name in served.classes)
    return has_probabilities and not names.matches("decided_at")  # which `export --details` has


def _refuse_own_decisions(registry: Registry, labels: Sequence[Label], file: str) -> None:
    """Taken for the truth, they would show a model that never errs. If any differs, someone has reviewed them."""
    for start in range(0, len(labels), MOST_ROWS):
        some = {str(label.id): label.label for label in labels[start : start + MOST_ROWS]}
        with registry.database.reading() as connection:
            stored = log.find(connection, some)
        if any(row.label.lower() != str(some[name]).lower() for name, row in stored.items()):
            return
    if labels:
        raise InputError(
            f"In {file}, column 'label' holds the model's own decisions. "
            "Name the column of true classes with --label."
        )
