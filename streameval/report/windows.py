"""The table of time windows."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from streameval.grouping.windowed_result import Window
from streameval.report.formatting import Table, amount, percent
from streameval.report.slices import View, summary_columns


def unsliced(result: Any) -> Any:
    return getattr(result, "overall", result)


def window_table(windows: Sequence[Window[Any]], view: View) -> Table:
    """The latest windows, of which there must be one."""
    shown = windows[max(len(windows) - view.top, 0) :]
    columns, edges = summary_columns(unsliced(windows[0].result)), [x for w in shown for x in (w.start, w.end)]
    pattern = _time_pattern(edges)
    rows = [
        [f"{window.start:{pattern}}", f"{window.end:{pattern}}", *(c.cell(unsliced(window.result)) for c in columns)]
        for window in shown
    ]
    header = ["start", "end", *(column.name for column in columns)]
    if hasattr(windows[0], "coverage"):
        header += ["labelled", ""]
        for row, window in zip(rows, shown, strict=True):
            row += _progress(window)
    earlier = len(windows) - len(shown)
    footer = f"{earlier:,} earlier windows are left out; --output or to_table() gives them all." if earlier else ""
    return Table(rows, header, f"Windows, in {windows[0].start.tzinfo}", "<<", footer)


def counts_table(counts: Mapping[str, int]) -> Table:
    """What became of a monitor's events."""
    return Table([list(map(amount, counts.values()))], list(counts), align="")


def _progress(window: Any) -> list[str]:
    return [percent(100 * window.coverage), "provisional" if window.provisional else ""]


def _time_pattern(moments: Sequence[datetime]) -> str:
    """No finer than the times need, with the offset if that changes among them."""
    if not any(moment.hour or moment.minute or moment.second for moment in moments):
        return "%Y-%m-%d"
    offset = "%z" if len({moment.utcoffset() for moment in moments}) > 1 else ""
    return "%Y-%m-%d %H:%M" + (":%S" if any(moment.second for moment in moments) else "") + offset
