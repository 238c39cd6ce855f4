"""The table of time windows."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import singledispatch

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.report.formatting import Heading, TableColumn, TextTable, amount, table_of
from streameval.report.headlines import FULL_TABLE, headline_columns
from streameval.report.parts import View
from streameval.results.text import Text
from streameval.results.windowed_result import WindowedResult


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
    which = "other" if len(first) else "earlier"
    footer = Text("{:,} {} windows are left out; {} gives them all.", left_out, which, FULL_TABLE)
    return table_of(*columns)._replace(
        title=f"Windows, in {snapshot.span(0)[0].tzinfo}",
        order="the newest first" if newest_first else "",
        align="<<",
        footer=footer if left_out else "",
        noun="window",
        section="windows",
    )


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
