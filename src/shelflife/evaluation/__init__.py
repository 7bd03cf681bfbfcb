"""The table of predictions, and every figure that is computed from it."""
