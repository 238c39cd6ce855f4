"""One summary for each value of some key columns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, Self, TypeAlias

import numpy as np
import pyarrow as pa

from streameval import kernel
from streameval.core import layout, settings
from streameval.core.accumulator import Accumulator, R
from streameval.core.arrays import Array, Mask
from streameval.core.columns import Categories
from streameval.core.errors import InputError, MergeError, listed, quoted
from streameval.core.result import UNDEFINED, FrozenDict, Interval, Record, Result
from streameval.core.selection import require_one_length
from streameval.core.summary import MAX_ROWS
from streameval.grouping.keys import Key, crossed, key_columns, key_text, keys_of, natural_order
from streameval.grouping.table import arrow_table
from streameval.metrics.base import Batch, Metric
from streameval.metrics.binary_result import BinaryResult

Slices: TypeAlias = dict[Key, kernel.Summary]
Names: TypeAlias = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Slice(Record, Generic[R]):
    """`key` maps each key column to its text, which is empty for a null."""

    key: Mapping[str, str]
    result: R

    def to_dict(self) -> dict[str, Any]:
        return {"key": dict(self.key), **self.result.to_dict()}


@dataclass(frozen=True, eq=False)
class SlicedResult(Result, Generic[R]):
    """`overall` is the result without slicing, and `slices` are in order of their keys."""

    overall: R
    slices: tuple[Slice[R], ...]
    notes: tuple[str, ...]

    def to_table(self) -> pa.Table:
        """A row for each slice, with its key and its result's numbers."""
        return arrow_table([(part.key, part.result) for part in self.slices], self.overall)


@dataclass(frozen=True, eq=False)
class SlicedBinaryResult(SlicedResult[BinaryResult]):
    """`group_auc` is the mean of the slices' AUCs that are defined, each weighted by its `n`."""

    group_auc: float
    group_auc_bounds: Interval


class Sliced(Accumulator[SlicedResult[R]]):
    """Keeps a binary, regression or multiclass accumulator's metrics apart for each key.

    Args:
        prototype: An accumulator without rows, whose settings every slice takes.
        max_slices: More keys than this are refused. A slice costs memory only for the buckets that it uses.

    >>> from streameval import RegressionAccumulator
    >>> sliced = Sliced(RegressionAccumulator()).update([1, 2, 7], [1, 4, 6], by={"shop": ["a", "a", "b"]})
    >>> [(part.key, part.result.max_error) for part in sliced.compute().slices]
    [({'shop': 'a'}, 2.0), ({'shop': 'b'}, 1.0)]
    """

    _kind = "sliced"
    _names: Names

    def __init__(self, prototype: Metric[R], *, max_slices: int = 100_000) -> None:
        if not isinstance(prototype, Metric):
            raise InputError(f"Sliced wraps a binary, regression or multiclass accumulator, not {quoted(prototype)}")
        super().__init__(prototype=blank_copy(prototype), max_slices=settings.whole(max_slices, "max_slices", 1))

    def update(self, prediction: Any, actual: Any, *, by: Any, weight: Any = None) -> Self:
        """Add rows as the prototype would. `by` is one key column, or a mapping from names to several.

        A lone column is named "key". Raises InputError, and changes nothing, if any row is refused.
        """
        columns = key_columns(by)
        batch = self._batch(prediction, actual, weight, columns, {})
        live = batch.selection.used | batch.selection.skipped
        keys = reduce(crossed, (keys_of(values, live) for values in columns.values()))
        with self._lock:
            labels, names = self._metric._admit(batch), self._admit_names(tuple(columns), bool(keys.values))
            summaries = list(map(self._slices.get, keys.values))
            if None in summaries:
                new = {key for key, summary in zip(keys.values, summaries, strict=True) if summary is None}
                self._require_room(len(self._slices) + len(new), names, InputError)
                self._slices.update({key: self._metric._blank.copy() for key in new})
                summaries = list(map(self._slices.get, keys.values))
            self._metric._remember(labels)
            self._names = names
            self._fill(Categories(summaries, keys.codes), batch, live)
        return self

    # Windowed keeps its slices pane by pane, and uses an accumulator of this kind for the steps below.

    def _batch(
        self, prediction: Any, actual: Any, weight: Any, columns: Mapping[str, Array], missing: Mapping[str, Mask]
    ) -> Batch:
        batch = self._metric._batch(prediction, actual, weight, missing)
        lengths = {f"by {quoted(name)}": len(values) for name, values in columns.items()}
        require_one_length({"prediction": len(batch.selection.used), **lengths})
        return batch

    def _admit_names(self, names: Names, has_rows: bool) -> Names:
        if self._names and names != self._names:
            raise InputError(f"the slices so far are by {listed(self._names)}, but this chunk is by {listed(names)}")
        return names if has_rows else self._names

    def _require_room(self, count: int, names: Names, error: type[Exception]) -> None:
        if count > (limit := self._settings["max_slices"]):
            raise error(
                f"slicing by {listed(names)} gives more than {limit:,} slices; "
                "use a column with fewer values, or raise max_slices (--max-slices)"
            )

    def _fill(self, groups: Categories, batch: Batch, live: Mask) -> None:
        """`groups` gives each live row's summary."""
        skipped = batch.selection.skipped[live]
        if skipped.any():
            kernel.Groups(groups.values, groups.codes[skipped]).skip()
            groups = Categories(groups.values, groups.codes[~skipped])
        self._metric._add(kernel.Groups(groups.values, groups.codes), batch)

    def _adopt(self, others: Sequence[Self], count: int) -> None:
        """Take on the labels and key columns of others, if the union of the slices, `count` in all, has room."""
        labels = self._metric._joined(other._metric._labels for other in others)
        names, *different = sorted({part._names for part in (self, *others)} - {()}) or [()]
        if different:
            raise MergeError(f"cannot merge: one is sliced by {listed(names)} and the other by {listed(different[0])}")
        self._require_room(count, names, MergeError)
        self._metric._remember(labels)
        self._names = names

    def _result(self, slices: Slices, confidence: float, skipped: int = 0) -> SlicedResult[R]:
        """`skipped` counts rows that belong to no slice."""
        keys, metric = sorted(slices, key=natural_order), self._metric
        parts = tuple(
            Slice(FrozenDict(zip(self._names, key, strict=True)), metric._result(slices[key], confidence))
            for key in keys
        )
        overall: Any = metric._result(self._total(map(slices.__getitem__, keys), skipped), confidence)
        if isinstance(overall, BinaryResult):
            return _with_group_auc(overall, parts)  # type: ignore[return-value, arg-type]
        return SlicedResult(overall, parts, overall.notes)

    def _total(self, summaries: Iterable[kernel.Summary], skipped: int) -> kernel.Summary:
        total = self._metric._blank.copy()
        for summary in summaries:
            total.merge(summary)
        total.skipped += skipped
        return total

    def _write_slices(self, writer: layout.Writer, slices: Slices) -> None:
        keys = sorted(slices)
        writer.json(keys)
        for key in keys:
            self._metric._write_summary(writer, slices[key])

    def _read_slices(self, reader: layout.Reader) -> Slices:
        stored = reader.json(list)
        layout.require(all(_are_texts(key) and len(key) == len(self._names) for key in stored), "a key is invalid")
        layout.require(all(map(list.__lt__, stored, stored[1:])), "its keys are out of order")
        self._require_room(len(stored), self._names, InputError)
        slices = {tuple(key): self._metric._read_summary(reader) for key in stored}
        layout.require(all(part.rows or part.skipped for part in slices.values()), "a slice is empty")
        layout.require(rows_seen(slices) <= MAX_ROWS, "it counts too many rows")
        return slices

    def _clear(self) -> None:
        # Holds the labels that every slice shares, and no rows.
        self._metric: Metric[R] = self._settings["prototype"].empty()
        self._names = ()
        self._slices: Slices = {}

    def _rows_used(self) -> int:
        return sum(summary.rows for summary in self._slices.values())

    def _rows_seen(self) -> int:
        return rows_seen(self._slices)

    def _absorb(self, others: Sequence[Self]) -> None:
        new = {key for other in others for key in other._slices if key not in self._slices}
        self._adopt(others, len(self._slices) + len(new))
        for other in others:
            merge_slices(self._slices, other._slices)

    def _compute(self, confidence: float) -> SlicedResult[R]:
        return self._result(self._slices, confidence)

    def _write(self, writer: layout.Writer) -> None:
        self._metric._write_labels(writer)
        writer.json(self._names)
        self._write_slices(writer, self._slices)

    def _read(self, reader: layout.Reader) -> None:
        self._metric._read_labels(reader)
        names = reader.json(list)
        layout.require(_are_texts(names) and names == sorted(set(names)), "its key columns are invalid")
        self._names = tuple(names)
        self._slices = self._read_slices(reader)
        layout.require(self._names or not self._slices, "it has slices but no key columns")


def blank_copy(prototype: Accumulator[Any]) -> Any:
    if prototype._rows_seen():
        raise InputError("the prototype already has rows, which would belong nowhere; pass prototype.empty()")
    return prototype.empty()


def rows_seen(slices: Slices) -> int:
    return sum(summary.rows + summary.skipped for summary in slices.values())


def merge_slices(slices: Slices, others: Slices) -> None:
    for key, other in others.items():
        if key in slices:
            slices[key].merge(other)
        else:
            slices[key] = other.copy()


def _are_texts(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(text, str) and key_text(text) == text for text in values)


def _with_group_auc(overall: BinaryResult, parts: tuple[Slice[BinaryResult], ...]) -> SlicedBinaryResult:
    defined = [part.result for part in parts if not math.isnan(part.result.auc)]
    notes, value, bounds = overall.notes, math.nan, UNDEFINED
    if lacking := len(parts) - len(defined):
        notes += (f"group_auc leaves out {lacking:,} of {len(parts):,} slices, which lack a class and so an AUC.",)
    if defined:
        aucs = [(result.auc, *result.auc_bounds) for result in defined]
        value, low, high = np.average(aucs, axis=0, weights=[float(result.n) for result in defined]).tolist()
        bounds = low, high
    return SlicedBinaryResult(overall, parts, notes, value, bounds)
