"""The decision service: decide, remember, take late labels, retrain. Needs the `serve` extra."""
