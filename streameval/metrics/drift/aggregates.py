"""Holds each group's scores against those of its group in a reference."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats, Integers
from streameval.metrics.binary.accumulator import BinaryKind
from streameval.metrics.confusion import Confusion, rate_of
from streameval.metrics.drift.distances import Baselines, Distances, Distributions, distances
from streameval.metrics.drift.estimation import ASSUMPTION, Calibrations, Expected, expected, nothing_expected
from streameval.metrics.remedies import KEEP_EVERY_SCORE
from streameval.results.about import MAX_LISTED_THRESHOLDS
from streameval.results.aggregates import Aggregates, cached
from streameval.results.estimate import Estimates, exactly
from streameval.results.group_by import GroupBy
from streameval.results.notes import Note
from streameval.results.reference import Reference
from streameval.results.text import MetricName, Text
from streameval.state.histogram import Histograms
from streameval.state.kind import Kind
from streameval.state.summaries import Summaries

# Two samples of one distribution give a PSI of about 9/n + 9/m, which is then near the usual first alarm at 0.1.
_FEW_ROWS = 200
_FEW_BINS = 5
# Bounds further apart than this get a note. It is a tenth of that first alarm.
_WIDE = 0.01


class Past(NamedTuple):
    """What drift needs of some groups of a reference."""

    rows: NDArray[np.uint64]
    baselines: Baselines


def past_of(kind: Kind, summaries: Summaries) -> Past:
    return Past(summaries.rows, Baselines(_oriented(kind, summaries, 1), summaries.rounded_rows))


def _calibrations_of(kind: Kind, summaries: Summaries) -> Calibrations:
    assert isinstance(kind, BinaryKind)
    return Calibrations(summaries.histograms, kind.scale)


def _oriented(kind: Kind, summaries: Summaries, sign: int) -> Histograms:
    """The histograms of the user's scores times `sign`."""
    own_sign = kind.scale.sign if isinstance(kind, BinaryKind) else 1
    return summaries.histograms if own_sign == sign else summaries.histograms.mirrored()


class Against(NamedTuple):
    """What a drift's scores are held against."""

    reference: Reference
    # The reference whose labels give the estimates, and the thresholds of those.
    labelled: Reference | None
    thresholds: Sequence[float]
    # Of the bins, in place of the reference's tenths.
    edges: Floats | None


class Measured(NamedTuple):
    distances: Distances
    reference_rows: NDArray[np.uint64]
    # Between the bins, with a row for each group.
    cuts: Floats


class DriftAggregates(Aggregates):
    groups: GroupBy
    can_jackknife = False

    def __init__(self, groups: GroupBy, against: Against) -> None:
        super().__init__(groups)
        self.against = against

    @cached
    def current(self) -> Distributions:
        return Distributions(_oriented(self.groups.kind, self.summaries, 1), self.summaries.rounded_rows)

    @cached
    def past(self) -> tuple[Past, Integers]:
        """With the place in it of each group's reference."""
        return self.against.reference.derived(self.groups, past_of)

    def of_labelled_reference(self, name: str) -> Estimates:
        """A binary metric of each group's reference. NaN if that has no labels."""
        labelled = self.against.labelled
        return labelled.get(self.groups, name) if labelled else exactly(np.full(len(self), np.nan))

    @cached
    def measured(self) -> Measured:
        (past, which), edges = self.past, self.against.edges
        cuts = past.baselines.cuts[which] if edges is None else np.tile(edges, (len(self), 1))
        return Measured(distances(past.baselines, which, self.current, edges), past.rows[which], cuts)

    @cached
    def expected(self) -> Expected:
        labelled, thresholds = self.against.labelled, self.against.thresholds
        if labelled is None:
            return nothing_expected(len(self), thresholds)
        calibrations, which = labelled.derived(self.groups, _calibrations_of)
        oriented = _oriented(self.groups.kind, self.summaries, calibrations.scale.sign)
        return expected(calibrations, which, oriented, self.summaries.rounded_rows, thresholds)

    @property
    def further_buckets(self) -> Floats | float:
        reference, labelled = self.against.reference, self.against.labelled
        return reference.buckets(self.groups) + (labelled.buckets(self.groups) if labelled else 0)

    def own_notes(self) -> Iterator[Note]:
        found, reference_rows, _ = self.measured
        yield from _distance_notes(found, self.rows, reference_rows, has_own_bins=self.against.edges is None)
        yield from _estimate_notes(self.expected, has_labels=self.against.labelled is not None)


def _distance_notes(
    found: Distances, rows: NDArray[np.uint64], reference_rows: NDArray[np.uint64], has_own_bins: bool
) -> Iterator[Note]:
    has_reference = reference_rows > 0
    yield Note(~has_reference, "`psi`, `js` and `ks` are undefined: the reference has no rows to hold these against.")
    yield Note(
        has_reference & (np.minimum(rows, reference_rows) < _FEW_ROWS),
        f"One side has fewer than {_FEW_ROWS} rows, so chance alone can make `psi`, `js` and `ks` large.",
    )
    yield Note(
        has_own_bins & has_reference & ((found.reference_shares > 0).sum(axis=1) < _FEW_BINS),
        f"The reference's scores repeat or crowd so much that they fill fewer than {_FEW_BINS} bins. "
        "`psi` and `js` cannot see a move inside a bin.",
    )
    widths = np.maximum(found.psi.high - found.psi.low, found.ks.high - found.ks.low)
    yield Note(
        widths > _WIDE, Text("Many scores share a bucket, so the bounds are wide; on both sides, {}.", KEEP_EVERY_SCORE)
    )


def _estimate_notes(estimates: Expected, has_labels: bool) -> Iterator[Note]:
    is_known = ~np.isnan(estimates.base_rate.value)
    lack = "the reference has no labelled rows for these" if has_labels else "it needs a reference with labels"
    yield Note(~is_known, f"estimated is undefined: {lack}.")
    # Even where it is undefined, since a report shows the notes of the whole beside the estimates of its parts.
    yield Note(np.full(len(is_known), has_labels), f"An estimate {ASSUMPTION}; only labels can show a change in that.")
    yield Note(
        is_known & np.isnan(estimates.auc.value),
        "`estimated.auc` is undefined: the reference has rows of only one class at these scores.",
    )
    for threshold, cut in list(estimates.cuts.items())[:MAX_LISTED_THRESHOLDS]:
        for rate, side in (Confusion.precision, "positive"), (Confusion.npv, "negative"):
            name = MetricName(f"estimated.{rate.name}@{threshold!r}")
            cause = Text("{} is undefined: no row is predicted {}.", name, side)
            yield Note(is_known & np.isnan(rate_of(rate, cut.counts)), cause)
