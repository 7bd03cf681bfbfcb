"""One module for each question that the audit answers."""
