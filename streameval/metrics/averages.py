"""Averages over the classes or labels of a model. A matrix here has a row for each summary and a column for each."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.errors import listed
from streameval.inputs.labels import Label
from streameval.metrics.confusion import Confusion, rate_of
from streameval.metrics.remedies import KEEP_EVERY_SCORE, focus_on
from streameval.results.arithmetic import ratio
from streameval.results.estimate import WIDE, Estimate, Estimates, is_wide
from streameval.results.notes import Note
from streameval.results.text import Text
from streameval.state.histogram import Counts


def average(values: Floats, weights: Floats) -> Floats:
    """Over the columns in which the value is defined."""
    counted = np.where(np.isnan(values), 0, weights)
    return ratio((np.nan_to_num(values) * counted).sum(axis=1), counted.sum(axis=1))


def precision_to_average(counts: Counts) -> Floats:
    """0 for a class that has rows but is never predicted. To leave it out would reward a model for missing it."""
    return np.where((counts.predicted_positives == 0) & (counts.fn > 0), 0.0, rate_of(Confusion.precision, counts))


def average_estimate(estimate: Estimates, weights: Floats) -> Estimates:
    """A mean of bounds is rounded too, so it moves outward unless every value is exact."""
    slack = (estimate.low < estimate.high).any(axis=1) * (weights.shape[1] + 1) * 2.0**-52
    value, low, high, _ = estimate.mapped(partial(average, weights=weights))
    return Estimate(value, np.maximum(low - slack, 0), np.minimum(high + slack, 1))


def labels_note(template: str, labels: Sequence[Label], where: Mask) -> Note:
    """For the summaries in which `where` holds for some labels, which fill the template."""
    return Note(where.any(axis=1), lambda chosen: Text(template, listed(compress(labels, chosen), 10)), (where,))


def wide_note(labels: Sequence[Label], auc: Estimates, crowded_ends: Floats) -> Note:
    """`crowded_ends` has, for each summary, the ends of the bucket that widens its widest bounds most."""
    return Note(is_wide(auc).any(axis=1), partial(_wide, labels), (is_wide(auc), crowded_ends))


def _wide(labels: Sequence[Label], where: list[bool], ends: list[float]) -> Text:
    words = (
        "The AUC bounds of {} are more than {} apart, because many scores share a bucket. "
        "To divide the most crowded, score the rows again and add {}. For exact values, {}."
    )
    return Text(words, listed(compress(labels, where), 10), WIDE, focus_on(*ends), KEEP_EVERY_SCORE)
