"""Classifiers that know nothing of time or files."""
