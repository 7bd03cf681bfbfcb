"""Alembic runs this inside the write transaction that `Database.open` holds."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
