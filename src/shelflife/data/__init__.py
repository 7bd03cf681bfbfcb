"""Frames, the one row encoder, and time."""
