"""What the reader of a binary result should be told: why a metric is undefined, or may surprise."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from streameval.core.errors import listed, quoted
from streameval.core.labels import Label
from streameval.metrics.confusion import Confusion
from streameval.metrics.intervals import WEIGHTED
from streameval.metrics.ranking import Ranking, Ranks
from streameval.metrics.thresholds import Scores

# Bounds further apart than this get a note, and are printed before the estimate.
WIDE = 0.001

NOT_PROBABILITIES = (
    "Some scores lie outside [0, 1], so log_loss, brier, ece and mean_prediction are undefined. "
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


def interval_notes(ranking: Ranking, scores: Scores) -> Iterator[str]:
    if math.isnan(scores.z):
        yield WEIGHTED
    elif 0 < min(ranking.positives, ranking.negatives) <= 1:
        yield "auc_ci is undefined: it needs at least two rows of each class."


def crowding_notes(ranking: Ranking, scores: Scores, ranks: Ranks) -> Iterator[str]:
    estimates = {"auc": ranks.auc, "ks": ranks.ks, "average_precision": ranks.average_precision}
    wide = [name for name, estimate in estimates.items() if estimate.high - estimate.low > WIDE]
    if wide:
        crowds = ranking.unknown_pairs() if "auc" in wide else (ranking.pos + ranking.neg) * ranking.mixed
        at = int(crowds.argmax())
        share = (ranking.pos[at] + ranking.neg[at]) / (ranking.positives + ranking.negatives)
        low, high = sorted(scores.on_scale(float(score)) for score in (ranking.low[at], ranking.high[at]))
        yield (
            f"The bounds on {', '.join(wide)} are more than {WIDE} apart: {share:.1%} of the rows crowd into one "
            f"bucket, with scores from {low!r} to {high!r}, and their order is unknown. Curves and threshold searches "
            "see only bucket edges. For exact values use exact_ranking (--exact), or raise max_buckets (--max-buckets)."
        )
    elif ranks.exact and not ranking.exact:
        yield "auc, ks and average_precision are exact. Curves and threshold searches see only bucket edges."


def threshold_notes(scores: Scores, confusion: Sequence[Confusion]) -> Iterator[str]:
    if none := [entry.threshold for entry in confusion if not entry.predicted_positives]:
        undefined = "precision and mcc" if confusion[0].tp + confusion[0].fn else "precision, f1 and mcc"
        yield f"No row is predicted positive at threshold {listed(none, 3)}, so {undefined} are undefined there."
    if every := [entry.threshold for entry in confusion if not entry.predicted_negatives]:
        yield f"No row is predicted negative at threshold {listed(every, 3)}, so npv and mcc are undefined there."
    if rounded := [entry.threshold for entry in confusion if _holds_rounding(scores, entry.threshold)]:
        first, nearest = rounded[0], float(np.float32(rounded[0]))
        yield (
            f"Some scores are the float32 rounding of the threshold {listed(rounded, 3)}. Comparisons are made in "
            f"float64, where {nearest!r} is {'below' if nearest < first else 'above'} {first!r}; "
            "declare the rounded value to count those rows as on the threshold."
        )


def _holds_rounding(scores: Scores, threshold: float) -> bool:
    if abs(threshold) > 3.4e38 or (nearest := float(np.float32(threshold))) in (threshold, 0):
        return False
    buckets, nearest = scores.buckets, scores.on_scale(nearest)
    at = int(buckets.low.searchsorted(nearest))
    return at < len(buckets.low) and bool(buckets.high[at] == nearest)
