"""The threshold that each decision was made at."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("shelflife_decisions", sa.Column("threshold", sa.Double))
