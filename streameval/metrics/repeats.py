"""Finds a score that many rows share while the others are spread finely, as a model's fallback score is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.errors import quoted
from streameval.inputs.labels import Label
from streameval.results.arithmetic import ratio
from streameval.results.notes import Note
from streameval.results.text import Text
from streameval.state.histogram import Histograms

_NOTABLE_SHARE = 0.05
# Scores are fine-grained if this many differ. Fewer will do where there are few rows for each, but not the fewest.
_MANY_SCORES, _FEWEST_SCORES = 500, 100
_FEW_ROWS_EACH = 3

_REPEATED = (
    "{:.1%} of the rows{} share the score {!r}{}, which may be a fallback. They cannot be ranked among themselves."
)


class Repeats(NamedTuple):
    """For each histogram, its most repeated score. The share is 0 unless that is worth a note."""

    score: Floats
    share: Floats

    @classmethod
    def of(cls, histograms: Histograms, rows: NDArray[np.uint64], is_weighted: Mask) -> "Repeats":
        """The last two have a value for each histogram."""
        scores, shares = np.zeros((2, len(histograms)))
        buckets, sizes, masses = histograms.buckets, histograms.sizes, histograms.masses
        totals, has_mixed = masses.total, masses.heaviest_mixed > 0
        if not (((sizes >= _FEWEST_SCORES) | has_mixed) & (masses.heaviest > _NOTABLE_SHARE * totals)).any():
            return cls(scores, shares)

        heavy = np.flatnonzero(buckets.weights > np.repeat(_NOTABLE_SHARE * totals, sizes))
        tied, owners = histograms.tied.buckets, histograms.owners[heavy]
        share = ratio(tied.weights[heavy], totals[owners])
        # A bucket of one class may be a single heavy row.
        is_mixed = buckets.low[heavy] < buckets.high[heavy]
        is_repeated = is_mixed | ~is_weighted[owners] | (np.minimum(tied.negatives, tied.positives)[heavy] > 0)
        rows_each = rows[owners] * (1 - share) / sizes[owners]
        is_fine = sizes[owners] >= np.where(rows_each <= _FEW_ROWS_EACH, _FEWEST_SCORES, _MANY_SCORES)
        is_fine |= has_mixed[owners]
        np.maximum.at(shares, owners, share * (is_repeated & is_fine & (share > _NOTABLE_SHARE)))
        is_heaviest = share == shares[owners]
        scores[owners[is_heaviest]] = tied.low[heavy[is_heaviest]]
        return cls(scores, shares)

    def note(self, is_weighted: Mask, labels: Sequence[Label] = ()) -> Note:
        """With `labels`, each group has a histogram for each, and the note is about the one with the largest share."""
        scores, shares = (column.reshape(len(is_weighted), max(len(labels), 1)) for column in self)
        groups, places = np.arange(len(shares)), shares.argmax(axis=1)

        def words(share: float, score: float, place: int, by_weight: bool) -> Text:
            whose = f" for {quoted(labels[place])}" if labels else ""
            return Text(_REPEATED, share, ", by weight," if by_weight else "", score, whose)

        share = shares[groups, places]
        return Note(share > 0, words, (share, scores[groups, places], places, is_weighted))
