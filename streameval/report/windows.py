"""The table of time windows."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import singledispatch
from typing import Any

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.report.formatting import Table, Term, amount, percent
from streameval.report.headlines import Column, headline_columns, table_of
from streameval.report.parts import View
from streameval.results.windowed_result import WindowedResult

_PREDICTIONS = Term("Predictions", "predictions", "The predictions that were read, with or without a label.")
_LABELLED = Term("Labelled", "coverage", "The share of the predictions for which a label has come.")
_STATUS = Term("Status", "provisional", "A provisional window still waits for labels, so its numbers may move.")


def window_table(result: WindowedResult[Any], view: View) -> Table:
    """The windows with no prediction, and then the latest of the others. The result must have a window."""
    snapshot = result.snapshot
    is_unscored = snapshot.windows.has_no_prediction
    first = _latest(np.flatnonzero(is_unscored), view.top)
    shown = np.append(first, _latest(np.flatnonzero(~is_unscored), view.top - len(first)))
    left_out = len(snapshot.windows) - len(shown)
    spans = list(map(snapshot.span, shown.tolist()))
    pattern = _time_pattern([moment for span in spans for moment in span])
    columns = [
        Column("start", [f"{start:{pattern}}" for start, _ in spans]),
        Column("end", [f"{end:{pattern}}" for _, end in spans]),
        *headline_columns(snapshot, snapshot.windows.take(shown), view.sort_by, view.show),
        *further_columns(result, shown),
    ]
    which = "other" if len(first) else "earlier"
    footer = f"{left_out:,} {which} windows are left out; --output or to_table() gives them all."
    return table_of(
        columns,
        title=f"Windows, in {snapshot.span(0)[0].tzinfo}",
        align="<<",
        footer=footer if left_out else "",
        noun="window",
        section="windows",
    )


def _latest(places: Integers, count: int) -> Integers:
    return places[max(len(places) - count, 0) :]


@singledispatch
def further_columns(result: WindowedResult[Any], shown: Integers) -> list[Column]:
    """For the windows that are shown, where a result knows more of them than their metrics, as a monitor's does."""
    return []


def counts_table(counts: Mapping[str, int]) -> Table:
    """What became of a monitor's events."""
    terms = {name: Term(name.replace("_", " ").capitalize()) for name in counts}
    values = list(map(amount, counts.values()))
    return Table([values], list(counts), align="", caption="Events since the monitor began", terms=terms)


def progress_columns(windows: Sequence[Any]) -> list[Column]:
    """How far the labels of a monitor's windows have come."""
    return [
        Column("predictions", [amount(window.predictions) for window in windows], _PREDICTIONS),
        Column("labelled", [percent(100 * window.coverage) for window in windows], _LABELLED),
        Column("", ["provisional" if window.provisional else "" for window in windows], _STATUS),
    ]


def _time_pattern(moments: Sequence[datetime]) -> str:
    """No finer than the times need, with the offset if that changes among them."""
    if not any(moment.hour or moment.minute or moment.second for moment in moments):
        return "%Y-%m-%d"
    offset = "%z" if len({moment.utcoffset() for moment in moments}) > 1 else ""
    return "%Y-%m-%d %H:%M" + (":%S" if any(moment.second for moment in moments) else "") + offset
