"""Whether chance explains the difference between two models, and what buckets leave in doubt about it."""

from collections.abc import Callable, Container, Iterator, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.metrics.regression.sums import Sums
from streameval.metrics.remedies import KEEP_EVERY_SCORE, NO_BUCKET_LIMIT
from streameval.results.arithmetic import ratio
from streameval.results.estimate import WIDE, Estimates, Intervals, exactly, is_wide
from streameval.results.intervals import around, critical_t, two_sided_p_value, variance_of_mean
from streameval.results.notes import Note
from streameval.results.text import Text, Wording, metric_names
from streameval.state.summaries import Summaries

_MAX_NAMED = 5
# Relative to the values. It is far more than rounding, and far less than one row in a million.
_ROUNDING = 1e-9
_P_VALUE = Wording("p_value", "the p-value")


class Test(NamedTuple):
    """A difference with its standard error, as columns. The degrees of freedom are NaN where no test applies."""

    difference: Estimates
    error: Floats
    freedom: Floats

    def interval(self, confidence: float) -> Intervals:
        return around(self.difference.bounds, critical_t(confidence, self.freedom) * self.error)

    @property
    def z(self) -> Floats:
        """Without any spread, nothing measures chance, unless the models do not differ."""
        z = np.where((self.difference.value == 0) & (self.error == 0), 0.0, ratio(self.difference.value, self.error))
        return np.where(np.isnan(self.freedom), np.nan, z)

    @property
    def p_value(self) -> Floats:
        return two_sided_p_value(self.z, self.freedom)

    def is_blurred(self, confidence: float) -> Mask:
        """Whether the p-value finds a difference that the interval, which allows for the buckets, does not."""
        is_inexact = self.difference.low < self.difference.high
        if not is_inexact.any():
            return is_inexact
        low, high = self.interval(confidence)
        return is_inexact & (self.p_value < 1 - confidence) & (low <= 0) & (high >= 0)


class PairedMean:
    """The mean of the rows' differences between two models.

    It is read from a regression's sums, whose prediction is a row's difference, and whose actual is how many values
    that is of: 1, or 0 for a row that the metric leaves out, or the row's cells for a mean over cells.
    """

    def __init__(self, summaries: Summaries) -> None:
        sums = Sums(*summaries.sums)
        total, values, rows = sums.prediction, sums.actual, sums.weight - sums.zero_weight
        # The sum of (difference - mean * values)², times the square of all the values.
        squares = (
            values.squared() * sums.prediction_squared
            - 2 * total * values * sums.product
            + total.squared() * sums.actual_squared
        )
        self.mean = total / values
        self.rows = rows.rounded()
        self.variance = variance_of_mean(squares * rows / values.squared().squared(), self.rows)

    def test(self, baseline: Estimates, candidate: Estimates, is_sampled: Mask) -> Test:
        """There is none if the models' own values are means over other rows than those that were paired."""
        difference, error = candidate.value - baseline.value, np.sqrt(self.variance)
        scale = np.abs(baseline.value) + np.abs(candidate.value) + np.nan_to_num(error)
        is_paired = np.abs(self.mean - difference) <= _ROUNDING * scale
        # Between two large values, the rows' own differences have more digits.
        difference = np.where(is_paired, self.mean, difference)
        return Test(
            exactly(difference), np.where(is_paired, error, np.nan), np.where(is_sampled, np.nan, self.rows - 1)
        )


def untested_note(tests: Mapping[str, Test], confidence: float, reason: str) -> Note:
    """On the differences that lack an interval, although their test applies."""
    lacking = [
        np.isnan(it.interval(confidence)[0]) & ~np.isnan(it.difference.value + it.freedom) for it in tests.values()
    ]
    return _naming(lambda names: Text("The difference in {} has no interval. {}", names, reason), list(tests), lacking)


def bucket_notes(tests: Mapping[str, Test], confidence: float, rates: Container[str]) -> Iterator[Note]:
    """`rates` are the metrics on whose scale bounds can be called wide."""
    yield _naming(_wide, list(tests), [is_wide(it.difference) & (name in rates) for name, it in tests.items()])
    yield _naming(_blurred, list(tests), [it.is_blurred(confidence) for it in tests.values()])


def _wide(names: Text) -> Text:
    words = (
        "Many scores share a bucket, so the difference in {} has bounds more than {} apart. "
        "Its {} allows for that, but z and {} do not; {}."
    )
    return Text(words, names, WIDE, Wording("ci", "interval"), _P_VALUE, KEEP_EVERY_SCORE)


def _blurred(names: Text) -> Text:
    words = (
        "For {} there is no clear winner although {} is small: the order of the scores inside a bucket is unknown, "
        "and could cancel the difference. {} allows for that, and {} does not. Further passes, which --one-pass "
        "turns off, or {} can settle it."
    )
    return Text(words, names, _P_VALUE, Wording("ci", "the interval"), _P_VALUE, NO_BUCKET_LIMIT)


def _naming(words: Callable[[Text], Text], names: list[str], holds_for_each: list[Mask]) -> Note:
    def text(chosen: list[bool]) -> Text:
        named = list(compress(names, chosen))
        first, more = metric_names(named[:_MAX_NAMED]), len(named) - _MAX_NAMED
        return words(Text("{} and {:,} more", first, more) if more > 0 else first)

    holds = np.column_stack(holds_for_each)
    return Note(holds.any(axis=1), text, (holds,))
