"""What Dask and Spark share: the tasks that they are handed, and the keys by which they bring groups together."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.jobs.group_runs import keys_of, plain
from streameval.sources.chunks import CHUNK_ROWS, Need
from streameval.sources.frames import frame_chunks

# Makes a state of a partition's batches and its number.
Summarise: TypeAlias = Callable[[Iterable[Any], int], bytes]
# Makes one state of any number of them.
Combine: TypeAlias = Callable[[Iterable[bytes | bytearray | memoryview]], bytes]

T = TypeVar("T")


def shuffle_keys(groups: Sequence[Need], batch: Any, partition: int, first_row: int = 0) -> pa.ChunkedArray:
    """A text for each row, which all the rows of a group share.

    An engine's own hash would part equal keys that differ in type, in time unit or in how an accent is encoded.
    """
    chunks = frame_chunks(batch, groups, first_row, CHUNK_ROWS, f"partition {partition}") if len(batch) else ()
    texts = (keys_of(plain(chunk)).texts(np.arange(chunk.rows)) for chunk in chunks)
    separator = pa.scalar("\x1f", pa.large_string())
    return pa.chunked_array([pc.binary_join_element_wise(*keys, separator) for keys in texts], pa.large_string())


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
