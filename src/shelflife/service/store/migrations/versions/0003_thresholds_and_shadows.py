"""Each decision's threshold and random check, models in shadow, and stretches of labels that are set aside."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_Count = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("shelflife_decisions", sa.Column("threshold", sa.Double))
    op.add_column("shelflife_decisions", sa.Column("check_chance", sa.Double))
    op.add_column("shelflife_decisions", sa.Column("checked", sa.Boolean))
    op.create_table(
        "shelflife_shadows",
        sa.Column("seq", _Count, primary_key=True, autoincrement=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("version", _Count, sa.ForeignKey("shelflife_models.version"), nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("after_decision", _Count, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("ended_at", sa.Double),
    )
    op.create_table(
        "shelflife_stretches",
        sa.Column("seq", _Count, primary_key=True, autoincrement=False),
        sa.Column("set_aside_at", sa.Double, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("restored_at", sa.Double),
        sa.Column("labels", sa.Text, nullable=False),
    )
