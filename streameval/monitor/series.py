"""One of a monitor's windowed accumulators, with what of it has changed since the last commit."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streameval.accumulators.accumulator import store_of, with_store
from streameval.accumulators.windowed import Windowed, timeline_of
from streameval.inputs.arrays import Integers
from streameval.inputs.calendar import SECOND
from streameval.inputs.errors import RowError
from streameval.inputs.key_columns import ClusterColumn, KeyColumns
from streameval.inputs.times import Times
from streameval.kernel import NEVER
from streameval.monitor.changes import Changes
from streameval.monitor.screen import admitted
from streameval.storage.pane_states import HeldTimeline, released

# After any time that a row can have.
FOREVER = -NEVER


class Series:
    """`model` gives the settings. `stored` has the last commit's rows, perhaps with another `keep` or budget."""

    def __init__(self, model: Windowed[Any], stored: Windowed[Any] | None = None) -> None:
        self.timeline = timeline_of(model)
        self.store = store_of(model.empty() if stored is None else stored)
        self._held = HeldTimeline(self.timeline, self.store.horizon, FOREVER)
        self.store.timeline = self._held
        self.store.set_bucket_budget(store_of(model).bucket_budget)
        # It may hold panes beyond its `keep`, so only a `copy` of it may leave the monitor.
        self.accumulator = with_store(model, self.store)
        self.changes = Changes(self.store)

    @property
    def horizon(self) -> int:
        """The start of the oldest pane that is kept, and not just held."""
        return max(self.store.horizon, self.timeline.horizon(self.store.newest))

    def add(self, arguments: Mapping[str, Any], micros: Integers) -> list[RowError]:
        """Adds rows whose times are valid, from the arguments of ``update``, or else returns the bad ones."""
        store = self.store
        batch = store.prepare([arguments[name] for name in store.kind.inputs], arguments.get("weight"))
        _, bad_rows = admitted(store.kind, store.labels, batch)
        if not bad_rows:
            none = np.zeros(len(micros), np.bool_)
            keys = KeyColumns(arguments["by"]) if store.is_keyed else None
            clusters = ClusterColumn(arguments["cluster"]) if store.is_clustered else None
            store.add(batch, keys, Times(micros, none, none, str), clusters)
            self.changes.touch(self.timeline.panes_of(micros // SECOND))
        return bad_rows

    def hold_from(self, start: int) -> None:
        """Keep the panes from this time on whatever `keep` says, and drop those that were held before it."""
        self._held.earliest = self.store.horizon
        self._held.latest = start
        self.store.expire()

    def spans(self, panes: Iterable[int], *, with_held: bool = False) -> Integers:
        """The start and end of each window that holds one of these panes and has lost none, in order of time."""
        horizon = self.store.horizon if with_held else self.horizon
        return self.timeline.spans(np.array(sorted(panes), np.int64), horizon)

    def copy(self) -> Windowed[Any]:
        return released(self.accumulator.copy())
