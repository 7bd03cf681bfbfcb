"""Checks of a history for what would mislead a validation. Each takes time in proportion to the rows."""
