"""How the rows of a join met, which rules can name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JoinCounts:
    # Predictions that found a label, and that found none.
    matched: int = 0
    unlabelled: int = 0
    # Labels that no prediction asked for. A repeat counts once.
    unused_labels: int = 0
