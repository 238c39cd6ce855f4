"""Scores held against a reference: how far they have moved, and what performance they suggest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Floats, Integers
from streameval.metrics.auc import KEEP_EVERY_SCORE
from streameval.metrics.binary.accumulator import BinaryKind
from streameval.metrics.drift.distances import Baselines, Distances, Distributions, distances
from streameval.metrics.drift.estimation import ASSUMPTION, Calibrations, Estimated, estimated, unknown_estimates
from streameval.metrics.meanings import DRIFT, explained
from streameval.metrics.scores import ScoreKind
from streameval.results.fields import MAX_LISTED_THRESHOLDS, About, Better, Field, Unit
from streameval.results.notes import Note
from streameval.results.record import Interval, PerResult, Record
from streameval.results.result import Metrics
from streameval.results.table import records_table
from streameval.state.histogram import Histograms
from streameval.state.kind import Kind, completed
from streameval.state.summaries import Summaries

# Two samples of one distribution give a PSI of about 9/n + 9/m, which is then near the usual first alarm at 0.1.
_FEW_ROWS = 200
_FEW_BINS = 5
# Bounds further apart than this get a note. It is a tenth of that first alarm.
_WIDE = 0.01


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
        return records_table(self, Bin(0, 0, 0, 0, (0, 0), 0))


class Bands(Bins):
    """Bins between edges that the user gave. One that is empty on both sides is left out."""


@dataclass(frozen=True, eq=False)
class DriftResult(Metrics, column_names={"bins": None}):
    """How far the current scores, `n` rows, are from those of a reference of `reference_n` rows.

    `psi` and `js` are over `bins`, which are the reference's tenths unless edges were given, and `ks` over all scores.
    They are exact when `exact` is true, and otherwise their ``_bounds`` certainly hold the exact values. `estimated`
    needs a reference with labels, and assumes that a score still means what it meant there.
    """

    reference_n: int
    exact: bool
    psi: float
    psi_bounds: Interval
    js: float
    js_bounds: Interval
    ks: float
    ks_bounds: Interval
    bins: Bins
    estimated: Estimated


def keeps_scores(kind: Kind[Any]) -> bool:
    return isinstance(kind, BinaryKind | ScoreKind)


def keeps_labels(kind: Kind[Any]) -> bool:
    return isinstance(kind, BinaryKind)


class Past(NamedTuple):
    """What drift needs of some parts of a reference."""

    rows: Any
    baselines: Baselines


def past_of(kind: Kind[Any], summaries: Summaries) -> Past:
    return Past(summaries.rows, Baselines(_oriented(kind, summaries, 1), summaries.rounded_rows))


def calibrations_of(kind: Kind[Any], summaries: Summaries) -> Calibrations:
    assert isinstance(kind, BinaryKind)
    return Calibrations(summaries.histograms, kind.scale)


def _oriented(kind: Kind[Any], summaries: Summaries, sign: int) -> Histograms:
    """The histograms of the user's scores times `sign`."""
    own_sign = kind.scale.sign if isinstance(kind, BinaryKind) else 1
    return summaries.histograms if own_sign == sign else summaries.histograms.mirrored()


class Drift:
    """The formulas and fields of drift, for the summaries of a kind that keeps scores."""

    def __init__(self, thresholds: Sequence[float], has_labels: bool, edges: Sequence[float] | None = None) -> None:
        self._thresholds = thresholds
        self._edges = None if edges is None else np.array(edges, np.float64)
        self.about = About("Drift of scores", explained(_fields(thresholds, has_labels), DRIFT), at_label="threshold")

    def read(
        self,
        kind: Kind[Any],
        summaries: Summaries,
        reference: tuple[Past, Integers],
        labelled: tuple[Calibrations, Integers] | None,
        confidence: float,
    ) -> DriftResult:
        """Each of the two references comes with the place in it of each summary's own."""
        past, which = reference
        current = Distributions(_oriented(kind, summaries, 1), summaries.rounded_rows)
        found = distances(past.baselines, which, current, self._edges)
        if labelled is None:
            estimates = unknown_estimates(len(summaries), self._thresholds)
        else:
            oriented = _oriented(kind, summaries, labelled[0].scale.sign)
            estimates = estimated(*labelled, oriented, summaries.rounded_rows, self._thresholds)
        reference_rows = past.rows[which]
        notes = [
            *_distance_notes(found, summaries.rows, reference_rows, has_own_bins=self._edges is None),
            *_estimate_notes(estimates, has_labels=labelled is not None),
        ]
        psi, js, ks = found.psi, found.js, found.ks
        return completed(
            DriftResult,
            self.about,
            summaries,
            confidence,
            notes,
            reference_n=reference_rows,
            exact=~((psi.low < psi.high) | (js.low < js.high) | (ks.low < ks.high)),
            psi=psi.value,
            psi_bounds=psi.bounds,
            js=js.value,
            js_bounds=js.bounds,
            ks=ks.value,
            ks_bounds=ks.bounds,
            bins=_BinColumns(past.baselines.cuts[which], self._edges, found),
            estimated=estimates,
        )


@dataclass(frozen=True, eq=False)
class _BinColumns(PerResult):
    # Each result's own, and those that the user gave in their place.
    cuts: Floats
    edges: Floats | None
    found: Distances

    def each(self) -> list[Bins]:
        """A bin between equal cuts is left out, and so is every bin of a result that lacks one side."""
        found = self.found
        outermost = np.full((len(self.cuts), 1), np.inf)
        cuts = self.cuts if self.edges is None else np.tile(self.edges, (len(self.cuts), 1))
        lows, highs = np.hstack([-outermost, cuts]), np.hstack([cuts, outermost])
        is_shown = ~np.isnan(found.psi_terms)
        if self.edges is not None:
            is_shown &= found.reference_shares + found.shares.high > 0
        is_shown[:, 1:] &= (lows < highs)[:, 1:]
        table = np.stack([lows, highs, found.reference_shares, *found.shares, found.psi_terms], axis=-1)
        return [
            (Bins if self.edges is None else Bands)(
                Bin(low, high, expected, share, (least, most), psi)
                for low, high, expected, share, least, most, psi in rows[shown].tolist()
            )
            for rows, shown in zip(table, is_shown, strict=True)
        ]


def _distance_notes(found: Distances, rows: Any, reference_rows: Any, has_own_bins: bool) -> Iterator[Note]:
    has_reference = reference_rows > 0
    yield Note(~has_reference, "psi, js and ks are undefined: the reference has no rows to hold these against.")
    yield Note(
        has_reference & (np.minimum(rows, reference_rows) < _FEW_ROWS),
        f"One side has fewer than {_FEW_ROWS} rows, so chance alone can make psi, js and ks large.",
    )
    yield Note(
        has_own_bins & has_reference & ((found.reference_shares > 0).sum(axis=1) < _FEW_BINS),
        f"The reference's scores repeat or crowd so much that they fill fewer than {_FEW_BINS} bins. "
        "psi and js cannot see a move inside a bin.",
    )
    widths = np.maximum(found.psi.high - found.psi.low, found.ks.high - found.ks.low)
    yield Note(
        widths > _WIDE, f"Many scores share a bucket, so the bounds are wide; on both sides, {KEEP_EVERY_SCORE}."
    )


def _estimate_notes(estimates: Any, has_labels: bool) -> Iterator[Note]:
    is_known = ~np.isnan(estimates.base_rate)
    lack = "the reference has no labelled rows for these" if has_labels else "it needs a reference with labels"
    yield Note(~is_known, f"estimated is undefined: {lack}.")
    # Even where it is undefined, since a report shows the notes of the whole beside the estimates of its parts.
    yield Note(np.full(len(is_known), has_labels), f"An estimate {ASSUMPTION}; only labels can show a change in that.")
    yield Note(
        is_known & np.isnan(estimates.auc),
        "estimated.auc is undefined: the reference has rows of only one class at these scores.",
    )
    for entry in estimates.confusion[:MAX_LISTED_THRESHOLDS]:
        for rate, side in ("precision", "positive"), ("npv", "negative"):
            cause = f"estimated.{rate}@{entry.threshold!r} is undefined: no row is predicted {side}."
            yield Note(is_known & np.isnan(getattr(entry, rate)), cause)


def _fields(thresholds: Sequence[float], has_labels: bool) -> Iterator[Field]:
    yield Field("psi", "PSI", better=Better.LOWER, headline=1, is_exported=True)
    yield Field("js", "Jensen-Shannon distance", better=Better.LOWER, headline=2, is_exported=True)
    yield Field("ks", "KS", better=Better.LOWER, headline=3, is_exported=True)
    yield Field("reference_n", unit=Unit.TOTAL, better=Better.NEITHER)
    estimate = partial(Field, remark=ASSUMPTION, is_exported=True)
    yield estimate("estimated.auc", headline=4 if has_labels else 0)
    yield estimate("estimated.base_rate")
    yield from (Field(f"estimated.{rate}") for rate in ("specificity", "npv", "f1", "balanced_accuracy"))
    for threshold in thresholds[:MAX_LISTED_THRESHOLDS]:
        for rate in "accuracy", "recall", "precision", "fpr", "neg_rate":
            better = Better.LOWER if rate == "fpr" else Better.HIGHER
            yield estimate(f"estimated.{rate}@{threshold!r}", better=better)
