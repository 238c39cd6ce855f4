"""All that a monitor knows of some windows: their metrics, their scores, and how both stand against the reference."""

from functools import cached_property
from typing import Self

from streameval.accumulators.windowed import snapshot_of_windows
from streameval.inputs.arrays import Integers
from streameval.jobs.drift import drift_snapshot
from streameval.monitor.references import References
from streameval.monitor.series import Series
from streameval.results.estimate import Estimates, subtracted
from streameval.results.group_by import GroupBy, Snapshot
from streameval.results.reference import Reference


class Outlook:
    """A part is copied from the monitor when it is first asked for, which needs the monitor's lock."""

    def __init__(
        self, metrics: Series, scores: Series | None, references: References | None, spans: Integers, confidence: float
    ) -> None:
        self.spans = spans
        # The windows that start earlier have lost some of their scores.
        self.scores_from = metrics.horizon if scores is None else scores.horizon
        self.is_of_scores = scores is metrics
        self.has_estimates = references is not None and references.has_labels(metrics)
        self._live = metrics, scores, references
        self._confidence = confidence

    def having(self, metrics: Snapshot) -> Self:
        """With a snapshot of these windows that is at hand already."""
        self.metrics = metrics
        return self

    def detached(self) -> Self:
        """Copies every part now. No formula runs until a number is asked for."""
        _ = self.metrics, self.scores, self.reference, self._drift_references
        del self._live
        return self

    @cached_property
    def metrics(self) -> Snapshot:
        metrics, _, _ = self._live
        return snapshot_of_windows(metrics.accumulator, self.spans, self._confidence)

    @cached_property
    def scores(self) -> Snapshot | None:
        _, scores, _ = self._live
        if self.is_of_scores:
            return self.metrics
        return snapshot_of_windows(scores.accumulator, self.spans, self._confidence) if scores else None

    @cached_property
    def drift(self) -> Snapshot | None:
        if self.scores is None or self._drift_references is None:
            return None
        return drift_snapshot(self.scores, *self._drift_references)

    @cached_property
    def reference(self) -> Reference | None:
        """That of the metrics."""
        metrics, _, references = self._live
        return references.of(metrics, self.spans) if references else None

    def change(self, parts: GroupBy, metric: str) -> Estimates:
        """A metric of these parts less that of their reference."""
        assert self.reference is not None
        return subtracted(parts.get([metric])[0], self.reference.get(parts, metric))

    @cached_property
    def _drift_references(self) -> tuple[Reference, Reference | None] | None:
        metrics, scores, references = self._live
        if scores is None or references is None or not references.has_scores:
            return None
        return references.of(scores, self.spans), references.labelled(metrics, self.spans)
