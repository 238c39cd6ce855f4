"""Averages over the classes or labels of a model. A matrix here has a row for each summary and a column for each."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.errors import listed
from streameval.inputs.labels import Label
from streameval.metrics.auc import Crowds, is_crowd
from streameval.metrics.confusion import Confusion, rate_of
from streameval.metrics.remedies import KEEP_EVERY_SCORE, focus_on, over_budget
from streameval.results.arithmetic import ratio
from streameval.results.estimate import WIDE, Estimate, Estimates, is_wide
from streameval.results.notes import Note
from streameval.results.text import Text
from streameval.state.histogram import Counts

_CROWDED = (
    "{} are more than {} apart, because many scores share a bucket. "
    "To divide the most crowded, score the rows again and add {}. For exact values, {}."
)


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


def wide_note(labels: Sequence[Label], auc: Estimates, crowds: Crowds, bucket_limits: Floats) -> Note:
    """`crowds` has the bucket that widens each group's widest bounds most."""

    def words(where: list[bool], is_crowded: bool, limit: float, low: float, high: float) -> Text:
        subject = Text("The AUC bounds of {}", listed(compress(labels, where), 10))
        return (
            Text(_CROWDED, subject, WIDE, focus_on(low, high), KEEP_EVERY_SCORE)
            if is_crowded
            else over_budget(subject, limit)
        )

    details = is_wide(auc), is_crowd(crowds.share, bucket_limits), bucket_limits, crowds.low, crowds.high
    return Note(is_wide(auc).any(axis=1), words, details)
