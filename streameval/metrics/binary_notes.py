"""What the reader of a binary result should be told: why a metric is undefined, or may surprise."""

from collections.abc import Iterator, Sequence

import numpy as np

from streameval.core.errors import listed, quoted
from streameval.core.histogram import Buckets
from streameval.core.labels import Label
from streameval.metrics.confusion import Confusion
from streameval.metrics.ranking import Estimate, Ranking

# Bounds further apart than this get a note, and are printed before the estimate.
WIDE = 0.001

NOT_PROBABILITIES = (
    "Some scores lie outside [0, 1], so log_loss, brier and mean_prediction are undefined. "
    "If the scores are logits, set logits=True (--logits)."
)


def class_notes(ranking: Ranking, positive: Label) -> Iterator[str]:
    if not ranking.positives:
        yield (
            f"No row has the positive label {quoted(positive)}, "
            "so auc, gini, ks, average_precision, recall, balanced_accuracy and mcc are undefined."
        )
    elif not ranking.negatives:
        yield "No row is negative, so auc, gini, ks, specificity, fpr, balanced_accuracy and mcc are undefined."


def crowding_notes(ranking: Ranking, estimates: dict[str, Estimate]) -> Iterator[str]:
    wide = [name for name, estimate in estimates.items() if estimate.high - estimate.low > WIDE]
    if wide:
        crowds = ranking.unknown_pairs() if "auc" in wide else (ranking.pos + ranking.neg) * ranking.mixed
        at = int(crowds.argmax())
        share = (ranking.pos[at] + ranking.neg[at]) / (ranking.positives + ranking.negatives)
        yield (
            f"The bounds on {', '.join(wide)} are more than {WIDE} apart: {share:.1%} of the rows crowd into one "
            f"bucket, with scores from {float(ranking.low[at])!r} to {float(ranking.high[at])!r}, and their order is "
            "unknown. Curves and threshold searches see only bucket edges. To narrow the bounds, raise max_buckets "
            "(--max-buckets), or set it to None to keep every score."
        )


def threshold_notes(buckets: Buckets, confusion: Sequence[Confusion]) -> Iterator[str]:
    if none := [entry.threshold for entry in confusion if not entry.predicted_positives]:
        yield f"No row is predicted positive at threshold {listed(none, 3)}, so precision and mcc are undefined there."
    if every := [entry.threshold for entry in confusion if not entry.predicted_negatives]:
        yield f"No row is predicted negative at threshold {listed(every, 3)}, so npv and mcc are undefined there."
    if rounded := [entry.threshold for entry in confusion if _holds_rounding(buckets, entry.threshold)]:
        first, nearest = rounded[0], float(np.float32(rounded[0]))
        yield (
            f"Some scores are the float32 rounding of the threshold {listed(rounded, 3)}. Comparisons are made in "
            f"float64, where {nearest!r} is {'below' if nearest < first else 'above'} {first!r}; "
            "declare the rounded value to count those rows as on the threshold."
        )


def _holds_rounding(buckets: Buckets, threshold: float) -> bool:
    if abs(threshold) > 3.4e38 or (nearest := float(np.float32(threshold))) in (threshold, 0):
        return False
    at = int(buckets.low.searchsorted(nearest))
    return at < len(buckets.low) and bool(buckets.high[at] == nearest)
