"""What an engine's workers run, and how it is handed to them.

A task builds a fresh state and returns its bytes, so running it again is harmless.
"""

import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval import storage
from streameval.accumulators.accumulator import Accumulator
from streameval.inputs.errors import ConflictError, InputError
from streameval.jobs.accumulate import A, run
from streameval.jobs.columns import Columns
from streameval.jobs.group_runs import keys_of, plain
from streameval.sources.chunks import CHUNK_ROWS, Need
from streameval.sources.frames import ENGINES, frame_chunks, library_of
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

# Makes a state of a partition's batches and its number.
Summarise: TypeAlias = Callable[[Iterable[Any], int], bytes]
# Makes one state of any number of them.
Combine: TypeAlias = Callable[[Iterable[bytes | bytearray | memoryview]], bytes]

T = TypeVar("T")


def total(frame: Any, prototype: A, columns: Columns, options: ReadOptions) -> A:
    """The accumulator of the frame's rows. One state comes back from Dask's workers, and at most four from Spark's."""
    state = reduced(frame, columns.all, partial(summarise, prototype, columns, options), partial(combine, prototype))
    return cast(A, storage.from_bytes(state))


def reduced(frame: Any, needs: Sequence[Need], summarise: Summarise, combine: Combine) -> bytes:
    """Hands the two tasks to the engine that the frame belongs to."""
    engine = import_module(f"streameval.jobs.{ENGINES[library_of(frame)]}")
    return cast(bytes, engine.reduced(frame, needs, summarise, combine))


def summarise(
    prototype: Accumulator[Any], columns: Columns, options: ReadOptions, batches: Iterable[Any], partition: int
) -> bytes:
    # The engine already gives each core a task.
    return run(source_of(batches, options, partition), prototype, columns, threads=1).to_bytes()


def source_of(batches: Iterable[Any], options: ReadOptions, partition: int) -> Source:
    """If the rows have groups, the engine has put each into one run."""
    # An empty pandas frame does not tell the fields of its structs.
    return Source(filter(len, batches), replace(options, grouped=True), data_name=f"partition {partition}")


def shuffle_keys(groups: Sequence[Need], batch: Any, partition: int, first_row: int = 0) -> pa.ChunkedArray:
    """A text for each row, which all the rows of a group share.

    An engine's own hash would part equal keys that differ in type, in time unit or in how an accent is encoded.
    """
    chunks = frame_chunks(batch, groups, first_row, CHUNK_ROWS, f"partition {partition}") if len(batch) else ()
    texts = (keys_of(plain(chunk)).texts(np.arange(chunk.rows)) for chunk in chunks)
    separator = pa.scalar("\x1f", pa.large_string())
    return pa.chunked_array([pc.binary_join_element_wise(*keys, separator) for keys in texts], pa.large_string())


def combine(prototype: Accumulator[Any], states: Iterable[bytes | bytearray | memoryview]) -> bytes:
    total = prototype.empty()
    try:
        for state in states:
            total.merge(storage.from_bytes(state))
    except ConflictError as error:
        # Every state has the prototype's settings, so the rows are at fault.
        raise InputError(f"across partitions: {error.reason}") from None
    return total.to_bytes()


def portable(task: Callable[..., T]) -> Callable[..., T]:
    """The task, in a form that can be unpickled where streameval is missing, and then says so.

    Engines ship a nested function by value, so it must name nothing of this package. Otherwise the
    failure would come from inside the engine's own loader, or from a scheduler that has no need of us.
    """
    payload = pickle.dumps(task)

    # Its annotations are shipped too, so they cannot name T.
    def call(*inputs: object) -> Any:
        try:
            loaded = pickle.loads(payload)
        except ImportError as error:
            raise ImportError(
                f"a worker cannot import streameval ({error}); install the driver's version of it on every worker"
            ) from error
        return loaded(*inputs)

    return call
