"""Finds the threshold that meets a goal such as ``recall=0.8``, in any number of histograms at once.

Edge k of a histogram predicts its k lowest buckets negative. Rounding decides whether a rate meets a goal that it
equals to the last digit, but goals of 0 and 1 are strict: ``recall=1`` takes in every positive row, however light.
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

    def reach(self, histograms: Histograms, edges: Integers) -> "Reach":
        """Where the threshold would lie if every score had a bucket of its own."""
        buckets, tied, firsts = histograms.buckets, histograms.tied, histograms.offsets[:-1]
        is_mixed, places = buckets.low < buckets.high, np.arange(len(buckets.low))
        without_tie, with_tie = best_inside(histograms)

        def tie_above(edges: Integers, where: Mask) -> Floats:
            """In the bucket just above each edge, if `where` holds for that bucket."""
            is_inside = (edges >= 0) & (edges < histograms.sizes)
            found = np.zeros((2, len(edges)))
            found[:, is_inside] = (tied.table[:, 2:].T * where)[:, (firsts + edges)[is_inside]]
            return found

        last = histograms.buckets_at(edges[:, None])
        lower, upper = np.maximum(edges, 0), np.maximum(edges + (last.low < last.high)[:, 0], 0)
        if self.rate == "recall":
            return Reach(
                lower, upper, np.zeros((2, len(edges))), tie_above(edges, is_mixed & ~self._is_met(without_tie))
            )

        # A threshold inside a lower bucket takes in one of its positives at least, and all of them at best.
        above = Counts(*histograms.edge_counts[places + histograms.owners + 1].T)
        may_take_tie = self._is_met(with_tie) | self._is_met(above.moved(*tied.buckets[2:]))
        may_do = is_mixed & (buckets.positives > 0) & (self._is_met(above) | self._is_met(without_tie) | may_take_tie)
        lowest = lower.copy()
        np.minimum.at(lowest, histograms.owners[may_do], (places - firsts[histograms.owners])[may_do])
        left_out = tie_above(np.where(lowest < lower, lowest, -1), ~may_take_tie)
        # No threshold with the most recall leaves out a positive that the edge takes in.
        return Reach(lowest, upper, left_out, tie_above(edges, is_mixed & (tied.buckets.positives > 0)))

    def _is_met(self, counts: Counts) -> Mask:
        rates = self.rates(counts)
        return rates <= self.value if self.rate == "fpr" else rates >= self.value


class Reach(NamedTuple):
    """Two edges between which a threshold lies. The others have a row of negatives, and one of positives."""

    lower: Integers
    upper: Integers
    # The tie just above the lower edge, if the threshold certainly leaves it out.
    left_out: Floats
    # The tie just under the upper edge, if the threshold certainly takes it in.
    taken_in: Floats


def best_inside(histograms: Histograms) -> tuple[Counts, Counts]:
    """The best counts that a threshold inside each bucket can have, if it leaves out the bucket's tie, and if not.

    Of the other rows, it takes in all the positives and none of the negatives.
    """
    edges = np.arange(len(histograms.table)) + histograms.owners
    under, above = (Counts(*histograms.edge_counts[at].T) for at in (edges, edges + 1))
    best, tie = under._replace(fp=above.fp, tn=above.tn), histograms.tied.buckets
    return best.moved(0.0, -tie.positives), best.moved(tie.negatives, 0.0)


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
