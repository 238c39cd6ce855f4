"""How far one distribution of scores is from another: PSI, Jensen-Shannon distance and KS, with certain bounds.

Histograms here are on the user's scale, and a row counts whatever its class.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from streameval import kernel
from streameval.inputs.arrays import Floats, Integers
from streameval.metrics.auc import rounding_slack
from streameval.results.arithmetic import ratio
from streameval.results.estimate import Estimate, Estimates, exactly
from streameval.state.histogram import Buckets, Histograms

BINS = 10
# For PSI, which an empty bin would otherwise make infinite.
SHARE_FLOOR = 1e-4


class Distributions:
    """Histograms, with the share of each one's weight that lies under each of its edges. NaN if it is empty."""

    def __init__(self, histograms: Histograms, rounded_rows: Floats) -> None:
        edges = kernel.count_edges(histograms.table, histograms.offsets)
        self.weight_under = edges[:, 2] + edges[:, 3]
        self.histograms = histograms
        self.totals = self.weight_under[histograms.edge_offsets[1:] - 1]
        self.share_under: Floats = ratio(self.weight_under, np.repeat(self.totals, histograms.sizes + 1))
        self.slack: Floats = rounding_slack(histograms.sizes, rounded_rows)

    @cached_property
    def means(self) -> Estimates:
        """A bucket's rows count at its middle, and for the bounds at its ends."""
        histograms, buckets = self.histograms, self.histograms.buckets
        shares = buckets.weights / self.totals[histograms.owners]
        # Infinite scores of both signs have no mean.
        with np.errstate(invalid="ignore", over="ignore"):
            low, high = (histograms.reduce(np.add, shares * end) for end in (buckets.low, buckets.high))
            means = Estimate(low / 2 + high / 2, low, high)
        return means.mapped(lambda column: np.where(self.totals > 0, column, np.nan))

    def shares_up_to(self, cuts: Floats, crowds_under: Callable[[Buckets], Floats] | None = None) -> Estimates:
        """The share at or under each cut in a histogram's row of `cuts`. A bucket may reach across a cut.

        Its rows are taken to be spread evenly, unless they crowd and `crowds_under` says how many lie under the cut.
        """
        histograms = self.histograms
        counts = histograms.count_below(cuts, or_equal=True)
        last = histograms.buckets_at(counts - 1)
        is_divided = last.high > cuts
        edges = histograms.edge_offsets[:-1, None] + counts
        low, high = self.share_under[edges - is_divided], self.share_under[edges]
        with np.errstate(all="ignore"):
            reached = np.nan_to_num((cuts - last.low) / (last.high - last.low), nan=0.5).clip(0, 1)
        if crowds_under is None or not is_divided.any():
            return Estimate(np.minimum(low + (high - low) * reached, high), low, high)

        is_crowded = is_divided & histograms.is_crowded.take(histograms.offsets[:-1, None] + counts - 1, mode="clip")
        if is_crowded.any():
            likely = crowds_under(last)
            reached = np.where(is_crowded & ~np.isnan(likely), likely, reached)
        value = np.minimum(low + (high - low) * reached, high)
        # A known tie narrows the bounds as far as the estimate allows, which must not depend on what is known.
        tie = histograms.tied.buckets_at(counts - 1)
        tied = np.where(is_divided, ratio(tie.weights, self.totals[:, None]), 0)
        low, high = low + tied * (tie.low <= cuts), high - tied * (tie.low > cuts)
        return Estimate(value, np.minimum(low, value), np.maximum(high, value))


class Baselines(Distributions):
    """References, each with ten bins. A bin includes its upper cut, and one between equal cuts holds nothing."""

    def __init__(self, histograms: Histograms, rounded_rows: Floats) -> None:
        super().__init__(histograms, rounded_rows)
        self.low_over_edge = histograms.over_edges(histograms.buckets.low)
        self.high_over_edge = histograms.over_edges(histograms.buckets.high)
        self.cuts = self._equal_count_cuts()
        self.bin_shares = _between(self.shares_up_to(self.cuts).value)

    def share_under_cuts(self, which: Integers, ranges: Buckets) -> Floats:
        """For each cut of ``self[which]``, of the weight round it that reaches into a range: the share under it."""
        known, (rows, columns) = self.histograms, self.cuts[which].shape

        def weight_before(ends: Floats, scores: Floats) -> Floats:
            """Of the buckets whose end is below the score."""
            owners = np.repeat(which, columns)
            places = kernel.search_runs(ends, known.offsets, scores.ravel(), np.arange(len(owners) + 1), owners)
            weights: Floats = self.weight_under[places + owners].reshape(rows, columns)
            return weights

        with np.errstate(over="ignore"):
            after_cuts, after_ranges = (np.nextafter(it, np.inf) for it in (self.cuts[which], ranges.high))
        first, middle = weight_before(known.buckets.high, ranges.low), weight_before(known.buckets.high, after_cuts)
        return ratio(middle - first, weight_before(known.buckets.low, after_ranges) - first)

    def _equal_count_cuts(self) -> Floats:
        """At the edge nearest each tenth, or the lower of two. So a much-repeated score gets a bin of its own."""
        histograms = self.histograms
        # Both sides are ten times too large, so that whole counts compare without rounding.
        goals = self.totals[:, None] * np.arange(1, BINS)
        weights = self.weight_under * BINS
        firsts = histograms.edge_offsets[:-1, None]
        upper = kernel.count_below(weights, histograms.edge_offsets, goals, False)
        lower = np.maximum(upper - 1, 0)
        edges = np.where(goals - weights[firsts + lower] <= weights[firsts + upper] - goals, lower, upper)
        lowest = histograms.buckets_at(0 * edges)
        # No cut lies under minus infinity, and one at it could divide the lowest bucket.
        with np.errstate(over="ignore"):
            first_cut = np.where(np.isneginf(lowest.low), lowest.high, np.nextafter(lowest.low, -np.inf))
        return np.where(edges > 0, histograms.buckets_at(edges - 1).high, first_cut)


class Distances(NamedTuple):
    """With a row for each current distribution. The last three have a column for each bin."""

    psi: Estimates
    js: Estimates
    ks: Estimates
    reference_shares: Floats
    shares: Estimates
    psi_terms: Floats


def distances(baselines: Baselines, which: Integers, current: Distributions, edges: Floats | None = None) -> Distances:
    """Of each current distribution from ``baselines[which]``, over its bins or else the bands between these `edges`."""
    slack = baselines.slack[which] + current.slack
    if edges is None:
        cuts, expected = baselines.cuts[which], exactly(baselines.bin_shares[which])
    else:
        # A band includes its lower edge. These cuts may divide a bucket of the reference too.
        cuts = np.nextafter(edges, -np.inf)
        expected = _bin_shares(baselines.shares_up_to(cuts).mapped(lambda shares: shares[which]), slack)
    # A crowd beside a cut is most likely a fallback score, and the reference shows on which side that lies.
    crowds_under = partial(baselines.share_under_cuts, which) if edges is None else None
    shares = _bin_shares(current.shares_up_to(cuts, crowds_under), slack)
    # A reference without rows has no bins that the current rows could be in.
    shares = shares.mapped(lambda column: np.where(np.isnan(expected.value), np.nan, column))
    psi_terms = _terms(_psi_term, expected, shares)
    divergence = _total(_terms(_js_term, expected, shares))
    js = divergence.mapped(lambda column: np.sqrt(column.clip(0, 1)))
    return Distances(
        _total(psi_terms), js, _ks(baselines, which, current, slack), expected.value, shares, psi_terms.value
    )


def _between(shares_up_to: Floats) -> Floats:
    return np.diff(shares_up_to, prepend=0, append=1)


def _bin_shares(up_to: Estimates, slack: Floats) -> Estimates:
    """A bin has least if the rows in doubt at both its cuts lie outside it, and most if they lie inside."""

    def padded(shares: Floats) -> Floats:
        return np.column_stack([np.zeros(len(shares)), shares, np.ones(len(shares))])

    low, high = padded(up_to.low), padded(up_to.high)
    least, most = low[:, 1:] - high[:, :-1], high[:, 1:] - low[:, :-1]
    margin = slack[:, None] * (least < most)
    return Estimate(_between(up_to.value).clip(0, 1), (least - margin).clip(0, 1), (most + margin).clip(0, 1))


def _psi_term(expected: Floats, found: Floats) -> Floats:
    expected, found = np.maximum(expected, SHARE_FLOOR), np.maximum(found, SHARE_FLOOR)
    return (found - expected) * np.log(found / expected)


def _js_term(expected: Floats, found: Floats) -> Floats:
    """In bits. It is written with log1p, since the root of a sum of these would magnify any rounding near 0."""
    with np.errstate(all="ignore"):
        lean = (found - expected) / (found + expected)
        halves = [np.where(lean <= -1, 0, found * np.log1p(lean)), np.where(lean >= 1, 0, expected * np.log1p(-lean))]
    return np.where(found == expected, 0, (halves[0] + halves[1]) / (2 * np.log(2)))


def _terms(term: Callable[[Floats, Floats], Floats], expected: Estimates, shares: Estimates) -> Estimates:
    """A term is 0 where the two shares are equal, and never falls as they move apart."""
    nearest = np.clip(shares.low, expected.low, expected.high)
    least = term(nearest, np.clip(nearest, shares.low, shares.high))
    most = np.maximum(term(expected.high, shares.low), term(expected.low, shares.high))
    return Estimate(term(expected.value, shares.value), least, most)


def _total(terms: Estimates) -> Estimates:
    value, low, high, _ = terms.mapped(lambda column: column.sum(axis=1))
    margin = rounding_slack(terms.value.shape[1], 0) * (low < high)
    return Estimate(value, np.minimum(low * (1 - margin), value), np.maximum(high * (1 + margin), value))


def _ks(baselines: Baselines, which: Integers, current: Distributions, slack: Floats) -> Estimates:
    """The current share leads the reference's by most at some current score, and trails it by most just under one.

    So it is enough to look at the two ends of each current bucket. The value is the widest gap that is certain.
    """
    known, histograms = baselines.histograms, current.histograms
    low, high, _, _ = histograms.buckets
    edges = np.arange(len(low)) + histograms.owners
    before, after = current.share_under[edges], current.share_under[edges + 1]

    # The reference's buckets under `first` are wholly below this bucket, and those from `last` on not below its top.
    first = known.find_edges(known.buckets.high, histograms, low, which)
    last = known.find_edges(known.buckets.low, histograms, high, which)
    share_under = baselines.share_under
    least_below_low, least_up_to_low = share_under[first], share_under[first + (baselines.high_over_edge[first] == low)]
    most_below_high, most_up_to_high = share_under[last], share_under[last + (baselines.low_over_edge[last] == high)]

    def widest(lead: Floats, lag: Floats) -> Floats:
        gaps = histograms.reduce(np.maximum, np.maximum(lead, lag)).clip(0, 1)
        return np.where(current.totals > 0, gaps, np.nan)

    certain = widest(after - most_up_to_high, least_below_low - before)
    possible = widest(after - least_up_to_low, most_below_high - before)
    margin = slack * (certain < possible)
    return Estimate(certain, (certain - margin).clip(0, 1), (possible + margin).clip(0, 1))
