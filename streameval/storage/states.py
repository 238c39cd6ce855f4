"""Reads one stored state."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from typing import Any, BinaryIO, TypeAlias

from streameval.accumulators.accumulator import Accumulator, described, store_of
from streameval.inputs.errors import InputError, StateError
from streameval.state import encoding, layout
from streameval.state.cell_filter import ALL_CELLS, CellFilter
from streameval.state.store import Store
from streameval.storage import old_formats

# Is given an empty store with a stored state's settings, and says which of its cells to load.
Choose: TypeAlias = Callable[[Store], CellFilter]

# This holds the settings, and the index of some 3,000 panes.
_FIRST_READ_BYTES = 64 << 10

# A class of accumulator can be loaded once it has been imported.
_PACKAGE = import_module("streameval")
for _name in _PACKAGE.__all__:
    if _name.endswith("Accumulator") or _name in ("Clustered", "Sliced", "Windowed"):
        getattr(_PACKAGE, _name)


def from_bytes(data: bytes | bytearray | memoryview) -> Accumulator[Any]:
    """The accumulator whose `to_bytes` gave `data`. No code is run, so the bytes may be a stranger's.

    Raises StateError if they are cut off, altered, or from a newer release.
    """
    try:
        view = memoryview(data).cast("B")
    except TypeError:
        raise StateError(f"a state is bytes, not {type(data).__name__}; `load` takes a path") from None
    return restore(layout.Reader(view))


# Pickles name this function, and must keep working wherever it moves.
from_bytes.__module__ = "streameval"


def restore(reader: layout.Reader, choose: Choose | None = None) -> Accumulator[Any]:
    """With all its cells, or with at least those that are chosen."""
    if choose is None:
        reader.verify()
    try:
        accumulator = empty_like(reader.json(dict))
        store = store_of(accumulator)
        wanted = ALL_CELLS if choose is None else choose(store)
        with refusing_malformed():
            stored = old_formats.stored_cells(reader, store, wanted)
            encoding.decode(store, stored)
            encoding.finish(store, stored.header, stored.newest)
    except StateError:
        # A field that was read before its checksum may only have been damaged.
        reader.verify()
        raise
    reader.finish()
    return accumulator


def empty_like(description: dict[str, Any]) -> Accumulator[Any]:
    """From a stored description."""
    with refusing_malformed():
        return _prototype(json.dumps(description)).empty()


@lru_cache(8)
def _prototype(description: str) -> Accumulator[Any]:
    """States that are read together are mostly alike, and checking the settings takes longer than a small one does."""
    return described(json.loads(description), old_formats.CONSTRUCTORS)


@contextmanager
def refusing_malformed() -> Iterator[None]:
    """Round code that would take a stored setting or label for a user's."""
    try:
        yield
    except (InputError, RecursionError) as error:
        raise StateError(f"the state is malformed: {error}") from error


def read(stream: BinaryIO, size: int | None, name: str, choose: Choose | None = None) -> tuple[Accumulator[Any], bytes]:
    """An accumulator and its fingerprint. A large file that is not a state is refused unread. A pipe has no `size`."""
    try:
        data = _piped(stream) if size is None else _FileBytes(stream, size)
        return restore(layout.Reader(data), choose), fingerprint(data)
    except StateError as error:
        raise StateError(f"{name}: {error}") from None


def fingerprint(data: layout.Stored) -> bytes:
    """Tells states apart without reading all of a large one, whose last bytes are the checksum of the rest."""
    size = len(data)
    parts = b"%d" % size, data[0 : min(size, _FIRST_READ_BYTES)], data[size - layout.CHECKSUM_SIZE : size]
    return hashlib.sha256(b"".join(parts)).digest()


def _piped(stream: BinaryIO) -> memoryview:
    header = stream.read(layout.HEADER_SIZE)
    return memoryview(header + stream.read(layout.check_header(header, None) - len(header) + 1))


class _FileBytes:
    """Reads a file's bytes when they are asked for. In a bucket each read is a request, so the first one is long."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream, self._size = stream, size
        self._start = self._read(0, min(size, _FIRST_READ_BYTES))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> memoryview:
        start, end, _ = span.indices(self._size)
        return self._start[start:end] if end <= len(self._start) or start == end else self._read(start, end)

    def _read(self, start: int, end: int) -> memoryview:
        self._stream.seek(start)
        data = self._stream.read(end - start)
        if len(data) < end - start:
            raise StateError("the state was cut off while it was read")
        return memoryview(data)
