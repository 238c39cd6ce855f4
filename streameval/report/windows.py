"""The table of time windows, and which of them are partial."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import singledispatch

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.arrays import Floats, Integers, Mask
from streameval.report.dates import window_text
from streameval.report.formatting import Heading, TableColumn, TextTable, amount, table_of
from streameval.report.headlines import FULL_TABLE, headline_columns
from streameval.report.parts import View
from streameval.results.group_by import Snapshot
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
    if any(marks := partial_marks(snapshot)[shown].tolist()):
        columns.append(TableColumn("", marks))
        remarks.append("The rows do not fill a partial window. That is probable at either end if they are few.")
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


def window_name(snapshot: Snapshot, window: int) -> str:
    return " ".join(filter(None, ["the", partial_marks(snapshot)[window], "window of", window_text(snapshot, window)]))


def partial_marks(snapshot: Snapshot) -> NDArray[np.str_]:
    """For each window: words that say that the rows do not fill it, or none.

    That is certain if it reaches beyond the first or the last pane. A state does not know where in a pane its rows lie,
    so otherwise there is only their number to go by.
    """
    store, sizes = snapshot.store, snapshot.windows.sizes
    assert snapshot.spans is not None
    assert store.timeline is not None
    (starts, ends), (first, last) = snapshot.spans.T, store.timeline.extent(store.pane_starts()) or (0, 0)
    marks = np.where(
        (starts < first) | (ends > last), "partial", np.where(_are_thin_ends(sizes), "probably partial", "")
    )
    # A monitor also lists the windows whose labels have not come.
    return np.where(sizes > 0, marks, "")


def _are_thin_ends(sizes: Floats) -> Mask:
    """Whether the first or the last window has clearly fewer rows than each of its nearest neighbours."""
    is_thin = np.zeros(len(sizes), np.bool_)
    if len(sizes) > 1:
        inner = sizes[1:-1] if len(sizes) > 2 else sizes.max(keepdims=True)
        usual = np.array([inner[:_NEIGHBOURS].min(), inner[-_NEIGHBOURS:].min()])
        is_thin[[0, -1]] = sizes[[0, -1]] < np.minimum(_THIN * usual, usual - 3 * np.sqrt(usual))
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
