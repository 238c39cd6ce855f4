"""What every accumulator is made of: the life cycle, input columns, summaries, bytes and errors."""
