"""What a windowed accumulator reports."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, cast

import pyarrow as pa

from streameval.results.breakdown import Breakdown
from streameval.results.group_by import Snapshot
from streameval.results.on_demand import OnDemand
from streameval.results.record import Record, plain
from streameval.results.result import PlainResult, R, Result
from streameval.results.sliced_result import SlicedResult, sliced_windows


@dataclass(frozen=True, eq=False)
class Window(Record, Generic[R]):
    """The rows from `start` up to, and not including, `end`."""

    start: datetime
    end: datetime
    result: R

    def to_dict(self) -> dict[str, Any]:
        return {"start": self.start.isoformat(), "end": self.end.isoformat(), **plain(self.result)}


@dataclass(frozen=True, eq=False, repr=False)
class WindowedResult(Result, Generic[R]):
    """`overall` covers the panes that are kept, and `expired` counts the rows of the others.

    `windows` has every window that holds a row and has lost no pane, in order of time. Everything is worked out when
    it is first asked for, from the rows as they were.
    """

    snapshot: Snapshot = field(repr=False)
    # The setting, for the note on expired rows.
    keep: str | None = field(repr=False)

    @cached_property
    def overall(self) -> R:
        return cast(R, SlicedResult(self.snapshot) if self.snapshot.is_sliced else self.snapshot.whole)

    @cached_property
    def windows(self) -> Sequence[Window[R]]:
        snapshot, result = self.snapshot, window_results(self.snapshot)
        return OnDemand(len(snapshot.windows), lambda at: Window(*snapshot.span(at), cast(R, result(at))))

    @property
    def expired(self) -> int:
        return self.snapshot.store.expired

    @property
    def notes(self) -> tuple[str, ...]:
        notes = self._overall.notes
        if self.snapshot.store.is_coarsened and not self.snapshot.is_sliced:
            notes += self.snapshot.windows.budget_notes()
        expiry = f"{self.expired:,} rows are older than keep={self.keep} and count in no metric."
        return (*notes, expiry) if self.expired else notes

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        with ExitStack() as stack:
            for by_slice in () if flat else {False, self.snapshot.is_sliced}:
                stack.enter_context(self.snapshot.group_by(by_window=True, by_slice=by_slice).reading_ahead())
            return super().to_dict(flat=flat)

    def numbers(self) -> dict[str, float]:
        return {**self._overall.numbers(), "expired": self.expired}

    def breakdown(self) -> Breakdown:
        return Breakdown(whole_of(self), is_windowed=True, is_sliced=self.snapshot.is_sliced)

    def __getstate__(self) -> dict[str, object]:
        """Without what has been worked out."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        windows = f"<{len(self.snapshot.windows):,} windows>"
        return f"{type(self).__name__}(overall={self.overall!r}, windows={windows}, expired={self.expired})"

    def _public_names(self) -> list[str]:
        return ["overall", "windows", "expired", "notes"]

    def _table(self, names: Sequence[str] | None) -> pa.Table:
        return self.snapshot.group_by(by_window=True, by_slice=self.snapshot.is_sliced).table(names)

    @property
    def _overall(self) -> Result:
        return cast(Result, self.overall)


def window_results(snapshot: Snapshot) -> Callable[[int], Record]:
    """Gives the result of the window at a place."""
    return sliced_windows(snapshot) if snapshot.is_sliced else snapshot.windows.results()


def whole_of(result: Result) -> PlainResult:
    """The result of all rows, without slices or windows."""
    return whole_of(result.overall) if isinstance(result, SlicedResult | WindowedResult) else cast(PlainResult, result)
