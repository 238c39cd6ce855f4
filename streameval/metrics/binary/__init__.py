"""A model with two classes."""
