"""CSV and other delimited text. Start at `reader`."""
