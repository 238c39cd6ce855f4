"""Merges stored states, holding only about a megabyte of them, or one large one, beside the total."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from streameval import storage
from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.inputs.errors import InputError, MergeError
from streameval.sources.files.file import File
from streameval.sources.files.paths import expand
from streameval.storage.checkpoint import DATABASE, read_folder

_BATCH_BYTES = 1 << 20

Stored: TypeAlias = tuple[File, Accumulator[Any]]


def read_states(paths: Sequence[str], allows_copies: bool = False) -> Iterator[Stored]:
    """At least one, each with its file. Of a monitor's folder only the database counts."""
    seen: dict[bytes, str] = {}
    files = expand(paths)
    monitors = {Path(file.path).parent for file in files if not file.filesystem and Path(file.path).name == DATABASE}
    for file in files:
        if Path(file.path).name == DATABASE and not file.filesystem:
            state: Accumulator[Any] = read_folder(Path(file.path).parent)
            data = state.to_bytes()
        elif file.is_part and Path(file.path).parent in monitors:
            continue
        else:
            with file.open() as stream:
                state, data = storage.read(stream, file.size, file.name)
        twin = seen.setdefault(hashlib.sha256(data).digest(), file.name)
        if twin != file.name and store_of(state).rows_seen and not allows_copies:
            raise InputError(
                f"{file.name} has the same bytes as {twin}, so their rows would count twice; remove the copy, or if "
                "both are to count, merge them with `streameval merge --allow copies`"
            )
        yield file, state
    if not seen:
        raise InputError("there is no state to merge")


def merge_states(total: Accumulator[Any], states: Iterable[Stored]) -> Accumulator[Any]:
    """Small states go in together, which spreads the fixed cost of a merge."""
    batch: list[Stored] = []
    size = 0
    for file, state in states:
        batch.append((file, state))
        size += file.size or _BATCH_BYTES
        if size >= _BATCH_BYTES:
            _merge_batch(total, batch)
            batch, size = [], 0
    _merge_batch(total, batch)
    return total


def _merge_batch(total: Accumulator[Any], batch: list[Stored]) -> None:
    try:
        total.merge(*(state for _, state in batch))
    except MergeError:
        # The refused merge changed nothing, so going through it again one by one finds the file at fault.
        for file, state in batch:
            try:
                total.merge(state)
            except MergeError as error:
                raise MergeError(f"{file.name}, with the states before it: {error}") from None
