"""Scores held against a reference."""
