"""What a monitor reports."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streameval.core.result import Record, plain
from streameval.grouping.windowed_result import Window, WindowedResult
from streameval.monitor.scoring import Scorer


@dataclass(frozen=True, eq=False)
class Counts(Record):
    """Since the monitor's state began. `predictions` and `labels` leave out repeats and bad lines."""

    predictions: int
    labels: int
    matched: int
    waiting: int
    waiting_labels: int
    timed_out: int
    timed_out_labels: int
    duplicates: int
    conflicts: int
    rejected: int

    @classmethod
    def _of(cls, counts: Counter[str]) -> "Counts":
        waiting = counts["predictions"] - counts["matched"] - counts["timed_out"]
        waiting_labels = counts["labels"] - counts["matched"] - counts["timed_out_labels"]
        return cls(
            **{name: counts[name] for name in cls._names()} | {"waiting": waiting, "waiting_labels": waiting_labels}
        )


@dataclass(frozen=True, eq=False)
class MonitorWindow(Window[Any]):
    """`coverage` is the share of the window's `predictions` for which a label came.

    A `provisional` window still holds back rows that its time-out will add, and fires no alert.
    """

    predictions: int
    coverage: float
    provisional: bool

    def to_dict(self) -> dict[str, Any]:
        own = {"predictions": self.predictions, "coverage": plain(self.coverage), "provisional": self.provisional}
        return {**super().to_dict(), **own}


@dataclass(frozen=True, eq=False)
class MonitorResult(WindowedResult[Any]):
    """`windows` includes those whose predictions have no label yet."""

    windows: tuple[MonitorWindow, ...]
    counts: Counts


def windows_of(scorer: Scorer, spans: Sequence[tuple[int, int]], confidence: float) -> tuple[MonitorWindow, ...]:
    windows = []
    for (start, end), window in zip(spans, scorer.accumulator._windows(spans, confidence), strict=True):
        predictions, labelled = scorer.coverage(start, end)
        coverage = labelled / predictions if predictions else math.nan
        windows.append(
            MonitorWindow(window.start, window.end, window.result, predictions, coverage, scorer.is_provisional(end))
        )
    return tuple(windows)
