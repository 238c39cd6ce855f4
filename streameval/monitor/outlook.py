"""All that a monitor knows of some windows: their metrics, their scores, and how both stand against the reference.

Alerts, Prometheus, the page and `compute` read nothing else.
"""

import re
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from streameval.accumulators.accumulator import with_settings
from streameval.accumulators.windowed import windowed_snapshot
from streameval.inputs.arrays import Integers, Mask
from streameval.inputs.calendar import Duration
from streameval.jobs.drift import drift_snapshot, has_labels
from streameval.monitor.scorer import Scorer
from streameval.monitor.series import Series, Span, Tallies
from streameval.results.estimate import Estimates, subtracted
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.reference import Reference

# These are about drift without saying so. Its `ks` must say so, since a binary result has one too.
_DRIFT_NAMES = ("psi", "js", "estimated")


def drift_name(name: str) -> str:
    """What a monitor calls a number of a drift result."""
    return name if re.split("[._@]", name)[0] in _DRIFT_NAMES else f"drift.{name}"


class SavedReference(NamedTuple):
    """A state that every window is held against."""

    reference: Reference
    digest: str
    has_scores: bool
    has_labels: bool

    def __str__(self) -> str:
        return self.digest


class Outlook:
    """A part is loaded when it is first asked for, which needs the monitor's lock. No formula runs until later.

    A `reference` that is a duration is rolling: each window meets the one that long before it.
    With `score_buckets`, the scores of all the windows share that budget, in place of the monitor's.
    """

    def __init__(
        self,
        scorer: Scorer,
        spans: Integers,
        reference: SavedReference | Duration | None,
        confidence: float,
        score_buckets: int | None = None,
    ) -> None:
        self.spans = spans
        self.lag = reference if isinstance(reference, Duration) else None
        self._saved = reference if isinstance(reference, SavedReference) else None
        self.has_estimates = self._saved.has_labels if self._saved else has_labels(scorer.plan.metrics)
        self._scorer, self._confidence, self._score_buckets = scorer, confidence, score_buckets
        self.pinned: Span | None = None

    def against(self, pinned: Span | None) -> Self:
        """With that window as every window's reference, in place of the rolling one."""
        if pinned is None:
            return self
        other = copy(self)
        other.pinned = pinned
        for part in ("reference", "score_reference", "drift"):
            vars(other).pop(part, None)
        return other

    def earlier(self, span: Span) -> Span:
        """The rolling reference of a window."""
        assert self.lag is not None
        return self._scorer.calendar.before(span[0], self.lag), self._scorer.calendar.before(span[1], self.lag)

    @property
    def earlier_spans(self) -> Integers:
        return np.array(list(map(self.earlier, self.spans.tolist())), np.int64).reshape(-1, 2)

    def can_be_reference(self, spans: Integers) -> Mask:
        """For numbers that need labels. The last tenth of a window need not have timed out, since it just has not
        when the reference is as long as the time-out.
        """
        most_of_each = spans - np.array([0, self._scorer.calendar.size.seconds // 10], np.int64)
        return self._scorer.is_mature(spans) | self._scorer.has_timed_out(most_of_each)

    def slices_in(self, window: int) -> set[frozenset[tuple[str, str]]]:
        """The keys that have sent a prediction in one window, as pairs of a column and its text."""
        scorer, groups = self._scorer, (self.scores or self.metrics).group_by(by_window=True, by_slice=True)
        keys = {frozenset(groups.key(at).items()) for at in np.flatnonzero(groups.window_places == window).tolist()}
        if scorer.join and self.scores is None:
            names = [need.name for need in scorer.plan.columns.by]
            waiting = scorer.join.slices_between(*self.spans[window].tolist())
            keys.update(frozenset(zip(names, texts, strict=True)) for texts in waiting)
        return keys

    @cached_property
    def tallies(self) -> Tallies:
        return self._scorer.coverage.within(self.spans)

    @cached_property
    def metrics(self) -> Snapshot:
        return self._snapshot(self._scorer.metrics, self.spans)

    @cached_property
    def scores(self) -> Snapshot | None:
        return None if self._scorer.scores is None else self._snapshot(self._scorer.scores, self.spans)

    @cached_property
    def reference(self) -> Reference | None:
        """That of the metrics."""
        return self._reference_of(self._scorer.metrics)

    @cached_property
    def score_reference(self) -> Reference | None:
        if self._scorer.scores is None or (self._saved and not self._saved.has_scores):
            return None
        return self._reference_of(self._scorer.scores)

    @cached_property
    def drift(self) -> Snapshot | None:
        if self.score_reference is None or self.scores is None:
            return None
        return drift_snapshot(self.scores, self.score_reference, self.reference if self.has_estimates else None)

    def change(self, groups: GroupBy, metric: str) -> Estimates:
        """A metric of these groups less that of their reference."""
        assert self.reference is not None
        return subtracted(groups.get([metric])[0], self.reference.get(groups, metric))

    def _reference_of(self, series: Series) -> Reference | None:
        if self.lag is None:
            return self._saved.reference if self._saved else None
        if self.pinned:
            return Reference(self._snapshot(series, np.array([self.pinned])))
        earlier = np.unique(self.earlier_spans, axis=0)
        is_usable = earlier[:, 0] >= series.horizon
        if series is self._scorer.metrics:
            is_usable &= self.can_be_reference(earlier)
        return Reference(self._snapshot(series, earlier[is_usable]), self.lag)

    def _snapshot(self, series: Series, spans: Integers) -> Snapshot:
        model = None
        if self._score_buckets and series is self._scorer.scores:
            model = with_settings(series.model, bucket_budget=self._score_buckets)
        return windowed_snapshot(series.load(spans, model), self._confidence, spans)
