"""Map-reduce over a Dask DataFrame, on whichever scheduler is current."""

from typing import Any, TypeVar, cast
from uuid import uuid4

from streameval import storage
from streameval.core.accumulator import Accumulator
from streameval.core.errors import InputError
from streameval.jobs import tasks
from streameval.jobs.columns import Columns
from streameval.sources.frames import top_columns

A = TypeVar("A", bound=Accumulator[Any])

# A worker holds all the inputs of a task at once.
_FAN_IN = 8


def total(frame: Any, prototype: A, columns: Columns) -> A:
    """The accumulator of the frame's rows. Only that one state comes back from the workers."""
    if not isinstance(frame, tasks.require("dask.dataframe", "dask").DataFrame):
        raise InputError(f"cannot read a Dask {type(frame).__name__}; pass a Dask DataFrame")
    rows = frame[top_columns(list(frame.columns), columns.all)].optimize()
    # The graph is extended by hand. map_partitions may try a function on invented rows, and a delayed call
    # for each partition walks the frame's whole graph, which is quadratic.
    graph, token = dict(rows.__dask_graph__()), uuid4().hex

    def add(name: str, *task: object) -> tuple[str, int]:
        key = f"streameval-{name}-{token}", len(graph)
        graph[key] = task
        return key

    summarise, combine = tasks.portable(tasks.summarise, prototype, columns), tasks.portable(tasks.combine, prototype)
    states = [add("summarise", summarise, [key], number) for number, key in enumerate(rows.__dask_keys__())]
    if not states:
        return prototype.empty()
    while len(states) > 1:
        states = [add("combine", combine, states[at : at + _FAN_IN]) for at in range(0, len(states), _FAN_IN)]
    return cast(A, storage.from_bytes(tasks.require("dask.delayed", "dask").Delayed(states[0], graph).compute()))
