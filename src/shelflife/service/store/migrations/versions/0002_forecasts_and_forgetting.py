"""Each version's forecast, and a record of what was deleted."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_Count = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("shelflife_models", sa.Column("forecast", sa.Text))
    counts = ("decisions", "labels", "last_decision", "last_label")
    op.create_table(
        "shelflife_deletions",
        sa.Column("seq", _Count, primary_key=True, autoincrement=False),
        sa.Column("deleted_at", sa.Double, nullable=False),
        *(sa.Column(name, _Count, nullable=False) for name in counts),
    )
