"""The table of time windows, and which of them are partial."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import singledispatch

import numpy as np

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.report.dates import window_text
from streameval.report.formatting import Heading, TableColumn, TextTable, amount, table_of
from streameval.report.headlines import FULL_TABLE, headline_columns
from streameval.report.parts import View
from streameval.results.text import Text
from streameval.results.windowed_result import WindowedResult

# Seven neighbours hold a weekend, and a week that lacks one day has under nine tenths of their rows.
_NEIGHBOURS = 7
_THIN = 0.9


def window_table(result: WindowedResult[object], view: View, newest_first: bool = False) -> TextTable:
    """The windows with no prediction, and then the latest of the others. The result must have a window."""
    snapshot = result.snapshot
    is_unscored = snapshot.windows.has_no_prediction
    first = _latest(np.flatnonzero(is_unscored), view.top)
    shown = np.append(first, _latest(np.flatnonzero(~is_unscored), view.top - len(first)))
    shown = np.sort(shown)[::-1].copy() if newest_first else shown
    left_out = len(snapshot.windows) - len(shown)
    spans = list(map(snapshot.span, shown.tolist()))
    pattern = _time_pattern([moment for span in spans for moment in span])
    columns = [
        TableColumn("start", [f"{start:{pattern}}" for start, _ in spans]),
        TableColumn("end", [f"{end:{pattern}}" for _, end in spans]),
        *headline_columns(snapshot.windows.take(shown), view.sort_by, view.show),
        *further_columns(result, shown),
    ]
    remarks = []
    if (are_partial := partial_windows(result)[shown]).any():
        columns.append(TableColumn("", ["partial" if is_partial else "" for is_partial in are_partial]))
        remarks.append("The rows do not fill a partial window, going by their times or by how few they are.")
    if left_out:
        which = "other" if len(first) else "earlier"
        remarks.append(Text("{:,} {} windows are left out; {} gives them all.", left_out, which, FULL_TABLE))
    return table_of(*columns)._replace(
        title=f"Windows, in {snapshot.span(0)[0].tzinfo}",
        order="the newest first" if newest_first else "",
        align="<<",
        footer=Text.joined(" ", remarks),
        noun="window",
        section="windows",
    )


def window_name(result: WindowedResult[object], window: int) -> str:
    partial = "partial " if partial_windows(result)[window] else ""
    return f"the {partial}window of {window_text(result.snapshot, window)}"


@singledispatch
def partial_windows(result: WindowedResult[object]) -> Mask:
    """Those that reach beyond the first or the last pane. A state does not know where in a pane its rows lie."""
    snapshot, store = result.snapshot, result.snapshot.store
    assert snapshot.spans is not None
    assert store.timeline is not None
    (starts, ends), (first, last) = snapshot.spans.T, store.timeline.extent(store.pane_starts()) or (0, 0)
    are_partial: Mask = (starts < first) | (ends > last) | thin_ends(snapshot.windows.sizes)
    return are_partial


def thin_ends(sizes: Floats) -> Mask:
    """Whether the first or the last window has clearly fewer rows than each of its nearest neighbours."""
    is_thin = np.zeros(len(sizes), np.bool_)
    inner = sizes[1:-1] if len(sizes) > 2 else sizes.max(initial=0, keepdims=True)
    for end, neighbours in ((0, inner[:_NEIGHBOURS]), (-1, inner[-_NEIGHBOURS:])) if len(sizes) else ():
        is_thin[end] = sizes[end] < min(_THIN * neighbours.min(), neighbours.min() - 3 * np.sqrt(neighbours.min()))
    return is_thin


def _latest(places: Integers, count: int) -> Integers:
    return places[max(len(places) - count, 0) :]


@singledispatch
def further_columns(result: WindowedResult[object], shown: Integers) -> list[TableColumn]:
    """For the windows that are shown, where a result knows more of them than their metrics, as a monitor's does."""
    return []


def counts_table(counts: Mapping[str, int]) -> TextTable:
    """What became of a monitor's events."""
    header = [Heading(name, name.replace("_", " ").capitalize()) for name in counts]
    return TextTable([list(map(amount, counts.values()))], header, align="", caption="Events since the monitor began")


def _time_pattern(moments: Sequence[datetime]) -> str:
    """No finer than the times need, with the offset if that changes among them."""
    if not any(moment.hour or moment.minute or moment.second for moment in moments):
        return "%Y-%m-%d"
    offset = "%z" if len({moment.utcoffset() for moment in moments}) > 1 else ""
    return "%Y-%m-%d %H:%M" + (":%S" if any(moment.second for moment in moments) else "") + offset
