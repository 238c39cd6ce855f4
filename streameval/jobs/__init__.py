"""Whole passes over a source."""
