"""Two models on the same rows: the difference in each metric, and whether chance explains it."""

import math
from dataclasses import dataclass

from streameval.core.result import Interval, Record, Result
from streameval.core.sums import ONE, quotient, sums_of
from streameval.metrics.intervals import around, variance_of_mean
from streameval.metrics.ranking import Estimate
from streameval.metrics.regression import RegressionAccumulator, Sums


@dataclass(frozen=True, eq=False)
class Difference(Record):
    """`difference` is candidate minus baseline, with a paired, two-sided test of its being zero.

    The bounds certainly hold the exact values; they are wider than a point only for an AUC that is not exact.
    `ci` is widened by them.
    """

    baseline: float
    candidate: float
    difference: float
    ci: Interval
    z: float
    p_value: float
    baseline_bounds: Interval
    candidate_bounds: Interval
    difference_bounds: Interval


@dataclass(frozen=True, eq=False)
class BinaryComparison(Result):
    """Over the `n` rows that both models scored. The test on `auc` is DeLong's."""

    n: int
    skipped: int
    exact: bool
    auc: Difference
    log_loss: Difference
    brier: Difference
    confidence: float
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class RegressionComparison(Result):
    """Over the `n` rows that both models scored."""

    n: int
    skipped: int
    mae: Difference
    mse: Difference
    confidence: float
    notes: tuple[str, ...]


class Pairs:
    """Some value of each row under both models: a regression of the candidate's on the baseline's has its moments."""

    def __init__(self, accumulator: RegressionAccumulator) -> None:
        sums = Sums(*sums_of(accumulator._summary))
        gain = sums.prediction - sums.actual
        self.baseline, self.candidate = quotient(sums.actual, sums.weight), quotient(sums.prediction, sums.weight)
        self.difference, self.count = quotient(gain, sums.weight), sums.weight / ONE
        self.spread = quotient(sums.weight * sums.squared_error - gain**2, sums.weight**2)

    def tested(self, critical: float) -> Difference:
        baseline, candidate, difference = (Estimate(x, x, x) for x in (self.baseline, self.candidate, self.difference))
        return tested(baseline, candidate, difference, math.sqrt(variance_of_mean(self.spread, self.count)), critical)


def subtracted(baseline: Estimate, candidate: Estimate) -> Estimate:
    return Estimate(candidate.value - baseline.value, candidate.low - baseline.high, candidate.high - baseline.low)


def tested(baseline: Estimate, candidate: Estimate, difference: Estimate, error: float, critical: float) -> Difference:
    if math.isnan(critical + error):
        z = math.nan
    elif error:
        z = difference.value / error
    else:  # Every row differs by the same amount.
        z = math.copysign(math.inf, difference.value) if difference.value else 0.0
    return Difference(
        baseline=baseline.value,
        candidate=candidate.value,
        difference=difference.value,
        ci=around(difference.bounds, critical * error),
        z=z,
        p_value=math.erfc(abs(z) / math.sqrt(2)),
        baseline_bounds=baseline.bounds,
        candidate_bounds=candidate.bounds,
        difference_bounds=difference.bounds,
    )
