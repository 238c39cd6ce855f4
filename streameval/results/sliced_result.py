"""What a sliced accumulator reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic

import pyarrow as pa

from streameval.inputs import settings
from streameval.results.disparity import Contrast, Disparities, Disparity
from streameval.results.parts import OnDemand, Parts
from streameval.results.readings import Measure
from streameval.results.record import Record, plain
from streameval.results.result import R, Result, finite_numbers
from streameval.results.survey import Survey


@dataclass(frozen=True, eq=False)
class Slice(Record, Generic[R]):
    """`key` maps each key column to its text, which is empty for a null."""

    key: Mapping[str, str]
    result: R

    def to_dict(self) -> dict[str, Any]:
        return {"key": dict(self.key), **plain(self.result)}


@dataclass(frozen=True, eq=False, repr=False)
class SlicedResult(Result, Generic[R]):
    """`overall` is the result without slicing, and `slices` are in order of their keys.

    A binary result also has `group_auc` and `group_auc_bounds`: the mean of the slices' AUCs that are defined, each
    weighted by its `n`. Everything is worked out when it is first asked for, from the rows as they were.
    """

    survey: Survey = field(repr=False)
    # The place of the one window that this result is about, if it is not about all time.
    window: int | None = field(default=None, repr=False)

    @cached_property
    def overall(self) -> R:
        overall: R = self.survey.whole if self.window is None else self.survey.windows.result(self.window)
        return overall

    @property
    def slices(self) -> Sequence[Slice[R]]:
        parts, places = self._all_parts, self._places
        return OnDemand(len(places), lambda at: Slice(parts.key(places[at]), parts.result(places[at])))

    @property
    def notes(self) -> tuple[str, ...]:
        overall: Any = self.overall
        notes: tuple[str, ...] = overall.notes
        if (mean := self.survey.about.group_mean) is None:
            return notes
        means, at = self.survey.group_means(by_window=self.window is not None), self.window or 0
        left_out = f"{means.left_out[at]:,} of {means.slices[at]:,} slices"
        note = f"group_{mean.name} leaves out {left_out}, which {mean.undefined_because}."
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

    def to_table(self) -> pa.Table:
        """A row for each slice, with its key and its result's numbers."""
        parts = slices_of(self)
        return self.survey.table(Parts(parts.readout, parts.keys, None))

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """The fields by name, safe for JSON: NaN and infinity become None, and tuples lists.

        With `flat`, only the finite numbers about all rows, under the names of `to_table` and of rules.
        """
        group = {name: getattr(self, name) for name in self._group_names()}
        if not flat:
            return plain({"overall": self.overall, "slices": self.slices, "notes": self.notes, **group})  # type: ignore[no-any-return]
        overall: Any = self.overall
        numbers = finite_numbers(overall)
        if group:
            (name, value), (bounds, (low, high)) = group.items()
            numbers |= {name: value, f"{bounds}_low": low, f"{bounds}_high": high} if value == value else {}
        return numbers

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("group_") or name not in self._group_names():
            # This raises the usual error, or again the one that a property raised.
            return object.__getattribute__(self, name)
        reading, at = self.survey.group_means(by_window=self.window is not None).reading, self.window or 0
        return tuple(float(end[at]) for end in reading.bounds) if name.endswith("_bounds") else float(reading.value[at])

    def __reduce__(self) -> tuple[Any, ...]:
        return SlicedResult, (self.survey, self.window)

    def __repr__(self) -> str:
        return f"SlicedResult(overall={self.overall!r}, slices=<{len(self._places):,} slices>)"

    def _disparity(self, contrast: Contrast, metric: str, min_rows: int) -> Disparity:
        slices = slices_of(self)
        reading = slices.readout.read(Measure.parse(metric))
        return Disparities(contrast, slices, reading, settings.whole(min_rows, "min_rows", 0)).at(0)

    def _group_names(self) -> list[str]:
        mean = self.survey.about.group_mean
        return [] if mean is None else [f"group_{mean.name}", f"group_{mean.name}_bounds"]

    @property
    def _all_parts(self) -> Parts[R]:
        """The windows of a result share their parts, so that sliding ones can be read out together."""
        return self.survey.parts(by_window=self.window is not None, by_slice=True)

    @cached_property
    def _places(self) -> range:
        windows = self._all_parts.windows
        if windows is None or self.window is None:
            return range(len(self._all_parts))
        return range(*windows.searchsorted([self.window, self.window + 1]))


def slices_of(result: SlicedResult[R]) -> Parts[R]:
    parts, places = result._all_parts, result._places
    return parts if result.window is None else parts.take(slice(places.start, places.stop))
