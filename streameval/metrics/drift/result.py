"""Scores held against a reference: how far they have moved, and what performance they suggest."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval.inputs.arrays import Mask
from streameval.metrics.confusion import listed_rates
from streameval.metrics.drift.aggregates import DriftAggregates
from streameval.metrics.drift.estimation import Estimated
from streameval.results.about import About
from streameval.results.estimate import Estimates, Interval
from streameval.results.members import Detail, Nested
from streameval.results.metric import (
    Better,
    Unit,
    bounds,
    flag,
    metric,
)
from streameval.results.record import Record
from streameval.results.result import PlainResult
from streameval.results.table import records_table


@dataclass(frozen=True, eq=False)
class Bin(Record):
    """The scores above `low`, up to and including `high`. The first bin includes minus infinity too.
    If the bins are `Bands`, each includes `low` instead, and not `high`.

    `reference` and `current` are each side's share of its weight, before any floor. `psi` is this bin's term.
    """

    low: float
    high: float
    reference: float
    current: float
    current_bounds: Interval
    psi: float


class Bins(tuple[Bin, ...]):
    def to_table(self) -> pa.Table:
        """A row for each bin."""
        return records_table(Bin, self)


class Bands(Bins):
    """Bins between edges that the user gave. One that is empty on both sides is left out."""


def _bins(agg: DriftAggregates, row: int) -> Bins:
    """A bin between equal cuts is left out, and so is every bin of a result that lacks one side."""
    found, _, cuts = agg.measured
    lows, highs = np.append(-np.inf, cuts[row]), np.append(cuts[row], np.inf)
    reference, psi, (share, least, most, _) = (
        found.reference_shares[row],
        found.psi_terms[row],
        found.shares.mapped(lambda x: x[row]),
    )
    is_shown = ~np.isnan(psi)
    if agg.against.edges is not None:
        is_shown &= reference + most > 0
    is_shown[1:] &= (lows < highs)[1:]
    rows = np.column_stack([lows, highs, reference, share, least, most, psi])[is_shown].tolist()
    bins = (Bin(low, high, old, new, (lowest, highest), term) for low, high, old, new, lowest, highest, term in rows)
    return Bins(bins) if agg.against.edges is None else Bands(bins)


def _is_exact(agg: DriftAggregates) -> Mask:
    found = agg.measured.distances
    return ~np.asarray(np.any([it.low < it.high for it in (found.psi, found.js, found.ks)], axis=0))


class DriftResult(PlainResult):
    """How far the current scores, `n` rows, are from those of a reference of `reference_n` rows.

    `psi` and `js` are over `bins`, which are the reference's tenths unless edges were given, and `ks` over all scores.
    They are exact when `exact` is true, and otherwise their ``_bounds`` certainly hold the exact values. `estimated`
    needs a reference with labels, and assumes that a score still means what it meant there.
    """

    aggregates: DriftAggregates

    @metric("Reference rows", unit=Unit.TOTAL, better=Better.NEITHER)
    @staticmethod
    def reference_n(agg: DriftAggregates) -> NDArray[np.uint64]:
        """The rows that the scores are held against."""
        return agg.measured.reference_rows

    exact = flag(_is_exact)

    @metric("PSI", better=Better.LOWER)
    @staticmethod
    def psi(agg: DriftAggregates) -> Estimates:
        """How far the scores have shifted; by custom, 0.1 is a small shift and 0.25 a large one."""
        return agg.measured.distances.psi

    psi_bounds = bounds(psi)

    @metric("Jensen-Shannon distance", better=Better.LOWER)
    @staticmethod
    def js(agg: DriftAggregates) -> Estimates:
        """How different the two sets of scores are; 0 is alike."""
        return agg.measured.distances.js

    js_bounds = bounds(js)

    @metric("KS", better=Better.LOWER)
    @staticmethod
    def ks(agg: DriftAggregates) -> Estimates:
        """The widest gap between the two sets' shares of rows below any score; 0 is alike."""
        return agg.measured.distances.ks

    ks_bounds = bounds(ks)

    @metric("Mean score", unit=Unit.DATA, better=Better.NEITHER)
    @staticmethod
    def mean_score(agg: DriftAggregates) -> Estimates:
        """The average of the current scores."""
        return agg.current.means

    mean_score_bounds = bounds(mean_score)

    @metric("Reference's mean score", unit=Unit.DATA, better=Better.NEITHER)
    @staticmethod
    def reference_mean_score(agg: DriftAggregates) -> Estimates:
        """The average of the scores that they are held against."""
        past, which = agg.past
        return past.baselines.means.mapped(lambda means: means[which])

    reference_mean_score_bounds = bounds(reference_mean_score)

    @metric("Reference's AUC")
    @staticmethod
    def reference_auc(agg: DriftAggregates) -> Estimates:
        """The AUC that the reference's labels give."""
        return agg.of_labelled_reference("auc")

    reference_auc_bounds = bounds(reference_auc)
    bins = Detail(_bins)
    estimated = Nested(Estimated, lambda agg: agg.expected)

    def _about(self) -> About:
        against, distances = self.aggregates.against, ["psi", "js", "ks"]
        moves = ["mean_score", "estimated.auc"] if against.labelled else ["mean_score"]
        estimates = [f"estimated.{name}" for name in ("auc", "base_rate", *listed_rates(against.thresholds))]
        return About(
            "Drift of scores",
            figures=[*distances, *moves],
            headlines=["psi", *moves, "js", "ks"],
            references={"mean_score": "reference_mean_score", "estimated.auc": "reference_auc"},
            exported=[*distances, *estimates],
            at_label="threshold",
        )
