"""Adds a training loop's batches to an accumulator. A ranking's last group may go on in the next batch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.accumulators.accumulator import Accumulator, cells_of
from streameval.inputs.arrays import column
from streameval.inputs.columns import numbers
from streameval.inputs.errors import InputError, MergeError, listed
from streameval.inputs.key_columns import by_name
from streameval.jobs.group_runs import GroupRuns, Hashes, joined, keys_of, plain, taken
from streameval.sources.chunks import Cell, Chunk, Need
from streameval.state.kind import Kind

_REMEDY = "give each group a key of its own, and keep its rows together, as with shuffle=False"
_NUMBERS = ("prediction", "actual", "weight")
_OPTIONS = ("time_unit", "time_format", "naive_timezone")


class Batches:
    """Each batch is the arguments of ``update``, by name."""

    def __init__(self, accumulator: Accumulator[Any]) -> None:
        # The rows, but for those that `_runs` holds back.
        self._ended = accumulator
        self._runs = GroupRuns(_REMEDY)
        # Of the latest batch with groups: the argument that each column belongs to, with its name in a mapping.
        self._arguments: dict[Need, tuple[str, Any]] = {}
        # Its arguments that are no columns, such as `time_unit`.
        self._options: dict[str, Any] = {}

    @property
    def kind(self) -> Kind:
        return cells_of(self._ended).kind

    @property
    def keywords(self) -> list[str]:
        """Those that the accumulator's ``update`` takes after its first two inputs."""
        cells = cells_of(self._ended)
        keywords = ["weight", *list(cells.kind.inputs)[2:]]
        if cells.max_keys is not None:
            keywords.append("by")
        if cells.is_clustered:
            keywords.append("cluster")
        return keywords if cells.timeline is None else [*keywords, "time", *_OPTIONS]

    @property
    def seen_groups(self) -> Hashes:
        return self._runs.seen

    def add(self, batch: Mapping[str, Any]) -> None:
        if batch.get("group") is None:
            self._ended.update(**batch)
            return
        # A batch that is refused must leave no row held back.
        self.alone(batch)
        ready = self._runs.add(self._in_runs(self._as_chunk({**batch, "weight": _weights(batch)})))
        self._ended.update(**self._as_batch(ready))

    def merge(self, other: "Batches") -> None:
        merged = self._ended + other.whole()
        if self.seen_groups.add(other.seen_groups.members()) is not None:
            raise MergeError("a group has rows in both metrics; give each group a key of its own, and to one metric")
        self._ended = merged

    def alone(self, batch: Mapping[str, Any]) -> Accumulator[Any]:
        return self._ended.empty().update(**batch)

    def whole(self) -> Accumulator[Any]:
        """Every row so far."""
        held = self._runs.held
        return self._ended.copy().update(**self._as_batch(joined(held))) if held else self._ended

    def reset(self) -> None:
        self._ended.reset()
        self._runs = GroupRuns(_REMEDY)

    def _in_runs(self, chunk: Chunk) -> Chunk:
        """A batch's rows may be in any order. Each group goes to where its last row is, or first if it is held."""
        keys = keys_of(chunk)
        _, from_the_end, groups = np.unique(keys.numbers[::-1], return_index=True, return_inverse=True)
        places = chunk.rows - from_the_end[groups[::-1]]
        if self._runs.held:
            held = keys_of(self._runs.held[0]).hashes(np.arange(1))
            places[keys.hashes(np.arange(chunk.rows)) == held] = 0
        return taken(chunk, places.argsort(kind="stable"))

    def _as_chunk(self, batch: Mapping[str, Any]) -> Chunk:
        options = {name: value for name, value in batch.items() if value is None or name in _OPTIONS}
        arguments, columns = {}, {}
        for argument in (name for name in batch if name not in options):
            for name, own in by_name(batch[argument], None).items():
                kind = Cell.NUMBER if argument in _NUMBERS else Cell.TEXT
                need = Need(argument if name is None else f"{argument}.{name}", kind, is_group=argument == "group")
                arguments[need], columns[need] = (argument, name), column(own, argument)
        if self._runs.held and arguments != self._arguments:
            now, before = (listed(need.name for need in needs) for needs in (arguments, self._arguments))
            raise InputError(f"this batch has the columns {now}, but the one before had {before}")
        self._arguments, self._options = arguments, options
        return _without_keys_of_padding(plain(Chunk(columns, len(next(iter(columns.values()))), _place)))

    def _as_batch(self, chunk: Chunk) -> dict[str, Any]:
        batch = dict(self._options)
        for need, (argument, name) in self._arguments.items():
            values = chunk.columns[need]
            batch[argument] = values if name is None else {**batch.get(argument, {}), name: values}
        return batch


def _weights(batch: Mapping[str, Any]) -> Any:
    """Rows of several batches can be joined only if all have weights."""
    return np.ones(len(batch["prediction"])) if batch.get("weight") is None else batch["weight"]


def _without_keys_of_padding(chunk: Chunk) -> Chunk:
    """Padding and masked rows belong to no group, whatever key fills their place."""
    scores, grades, weights = (numbers(column(chunk.columns[Need(name, Cell.NUMBER)], name), name) for name in _NUMBERS)
    is_padding = (np.isnan(scores) & np.isnan(grades)) | (weights == 0)
    rows = pa.array(np.arange(chunk.rows), mask=is_padding)
    keys = {need: part.take(rows) for need, part in chunk.columns.items() if need.is_group}
    return replace(chunk, columns={**chunk.columns, **keys})


def _place(row: int) -> str:
    return f"row {row + 1:,} of the batch"
