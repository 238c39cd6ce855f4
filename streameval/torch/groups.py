"""A ranking's last group may go on in a training loop's next batch, so its rows are held back until it has ended."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import column
from streameval.inputs.columns import numbers
from streameval.inputs.errors import InputError, listed
from streameval.inputs.key_columns import by_name
from streameval.jobs.group_runs import GroupRuns, joined, keys_of, plain, taken
from streameval.sources.chunks import Chunk, Need, ReadAs
from streameval.torch.shapes import Rows

# The arguments of ``update`` that are no columns.
TIME_OPTIONS = ("time_unit", "time_format", "naive_timezone")
_NUMBERS = ("prediction", "actual", "weight")


class GroupBuffer:
    """`GroupRuns` for the arguments of ``update``, in place of a source's chunks."""

    def __init__(self) -> None:
        self._runs = GroupRuns("give each group a key of its own, and keep its rows together, as with shuffle=False")
        self.seen = self._runs.seen
        # Of the latest batch: the argument that each column belongs to, with its name if that argument is a mapping.
        self._arguments: dict[Need, tuple[str, object]] = {}
        self._options: Rows = {}

    def add(self, rows: Rows) -> Rows:
        """Gives the rows whose groups have ended. Raises InputError if a group comes back."""
        # Rows of several batches can be joined only if all have weights.
        if rows.get("weight") is None:
            rows = rows | {"weight": np.ones(len(column(rows["prediction"], "prediction")))}
        return self._as_rows(self._runs.add(self._in_runs(_without_keys_of_padding(self._as_chunk(rows)))))

    def held(self) -> Rows | None:
        return self._as_rows(joined(self._runs.held)) if self._runs.held else None

    def _in_runs(self, chunk: Chunk) -> Chunk:
        """A batch's rows may be in any order. Each group goes to where its last row is, or first if it is held."""
        keys = keys_of(chunk)
        _, from_the_end, groups = np.unique(keys.numbers[::-1], return_index=True, return_inverse=True)
        places = chunk.rows - from_the_end[groups[::-1]]
        if self._runs.held:
            held = keys_of(self._runs.held[0]).hashes(np.arange(1))
            places[keys.hashes(np.arange(chunk.rows)) == held] = 0
        return taken(chunk, places.argsort(kind="stable"))

    def _as_chunk(self, rows: Rows) -> Chunk:
        options = {name: value for name, value in rows.items() if value is None or name in TIME_OPTIONS}
        arguments, columns = {}, {}
        for argument in (name for name in rows if name not in options):
            for name, own in by_name(rows[argument], None).items():
                kind = ReadAs.NUMBER if argument in _NUMBERS else ReadAs.TEXT
                need = Need(argument if name is None else f"{argument}.{name}", kind, is_group=argument == "group")
                arguments[need], columns[need] = (argument, name), column(own, argument)
        if self._runs.held and arguments != self._arguments:
            now, before = (listed(need.name for need in needs) for needs in (arguments, self._arguments))
            raise InputError(f"this batch has the columns {now}, but the one before had {before}")
        self._arguments, self._options = arguments, options
        return plain(Chunk(columns, len(next(iter(columns.values()))), _place))

    def _as_rows(self, chunk: Chunk) -> Rows:
        arguments: dict[str, dict[object, object]] = {}
        for need, (argument, name) in self._arguments.items():
            arguments.setdefault(argument, {})[name] = chunk.columns[need]
        return self._options | {argument: columns.get(None, columns) for argument, columns in arguments.items()}


def _without_keys_of_padding(chunk: Chunk) -> Chunk:
    """Padding and masked rows belong to no group, whatever key fills their place."""
    scores, grades, weights = (
        numbers(column(chunk.columns[Need(name, ReadAs.NUMBER)], name), name) for name in _NUMBERS
    )
    is_padding = (np.isnan(scores) & np.isnan(grades)) | (weights == 0)
    rows = pa.array(np.arange(chunk.rows), mask=is_padding)
    keys = {need: part.take(rows) for need, part in chunk.columns.items() if need.is_group}
    return replace(chunk, columns={**chunk.columns, **keys})


def _place(row: int) -> str:
    return f"row {row + 1:,} of the batch"
