"""A reader for each file format, named after it. `text` and `table_checks` each serve several formats."""
