"""Files and frames, as chunks of the named columns."""
