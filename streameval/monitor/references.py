"""What a monitor's windows are held against: a stored state, or the windows some time before them."""

import os
import re
from abc import ABC, abstractmethod
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from streameval import storage
from streameval.accumulators.accumulator import Accumulator
from streameval.accumulators.windowed import snapshot_of_windows
from streameval.inputs.arrays import Integers
from streameval.inputs.calendar import Duration
from streameval.inputs.errors import InputError, quoted
from streameval.inputs.files import PathLike
from streameval.inputs.timeline import Timeline
from streameval.jobs.drift import has_labels, has_scores, reference_of
from streameval.monitor.series import Series
from streameval.results.reference import Reference
from streameval.storage.checkpoint import read_folder

_LIKE_A_SPAN = re.compile(r"[0-9]+ ?[a-z]{1,5}")


class References(ABC):
    # Tells one reference from another, since a rule means something new when its reference changes.
    name: str
    has_scores: bool

    @abstractmethod
    def of(self, series: Series, spans: Integers) -> Reference:
        """For these windows of that series."""

    @abstractmethod
    def has_labels(self, metrics: Series) -> bool: ...

    @abstractmethod
    def labelled(self, metrics: Series, spans: Integers) -> Reference | None:
        """For the estimates of these windows, unless the reference of the scores serves for those too."""


class StoredState(References):
    def __init__(self, state: Accumulator[Any], confidence: float) -> None:
        self.name = sha256(state.to_bytes()).hexdigest()
        self.has_scores = has_scores(state)
        self._has_labels = has_labels(state)
        self._reference = reference_of(state, confidence)

    def of(self, series: Series, spans: Integers) -> Reference:
        return self._reference

    def has_labels(self, metrics: Series) -> bool:
        return self._has_labels

    def labelled(self, metrics: Series, spans: Integers) -> None:
        return None


class EarlierWindows(References):
    def __init__(self, lag: Duration, timeline: Timeline, confidence: float) -> None:
        size, step, keep = timeline.calendar.size, timeline.calendar.step, timeline.keep
        is_whole_steps = (lag.unit == "mo" and step.unit != "mo") or lag.seconds % step.seconds == 0
        if not is_whole_steps or (step.unit == "mo" and lag.unit != "mo"):
            raise InputError(f"reference, {lag}, must be a whole number of steps of {step}, or no window starts then")
        if keep and keep.seconds < lag.seconds + size.seconds:
            raise InputError(
                f"keep (--keep), {keep}, must cover reference (--reference), {lag}, and one window more; "
                "otherwise the earlier window is dropped before it is needed"
            )
        self.name = str(lag)
        self.has_scores = True
        self._lag = lag
        self._confidence = confidence

    def of(self, series: Series, spans: Integers) -> Reference:
        before = series.timeline.calendar.before
        earlier = {(before(start, self._lag), before(end, self._lag)) for start, end in spans.tolist()}
        whole = sorted(span for span in earlier if span[0] >= series.store.horizon)
        snapshot = snapshot_of_windows(series.accumulator, np.array(whole, np.int64).reshape(-1, 2), self._confidence)
        return Reference(snapshot, self._lag)

    def has_labels(self, metrics: Series) -> bool:
        return has_labels(metrics.accumulator)

    def labelled(self, metrics: Series, spans: Integers) -> Reference | None:
        return self.of(metrics, spans) if self.has_labels(metrics) else None


def references_from(given: PathLike | Accumulator[Any], timeline: Timeline, confidence: float) -> References:
    if isinstance(given, Accumulator):
        return StoredState(given, confidence)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"reference is a state, its path, or a span such as 7d, not {quoted(given)}")
    if isinstance(given, str) and _LIKE_A_SPAN.fullmatch(given):
        return EarlierWindows(Duration.parse(given, "reference"), timeline, confidence)
    return StoredState(read_folder(Path(given)) if Path(given).is_dir() else storage.load(given), confidence)
