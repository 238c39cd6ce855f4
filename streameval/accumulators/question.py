"""A question to a state: which rows, and in what groups. Its answer is another accumulator."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

import numpy as np

from streameval.accumulators.accumulator import Accumulator, layers_of, store_of
from streameval.accumulators.clustered import Clustered
from streameval.accumulators.sliced import Sliced
from streameval.accumulators.windowed import Windowed
from streameval.inputs import settings
from streameval.inputs.calendar import Calendar, Duration
from streameval.inputs.errors import InputError, listed, quoted
from streameval.inputs.keys import key_text
from streameval.kernel import NEVER, NO_TIME
from streameval.state.cell_filter import CellFilter
from streameval.state.store import Store


class Question:
    """The arguments of `streameval.query`, for one run over some states. These may differ in key columns and panes.

    Each method raises InputError if a state cannot answer it.
    """

    def __init__(self, by: object, where: object, start: object, end: object, window: str | None) -> None:
        if where is not None and not isinstance(where, Mapping):
            raise InputError(f"where maps key columns to values, as {{'country': 'BR'}} does, not {quoted(where)}")
        self.by = tuple(sorted({_column_name(name) for name in settings.several(() if by is None else by)}))
        self.where = {
            _column_name(name): frozenset(key_text(value, "where") for value in settings.several(values))
            for name, values in (where or {}).items()
        }
        # Those of the values that no answer so far has had a row of.
        self.unmet_values = {name: set(texts) for name, texts in self.where.items()}
        self.start, self.end = start, end
        self.window = None if window is None else Duration.parse(window, "window")
        # The span that `start` and `end` give, for each pane and time zone that has been met.
        self._spans: dict[tuple[Duration, tzinfo], tuple[int, int]] = {}

    def wanted(self, store: Store) -> CellFilter:
        """Needs only the store's settings, so it can choose the cells that are to be loaded."""
        timeline, has_edges = store.timeline, self.start is not None or self.end is not None
        if timeline is None and (has_edges or self.window):
            raise InputError(
                "the state holds no times, so it has no start, end or window; to keep them, score the rows with time "
                "and window (--time, --window)"
            )
        if timeline is None or not has_edges:
            return CellFilter(None, self.where)
        grid = timeline.calendar.pane, timeline.calendar.zone
        if grid not in self._spans:
            self._spans[grid] = timeline.span(self.start, self.end)
            if len(set(self._spans.values())) > 1:
                zones = sorted({str(zone) for _, zone in self._spans})
                raise InputError(f"the states are in the time zones {listed(zones)}, so a time needs its offset")
        return CellFilter(self._spans[grid], self.where)

    def answer(self, state: Accumulator[Any]) -> Accumulator[Any]:
        """A new accumulator. The state must have the wanted cells, and may have others."""
        store = store_of(state)
        wanted, answer = self.wanted(store), self._empty_answer(state)
        self._require_columns(store)
        _require_kept(store, wanted)
        with store.lock:
            cells = store.wanted_cells(wanted)
            into = store.chosen(cells, store_of(answer), self.by)
            for name, unmet in self.unmet_values.items():
                unmet.difference_update(store.distinct_keys(name, cells))
        if store.timeline and into.timeline:
            _require_whole_panes(into, store.timeline.calendar)
        if wanted.span is None and not wanted.keys:
            into.take_keyless_rows(store)
        return answer

    def _empty_answer(self, state: Accumulator[Any]) -> Accumulator[Any]:
        store, answer = store_of(state), layers_of(state)[-1].empty()
        if store.is_clustered:
            answer = Clustered(answer)
        if self.by:
            answer = Sliced(answer, max_slices=store.max_keys or 1)
        if self.window and store.timeline:
            answer = Windowed(answer, size=str(self.window), timezone=str(store.timeline.calendar.zone))
        return answer

    def _require_columns(self, store: Store) -> None:
        """A sliced state without rows has not yet learned its columns."""
        lacking = [name for name in (*self.by, *self.where) if name not in store.key_names]
        if lacking and (store.key_names or not store.is_keyed):
            held = f"its key columns are {listed(store.key_names)}" if store.is_keyed else "it has no key columns"
            raise InputError(
                f"the state is not sliced by {quoted(lacking[0])}: {held}. To ask by another, score the rows again "
                "with it in by (--by)"
            )


def _column_name(name: object) -> str:
    if not isinstance(name, str | int):
        raise InputError(f"a query takes the names of a state's key columns, not {quoted(name)}")
    return key_text(name)


def _require_kept(store: Store, wanted: CellFilter) -> None:
    if not (store.timeline and store.expired):
        return
    # A state that has lost its `keep` no longer knows its horizon.
    horizon = store.horizon if store.horizon > NEVER else int(store.pane_starts().min(initial=NO_TIME))
    if wanted.stored_span[0] < horizon:
        local = store.timeline.calendar.local
        kept = "for later times" if horizon == NO_TIME else f"from {local(horizon).isoformat()} on"
        raise InputError(
            f"keep has dropped {store.expired:,} of its rows, so the state is whole only {kept}; "
            "ask for no earlier time, with start (--from)"
        )


def _require_whole_panes(answer: Store, stored: Calendar) -> None:
    assert answer.timeline is not None
    windows = answer.timeline.calendar
    edges = windows.windows(answer.pane_starts()).ravel()
    if not np.array_equal(stored.floors(edges), edges):
        raise InputError(
            f"a window of {windows.size} is not made of whole panes: the state keeps its rows in panes of "
            f"{stored.pane}, in {stored.zone}, which cannot be divided"
        )
