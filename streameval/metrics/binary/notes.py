"""What the reader of a binary result should be told: why a metric is undefined, or may surprise."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import compress

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.errors import listed, quoted
from streameval.inputs.labels import Label
from streameval.metrics.auc import Crowds, Ranks, is_crowd
from streameval.metrics.binary.scale import Scale
from streameval.metrics.confusion import Cut
from streameval.metrics.remedies import KEEP_EVERY_SCORE, focus_on, over_budget
from streameval.results.arithmetic import ratio
from streameval.results.estimate import WIDE, is_wide
from streameval.results.notes import Note
from streameval.results.text import Text, advice_to_set, interval_of, metric_names, setting
from streameval.state.histogram import Histograms
from streameval.state.summaries import Summaries

# Scores of a larger magnitude are points or amounts, since such a logit would be a certainty many times over.
_LARGEST_LOGIT = 100
# A model that guesses falls this many standard errors under 0.5 once in a hundred times.
_CLEARLY = 2.33
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

_NO_POSITIVE = (
    "No row has the positive label {}, so `auc`, `gini`, `ks`, `average_precision`, `normalized_entropy`, "
    "`calibration_ratio`, `recall`, `balanced_accuracy` and `mcc` are undefined."
)
_NO_NEGATIVE = (
    "No row is negative, "
    "so `auc`, `gini`, `ks`, `normalized_entropy`, `specificity`, `fpr`, `balanced_accuracy` and `mcc` are undefined."
)
_CROWDED = (
    "{} are more than {} apart: {:.1%} of the rows crowd into one bucket, with scores from {!r} to {!r}, "
    "and their order is unknown. Curves and threshold searches see only bucket edges. To divide that bucket, score the "
    "rows again and add {}. For exact values, {}. For one model without slices or windows, {} needs no such memory."
)
_EXACT_RANKING = setting("exact_ranking", "streameval binary --exact")


def class_notes(ranks: Ranks, positive: Label) -> Iterator[Note]:
    yield Note(ranks.positives == 0, Text(_NO_POSITIVE, quoted(positive)))
    yield Note(ranks.negatives == 0, _NO_NEGATIVE)


def interval_note(ranks: Ranks, z: Floats) -> Note:
    fewest = np.minimum(ranks.positives, ranks.negatives)
    is_too_few = (fewest > 0) & (fewest <= 1) & ~np.isnan(z)
    words = "{} and {} are undefined: they need at least two rows of each class."
    return Note(is_too_few, Text(words, interval_of("auc"), interval_of("gini")))


def crowding_notes(histograms: Histograms, ranks: Ranks, scale: Scale, bucket_limits: Floats) -> Iterator[Note]:
    if not ranks.slack.any():
        return

    def subject(are_wide: list[bool]) -> Text:
        return Text("The bounds on {}", metric_names(compress(["auc", "ks", "average_precision"], are_wide)))

    def crowded(are_wide: list[bool], *crowd: float) -> Text:
        *ends, share = crowd
        low, high = sorted(map(scale.turned, ends))
        return Text(
            _CROWDED, subject(are_wide), WIDE, share, low, high, focus_on(low, high), KEEP_EVERY_SCORE, _EXACT_RANKING
        )

    are_wide = np.column_stack([is_wide(ranks.auc), is_wide(ranks.ks), is_wide(ranks.average_precision)])
    if (is_any_wide := np.asarray(are_wide.any(axis=1))).any():
        crowds = Crowds.of(histograms, ranks)
        is_crowded = is_crowd(crowds.share, bucket_limits)
        yield Note(is_any_wide & is_crowded, crowded, (are_wide, *crowds))
        yield Note(
            is_any_wide & ~is_crowded, lambda wide, limit: over_budget(subject(wide), limit), (are_wide, bucket_limits)
        )
    yield Note(
        ranks.exact & (ranks.slack > 0),
        "`auc`, `ks` and `average_precision` are exact. Curves and threshold searches see only bucket edges.",
    )


def is_reversed(ranks: Ranks, summaries: Summaries) -> Mask:
    """Whether the AUC is further under 0.5 than chance explains. The classes' weights are scaled to the rows."""
    weight = ranks.positives + ranks.negatives
    variance = ratio(ratio(weight, ranks.positives) + ratio(weight, ranks.negatives), 12.0 * summaries.rows)
    clearly: Mask = ranks.auc.high + _CLEARLY * np.sqrt(variance) < 0.5
    return clearly


def reversal_remedy(scale: Scale) -> Text:
    argument, flag = "higher_is_positive=False", "--lower-is-positive"
    if scale.sign > 0:
        return Text("If a low score means positive, {}.", advice_to_set(argument, flag))
    return Text("If a high score means positive, leave out {}.", setting(argument, flag))


def reversal_note(holds: Mask, scale: Scale, positive: Label) -> Note:
    words = "The AUC is clearly under 0.5, so the scores rank the positive label {} last. {}"
    return Note(holds, Text(words, quoted(positive), reversal_remedy(scale)))


def probability_notes(histograms: Histograms, are_probabilities: Mask, scale: Scale, undefined: Text) -> Iterator[Note]:
    """Logits are suggested only for scores that could be logits: the sigmoid of points is a wrong probability."""
    if are_probabilities.all():
        return
    ends = histograms.buckets_at(np.column_stack([np.zeros_like(histograms.sizes), histograms.sizes - 1]))
    extremes = scale.turned(np.column_stack([ends.low[:, 0], ends.high[:, 1]]))
    may_be_logits = (extremes.min(axis=1) < 0) & (np.abs(extremes).max(axis=1) <= _LARGEST_LOGIT)
    fault = Text("Some scores lie outside [0, 1], so {} are undefined.", undefined)
    remedy = advice_to_set("logits=True", "--logits")
    yield Note(~are_probabilities & may_be_logits, Text("{} If the scores are logits, {}.", fault, remedy))
    yield Note(
        ~are_probabilities & ~may_be_logits,
        Text("{} The ranking and the counts at a threshold need no probabilities, and hold.", fault),
    )


def no_threshold_note(holds: Mask) -> Note:
    remedy = advice_to_set("thresholds", "--threshold")
    return Note(holds, Text("The default threshold suits only probabilities. For counts and rates, {}.", remedy))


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


def _none_positive(thresholds: list[float], where: list[bool], has_positives: bool) -> Text:
    at = listed(compress(thresholds, where), 3)
    undefined = Text("`precision` and `mcc`" if has_positives else "`precision`, `f1` and `mcc`")
    return Text("No row is predicted positive at threshold {}, so {} are undefined there.", at, undefined)


def _none_negative(thresholds: list[float], where: list[bool]) -> Text:
    at, undefined = listed(compress(thresholds, where), 3), Text("`npv`, `false_omission_rate` and `mcc`")
    return Text("No row is predicted negative at threshold {}, so {} are undefined there.", at, undefined)


def _rounded(thresholds: list[float], where: list[bool]) -> Text:
    rounded = list(compress(thresholds, where))
    first, nearest = rounded[0], float(np.float32(rounded[0]))
    words = (
        "Some scores are the float32 rounding of the threshold {}. Comparisons are made in float64, "
        "where {!r} is {} {!r}; declare the rounded value to count those rows as on the threshold."
    )
    return Text(words, listed(rounded, 3), nearest, "below" if nearest < first else "above", first)


def _holds_rounding(histograms: Histograms, thresholds: Floats, scale: Scale) -> Mask:
    """Whether a histogram has a score that is the float32 nearest to a threshold, but not the threshold itself."""
    nearest = np.where(np.abs(thresholds) > _LARGEST_FLOAT32, 0, thresholds).astype(np.float32).astype(np.float64)
    differs = (nearest != thresholds) & (nearest != 0)
    if not differs.any():
        return np.zeros((len(histograms), len(thresholds)), np.bool_)
    scores = scale.turned(nearest)
    holds: Mask = differs & (histograms.buckets_at(histograms.count_below(scores)).high == scores)
    return holds
