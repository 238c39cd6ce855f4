"""The rows of one result, as a whole and by the windows and slices that it has. Names and rules are read here."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from streameval.inputs.arrays import Floats
from streameval.results.about import KindMetrics
from streameval.results.estimate import Estimates, exactly
from streameval.results.group_by import GroupBy


class Breakdown:
    """`overall` is the result of all its rows. They may be those of just one window, slice or label of a snapshot."""

    def __init__(self, overall: KindMetrics, *, is_windowed: bool = False, is_sliced: bool = False) -> None:
        self.overall = type(overall)(overall.aggregates.only(overall.row), 0)
        self.whole = cast(GroupBy, self.overall.aggregates.groups)
        self.snapshot = self.whole.snapshot
        self.is_windowed, self.is_sliced = is_windowed, is_sliced

    def group_by(self, by_window: bool, by_slice: bool) -> GroupBy:
        if not (by_window or by_slice):
            return self.whole
        if not self.whole.by_window:
            return self.snapshot.group_by(by_window=by_window, by_slice=by_slice)
        slices, [window] = self.snapshot.group_by(by_window=True, by_slice=True), self.whole.window_places
        return slices.take(slice(*slices.window_places.searchsorted([window, window + 1])))

    def get(self, groups: GroupBy, names: Sequence[str]) -> list[Estimates]:
        """As `GroupBy.get`, of groups that came from here."""
        return list(map(self._of_whole, names)) if groups is self.whole else groups.get(names)

    def sizes(self, groups: GroupBy) -> Floats:
        """What `min_rows` counts. One label of several has fewer rows than its group."""
        return (
            np.minimum(groups.sizes, self.overall.n + self.overall.unscored) if groups is self.whole else groups.sizes
        )

    def is_of_whole(self, name: str) -> bool:
        return self.is_windowed and name == "expired"

    def is_of_all_slices(self, name: str) -> bool:
        return self.is_sliced and self.snapshot.is_group_mean(name)

    def _of_whole(self, name: str) -> Estimates:
        if self.is_of_whole(name):
            return exactly(np.array([self.snapshot.store.expired]))
        if self.is_of_all_slices(name):
            return self.whole.get([name])[0]
        return self.overall.estimate(name).mapped(np.atleast_1d)
