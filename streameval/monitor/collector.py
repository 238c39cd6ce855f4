"""Answers Prometheus's scrapes at once, however busy the monitor is."""

import re
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, wait
from copy import copy
from typing import Any

from streameval.inputs.errors import InputError, StateError, quoted
from streameval.monitor.monitor_state import MonitorState
from streameval.monitor.prometheus import Families, families_of
from streameval.monitor.scrape import take_scrape

# A scrape waits this long for fresh numbers from a running monitor, and then takes the last that were worked out.
_PATIENCE_SECONDS = 0.05
_OWN_LABELS = re.compile("window|rule|threshold|q|at|by_.*|__.*")


class MonitorCollector:
    def __init__(self, monitor_state: MonitorState, max_slices: int, labels: Mapping[str, str]) -> None:
        for name, value in labels.items():
            if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", str(name)) or _OWN_LABELS.fullmatch(name):
                raise InputError(f"{quoted(name)} cannot name a constant label: it is invalid, or a series has it")
            if not isinstance(value, str):
                raise InputError(f"the label {name} must be text, not {quoted(value)}")
        self._monitor_state = monitor_state
        self._max_slices = max_slices
        self._labels = dict(labels)
        self._lock = threading.Lock()
        self._refreshing: Future[None] | None = None
        self._last: Iterable[Any] = ()

    def describe(self) -> list[Any]:
        """A registry refuses two collectors that describe one name, although their labels tell them apart."""
        return [] if self._labels else list(self._live())

    def collect(self) -> list[Any]:
        """A closed monitor must not fail the scrape, which may carry a whole service's metrics."""
        if self._monitor_state.is_running:
            wait([refreshing := self._refresh()], _PATIENCE_SECONDS)
            if refreshing.done():
                refreshing.result()
        else:
            self._work_out()
        return [*self._live(), *(self._last if self._monitor_state.is_open else ())]

    def __add__(self, other: "MonitorCollector | Collectors") -> "Collectors":
        return Collectors(self, other)

    def _live(self) -> Families:
        """These need no lock, so they stay true even while the monitor is stuck."""
        families, monitor_state = Families(self._labels), self._monitor_state
        families.add("up", "1 until the monitor is closed.", monitor_state.is_open)
        if monitor_state.is_open:
            families.add("silence_seconds", "Since a prediction was read.", monitor_state.health.silence)
            families.add(
                "rejected_ratio", "The share of recent lines that were bad.", monitor_state.health.rejected_share
            )
        return families

    def _refresh(self) -> Future[None]:
        """Scrapes that overlap share one refresh."""

        def work(outcome: Future[None]) -> None:
            try:
                self._work_out()
            except BaseException as error:
                self._last = ()
                outcome.set_exception(error)
            else:
                outcome.set_result(None)

        with self._lock:
            if self._refreshing is None or self._refreshing.done():
                self._refreshing = Future()
                threading.Thread(target=work, args=[self._refreshing], name="streameval-scrape", daemon=True).start()
            return self._refreshing

    def _work_out(self) -> None:
        try:
            self._last = families_of(take_scrape(self._monitor_state), self._max_slices, self._labels)
        except StateError:
            self._last = ()


class Collectors:
    """Several collectors as one, which heads each metric only once, as strict readers of the format demand."""

    def __init__(self, *parts: "MonitorCollector | Collectors") -> None:
        self._parts = parts

    def __add__(self, other: "MonitorCollector | Collectors") -> "Collectors":
        return Collectors(self, other)

    def collect(self) -> list[Any]:
        families: dict[str, Any] = {}
        for family in (family for part in self._parts for family in part.collect()):
            if family.name in families:
                families[family.name].samples = families[family.name].samples + family.samples
            else:
                families[family.name] = copy(family)
        return list(families.values())
