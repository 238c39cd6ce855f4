"""An accumulator of one summary. Slices and windows use the same steps to fill many."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from streameval import kernel
from streameval.core import layout
from streameval.core.accumulator import Accumulator, R
from streameval.core.arrays import Array, Mask, column
from streameval.core.errors import MergeError
from streameval.core.labels import Label, in_order, label_setting
from streameval.core.selection import Selection
from streameval.core.summary import read_summary, write_summary
from streameval.core.sums import sums_of
from streameval.metrics.intervals import critical_value

Target: TypeAlias = kernel.Summary | kernel.Groups
Labels: TypeAlias = frozenset[Label]

NO_ROWS = "No rows were used, so every metric is undefined."


@dataclass(frozen=True)
class Batch:
    """The used rows of a chunk, in the form that the kernel takes."""

    selection: Selection
    prediction: Any
    actual: Any


class Metric(Accumulator[R]):
    def __init__(self, blank: kernel.Summary, **settings: Any) -> None:
        self._blank = blank
        super().__init__(**settings)

    def update(self, prediction: Any, actual: Any, *, weight: Any = None) -> Self:
        """Add a chunk of rows, or one row. Takes time in proportion to the chunk.

        Columns may be lists, scalars, or arrays of NumPy, Arrow, pandas, Polars or PyTorch; no reference
        to them is kept. A row with a missing value is counted in `skipped`, and a zero weight masks its
        row. Raises InputError, and changes nothing, if any row is refused.
        """
        with self._lock:
            if self._add_plain(prediction, actual, weight):
                return self
        columns = self._unwrap(prediction, actual, weight)
        with self._lock:
            if self._add_plain(*columns):
                return self
        self._take(self._prepare(*columns, {}))
        return self

    def _batch(self, prediction: Any, actual: Any, weight: Any = None, missing: Mapping[str, Mask] = {}) -> Batch:
        return self._prepare(*self._unwrap(prediction, actual, weight), missing)

    def _take(self, batch: Batch) -> None:
        with self._lock:
            self._remember(self._admit(batch))
            self._add(self._summary, batch)
            self._summary.skipped += int(np.count_nonzero(batch.selection.skipped))

    def _unwrap(self, prediction: Any, actual: Any, weight: Any) -> tuple[Array, Array, Array | None]:
        weights = None if weight is None else column(weight, "weight")
        return column(prediction, "prediction"), column(actual, "actual"), weights

    def _add_plain(self, prediction: Any, actual: Any, weight: Any) -> bool:
        """Hand the arguments to the kernel as they are. False if they need `_prepare`."""
        return False

    @abstractmethod
    def _prepare(self, prediction: Array, actual: Array, weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        """Convert and check a chunk. `missing` marks the rows that lack a value in some further column."""

    def _admit(self, batch: Batch) -> Labels:
        """The labels to remember after this batch; InputError if it has one too many."""
        return self._labels

    def _conflict(self, labels: Labels) -> str | None:
        """Why one state cannot remember all these labels."""
        return "this kind has no labels" if labels else None

    def _remember(self, labels: Labels) -> None:
        self._labels = labels

    def _joined(self, others: Iterable[Labels]) -> Labels:
        labels = self._labels.union(*others)
        if conflict := self._conflict(labels):
            raise MergeError(f"cannot merge: {conflict}")
        return labels

    @abstractmethod
    def _add(self, target: Target, batch: Batch) -> None: ...

    @abstractmethod
    def _result(self, summary: kernel.Summary, confidence: float) -> R: ...

    def _critical_value(self, summary: kernel.Summary, confidence: float) -> float:
        """NaN, and with it every interval, unless the weights count rows."""
        return math.nan if summary.weighted and not self._settings["frequency_weights"] else critical_value(confidence)

    def _named_words(self) -> frozenset[str]:
        """The text labels among the settings."""
        return frozenset()

    def _check_stored(self, summary: kernel.Summary) -> None:
        """Raise StateError for a summary from which `_result` could not be computed. The first sum is the weight."""
        sums = sums_of(summary)
        layout.require(min(self._magnitudes(sums)) >= 0, "a sum of magnitudes is negative")
        layout.require(sums[0] if summary.rows and not summary.improper else not any(sums), "its sums and rows differ")

    def _magnitudes(self, sums: list[int]) -> Iterable[int]:
        """What no rows can make negative."""
        return sums

    def _write_labels(self, writer: layout.Writer) -> None:
        writer.json(in_order(self._labels))

    def _read_labels(self, reader: layout.Reader) -> None:
        self._remember(self._joined([frozenset(label_setting(label, "a label") for label in reader.json(list))]))

    def _write_summary(self, writer: layout.Writer, summary: kernel.Summary) -> None:
        write_summary(writer, summary)

    def _read_summary(self, reader: layout.Reader) -> kernel.Summary:
        summary = self._blank.copy()
        read_summary(reader, summary)
        self._check_stored(summary)
        return summary

    def _clear(self) -> None:
        self._summary = self._blank.copy()
        self._remember(frozenset())

    def _rows_used(self) -> int:
        return self._summary.rows

    def _rows_seen(self) -> int:
        return self._summary.rows + self._summary.skipped

    def _absorb(self, others: Sequence[Self]) -> None:
        self._remember(self._joined(other._labels for other in others))
        for other in others:
            self._summary.merge(other._summary)

    def _compute(self, confidence: float) -> R:
        return self._result(self._summary, confidence)

    def _write(self, writer: layout.Writer) -> None:
        self._write_labels(writer)
        self._write_summary(writer, self._summary)

    def _read(self, reader: layout.Reader) -> None:
        self._read_labels(reader)
        self._summary = self._read_summary(reader)


def require_added(added: bool) -> None:
    """The kernel checks prepared rows again, and can refuse them only if they changed in between."""
    if not added:
        raise RuntimeError("an input array was changed by another thread during update()")
