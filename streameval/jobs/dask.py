"""Map-reduce over a Dask DataFrame, on whichever scheduler is current."""

from typing import Any, TypeVar, cast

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
    delayed = tasks.require("dask", "dask").delayed
    summarise = delayed(tasks.portable(tasks.summarise, prototype, columns))
    combine = delayed(tasks.portable(tasks.combine, prototype))
    # Unlike map_partitions, this never tries a function on invented rows.
    partitions = frame[top_columns(list(frame.columns), columns.all)].to_delayed()
    states = [summarise([rows], number, pure=False) for number, rows in enumerate(partitions)]
    while len(states) > 1:
        states = [combine(states[at : at + _FAN_IN], pure=False) for at in range(0, len(states), _FAN_IN)]
    return cast(A, storage.from_bytes(states[0].compute())) if states else prototype.empty()
