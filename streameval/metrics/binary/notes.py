"""What the reader of a binary result should be told: why a metric is undefined, or may surprise."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import compress

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.errors import listed, quoted
from streameval.inputs.focus import advice
from streameval.inputs.labels import Label
from streameval.metrics.auc import KEEP_EVERY_SCORE, Ranks
from streameval.metrics.binary.scale import Scale
from streameval.metrics.confusion import Cut
from streameval.results.arithmetic import ratio
from streameval.results.estimate import WIDE, is_wide
from streameval.results.notes import Note
from streameval.state.histogram import Histograms
from streameval.state.summaries import Summaries

# Scores of a larger magnitude are points or amounts, since such a logit would be a certainty many times over.
_LARGEST_LOGIT = 100
# A model that guesses falls this many standard errors under 0.5 once in a hundred times.
_CLEARLY = 2.33
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def class_notes(ranks: Ranks, positive: Label) -> Iterator[Note]:
    yield Note(
        ranks.positives == 0,
        f"No row has the positive label {quoted(positive)}, "
        "so auc, gini, ks, average_precision, normalized_entropy, calibration_ratio, recall, balanced_accuracy "
        "and mcc are undefined.",
    )
    yield Note(
        ranks.negatives == 0,
        "No row is negative, "
        "so auc, gini, ks, normalized_entropy, specificity, fpr, balanced_accuracy and mcc are undefined.",
    )


def interval_note(ranks: Ranks, z: Floats) -> Note:
    fewest = np.minimum(ranks.positives, ranks.negatives)
    is_too_few = (fewest > 0) & (fewest <= 1) & ~np.isnan(z)
    return Note(is_too_few, "auc_ci and gini_ci are undefined: they need at least two rows of each class.")


def crowding_notes(histograms: Histograms, ranks: Ranks, scale: Scale) -> Iterator[Note]:
    if not ranks.slack.any():
        return

    def words(are_wide: list[bool], share: float, *ends: float) -> str:
        names = ", ".join(compress(["auc", "ks", "average_precision"], are_wide))
        low, high = sorted(map(scale.turned, ends))
        return (
            f"The bounds on {names} are more than {WIDE} apart: {share:.1%} of the rows crowd into one bucket, with "
            f"scores from {low!r} to {high!r}, and their order is unknown. Curves and threshold searches see only "
            f"bucket edges. To divide that bucket, score the rows again and add {advice([(low, high)])}. For exact "
            f"values, {KEEP_EVERY_SCORE}. For one model without slices or windows, exact_ranking "
            "(streameval binary --exact) needs no such memory."
        )

    are_wide = np.column_stack([is_wide(ranks.auc), is_wide(ranks.ks), is_wide(ranks.average_precision)])
    low, high, negatives, positives = (column[:, 0] for column in histograms.buckets_at(ranks.most_crowded[:, None]))
    share = ratio(positives + negatives, ranks.positives + ranks.negatives)
    yield Note(are_wide.any(axis=1), words, (are_wide, share, low, high))
    yield Note(
        ranks.exact & (ranks.slack > 0),
        "auc, ks and average_precision are exact. Curves and threshold searches see only bucket edges.",
    )


def is_reversed(ranks: Ranks, summaries: Summaries) -> Mask:
    """Whether the AUC is further under 0.5 than chance explains. The classes' weights are scaled to the rows."""
    weight = ranks.positives + ranks.negatives
    variance = ratio(ratio(weight, ranks.positives) + ratio(weight, ranks.negatives), 12.0 * summaries.rows)
    clearly: Mask = ranks.auc.high + _CLEARLY * np.sqrt(variance) < 0.5
    return clearly


def reversal_remedy(scale: Scale) -> str:
    if scale.sign > 0:
        return "If a low score means positive, set higher_is_positive=False (--lower-is-positive)."
    return "If a high score means positive, leave out higher_is_positive=False (--lower-is-positive)."


def reversal_note(holds: Mask, scale: Scale, positive: Label) -> Note:
    fault = f"The AUC is clearly under 0.5, so the scores rank the positive label {quoted(positive)} last."
    return Note(holds, f"{fault} {reversal_remedy(scale)}")


def probability_notes(histograms: Histograms, are_probabilities: Mask, scale: Scale, undefined: str) -> Iterator[Note]:
    """Logits are suggested only for scores that could be logits: the sigmoid of points is a wrong probability."""
    if are_probabilities.all():
        return
    ends = histograms.buckets_at(np.column_stack([np.zeros_like(histograms.sizes), histograms.sizes - 1]))
    extremes = scale.turned(np.column_stack([ends.low[:, 0], ends.high[:, 1]]))
    may_be_logits = (extremes.min(axis=1) < 0) & (np.abs(extremes).max(axis=1) <= _LARGEST_LOGIT)
    fault = f"Some scores lie outside [0, 1], so {undefined} are undefined."
    yield Note(~are_probabilities & may_be_logits, f"{fault} If the scores are logits, set logits=True (--logits).")
    yield Note(
        ~are_probabilities & ~may_be_logits,
        f"{fault} The ranking and the counts at a threshold need no probabilities, and hold.",
    )


def no_threshold_note(holds: Mask) -> Note:
    return Note(
        holds, "The default threshold suits only probabilities. For counts and rates, set thresholds (--threshold)."
    )


def threshold_notes(
    histograms: Histograms, ranks: Ranks, cuts: Mapping[float, Cut], scale: Scale, are_wanted: Mask
) -> Iterator[Note]:
    if not cuts:
        return
    thresholds = list(cuts)
    none = np.column_stack([cut.counts.predicted_positives for cut in cuts.values()]) == 0
    every = np.column_stack([cut.counts.predicted_negatives for cut in cuts.values()]) == 0
    rounded = _holds_rounding(histograms, np.array(thresholds), scale)
    yield Note(none.any(axis=1) & are_wanted, partial(_none_positive, thresholds), (none, ranks.positives > 0))
    yield Note(every.any(axis=1) & are_wanted, partial(_none_negative, thresholds), (every,))
    yield Note(rounded.any(axis=1) & are_wanted, partial(_rounded, thresholds), (rounded,))


def _none_positive(thresholds: list[float], where: list[bool], has_positives: bool) -> str:
    at = listed(compress(thresholds, where), 3)
    undefined = "precision and mcc" if has_positives else "precision, f1 and mcc"
    return f"No row is predicted positive at threshold {at}, so {undefined} are undefined there."


def _none_negative(thresholds: list[float], where: list[bool]) -> str:
    at = listed(compress(thresholds, where), 3)
    return f"No row is predicted negative at threshold {at}, so npv, false_omission_rate and mcc are undefined there."


def _rounded(thresholds: list[float], where: list[bool]) -> str:
    rounded = list(compress(thresholds, where))
    first, nearest = rounded[0], float(np.float32(rounded[0]))
    return (
        f"Some scores are the float32 rounding of the threshold {listed(rounded, 3)}. Comparisons are made in "
        f"float64, where {nearest!r} is {'below' if nearest < first else 'above'} {first!r}; "
        "declare the rounded value to count those rows as on the threshold."
    )


def _holds_rounding(histograms: Histograms, thresholds: Floats, scale: Scale) -> Mask:
    """Whether a histogram has a score that is the float32 nearest to a threshold, but not the threshold itself."""
    nearest = np.where(np.abs(thresholds) > _LARGEST_FLOAT32, 0, thresholds).astype(np.float32).astype(np.float64)
    differs = (nearest != thresholds) & (nearest != 0)
    if not differs.any():
        return np.zeros((len(histograms), len(thresholds)), np.bool_)
    scores = scale.turned(nearest)
    holds: Mask = differs & (histograms.buckets_at(histograms.count_below(scores)).high == scores)
    return holds
