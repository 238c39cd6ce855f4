"""Map-reduce over a Dask DataFrame, on whichever scheduler is current."""

from collections.abc import Sequence
from operator import methodcaller
from typing import Any
from uuid import uuid4

from streameval.core.errors import InputError, quoted
from streameval.core.extras import require
from streameval.jobs import tasks
from streameval.sources.chunks import Need
from streameval.sources.frames import index_levels, top_columns
from streameval.sources.names import matches

# A worker holds all the inputs of a task at once.
_FAN_IN = 8


def reduced(frame: Any, needs: Sequence[Need], summarise: tasks.Summarise, combine: tasks.Combine) -> bytes:
    """The state that `combine` makes of what `summarise` makes of each partition."""
    if not isinstance(frame, require("dask.dataframe", "dask").DataFrame):
        raise InputError(f"cannot read a Dask {type(frame).__name__}; pass a Dask DataFrame")
    names = list(frame.columns)
    levels = index_levels([frame.index.name], frame.index.dtype, names)
    # Every partition keeps its index, whichever columns are chosen.
    rows = frame[[name for name in top_columns([*names, *levels], needs) if name not in levels]]
    rows = _in_runs(rows, [need for need in needs if need.is_group], list(levels)).optimize()
    # The graph is extended by hand. map_partitions may try a function on invented rows, and a delayed call
    # for each partition walks the frame's whole graph, which is quadratic.
    graph, token = dict(rows.__dask_graph__()), uuid4().hex

    def add(name: str, *task: object) -> tuple[str, int]:
        key = f"streameval-{name}-{token}", len(graph)
        graph[key] = task
        return key

    summarise, combine = tasks.portable(summarise), tasks.portable(combine)
    states = [add("summarise", summarise, [key], number) for number, key in enumerate(rows.__dask_keys__())]
    if not states:
        return combine([])
    while len(states) > 1:
        states = [add("combine", combine, states[at : at + _FAN_IN]) for at in range(0, len(states), _FAN_IN)]
    return bytes(require("dask.delayed", "dask").Delayed(states[0], graph).compute())


def _in_runs(rows: Any, groups: Sequence[Need], levels: Sequence[str]) -> Any:
    """Each group in one partition, and there in one run."""
    if not groups:
        return rows
    rows = rows.reset_index() if levels else rows
    names = list(rows.columns)
    for need in groups:
        if not matches(need.name, list(map(str, names))):
            raise InputError(f"Dask cannot shuffle by the nested field {quoted(need.name)}; assign it to a column")
    keys = top_columns(names, groups)
    return rows.shuffle(keys).map_partitions(methodcaller("sort_values", keys))
