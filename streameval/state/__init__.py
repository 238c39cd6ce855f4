"""What an accumulator keeps: a summary for each cell, and its bytes."""
