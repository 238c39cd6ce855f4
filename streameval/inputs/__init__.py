"""Turns what a caller passes into columns: arrays, labels, keys, times, bands and settings. Also the errors."""
