"""What is shown of a drift."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from streameval.inputs.spelling import band_text
from streameval.metrics.drift.estimation import ASSUMPTION
from streameval.metrics.drift.result import Bands, Bins, DriftResult
from streameval.report.drawing import (
    BESIDE_NAMES,
    BLUE,
    BOUNDS,
    GREY,
    NothingToDrawError,
    heading,
    legend_below,
    name_rows,
    percent_ticks,
)
from streameval.report.drift.slices import SMALL_SHIFT, findings, moves_in_words, one_sided_table
from streameval.report.figures import opening
from streameval.report.formatting import (
    Heading,
    TableColumn,
    TextTable,
    amount,
    figure,
    number,
    share,
    table_of,
    threshold,
)
from streameval.report.headlines import bounded_column, reference_column
from streameval.report.names import short
from streameval.report.parts import KindReport, View
from streameval.report.slice_order import slice_order
from streameval.report.slice_summary import slice_names
from streameval.report.slices import band_cell
from streameval.report.summary import over_the_rows, with_numbers
from streameval.report.words import capitalised, for_a_page
from streameval.results.estimate import WIDE, Estimate
from streameval.results.members import metric_name
from streameval.results.sliced_result import SlicedResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATES = ("accuracy", "recall", "precision", "specificity", "f1", "neg_rate")
_OWN_BINS = "the reference's bins"
# Of a cut. Seventeen tell any two floats apart.
_DIGITS = range(4, 18)
# By custom, a PSI of this much is a large shift.
_LARGE_SHIFT = 0.25
# A bin's share of the rows is shown as any share is.
_SHARE = DriftResult.skipped_share


def _tables(result: DriftResult, view: View) -> Iterator[TextTable]:
    figures = opening(result)
    yield figures._replace(
        rows=[*figures.rows, (Heading("Reference rows", "Reference rows"), amount(result.reference_n), "")]
    )
    if result.bins:
        yield _bin_table(result.bins)
    if not math.isnan(result.estimated.base_rate):
        yield from _estimates(result)


def _bin_table(bins: Bins) -> TextTable:
    return table_of(
        TableColumn("score", _bin_names(bins)),
        TableColumn("reference", [share(entry.reference) for entry in bins]),
        TableColumn("current", [figure(Estimate(entry.current, *entry.current_bounds), _SHARE) for entry in bins]),
        TableColumn(Heading("psi", "Part of the PSI"), [number(entry.psi, ".4f") for entry in bins]),
    )._replace(title="Share of rows in each bin", noun="bin")


def _estimates(result: DriftResult) -> Iterator[TextTable]:
    def columns(attribute: str, entries: Sequence[object], places: Sequence[str]) -> list[TableColumn]:
        of_reference = result.aggregates.of_labelled_reference
        earlier = (of_reference(attribute + at).value[result.row] for at in places)
        metric, values = result.about.metric(f"estimated.{attribute}"), map(attrgetter(attribute), entries)
        return [
            bounded_column(result.about, attribute, entries, "estimated."),
            reference_column(earlier, values, metric),
        ]

    entries = result.estimated.confusion
    yield table_of(
        *(column for name in ("auc", "base_rate") for column in columns(name, [result.estimated], [""]))
    )._replace(title=f"Estimated; this {ASSUMPTION}", align="")
    places = [f"@{entry.threshold!r}" for entry in entries]
    yield table_of(
        TableColumn("threshold", [threshold(entry.threshold) for entry in entries]),
        *(column for name in _RATES for column in columns(name, entries, places)),
    )._replace(title="Estimated rates, on the same assumption")


def _sentences(result: DriftResult) -> list[str]:
    if math.isnan(result.psi):
        return [over_the_rows(result, "the scores cannot be held against the reference")]
    # Bounds that reach across a customary limit allow two readings.
    extent = " or ".join(dict.fromkeys(map(_extent, result.psi_bounds)))
    custom = f"where by custom {SMALL_SHIFT} is a small shift and {_LARGE_SHIFT} a large one"
    finding = f"the scores taken together have shifted {extent} from the reference: the PSI is {{psi}}, {custom}"
    sentences = [over_the_rows(result, with_numbers(finding, result))]
    if moves := moves_in_words(result):
        sentences.append(f"{capitalised(moves)}.")
    return sentences


def _extent(psi: float) -> str:
    return "little" if psi < SMALL_SHIFT else "somewhat" if psi < _LARGE_SHIFT else "far"


def _bin_names(bins: Bins) -> list[str]:
    """With as few digits as tell the cuts apart. A bin between two neighbouring floats holds a single score."""
    if isinstance(bins, Bands):
        return [for_a_page(band_cell(band_text(entry.low, entry.high, "left"))) for entry in bins]
    cuts = [entry.high for entry in bins[:-1]]
    just_under = {low: high for low, high in pairwise(cuts) if math.nextafter(low, math.inf) == high}
    named = {just_under.get(cut, cut) for cut in cuts}
    spellings = ({cut: for_a_page(number(cut, f".{digits}g")) for cut in named} for digits in _DIGITS)
    texts = next(texts for texts in spellings if len(set(texts.values())) == len(texts))

    def name(cut: float) -> str:
        if cut in just_under:
            return f"under {texts[just_under[cut]]}"
        return f"{'exactly' if cut in just_under.values() else 'up to'} {texts[cut]}"

    return [*map(name, cuts), f"over {texts[cuts[-1]]}" if cuts else "any"]


def _bins(ax: Axes, result: DriftResult) -> None:
    if not result.bins:
        raise NothingToDrawError("One side has no rows.")
    rows = np.arange(len(result.bins))
    ax.barh(rows - 0.2, [entry.reference for entry in result.bins], 0.4, color=GREY, label="reference")
    ax.barh(rows + 0.2, [entry.current for entry in result.bins], 0.4, color=BLUE, label="current")
    low, high = np.transpose([entry.current_bounds for entry in result.bins])
    if (high - low > WIDE).any():
        ax.hlines(rows + 0.2, low, high, linewidth=4, **{**BOUNDS, "alpha": 0.7})
    name_rows(ax, _bin_names(result.bins))
    ax.set(title=f"Scores in {'each band' if isinstance(result.bins, Bands) else _OWN_BINS}", xlabel="Share of rows")
    ax.xaxis.set_major_formatter(percent_ticks())
    ax.locator_params(axis="x", nbins=5)
    ax.grid(visible=False, axis="y")
    legend_below(ax)


def _worst_bins(ax: Axes, result: SlicedResult[DriftResult], metric: str | None = None, min_rows: int = 0) -> None:
    ranked = slice_order(result.groups, metric and metric_name(metric), min_rows)
    places = ranked.standouts.places if ranked.standouts and len(ranked.standouts.places) else ranked.places
    if not len(places):
        raise NothingToDrawError("There is no slice to show.")
    _bins(ax, result.slices[places[0]].result)
    [name] = slice_names(result.groups, places[:1])
    heading(ax, "Scores of the worst slice", short(name, 2 * BESIDE_NAMES), width=BESIDE_NAMES)


REPORT = KindReport(
    _tables,
    {"bins": _bins},
    sentences=_sentences,
    slice_tables=one_sided_table,
    slice_plots={"worst_bins": _worst_bins},
    slice_findings=findings,
)
