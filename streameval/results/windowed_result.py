"""What a windowed accumulator reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Generic

import pyarrow as pa

from streameval.results.parts import OnDemand
from streameval.results.record import Record, plain
from streameval.results.result import R, Result
from streameval.results.sliced_result import SlicedResult
from streameval.results.survey import Survey


@dataclass(frozen=True, eq=False)
class Window(Record, Generic[R]):
    """The rows from `start` up to, and not including, `end`."""

    start: datetime
    end: datetime
    result: R

    def to_dict(self) -> dict[str, Any]:
        return {"start": self.start.isoformat(), "end": self.end.isoformat(), **plain(self.result)}


@dataclass(frozen=True, eq=False, repr=False)
class WindowedResult(Result, Generic[R], names=("overall", "windows", "expired", "notes")):
    """`overall` covers the panes that are kept, and `expired` counts the rows of the others.

    `windows` has every window that holds a row and has lost no pane, in order of time. Everything is worked out when
    it is first asked for, from the rows as they were.
    """

    survey: Survey = field(repr=False)
    # The setting, for the note on expired rows.
    keep: str | None = field(repr=False)

    @cached_property
    def overall(self) -> R:
        overall: Any = SlicedResult(self.survey) if self.survey.is_sliced else self.survey.whole
        return overall  # type: ignore[no-any-return]

    @property
    def windows(self) -> Sequence[Window[R]]:
        return OnDemand(len(self.survey.windows), lambda at: window_at(self.survey, at))

    @property
    def expired(self) -> int:
        return self.survey.cells.expired

    @property
    def notes(self) -> tuple[str, ...]:
        overall: Any = self.overall
        expiry = f"{self.expired:,} rows are older than keep={self.keep} and count in no metric."
        return (*overall.notes, expiry) if self.expired else tuple(overall.notes)

    def to_table(self) -> pa.Table:
        """A row for each window, or for each slice of each window."""
        return self.survey.table(self.survey.parts(by_window=True, by_slice=self.survey.is_sliced))

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """The fields by name, safe for JSON: NaN and infinity become None, and tuples lists.

        With `flat`, only the finite numbers about all rows, under the names of `to_table` and of rules.
        """
        overall: Any = self.overall
        return {**overall.to_dict(flat=True), "expired": self.expired} if flat else super().to_dict()

    def __repr__(self) -> str:
        windows = f"<{len(self.survey.windows):,} windows>"
        return f"{type(self).__name__}(overall={self.overall!r}, windows={windows}, expired={self.expired})"


def window_at(survey: Survey, at: int) -> Window[Any]:
    return Window(*survey.span(at), SlicedResult(survey, at) if survey.is_sliced else survey.windows.result(at))


def whole_of(result: Any) -> Any:
    """The result of all rows, without slices or windows."""
    return whole_of(result.overall) if isinstance(result, SlicedResult | WindowedResult) else result
