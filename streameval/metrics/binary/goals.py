"""Finds the threshold that meets a goal such as ``recall=0.8``, in any number of histograms at once.

Edge k of a histogram predicts its k lowest buckets negative.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.inputs.errors import InputError, quoted
from streameval.metrics.confusion import Confusion, rate_of
from streameval.state.histogram import Counts, Histograms

# For each rate that can be a goal, the count that keeps it under 1.
_AGAINST = {"recall": "fn", "precision": "fp", "fpr": "tn", "neg_rate": "predicted_positives"}


class Goal(NamedTuple):
    """An `fpr` of at most the value, or another rate of at least the value."""

    rate: str
    value: float

    @classmethod
    def parse(cls, text: str) -> Self:
        rate, _, number = (part.strip() for part in text.lower().partition("="))
        try:
            if rate in _AGAINST and 0 <= float(number) <= 1:
                return cls(rate, float(number))
        except ValueError:
            pass
        raise InputError(
            f"a goal is recall, precision, fpr or neg_rate and a share, as in recall=0.8, not {quoted(text)}"
        )

    def __str__(self) -> str:
        return f"{self.rate}={self.value:g}"

    def rates(self, counts: Counts) -> Floats:
        """A rate is 1 only where no row counts against it, however light that row is."""
        rates = rate_of(getattr(Confusion, self.rate), counts)
        return np.where(getattr(counts, _AGAINST[self.rate]) > 0, np.minimum(rates, math.nextafter(1, 0)), rates)

    def edges(self, histograms: Histograms, inclusive: bool) -> Integers:
        """For a goal of recall, the highest edge that meets it. For another, the highest of those with the most recall.

        It is -1 where no edge meets the goal, or no row is positive.
        """
        counts, firsts = Counts(*histograms.edge_counts.T), histograms.edge_offsets[:-1]
        is_met = self._is_met(counts) & has_threshold(histograms, inclusive) & (counts.tp + counts.fn > 0)
        if self.rate != "recall":
            # The buckets with positives are counted, because a light one may add nothing to a rounded `tp`.
            missed = np.cumsum(histograms.under_edges(histograms.buckets.positives) > 0)
            fewest = np.minimum.reduceat(np.where(is_met, missed, len(missed)), firsts)
            is_met &= missed == fewest.repeat(histograms.sizes + 1)
        edges: Integers = np.maximum.reduceat(np.where(is_met, _edge_numbers(histograms), -1), firsts)
        return edges

    def reach(self, histograms: Histograms, edges: Integers) -> tuple[Integers, Integers]:
        """The two edges between which the threshold would lie if every score had a bucket of its own."""
        low, high, _, positives = histograms.buckets
        last_included = histograms.buckets_at(edges[:, None])
        upper = np.maximum(edges + (last_included.low < last_included.high)[:, 0], 0)
        lower = np.maximum(edges, 0)
        if self.rate == "recall":
            return lower, upper
        # A threshold inside a lower bucket can at best take in one of its positives, or all, and none of its negatives.
        counts = Counts(*histograms.edge_counts.T)
        gained = np.nan_to_num(histograms.under_edges(positives))
        hopes = Counts(counts.tp + gained, counts.fp, counts.fn - gained, counts.tn)
        may_do = (histograms.under_edges(np.where(low < high, 1.0, 0.0)) > 0) & (gained > 0)
        may_do &= self._is_met(counts) | self._is_met(hopes)
        candidates = np.where(may_do, _edge_numbers(histograms) - 1, len(may_do))
        return np.minimum(lower, np.minimum.reduceat(candidates, histograms.edge_offsets[:-1])), upper

    def _is_met(self, counts: Counts) -> Mask:
        rates = self.rates(counts)
        return rates <= self.value if self.rate == "fpr" else rates >= self.value


def has_threshold(histograms: Histograms, inclusive: bool) -> Mask:
    """For each edge. No threshold leaves out a score of infinity, or takes in minus infinity when exclusive."""
    low, high, _, _ = histograms.buckets
    is_reached: Mask = (
        (histograms.under_edges(high) != math.inf) if inclusive else (histograms.over_edges(low) != -math.inf)
    )
    return is_reached


def _edge_numbers(histograms: Histograms) -> Integers:
    """Each edge's place in its own histogram."""
    return np.arange(histograms.edge_offsets[-1]) - histograms.edge_offsets[:-1].repeat(histograms.sizes + 1)
