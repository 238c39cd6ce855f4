"""A monitor as Prometheus metrics. A scrape is answered at once, however busy the monitor is."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.arrays import Floats, Integers, to_arrow, unwrap
from streameval.inputs.calendar import SECOND
from streameval.inputs.errors import InputError, StateError, StreamevalError, quoted
from streameval.kernel import NEVER
from streameval.monitor.health import counts_of
from streameval.monitor.monitor_state import MonitorState
from streameval.monitor.outlook import Outlook, drift_name
from streameval.monitor.rules import Source
from streameval.monitor.schedule import Labelling
from streameval.monitor.series import Series
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.metric import Unit

try:
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
except ImportError as error:
    raise StreamevalError('Prometheus metrics need the monitor extra: pip install ".[monitor]" in a clone') from error

_COUNTERS = {
    "predictions": "Predictions read, without repeats and bad lines.",
    "labels": "Labels read, without repeats and bad lines.",
    "matched": "Predictions that got a label.",
    "timed_out": "Predictions whose label did not come in time.",
    "timed_out_labels": "Labels whose prediction did not come in time.",
    "late_labels": "Labels that came after their prediction's time-out.",
    "duplicates": "Repeated events that agreed with the first.",
    "conflicts": "Repeated events that differed.",
    "rejected": "Bad lines.",
    "unlabelled": "Predictions that came without a label, in a log that holds its own.",
}
_INTERVAL_ENDS = ("bounds_low", "bounds_high", "ci_low", "ci_high")
# Prometheus keeps these last words of a name for counters, histograms and summaries.
_RESERVED_WORDS = ("sum", "count", "bucket", "total")
_MAX_LABEL_LENGTH = 200
_OWN_LABELS = re.compile("window|rule|threshold|q|at|by_.*|__.*")
# A scrape waits this long for fresh numbers from a running monitor, and then takes the last that were worked out.
_PATIENCE_SECONDS = 0.05


class Families:
    """Every series that is added gets the `constant` labels too."""

    def __init__(self, constant: Mapping[str, str]) -> None:
        self._constant = constant
        self._by_name: dict[str, Any] = {}

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._by_name.values())

    def add(
        self, name: str, meaning: str, value: Any, labels: Mapping[str, str] = {}, family: Any = GaugeMetricFamily
    ) -> None:
        """An undefined value, which is None or NaN, has no sample."""
        if value is None or value != value:
            return
        labels = {**self._constant, **labels}
        if name not in self._by_name:
            self._by_name[name] = family(f"streameval_{name}", meaning, labels=list(labels))
        self._by_name[name].add_metric(list(labels.values()), float(value))


class MonitorCollector:
    def __init__(self, state: MonitorState, max_slices: int, labels: Mapping[str, str]) -> None:
        for name, value in labels.items():
            if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", str(name)) or _OWN_LABELS.fullmatch(name):
                raise InputError(f"{quoted(name)} cannot name a constant label: it is invalid, or a series has it")
            if not isinstance(value, str):
                raise InputError(f"the label {name} must be text, not {quoted(value)}")
        self._state, self._max_slices, self._labels = state, max_slices, dict(labels)
        # Python waits for its thread at exit, where a daemon's would be cut off inside the kernel.
        self._worker = ThreadPoolExecutor(1, "streameval-scrape")
        self._lock = threading.Lock()
        self._refreshing: Future[None] | None = None
        self._last: Iterable[Any] = ()

    def describe(self) -> list[Any]:
        """A registry refuses two collectors that describe one name, although their labels tell them apart."""
        return [] if self._labels else list(self._live())

    def collect(self) -> list[Any]:
        """A closed monitor must not fail the scrape, which may carry a whole service's metrics."""
        if self._state.is_running:
            with self._lock:
                # Scrapes that overlap share one refresh.
                if self._refreshing is None or self._refreshing.done():
                    self._refreshing = self._worker.submit(self._refresh)
                refreshing = self._refreshing
            if wait([refreshing], _PATIENCE_SECONDS).done:
                refreshing.result()
        else:
            self._refresh()
        return [*self._live(), *(self._last if self._state.is_open else ())]

    def __add__(self, other: "MonitorCollector | Collectors") -> "Collectors":
        return Collectors(self, other)

    def _live(self) -> Families:
        """These need no lock, so they stay true even while the monitor is stuck."""
        families, health = Families(self._labels), self._state.health
        families.add("up", "1 until the monitor is closed.", self._state.is_open)
        if self._state.is_open:
            families.add("silence_seconds", "Since a prediction was read.", health.silence)
            rejected = health.signal("rejected_share").value
            families.add("rejected_ratio", "The share of recent lines that were bad.", rejected)
        return families

    def _refresh(self) -> None:
        families = Families(self._labels)
        try:
            with suppress(StateError):
                self._fill(families)
        finally:
            self._last = families

    def _fill(self, families: Families) -> None:
        """The windows are loaded under the monitor's lock, and their numbers are worked out after it."""
        state, scorer = self._state, self._state.scorer
        labelled, scored = [], []
        with state.reading():
            _add_counts(families, state)
            for name, outlook in () if scorer.plan.is_of_scores else _newest(state, scorer.metrics, Source.CHANGE):
                _ = outlook.metrics, outlook.reference
                labelled.append((name, outlook, state.alerts.schedule.labelling(outlook.spans)[0]))
            for name, outlook in _newest(state, scorer.scores, Source.DRIFT) if scorer.scores else ():
                _ = outlook.scores, outlook.drift
                scored.append((name, outlook))
        for name, outlook, labelling in labelled:
            _Window(families, {"window": name}, self._max_slices).add_metrics(outlook, labelling)
        for name, outlook in scored:
            _Window(families, {"window": name}, self._max_slices).add_scores(outlook)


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


def _add_counts(families: Families, state: MonitorState) -> None:
    add, scorer = families.add, state.scorer
    counts, expired = counts_of(scorer.counts), scorer.metrics.rows_before(scorer.kept_from(scorer.metrics))
    for name, meaning in _COUNTERS.items():
        add(name, meaning, getattr(counts, name), family=CounterMetricFamily)
    add("expired", "Rows whose pane is no longer kept.", expired, family=CounterMetricFamily)
    add("waiting_predictions", "Predictions that wait for a label.", counts.waiting)
    add("waiting_labels", "Labels that wait for a prediction.", counts.waiting_labels)
    if scorer.clock.now != NEVER:
        add("newest_event_timestamp_seconds", "The time that the predictions have reached.", scorer.clock.now / SECOND)
    if state.plan.receivers:
        add("undelivered_alerts", "Alerts that a receiver has not taken yet.", state.outbox.undelivered())
    for rule in state.alerts.rules:
        firing = len(state.alerts.firing(rule))
        add(
            "alert_firing",
            "Slices, or 1 for the whole, whose last verdict is true.",
            firing,
            {"rule": rule.written.text},
        )


def _newest(state: MonitorState, series: Series, source: Source) -> Iterator[tuple[str, Outlook]]:
    """The "latest" window is the newest with rows in this series, and the "complete" one the newest fit to judge."""
    scorer, schedule = state.scorer, state.alerts.schedule
    pane = series.last_pane(schedule.reach)
    candidates: dict[str, Integers] = {
        "latest": schedule.spans([] if pane is None else [pane])[-1:],
        "complete": schedule.latest_fit(needs_labels=series is scorer.metrics, count=1),
    }
    for name, spans in candidates.items():
        if len(spans):
            yield name, state.alerts.as_judged(state.plan.judging.outlook(scorer, spans), source)


class _Gauge(NamedTuple):
    """How one column of a table of results is exported."""

    column: str
    metric: str
    labels: Mapping[str, str] = {}
    is_percent: bool = False


class _Window(NamedTuple):
    """Adds the series of one window."""

    families: Families
    labels: dict[str, str]
    max_slices: int

    def add_metrics(self, outlook: Outlook, progress: Labelling) -> None:
        add, snapshot = self.families.add, outlook.metrics
        self._add_span("window", snapshot)
        add("window_provisional", "1 while the window's time-out has not passed.", progress.provisional, self.labels)
        add("label_coverage_ratio", "The share of its predictions with a label.", progress.coverage, self.labels)
        self._add_snapshot(snapshot, str)
        if outlook.reference is not None:
            self._add_changes(outlook)

    def add_scores(self, outlook: Outlook) -> None:
        assert outlook.scores is not None
        self._add_span("scores_window", outlook.scores)
        self._add_snapshot(outlook.scores, "scores.{}".format)
        if outlook.drift is not None:
            self._add_snapshot(outlook.drift, drift_name)

    def _add_span(self, prefix: str, snapshot: Snapshot) -> None:
        for edge, moment in zip(("start", "end"), snapshot.span(0), strict=True):
            self.families.add(
                f"{prefix}_{edge}_timestamp_seconds", f"The window's {edge}.", moment.timestamp(), self.labels
            )

    def _add_snapshot(self, snapshot: Snapshot, named: Callable[[str], str]) -> None:
        for prefix, parts, labels in self._parts(snapshot):
            exported = list(_exported(snapshot))
            for series, found in zip(exported, parts.get([it.column for it in exported]), strict=True):
                self._add_series(prefix, series._replace(metric=named(series.metric)), found.value, labels)
        if snapshot.is_sliced:
            omitted = max(len(snapshot.group_by(by_window=True, by_slice=True)) - self.max_slices, 0)
            self.families.add(
                _name(named("omitted_slices")), "Slices past the cap, with no series.", omitted, self.labels
            )

    def _add_changes(self, outlook: Outlook) -> None:
        """Of the headlines that the reference has too."""
        about = outlook.metrics.about
        for prefix, parts, labels in self._parts(outlook.metrics):
            for name in (name for name in about.headlines if name in about.exported and "@" not in name):
                with suppress(InputError):
                    values = outlook.change(parts, name).value
                    series = _Gauge(name, f"change.{name}", is_percent=about.metric(name).unit is Unit.PERCENT)
                    self._add_series(prefix, series, values, labels)

    def _parts(self, snapshot: Snapshot) -> Iterator[tuple[str, GroupBy, list[dict[str, str]]]]:
        """The whole and the largest slices: the prefix of their names, the parts, and each part's labels."""
        yield "", snapshot.windows, [self.labels]
        if snapshot.is_sliced:
            largest = _largest(snapshot.group_by(by_window=True, by_slice=True), self.max_slices)
            names = _label_names(list(largest.key_columns))
            # Keys that are alike once cut would make one series twice, so the largest stands for them.
            places = {
                tuple(text[:_MAX_LABEL_LENGTH] for text in largest.key(at).values()): at
                for at in reversed(range(len(largest)))
            }
            labels = [self.labels | dict(zip(names, key, strict=True)) for key in places]
            yield "slice_", largest.take(np.array(list(places.values()), np.int64)), labels

    def _add_series(self, prefix: str, series: _Gauge, values: Floats, labels: Sequence[dict[str, str]]) -> None:
        name, meaning, divisor = _name(series.metric), f"The number {series.metric}.", 1
        if series.is_percent:
            name, meaning, divisor = f"{name}_ratio", f"The number {series.metric}, as a fraction.", 100
        for value, own in zip(values.tolist(), labels, strict=True):
            self.families.add(prefix + name, meaning, value / divisor, {**own, **series.labels})


def _name(metric: str) -> str:
    name = metric.replace(".", "_")
    return f"{name}_value" if name.rpartition("_")[2] in _RESERVED_WORDS else name


def _exported(snapshot: Snapshot) -> Iterator[_Gauge]:
    """The first headline also has its bounds and its interval, if results of its kind have those."""
    yield _Gauge("n", "rows")
    yield _Gauge("skipped", "skipped_rows")
    about = snapshot.about
    for name in about.exported:
        stem, sign, at = name.partition("@")
        ends = _INTERVAL_ENDS if name == about.headlines[0] else ()
        labels = {about.at_label: at} if at else {}
        for metric in (stem, *(f"{stem}_{end}" for end in ends if f"{stem}_{end}" in about.metrics)):
            yield _Gauge(f"{metric}{sign}{at}", metric, labels, about.metric(name).unit is Unit.PERCENT)


def _largest(slices: GroupBy, count: int) -> GroupBy:
    """From the most rows down. Equals come in order of their keys' texts."""
    columns = [to_arrow(-slices.rows), *slices.key_columns.values()]
    table = pa.Table.from_arrays(columns, [str(at) for at in range(len(columns))])
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return slices.take(unwrap(order[:count], "by").astype(np.int64))


def _label_names(columns: Sequence[str]) -> list[str]:
    """The prefix keeps a column from clashing with `window`, `job` or `instance`."""
    names = [f"by_{re.sub('[^a-z0-9]+', '_', name.lower())}" for name in columns]
    return [name if names.count(name) == 1 else f"{name}_{at + 1}" for at, name in enumerate(names)]
