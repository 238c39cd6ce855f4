"""What an engine's workers run. A task builds a fresh state and returns its bytes, so running it again is harmless."""

import pickle
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from streameval import storage
from streameval.core.accumulator import Accumulator
from streameval.core.errors import InputError, MergeError
from streameval.jobs.accumulate import run
from streameval.jobs.columns import Columns
from streameval.sources.source import Source


def summarise(prototype: Accumulator[Any], columns: Columns, batches: Iterable[Any], partition: int) -> bytes:
    source = Source(batches)
    try:
        # The engine already gives each core a task.
        return run(source, prototype, columns, threads=1).to_bytes()
    except InputError as error:
        raise InputError(str(error).replace(source.name, f"partition {partition}", 1)) from None


def combine(prototype: Accumulator[Any], states: Iterable[bytes | bytearray | memoryview]) -> bytes:
    total = prototype.empty()
    try:
        for state in states:
            total.merge(storage.from_bytes(state))
    except MergeError as error:
        # Every state has the prototype's settings, so the rows are at fault.
        raise InputError(f"across partitions: {str(error).removeprefix('cannot merge: ')}") from None
    return total.to_bytes()


def portable(task: Callable[..., bytes], *arguments: object) -> Callable[..., bytes]:
    """``partial(task, *arguments)`` that can be unpickled where streameval is missing, and then says so.

    Engines ship a nested function by value, so it must name nothing of this package. Otherwise the
    failure would come from inside the engine's own loader, or from a scheduler that has no need of us.
    """
    payload = pickle.dumps((task, arguments))

    def call(*inputs: object) -> bytes:
        try:
            loaded, first = pickle.loads(payload)
        except ImportError as error:
            raise ImportError(
                f"a worker cannot import streameval ({error}); install the driver's version of it on every worker"
            ) from error
        return bytes(loaded(*first, *inputs))

    return call


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'cannot import {module} ({error}); in a clone of streameval, run: pip install ".[{extra}]"'
        ) from error
