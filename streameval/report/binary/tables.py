"""The tables of a binary result."""

import math
from collections.abc import Iterator, Mapping, Sequence

from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.confusion import Confusion
from streameval.report.binary.short_thresholds import shortened
from streameval.report.figures import opening
from streameval.report.formatting import Table, Term, amount, bounded, rate, threshold
from streameval.report.parts import View

_MAX_MATRICES = 3
_COUNTS = ("tp", "fp", "fn", "tn")
_RATES = ("accuracy", "recall", "precision", "specificity", "f1", "mcc", "neg_rate")
_GAINS_TERMS = {
    "lift": Term("Lift", "lift", "How many times the base rate a tenth of the rows has."),
    "cumulative lift": Term("Lift so far", "cumulative_lift", "The lift of all rows down to this tenth."),
    "cumulative recall": Term("Caught so far", "cumulative_recall", "The share of positives down to this tenth.", True),
}


def own_tables(result: BinaryResult, view: View) -> Iterator[Table]:
    yield opening(result)
    entries = declared_entries(result)
    # A page has a matrix beside its slider.
    has_matrices = len(entries) <= _MAX_MATRICES and not view.is_page
    yield from (_matrix(entry, operator(result)) for entry in entries if has_matrices)
    if entries:
        counts = () if has_matrices else _COUNTS
        rows = [[threshold(entry.threshold), *_rates(entry, counts)] for entry in entries]
        yield Table(rows, ("threshold", *counts, *_RATES), noun="threshold")


def declared_entries(result: BinaryResult) -> Sequence[Confusion]:
    return () if result.lacks_threshold else result.confusion


def _found(result: BinaryResult, entry: Confusion) -> str:
    value = shortened(result.scores, entry.threshold)
    return threshold(value) if math.isfinite(value) else f"{'above' if value > 0 else 'below'} every finite score"


def operator(result: BinaryResult) -> str:
    """How a score that is predicted positive compares with the threshold."""
    scale = result.scores.scale
    return (">" if scale.sign > 0 else "<") + ("=" if scale.inclusive else "")


def goals(result: BinaryResult, found: Mapping[str, Confusion | None]) -> Table:
    unmet = ["none", *[""] * len(_RATES)]
    rows = [
        [goal, *(unmet if entry is None else [_found(result, entry), *_rates(entry, ())])]
        for goal, entry in found.items()
    ]
    header = "goal", f"score {operator(result)}", *_RATES
    return Table(rows, header, align="<<", caption="Thresholds that reach the goals", noun="goal")


def gains(result: BinaryResult) -> Table:
    rows = [
        (
            f"{group.share:.0%}",
            amount(group.threshold),
            amount(round(group.positives, 1)),
            rate(group.lift, 2),
            rate(group.cumulative_lift, 2),
            bounded(group.cumulative_recall, group.cumulative_recall_bounds)[0],
        )
        for group in result.gains_table()
    ]
    header = "top", "last score", "positives", "lift", "cumulative lift", "cumulative recall"
    return Table(rows, header, caption="Gains, by tenths of the rows", terms=_GAINS_TERMS)


def _matrix(entry: Confusion, symbol: str) -> Table:
    return Table(
        [
            ("actual negative", amount(entry.tn), amount(entry.fp)),
            ("actual positive", amount(entry.fn), amount(entry.tp)),
        ],
        (f"score {symbol} {threshold(entry.threshold)}", "predicted negative", "predicted positive"),
    )


def _rates(entry: Confusion, counts: Sequence[str]) -> list[str]:
    return [amount(getattr(entry, name)) for name in counts] + [rate(getattr(entry, name)) for name in _RATES]
