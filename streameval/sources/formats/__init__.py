"""A reader for each file format, named after it. `blocks` and the checks serve several formats."""
