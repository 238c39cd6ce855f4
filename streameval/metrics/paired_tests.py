"""Whether chance explains the difference between two models, and what buckets leave in doubt about it."""

import math
from collections.abc import Callable, Container, Iterator, Mapping
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.intervals import around, standard_error
from streameval.core.notes import Note
from streameval.core.summaries import Summaries
from streameval.metrics.comparison import Difference
from streameval.metrics.ranking import KEEP_EVERY_SCORE, WIDE, Estimate
from streameval.metrics.regression import Sums

_MAX_NAMED = 5
_WIDE = (
    f"Many scores share a bucket, so the difference in {{}} has bounds more than {WIDE} apart. Its ci "
    f"allows for that, but z and p_value do not; {KEEP_EVERY_SCORE}."
)
_BLURRED = (
    "For {} there is no clear winner although p_value is small: the order of the scores inside a bucket is unknown, "
    "and could cancel the difference. ci allows for that, and p_value does not. Further passes, which --one-pass "
    "turns off, or max_buckets=None (--max-buckets none) can settle it."
)


class Pairs:
    """Some value of each row under both models: a regression of the candidate's on the baseline's has its moments."""

    def __init__(self, summaries: Summaries) -> None:
        sums = Sums(*summaries.sums)
        self.baseline = sums.actual / sums.weight
        self.candidate = sums.prediction / sums.weight
        self.difference = sums.error / sums.weight
        self.count = sums.weight.rounded()
        self.spread = (sums.weight * sums.squared_error - sums.error.squared()) / sums.weight.squared()

    def tested(self, critical: Floats, is_defined: Any = True) -> Difference:
        means = (np.where(is_defined, x, np.nan) for x in (self.baseline, self.candidate, self.difference))
        baseline, candidate, difference = (Estimate(x, x, x) for x in means)
        return paired_test(baseline, candidate, difference, standard_error(self.spread, self.count), critical)


def subtracted(baseline: Estimate, candidate: Estimate) -> Estimate:
    return Estimate(candidate.value - baseline.value, candidate.low - baseline.high, candidate.high - baseline.low)


def _normal_p_values(z: Floats) -> Floats:
    """NumPy has no erfc of its own."""
    return np.fromiter(map(math.erfc, (np.abs(z) / math.sqrt(2)).tolist()), np.float64, len(z))


def paired_test(
    baseline: Estimate,
    candidate: Estimate,
    difference: Estimate,
    error: Floats,
    critical: Floats,
    p_values: Callable[[Floats], Floats] = _normal_p_values,
) -> Difference:
    """One record of columns. Where there is no error, every row differs by the same amount, and z is 0 or infinite."""
    with np.errstate(all="ignore"):
        z = np.where(difference.value == 0, 0.0, difference.value / error)
    z[np.isnan(critical + error)] = np.nan
    columns: Any = {
        "baseline": baseline.value,
        "candidate": candidate.value,
        "difference": difference.value,
        "ci": around(difference.bounds, critical * error),
        "z": z,
        "p_value": p_values(z),
        "baseline_bounds": baseline.bounds,
        "candidate_bounds": candidate.bounds,
        "difference_bounds": difference.bounds,
    }
    return Difference(**columns)


def is_blurred(entry: Difference, confidence: float) -> Any:
    """Whether the p-value finds a difference that the interval, which allows for the buckets, does not."""
    low, high = entry.difference_bounds
    return (low < high) & (entry.p_value < 1 - confidence) & (entry.ci[0] <= 0) & (entry.ci[1] >= 0)


def bucket_notes(differences: Mapping[str, Difference], confidence: float, rates: Container[str]) -> Iterator[Note]:
    """`rates` are the metrics on whose scale bounds can be called wide."""
    names = list(differences)
    widths = [entry.difference_bounds[1] - entry.difference_bounds[0] for entry in differences.values()]
    are_wide = np.column_stack([(width > WIDE) & (name in rates) for name, width in zip(names, widths, strict=True)])
    are_blurred = np.column_stack([is_blurred(entry, confidence) for entry in differences.values()])
    yield Note(are_wide.any(axis=1), partial(_worded, _WIDE, names), (are_wide,))
    yield Note(are_blurred.any(axis=1), partial(_worded, _BLURRED, names), (are_blurred,))


def _worded(words: str, names: list[str], chosen: list[bool]) -> str:
    named = list(compress(names, chosen))
    more = f" and {len(named) - _MAX_NAMED:,} more" if len(named) > _MAX_NAMED else ""
    return words.format(", ".join(named[:_MAX_NAMED]) + more)
