"""Scores against reference annotations."""
