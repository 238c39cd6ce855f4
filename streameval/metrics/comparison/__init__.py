"""Models held against each other on the same rows."""
