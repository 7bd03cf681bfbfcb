"""Take labels, late or corrected. None is ever overwritten: a correction is one more row."""

import time
from collections.abc import Callable, Sequence
from functools import cache

import msgspec
import numpy as np
from sqlalchemy import Connection

from shelflife.data.frames import text_of
from shelflife.errors import InputError, listing, suggestion
from shelflife.evaluation.amounts import checked_amounts
from shelflife.evaluation.costs import class_index
from shelflife.service.errors import NotFound
from shelflife.service.messages import MOST_ROWS, Label, LabelReceipt
from shelflife.service.registry import Registry
from shelflife.service.store import log, versions
from shelflife.service.store.database import sharing_time


def record_labels(registry: Registry, labels: Sequence[Label]) -> LabelReceipt:
    """Store all of the labels, or none."""
    _check_privileged(registry, labels)
    receipt, rows = LabelReceipt(), []
    with registry.database.writing() as connection:
        found = log.current_labels(connection, {str(label.id) for label in labels})
        if unknown := [str(label.id) for label in labels if str(label.id) not in found]:
            raise NotFound(f"No decision has the id {listing(unknown)}. No label was stored.")
        current = {name: (row.actual, row.privileged) for name, row in found.items()}
        spelt, now = _speller(connection), time.time()
        for label in labels:
            decision, before = found[str(label.id)], current[str(label.id)]
            text = spelt(decision.version, text_of(label.label))
            privileged = before[1]
            if label.privileged:  # each column may come in its own time
                known = msgspec.json.decode(privileged or "{}") | label.privileged
                privileged = msgspec.json.encode(known, order="sorted").decode()
            if (text, privileged) == before:
                receipt.unchanged += 1
                continue
            receipt.added += before[0] is None
            receipt.corrected += before[0] is not None
            current[decision.id] = text, privileged
            rows.append(
                {"decision": decision.seq, "arrived_at": now, "label": text, "privileged": privileged}
            )
        log.add_labels(connection, rows, versions.head(connection).labels)
    return receipt


def load_labels(
    registry: Registry, labels: Sequence[Label], *, skip_unknown: bool
) -> tuple[LabelReceipt, int]:
    """Check any number of labels, then store them in short turns. Also says how many ids were unknown."""
    _check_privileged(registry, labels)
    batches, unknown = [], []
    for start in range(0, len(labels), MOST_ROWS):
        batch = labels[start : start + MOST_ROWS]
        with registry.database.reading() as connection:
            found = log.current_labels(connection, [str(label.id) for label in batch])
            batches.append([label for label in batch if label.id in found])
            unknown += [label.id for label in batch if label.id not in found]
            spelt = _speller(connection)
            for label in batches[-1]:
                spelt(found[str(label.id)].version, text_of(label.label))
    if unknown and not skip_unknown:
        raise NotFound(
            f"No decision has the id {listing(str(name)[:80] for name in unknown)}. No label was stored. "
            "Correct the file, or pass --skip-unknown."
        )
    receipts = []
    for batch in batches:
        with sharing_time():
            receipts.append(msgspec.structs.astuple(record_labels(registry, batch)))
    return LabelReceipt(*map(sum, zip(*receipts, strict=True))), len(unknown)


def _check_privileged(registry: Registry, labels: Sequence[Label]) -> None:
    if names := {name for label in labels for name in label.privileged or ()}:
        roles = registry.active().recipe.roles
        known = roles.privileged
        for name in names.difference(known):
            hint = suggestion(name[:60], known) if known else "It was trained with none."
            raise InputError(f"The model has no privileged column {name!r:.60}. {hint}")
        if roles.amount in names:
            checked_amounts([(label.privileged or {}).get(roles.amount) for label in labels], roles.amount)


def _speller(connection: Connection) -> Callable[[int, str], str]:
    """Gives a label's stored spelling, among the classes of the version that decided."""

    @cache
    def spelt(version: int, label: str) -> str:
        classes = versions.classes_of(connection, version)
        return text_of(classes[class_index(label, np.array(classes))])

    return spelt
