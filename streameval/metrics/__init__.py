"""For each kind of model: what goes into the summaries, and what comes out."""
