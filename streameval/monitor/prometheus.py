"""A snapshot of a monitor as Prometheus metrics."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.inputs.arrays import Floats, to_arrow, unwrap
from streameval.inputs.errors import InputError, StreamevalError
from streameval.monitor.alarms import drift_name
from streameval.monitor.outlook import Outlook
from streameval.monitor.scoring import Progress
from streameval.monitor.scrape import Scrape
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
    "duplicates": "Repeated events that agreed with the first.",
    "conflicts": "Repeated events that differed.",
    "rejected": "Bad lines.",
    "unlabelled": "Predictions that came without a label, in a log that holds its own.",
}
_INTERVAL_ENDS = ("bounds_low", "bounds_high", "ci_low", "ci_high")
# Prometheus keeps these last words of a name for counters, histograms and summaries.
_RESERVED_WORDS = ("sum", "count", "bucket", "total")
_MAX_LABEL_LENGTH = 200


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


def families_of(scrape: Scrape, max_slices: int, constant: Mapping[str, str]) -> Families:
    families = Families(constant)
    add = families.add
    for name, meaning in _COUNTERS.items():
        add(name, meaning, getattr(scrape.counts, name), family=CounterMetricFamily)
    add("expired", "Rows whose pane is no longer kept.", scrape.expired, family=CounterMetricFamily)
    add("waiting_predictions", "Predictions that wait for a label.", scrape.counts.waiting)
    add("waiting_labels", "Labels that wait for a prediction.", scrape.counts.waiting_labels)
    add("newest_event_timestamp_seconds", "The newest prediction's time.", scrape.clock)
    add("undelivered_alerts", "Alerts that the webhook has not taken yet.", scrape.undelivered)
    for rule, count in scrape.firing.items():
        add("alert_firing", "Slices, or 1 for the whole, whose last verdict is true.", count, {"rule": rule})
    for name, (outlook, progress) in scrape.labelled.items():
        _Window(families, {"window": name}, max_slices).add_metrics(outlook, progress)
    for name, outlook in scrape.scored.items():
        _Window(families, {"window": name}, max_slices).add_scores(outlook)
    return families


class _Series(NamedTuple):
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

    def add_metrics(self, outlook: Outlook, progress: Progress) -> None:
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
                    series = _Series(name, f"change.{name}", is_percent=about.metric(name).unit is Unit.PERCENT)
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

    def _add_series(self, prefix: str, series: _Series, values: Floats, labels: Sequence[dict[str, str]]) -> None:
        name, meaning, divisor = _name(series.metric), f"The number {series.metric}.", 1
        if series.is_percent:
            name, meaning, divisor = f"{name}_ratio", f"The number {series.metric}, as a fraction.", 100
        for value, own in zip(values.tolist(), labels, strict=True):
            self.families.add(prefix + name, meaning, value / divisor, {**own, **series.labels})


def _name(metric: str) -> str:
    name = metric.replace(".", "_")
    return f"{name}_value" if name.rpartition("_")[2] in _RESERVED_WORDS else name


def _exported(snapshot: Snapshot) -> Iterator[_Series]:
    """The first headline also has its bounds and its interval, if results of its kind have those."""
    yield _Series("n", "rows")
    yield _Series("skipped", "skipped_rows")
    about = snapshot.about
    for name in about.exported:
        stem, sign, at = name.partition("@")
        ends = _INTERVAL_ENDS if name == about.headlines[0] else ()
        labels = {about.at_label: at} if at else {}
        for metric in (stem, *(f"{stem}_{end}" for end in ends if f"{stem}_{end}" in about.metrics)):
            yield _Series(f"{metric}{sign}{at}", metric, labels, about.metric(name).unit is Unit.PERCENT)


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
