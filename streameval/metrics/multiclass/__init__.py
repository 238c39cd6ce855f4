"""A model with several classes."""
