"""Merges stored states, holding one at a time beside the total."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from streameval import storage
from streameval.core.accumulator import Accumulator
from streameval.core.errors import InputError, MergeError
from streameval.sources.paths import expand


def merge_files(paths: Sequence[str], warn: Callable[[str], None]) -> Accumulator[Any]:
    total: Accumulator[Any] | None = None
    seen: dict[bytes, str] = {}
    for file in expand(paths):
        with file.open() as stream:
            state, data = storage.read(stream, file.size, file.name)
        twin = seen.setdefault(hashlib.sha256(data).digest(), file.name)
        if twin != file.name and state._rows_seen():
            warn(f"{file.name} has the same bytes as {twin}; if one is a copy, its rows are now counted twice")
        try:
            total = state if total is None else total.merge(state)
        except MergeError as error:
            raise MergeError(f"{file.name}, with the states before it: {error}") from None
    if total is None:
        raise InputError("there is no state to merge")
    return total
