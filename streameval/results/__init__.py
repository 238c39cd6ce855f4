"""Reads a state: metrics by slice and window, as objects, tables and verdicts."""
