"""What some states hold, and so what can be asked of them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from streameval.accumulators.accumulator import Accumulator, description_of, layers_of, store_of
from streameval.inputs.errors import listed
from streameval.inputs.key_columns import text_order
from streameval.state.cell_filter import ALL_CELLS


class Contents:
    """Raises MergeError if the states differ in kind or settings. They may differ in key columns and panes."""

    def __init__(self, states: Iterable[Accumulator[Any]]) -> None:
        self.states = self.rows = self.skipped = self.expired = 0
        self.is_clustered = False
        # For each key column that all the states have, the texts that occur in it.
        self._values: dict[str, set[str]] | None = None
        self.panes: set[str] = set()
        self.timezones: set[str] = set()
        self._edges: list[datetime] = []
        self._plain: Accumulator[Any] | None = None
        for state in states:
            self._add(state)

    @property
    def description(self) -> dict[str, Any]:
        """The kind and its settings."""
        assert self._plain is not None
        return description_of(self._plain)

    @property
    def values(self) -> dict[str, list[str]]:
        """By key column, in the order of slices."""
        return {name: sorted(texts, key=text_order) for name, texts in (self._values or {}).items()}

    @property
    def span(self) -> tuple[str, str] | None:
        """From the start of the first pane to the end of the last, in ISO 8601."""
        return (min(self._edges).isoformat(), max(self._edges).isoformat()) if self._edges else None

    def summary(self, columns: Iterable[str]) -> str:
        """For a message, with the values of these key columns."""
        times = " from {} up to {}".format(*self.span) if self.span else ""
        values = self.values
        keys = "".join(f"; {name} is one of {listed(values[name])}" for name in columns if name in values)
        return f"the states hold {self.rows + self.skipped:,} rows{times}{keys}"

    def _add(self, state: Accumulator[Any]) -> None:
        store, plain = store_of(state), layers_of(state)[-1].empty()
        self._plain = plain if self._plain is None else self._plain.merge(plain)
        self.states += 1
        self.is_clustered |= store.is_clustered
        with store.lock:
            self.rows += store.rows_used
            self.expired += store.expired
            self.skipped += store.rows_seen - store.rows_used - store.expired
            cells, starts = store.wanted_cells(ALL_CELLS), store.pane_starts()
            # A sliced state without rows has not yet learned its columns.
            if store.key_names or not store.is_keyed:
                self._add_values({name: set(store.distinct_keys(name, cells)) for name in store.key_names})
        if store.timeline:
            calendar = store.timeline.calendar
            self.panes.add(str(calendar.pane))
            self.timezones.add(str(calendar.zone))
            self._edges += map(calendar.local, store.timeline.extent(starts) or ())

    def _add_values(self, own: dict[str, set[str]]) -> None:
        known = own if self._values is None else self._values
        self._values = {name: texts for name, texts in known.items() if name in own}
        for name, texts in self._values.items():
            texts |= own[name]
