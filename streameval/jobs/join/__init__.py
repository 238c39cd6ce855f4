"""Predictions from one source, with labels from another."""
