"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

COUNT = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def create(name: str, key: str, required: dict[str, Any], *others: Any) -> None:
    op.create_table(
        f"shelflife_{name}",
        sa.Column(key, COUNT, primary_key=True, autoincrement=False),
        *(sa.Column(column, kind, nullable=False) for column, kind in required.items()),
        *others,
    )


def refers(column: str, target: str) -> sa.ForeignKeyConstraint:
    name = f"shelflife_{column}_exists"
    return sa.ForeignKeyConstraint([column], [f"shelflife_{target}"], name=name)


def upgrade() -> None:
    create(
        "models",
        "version",
        {
            "created_at": sa.Double,
            "family": COUNT,
            "seen_through": COUNT,
            "classes": sa.Text,
            "digest": sa.Text,
            "file": sa.LargeBinary,
        },
    )
    create(
        "activations",
        "seq",
        {"activated_at": sa.Double, "version": COUNT, "cause": sa.Text, "after_decision": COUNT},
        refers("version", "models.version"),
    )
    create(
        "decisions",
        "seq",
        {"id": sa.Text, "decided_at": sa.Double, "version": COUNT, "label": sa.Text, "margin": sa.Double},
        sa.Column("amount", sa.Double),
        sa.Column("probabilities", sa.Text, nullable=False),
        sa.Column("unseen", sa.Text),
        sa.Column("reasons", sa.Text),
        sa.Column("features", sa.Text, nullable=False),
        refers("version", "models.version"),
    )
    op.create_index("shelflife_decisions_by_id", "shelflife_decisions", ["id"], unique=True)
    create(
        "labels",
        "seq",
        {"decision": COUNT, "arrived_at": sa.Double, "label": sa.Text},
        sa.Column("privileged", sa.Text),
        refers("decision", "decisions.seq"),
    )
    op.create_index("shelflife_labels_by_decision", "shelflife_labels", ["decision", "seq"])
    create(
        "retrainings",
        "seq",
        {
            "started_at": sa.Double,
            "cause": sa.Text,
            "activation": COUNT,
            "decisions_known": COUNT,
            "labels_known": COUNT,
            "state": sa.Text,
            "updated_at": sa.Double,
            "message": sa.Text,
        },
        sa.Column("version", COUNT),
        sa.Column("comparison", sa.Text),
        refers("activation", "activations.seq"),
        refers("version", "models.version"),
    )
