"""The store: decisions, labels, model versions and retrainings, in SQLite or PostgreSQL."""
