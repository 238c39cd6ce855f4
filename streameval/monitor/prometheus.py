"""A monitor's figures as Prometheus metrics, computed when they are scraped."""

import heapq
import math
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from streameval.core.errors import StateError, StreamevalError
from streameval.grouping.sliding import merged
from streameval.grouping.times import SECOND
from streameval.grouping.windowed import NEVER
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.multiclass_result import MulticlassResult
from streameval.rules import Measure

try:
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
    from prometheus_client.registry import Collector
except ImportError as error:
    raise StreamevalError('Prometheus metrics need the monitor extra: pip install ".[monitor]" in a clone') from error

if TYPE_CHECKING:
    from streameval.monitor.monitor import Monitor

_COUNTERS = {
    "predictions": "Predictions read, without repeats and bad lines.",
    "labels": "Labels read, without repeats and bad lines.",
    "matched": "Predictions that got a label.",
    "timed_out": "Predictions whose label did not come in time.",
    "timed_out_labels": "Labels whose prediction did not come in time.",
    "duplicates": "Repeated events that agreed with the first.",
    "conflicts": "Repeated events that differed.",
    "rejected": "Bad lines.",
}
_BINARY = "auc auc_bounds_low auc_bounds_high auc_ci_low auc_ci_high average_precision ks log_loss brier"
_PERCENTS = ("mape", "wape", "smape")
_MAX_THRESHOLDS = 10
_MAX_LABEL_LENGTH = 200


class MonitorCollector(Collector):
    """Metrics are of two windows: "latest" is the newest that has rows, and "complete" the newest that has ended."""

    def __init__(self, monitor: "Monitor", max_slices: int) -> None:
        self._monitor, self._max_slices = monitor, max_slices

    def collect(self) -> list[Metric]:
        """A closed monitor must not fail the scrape, which may carry a whole service's metrics."""
        try:
            families = list(self._families())
        except StateError:
            families = []
        return [GaugeMetricFamily("streameval_up", "1 until the monitor is closed.", bool(families)), *families]

    def _families(self) -> Iterator[Metric]:
        gauges = _Gauges()
        with self._monitor._reading():
            scorer, counts = self._monitor._scorer, self._monitor._counts()
            gauges.add("waiting_predictions", "Predictions that wait for a label.", counts.waiting)
            gauges.add("waiting_labels", "Labels that wait for a prediction.", counts.waiting_labels)
            if scorer.clock != NEVER:
                gauges.add("newest_event_timestamp_seconds", "The newest prediction's time.", scorer.clock / SECOND)
            for rule, slices in self._monitor._alerts.firing().items():
                gauges.add(
                    "alert_firing", "Slices, or 1 for the whole, whose last verdict is true.", slices, {"rule": rule}
                )
            spans = scorer.accumulator._spans(scorer.accumulator._panes)
            ended = [span for span in spans if span[1] * SECOND <= scorer.clock and not scorer.is_provisional(span[1])]
            for name, candidates in (("latest", spans), ("complete", ended)):
                if candidates:
                    self._add_window(gauges, {"window": name}, *candidates[-1])
            expired = scorer.accumulator._expired
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"streameval_{name}", meaning, getattr(counts, name))
        yield CounterMetricFamily("streameval_expired", "Rows whose pane is no longer kept.", expired)
        yield from gauges.families.values()

    def _add_window(self, gauges: "_Gauges", labels: dict[str, str], start: int, end: int) -> None:
        scorer, confidence = self._monitor._scorer, self._monitor._confidence
        predictions, labelled = scorer.coverage(start, end)
        gauges.add("window_start_timestamp_seconds", "The window's start.", start, labels)
        gauges.add("window_end_timestamp_seconds", "The window's end.", end, labels)
        gauges.add(
            "window_provisional", "1 while the window's time-out has not passed.", scorer.is_provisional(end), labels
        )
        gauges.add(
            "label_coverage_ratio", "The share of its predictions with a label.", labelled / max(predictions, 1), labels
        )

        slicer, panes = scorer.accumulator._slicer, scorer.accumulator._panes
        slices = merged(panes[pane] for pane in panes.irange(start, end - 1))
        gauges.add_result("", slicer._metric._result(slicer._total(slices.values(), 0), confidence), labels)
        if slicer._names:
            largest = heapq.nlargest(self._max_slices, sorted(slices), key=lambda key: slices[key].rows)
            gauges.add(
                "omitted_slices", "Slices that have no series, being past the cap.", len(slices) - len(largest), labels
            )
            names = _label_names(slicer._names)
            # Keys that are alike once cut would make one series twice, so the largest stands for them.
            by_label = {tuple(text[:_MAX_LABEL_LENGTH] for text in key): key for key in reversed(largest)}
            for texts, key in by_label.items():
                keyed = {**labels, **dict(zip(names, texts, strict=True))}
                gauges.add_result("slice_", slicer._metric._result(slices[key], confidence), keyed)


class _Gauges:
    def __init__(self) -> None:
        self.families: dict[str, GaugeMetricFamily] = {}

    def add(self, name: str, meaning: str, value: float, labels: Mapping[str, str] = {}) -> None:
        """An undefined value has no sample."""
        if not math.isnan(value):
            family = self.families.setdefault(
                name, GaugeMetricFamily(f"streameval_{name}", meaning, labels=list(labels))
            )
            family.add_metric(list(labels.values()), float(value))

    def add_result(self, prefix: str, result: Any, labels: dict[str, str]) -> None:
        self.add(f"{prefix}rows", "Rows used.", result.n, labels)
        self.add(f"{prefix}skipped_rows", "Rows skipped.", result.skipped, labels)
        if isinstance(result, BinaryResult):
            names = [*_BINARY.split(), "mean_prediction", "base_rate"]
            for entry in result.confusion[:_MAX_THRESHOLDS]:
                for rate in ("accuracy", "recall", "precision", "fpr", "neg_rate"):
                    at = {**labels, "threshold": repr(entry.threshold)}
                    self.add(f"{prefix}{rate}", f"The metric {rate}.", getattr(entry, rate), at)
        elif isinstance(result, MulticlassResult):
            names = ["accuracy", "balanced_accuracy", "mcc", "macro.f1", "macro.auc", "log_loss", "brier"]
        else:
            names = ["mae", "rmse", "bias", "max_error", "r2"]
            for name in _PERCENTS:
                self.add(
                    f"{prefix}{name}_ratio", f"The metric {name}, as a fraction.", getattr(result, name) / 100, labels
                )
        for name in names:
            self.add(
                prefix + name.replace(".", "_"), f"The metric {name}.", Measure(name, None).read(result).value, labels
            )


def _label_names(columns: tuple[str, ...]) -> list[str]:
    """The prefix keeps a column from clashing with `window`, `job` or `instance`."""
    names = [f"by_{re.sub('[^a-z0-9]+', '_', name.lower())}" for name in columns]
    return [name if names.count(name) == 1 else f"{name}_{at + 1}" for at, name in enumerate(names)]
