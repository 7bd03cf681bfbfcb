"""Train a candidate on the stored labels, and let it serve if it beats the active model."""
