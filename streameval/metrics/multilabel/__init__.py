"""Several labels or tasks at once."""
