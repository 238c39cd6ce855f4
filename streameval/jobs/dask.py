"""Map-reduce over a Dask DataFrame, on whichever scheduler is current."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import pyarrow as pa

from streameval.inputs.errors import InputError, listed
from streameval.inputs.extras import require
from streameval.jobs import workers
from streameval.sources.chunks import Need
from streameval.sources.frames import index_levels, top_columns

# A worker holds all the inputs of a task at once.
_FAN_IN = 8
_KEY = "streameval's shuffle key"


def reduced(frame: Any, needs: Sequence[Need], summarise: workers.Summarise, combine: workers.Combine) -> bytes:
    """The state that `combine` makes of what `summarise` makes of each partition."""
    if not isinstance(frame, require("dask.dataframe", "dask").DataFrame):
        raise InputError(f"cannot read a Dask {type(frame).__name__}; pass a Dask DataFrame")
    names = list(frame.columns)
    levels = index_levels([frame.index.name], frame.index.dtype, names)
    # Every partition keeps its index, whichever columns are chosen.
    rows = frame[[name for name in top_columns([*names, *levels], needs) if name not in levels]]
    groups = [need for need in needs if need.is_group]
    rows = (_in_runs(rows, groups) if groups else rows).optimize()
    # The graph is extended by hand. map_partitions may try a function on invented rows, and a delayed call
    # for each partition walks the frame's whole graph, which is quadratic.
    graph, token = dict(rows.__dask_graph__()), uuid4().hex

    def add(name: str, *task: object) -> tuple[str, int]:
        key = f"streameval-{name}-{token}", len(graph)
        graph[key] = task
        return key

    summarise, combine = workers.portable(summarise), workers.portable(combine)
    states = [add("summarise", summarise, [key], number) for number, key in enumerate(rows.__dask_keys__())]
    if not states:
        return combine([])
    while len(states) > 1:
        states = [add("combine", combine, states[at : at + _FAN_IN]) for at in range(0, len(states), _FAN_IN)]
    try:
        return bytes(require("dask.delayed", "dask").Delayed(states[0], graph).compute())
    except RuntimeError as error:
        # A cluster's shuffle joins its parts with Arrow, and itself says only that it failed.
        if groups and isinstance(error.__cause__, pa.ArrowTypeError):
            raise _mixed_types(f"a column ({error.__cause__})") from error
        raise


def _in_runs(rows: Any, groups: Sequence[Need]) -> Any:
    """Each group in one partition, and there in one run."""

    def each_partition(frame: Any, step: Callable[..., Any]) -> Any:
        task = workers.portable(partial(step, groups))
        return frame.map_partitions(
            lambda part, partition_info: task(part, partition_info["number"]), meta=keyed_meta, enforce_metadata=False
        )

    keyed_meta = _keyed(groups, require("dask.dataframe.utils", "dask").make_meta(rows), 0)
    return each_partition(each_partition(rows, _keyed).shuffle(_KEY), _sorted)


def _keyed(groups: Sequence[Need], part: Any, number: int) -> Any:
    keys = require("pandas", "dask").arrays.ArrowStringArray(workers.shuffle_keys(groups, part, number))
    return part.assign(**{_KEY: keys})


def _sorted(groups: Sequence[Need], part: Any, number: int) -> Any:
    """The shuffle gives a column one type for all its sources, which turns a float32's 0.1 into another key."""
    if not _keyed(groups, part, number)[_KEY].equals(part[_KEY]):
        raise _mixed_types(listed([need.name for need in groups]))
    # Any order of the groups will do, and numbers sort faster than text.
    return part.take(part[_KEY].factorize()[0].argsort())


def _mixed_types(column: str) -> InputError:
    return InputError(f"partitions differ in the type of {column}; give it one type, with astype inside map_partitions")
