"""What an engine's workers run. A task builds a fresh state and returns its bytes, so running it again is harmless."""

import pickle
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeAlias

from streameval import storage
from streameval.core.accumulator import Accumulator
from streameval.core.errors import ConflictError, InputError
from streameval.jobs.accumulate import run
from streameval.jobs.columns import Columns
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

# Makes a state of a partition's batches and its number.
Summarise: TypeAlias = Callable[[Iterable[Any], int], bytes]
# Makes one state of any number of them.
Combine: TypeAlias = Callable[[Iterable[bytes | bytearray | memoryview]], bytes]


def summarise(
    prototype: Accumulator[Any], columns: Columns, options: ReadOptions, batches: Iterable[Any], partition: int
) -> bytes:
    # The engine already gives each core a task.
    return run(source_of(batches, options, partition), prototype, columns, threads=1).to_bytes()


def source_of(batches: Iterable[Any], options: ReadOptions, partition: int) -> Source:
    """If the rows have groups, the engine has put each into one run."""
    return Source(batches, replace(options, grouped=True), data_name=f"partition {partition}")


def combine(prototype: Accumulator[Any], states: Iterable[bytes | bytearray | memoryview]) -> bytes:
    total = prototype.empty()
    try:
        for state in states:
            total.merge(storage.from_bytes(state))
    except ConflictError as error:
        # Every state has the prototype's settings, so the rows are at fault.
        raise InputError(f"across partitions: {error.reason}") from None
    return total.to_bytes()


def portable(task: Callable[..., bytes]) -> Callable[..., bytes]:
    """The task, in a form that can be unpickled where streameval is missing, and then says so.

    Engines ship a nested function by value, so it must name nothing of this package. Otherwise the
    failure would come from inside the engine's own loader, or from a scheduler that has no need of us.
    """
    payload = pickle.dumps(task)

    def call(*inputs: object) -> bytes:
        try:
            loaded = pickle.loads(payload)
        except ImportError as error:
            raise ImportError(
                f"a worker cannot import streameval ({error}); install the driver's version of it on every worker"
            ) from error
        return bytes(loaded(*inputs))

    return call
