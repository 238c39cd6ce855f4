"""Merges stored states, holding one at a time beside the total."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from streameval import storage
from streameval.core.accumulator import Accumulator
from streameval.core.errors import InputError, MergeError
from streameval.sources.paths import expand


def read_states(paths: Sequence[str], warn: Callable[[str], None]) -> Iterator[tuple[str, Accumulator[Any]]]:
    """At least one, each with its file's name."""
    seen: dict[bytes, str] = {}
    for file in expand(paths):
        with file.open() as stream:
            state, data = storage.read(stream, file.size, file.name)
        twin = seen.setdefault(hashlib.sha256(data).digest(), file.name)
        if twin != file.name and state._rows_seen():
            warn(f"{file.name} has the same bytes as {twin}; if one is a copy, its rows are now counted twice")
        yield file.name, state
    if not seen:
        raise InputError("there is no state to merge")


def merge_states(total: Accumulator[Any], states: Iterable[tuple[str, Accumulator[Any]]]) -> Accumulator[Any]:
    for name, state in states:
        try:
            total.merge(state)
        except MergeError as error:
            raise MergeError(f"{name}, with the states before it: {error}") from None
    return total
