"""Splits in, out-of-sample predictions out."""
