"""A model that orders the items of each query."""
