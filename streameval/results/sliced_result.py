"""What a sliced accumulator reports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, cast

import pyarrow as pa

from streameval.inputs import settings
from streameval.results.about import KindMetrics
from streameval.results.breakdown import Breakdown
from streameval.results.disparity import Contrast, Disparity
from streameval.results.estimate import Estimate, Interval, picked
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.members import metric_name
from streameval.results.on_demand import OnDemand
from streameval.results.record import Record, plain
from streameval.results.result import PlainResult, R, Result
from streameval.results.rules import Subject
from streameval.results.text import MetricName, Text


@dataclass(frozen=True, eq=False)
class Slice(Record, Generic[R]):
    """`key` maps each key column to its text, which is empty for a null."""

    key: Mapping[str, str]
    result: R

    def to_dict(self) -> dict[str, Any]:
        return {"key": dict(self.key), **plain(self.result)}


class InWindow(NamedTuple):
    """One window's place. The windows of a result share their `GroupBy.results`, so sliding ones are read together."""

    place: int
    wholes: Callable[[int], KindMetrics]
    slices: Callable[[int], KindMetrics]


@dataclass(frozen=True, eq=False, repr=False)
class SlicedResult(Result, Generic[R]):
    """`overall` is the result without slicing, and `slices` are in order of their keys.

    A binary result also has `group_auc` and `group_auc_bounds`: the mean of the slices' AUCs that are defined, each
    weighted by its `n`. Everything is worked out when it is first asked for, from the rows as they were.
    """

    snapshot: Snapshot = field(repr=False)
    # None if the result is about all time.
    window: InWindow | None = field(default=None, repr=False)

    @cached_property
    def overall(self) -> R:
        return cast(R, self.window.wholes(self.window.place) if self.window else self.snapshot.whole)

    @cached_property
    def slices(self) -> Sequence[Slice[R]]:
        groups, places = self._all_slices, self._places
        result = self.window.slices if self.window else groups.results()
        return OnDemand(len(places), lambda at: Slice(groups.key(places[at]), cast(R, result(places[at]))))

    @property
    def groups(self) -> GroupBy:
        """Its slices."""
        return self._all_slices.take(slice(self._places.start, self._places.stop)) if self.window else self._all_slices

    @property
    def group_auc(self) -> float:
        return self._group_auc.value

    @property
    def group_auc_bounds(self) -> Interval:
        return self._group_auc.bounds

    @property
    def notes(self) -> tuple[str, ...]:
        notes = self._overall.notes
        if self.snapshot.store.is_coarsened:
            notes += self.groups.budget_notes()
        if (mean := self.snapshot.about.group_mean) is None:
            return notes
        means, at = self.snapshot.group_means(by_window=bool(self.window)), self._place
        left_out = f"{means.left_out[at]:,} of {means.slices[at]:,} slices"
        note = Text("{} leaves out {}, which {}.", MetricName(f"group_{mean.name}"), left_out, mean.undefined_because)
        return (*notes, note) if means.left_out[at] else notes

    def gap(self, metric: str, *, min_rows: int = 1) -> Disparity:
        """The largest difference between two slices of at least `min_rows`, with those two.

        `metric` is named as in a rule: "auc", "recall@0.5". A slice where it is undefined is left out, with a note.
        """
        return self._disparity(Contrast.GAP, metric, min_rows)

    def ratio(self, metric: str, *, min_rows: int = 1) -> Disparity:
        """As `gap`, but the lowest value over the highest. It is NaN if a value is negative, or all are 0."""
        return self._disparity(Contrast.RATIO, metric, min_rows)

    def average(self, metric: str, *, min_rows: int = 1) -> Disparity:
        """As `gap`, but the plain mean, in which each slice counts once whatever its rows."""
        return self._disparity(Contrast.AVERAGE, metric, min_rows)

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        if flat or self.window:
            return super().to_dict(flat=flat)
        with self.groups.reading_ahead():
            return super().to_dict()

    def numbers(self) -> dict[str, float]:
        numbers = self._overall.numbers()
        if self.snapshot.about.group_mean:
            value, low, high, _ = self._group_auc
            numbers |= {"group_auc": value, "group_auc_bounds_low": low, "group_auc_bounds_high": high}
        return numbers

    def breakdown(self) -> Breakdown:
        return Breakdown(self._overall, is_sliced=True)

    def __reduce__(self) -> tuple[object, ...]:
        return sliced_result, (self.snapshot, self.window and self.window.place)

    def __repr__(self) -> str:
        return f"SlicedResult(overall={self.overall!r}, slices=<{len(self._places):,} slices>)"

    def _public_names(self) -> list[str]:
        means = ["group_auc", "group_auc_bounds"] if self.snapshot.about.group_mean else []
        return ["overall", "slices", "notes", *means]

    def _table(self, names: Sequence[str] | None) -> pa.Table:
        return self.groups.table(names, with_spans=False)

    def _disparity(self, contrast: Contrast, metric: str, min_rows: int) -> Disparity:
        subject = Subject(metric_name(metric), contrast=contrast)
        return subject.disparities(self.breakdown(), settings.whole(min_rows, "min_rows", 0)).at(0)

    @property
    def _overall(self) -> PlainResult:
        return cast(PlainResult, self.overall)

    @property
    def _group_auc(self) -> Estimate[float]:
        if self.snapshot.about.group_mean is None:
            raise AttributeError("only the slices of a binary result have a group_auc")
        return picked(self.snapshot.group_means(by_window=bool(self.window)).estimates, self._place)

    @property
    def _place(self) -> int:
        return self.window.place if self.window else 0

    @property
    def _all_slices(self) -> GroupBy:
        return self.snapshot.group_by(by_window=bool(self.window), by_slice=True)

    @cached_property
    def _places(self) -> range:
        """Of its slices among `_all_slices`."""
        return range(*self._all_slices.window_places.searchsorted([self._place, self._place + 1]))


def sliced_result(snapshot: Snapshot, window: int | None) -> SlicedResult[Any]:
    return SlicedResult(snapshot) if window is None else sliced_windows(snapshot)(window)


def sliced_windows(snapshot: Snapshot) -> Callable[[int], SlicedResult[Any]]:
    """Gives the result of the window at a place."""
    wholes, slices = snapshot.windows.results(), snapshot.group_by(by_window=True, by_slice=True).results()
    return lambda place: SlicedResult(snapshot, InWindow(place, wholes, slices))
