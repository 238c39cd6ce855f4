"""What a windowed accumulator reports."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic

import pyarrow as pa

from streameval.core.accumulator import R
from streameval.core.result import Record, Result
from streameval.grouping.sliced import SlicedResult
from streameval.grouping.table import arrow_table


@dataclass(frozen=True, eq=False)
class Window(Record, Generic[R]):
    """The rows from `start` up to, and not including, `end`."""

    start: datetime
    end: datetime
    result: R

    def to_dict(self) -> dict[str, Any]:
        return {"start": self.start.isoformat(), "end": self.end.isoformat(), **self.result.to_dict()}


@dataclass(frozen=True, eq=False)
class WindowedResult(Result, Generic[R]):
    """`overall` covers the panes that are kept, and `expired` counts the rows of the others.

    `windows` has every window that holds a row and has lost no pane, in order of time.
    """

    overall: R
    windows: tuple[Window[R], ...]
    expired: int
    notes: tuple[str, ...]

    def to_table(self) -> pa.Table:
        """A row for each window, or for each slice of each window."""
        rows: list[tuple[dict[str, Any], Record]] = []
        for window in self.windows:
            span = {"start": window.start, "end": window.end}
            if isinstance(window.result, SlicedResult):
                for part in window.result.slices:
                    key = {f"key.{name}" if name in span else name: text for name, text in part.key.items()}
                    rows.append(({**span, **key}, part.result))
            else:
                rows.append((span, window.result))
        return arrow_table(rows, getattr(self.overall, "overall", self.overall))
