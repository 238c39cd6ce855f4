"""The tables of a binary result."""

import math
from collections.abc import Iterator, Mapping, Sequence

from streameval.metrics.binary.goals import Goal
from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.confusion import Confusion
from streameval.report.binary.short_thresholds import shortened
from streameval.report.figures import opening
from streameval.report.formatting import Heading, TableColumn, TextTable, amount, figure, rate, table_of, threshold
from streameval.report.headlines import metric_column
from streameval.report.parts import View
from streameval.report.words import heading_of
from streameval.results.estimate import Estimate

_MAX_MATRICES = 3
_COUNTS = ("tp", "fp", "fn", "tn")
_RATES = ("accuracy", "recall", "precision", "specificity", "f1", "mcc", "neg_rate")
_LIFT = Heading("lift", "Lift", "lift", "How many times the base rate a tenth of the rows has.")
_LIFT_SO_FAR = Heading("cumulative lift", "Lift so far", "cumulative_lift", "The lift of all rows down to this tenth.")
_CAUGHT_SO_FAR = Heading(
    "cumulative recall", "Caught so far", "cumulative_recall", "The share of positives down to this tenth."
)


def own_tables(result: BinaryResult, view: View) -> Iterator[TextTable]:
    yield opening(result)
    entries = declared_entries(result)
    # A page has a matrix beside its slider.
    has_matrices = len(entries) <= _MAX_MATRICES and not view.is_page
    yield from (_matrix(entry, operator(result)) for entry in entries if has_matrices)
    if entries:
        yield table_of(
            TableColumn("threshold", [threshold(entry.threshold) for entry in entries]),
            *_columns(result, entries, _RATES if has_matrices else (*_COUNTS, *_RATES)),
        )._replace(noun="threshold")


def declared_entries(result: BinaryResult) -> Sequence[Confusion]:
    return () if result.lacks_threshold else result.confusion


def _found(result: BinaryResult, entry: Confusion | None) -> str:
    if entry is None:
        return "none"
    value = shortened(result.ranked_buckets, entry.threshold)
    return threshold(value) if math.isfinite(value) else f"{'above' if value > 0 else 'below'} every finite score"


def operator(result: BinaryResult) -> str:
    """How a score that is predicted positive compares with the threshold."""
    scale = result.ranked_buckets.scale
    return (">" if scale.sign > 0 else "<") + ("=" if scale.inclusive else "")


def goals(result: BinaryResult, found: Mapping[Goal, Confusion | None]) -> TextTable:
    return table_of(
        TableColumn("goal", list(map(str, found))),
        TableColumn(f"score {operator(result)}", [_found(result, entry) for entry in found.values()]),
        *_columns(result, list(found.values()), _RATES),
    )._replace(align="<<", caption="Thresholds that reach the goals", noun="goal")


def gains(result: BinaryResult) -> TextTable:
    rows = [
        (
            f"{group.share:.0%}",
            amount(group.threshold),
            amount(round(group.positives, 1)),
            rate(group.lift, 2),
            rate(group.cumulative_lift, 2),
            figure(Estimate(group.cumulative_recall, *group.cumulative_recall_bounds), Confusion.recall),
        )
        for group in result.gains_table()
    ]
    header = "top", "last score", heading_of(result.about, "positives"), _LIFT, _LIFT_SO_FAR, _CAUGHT_SO_FAR
    return TextTable(rows, header, caption="Gains, by tenths of the rows")


def _matrix(entry: Confusion, symbol: str) -> TextTable:
    return TextTable(
        [
            ("actual negative", amount(entry.tn), amount(entry.fp)),
            ("actual positive", amount(entry.fn), amount(entry.tp)),
        ],
        (f"score {symbol} {threshold(entry.threshold)}", "predicted negative", "predicted positive"),
    )


def _columns(result: BinaryResult, entries: Sequence[Confusion | None], names: Sequence[str]) -> list[TableColumn]:
    return [
        metric_column(result.about, name, (None if it is None else getattr(it, name) for it in entries))
        for name in names
    ]
