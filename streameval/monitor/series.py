"""One of a monitor's windowed accumulators, with what of it has changed since the last commit."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streameval.accumulators.accumulator import cells_of, with_cells
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs.arrays import Integers
from streameval.inputs.key_columns import ClusterColumn, KeyColumns
from streameval.inputs.places import SECOND, Times
from streameval.kernel import NEVER
from streameval.monitor.changes import Changes
from streameval.storage.pane_states import HeldTimeline, released

# After any time that a row can have.
FOREVER = -NEVER


class Series:
    """`model` gives the settings. `stored` holds the rows of the last commit, and may have had another `keep`."""

    def __init__(self, model: Windowed[Any], stored: Windowed[Any] | None = None) -> None:
        self.timeline = timeline_of(model)
        self.cells = cells_of(model.empty() if stored is None else stored)
        self._held = HeldTimeline(self.timeline, self.cells.store.horizon, FOREVER)
        self.cells.timeline = self._held
        # It may hold panes beyond its `keep`, so only a `copy` of it may leave the monitor.
        self.accumulator = with_cells(model, self.cells)
        self.changes = Changes(self.cells)

    @property
    def horizon(self) -> int:
        """The start of the oldest pane that is kept, and not just held."""
        return max(self.cells.store.horizon, self.timeline.horizon(self.cells.store.newest))

    def add(self, arguments: Mapping[str, Any], micros: Integers) -> None:
        """Rows whose times are known to be valid, from the arguments of ``update``."""
        none = np.zeros(len(micros), np.bool_)
        inputs = [arguments[name] for name in self.cells.kind.inputs]
        keys = None if self.cells.max_keys is None else KeyColumns(arguments["by"])
        clusters = ClusterColumn(arguments["cluster"]) if self.cells.is_clustered else None
        self.cells.update(inputs, arguments.get("weight"), keys, Times(micros, none, none, str), clusters)
        self.changes.touch(self.timeline.panes_of(micros // SECOND))

    def hold_from(self, start: int) -> None:
        """Keep the panes from this time on whatever `keep` says, and drop those that were held before it."""
        self._held.earliest = self.cells.store.horizon
        self._held.latest = start
        self.cells.expire()

    def spans(self, panes: Iterable[int], *, with_held: bool = False) -> Integers:
        """The start and end of each window that holds one of these panes and has lost none, in order of time."""
        horizon = self.cells.store.horizon if with_held else self.horizon
        return self.timeline.spans(np.array(sorted(panes), np.int64), horizon)

    def copy(self) -> Windowed[Any]:
        return released(self.accumulator.copy())
