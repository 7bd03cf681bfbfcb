"""The tables as the newest revision leaves them.

Every `seq` counts from 1 in the order of commits and is never used twice, so a number stands for "all that was
known then". Only `forget` deletes rows. Times are seconds since 1970.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    select,
)

metadata = MetaData()
_Count = BigInteger().with_variant(Integer, "sqlite")  # only INTEGER makes a key SQLite's own row id


def _key(name: str = "seq") -> Column[int]:
    return Column(name, _Count, primary_key=True, autoincrement=False)


def _required(name: str, *arguments: Any) -> Column[Any]:
    return Column(name, *arguments, nullable=False)


def newest(column: Column[int]) -> Any:
    return select(func.coalesce(func.max(column), 0)).correlate(None).scalar_subquery()


models = Table(
    "shelflife_models",
    metadata,
    _key("version"),
    _required("created_at", Double),
    _required("family", _Count),  # the version from a file that this one descends from, or is
    _required("seen_through", _Count),  # the newest decision that it may have been trained on
    _required("classes", Text),  # JSON
    _required("digest", Text),  # SHA-256 of the file
    _required("file", LargeBinary),  # empty once the version is retired
    Column("forecast", Text),  # JSON: the low end, the loss and the high end
)

activations = Table(
    "shelflife_activations",
    metadata,
    _key(),
    _required("activated_at", Double),
    _required("version", _Count, ForeignKey(models.c.version)),
    _required("cause", Text),  # file, promotion, update, retraining or rollback
    _required("after_decision", _Count),
)

decisions = Table(
    "shelflife_decisions",
    metadata,
    _key(),
    _required("id", Text),
    _required("decided_at", Double),
    _required("version", _Count, ForeignKey(models.c.version)),
    _required("label", Text),
    _required("margin", Double),
    Column("amount", Double),
    # The rest is JSON, and comes last so that SQLite need not read it to reach the columns above.
    _required("probabilities", Text),
    Column("unseen", Text),
    Column("reasons", Text),
    _required("features", Text),
    Column("threshold", Double),  # under a limit, the one that was in use
    Column("check_chance", Double),  # of being drawn for a random check, if it had one
    Column("checked", Boolean),
    Index("shelflife_decisions_by_id", "id", unique=True),
)

labels = Table(
    "shelflife_labels",
    metadata,
    _key(),
    _required("decision", _Count, ForeignKey(decisions.c.seq)),
    _required("arrived_at", Double),
    _required("label", Text),
    Column("privileged", Text),  # JSON
    Index("shelflife_labels_by_decision", "decision", "seq"),
)

retrainings = Table(
    "shelflife_retrainings",
    metadata,
    _key(),
    _required("started_at", Double),
    _required("cause", Text),  # request, schedule, labels, shelf_life, cost or forgetting
    _required("activation", _Count, ForeignKey(activations.c.seq)),  # of the model to beat
    _required("decisions_known", _Count),
    _required("labels_known", _Count),
    _required("state", Text),  # running, switched, held, kept, skipped or failed
    _required("updated_at", Double),
    _required("message", Text),
    Column("version", _Count, ForeignKey(models.c.version)),  # the one that it made
    Column("comparison", Text),  # JSON
)

shadows = Table(
    "shelflife_shadows",
    metadata,
    _key(),
    _required("started_at", Double),
    _required("version", _Count, ForeignKey(models.c.version)),
    _required("cause", Text),  # request, approval, shock or step
    _required("after_decision", _Count),
    _required("message", Text),
    Column("ended_at", Double),
)

stretches = Table(
    "shelflife_stretches",
    metadata,
    _key(),
    _required("set_aside_at", Double),
    _required("message", Text),
    Column("restored_at", Double),
    _required(
        "labels", Text
    ),  # JSON: the `seq` of each, or minus that of a silent decision. No correction is among them.
)

# Each row has the totals so far, so the newest says it all.
deletions = Table(
    "shelflife_deletions",
    metadata,
    _key(),
    _required("deleted_at", Double),
    _required("decisions", _Count),
    _required("labels", _Count),
    _required("last_decision", _Count),  # the highest `seq` that had been given out
    _required("last_label", _Count),
)
