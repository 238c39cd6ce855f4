"""Reads one stored state."""

from importlib import import_module
from typing import Any, BinaryIO

from streameval.accumulators.accumulator import Accumulator, described, store_of
from streameval.inputs.errors import InputError, StateError
from streameval.state import encoding, layout
from streameval.storage import old_formats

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


def restore(reader: layout.Reader) -> Accumulator[Any]:
    try:
        accumulator = described(reader.json(dict), old_formats.CONSTRUCTORS)
        store = store_of(accumulator)
        stored = old_formats.stored_cells(reader, store)
        encoding.decode(store, stored)
        encoding.finish(store, stored.header, stored.newest)
    except (InputError, RecursionError) as error:
        raise StateError(f"the state is malformed: {error}") from error
    reader.finish()
    return accumulator


def read(stream: BinaryIO, size: int | None, name: str) -> tuple[Accumulator[Any], bytes]:
    """An accumulator and its bytes. A large file that is not a state is refused unread."""
    try:
        header = stream.read(layout.HEADER_SIZE)
        data = header + stream.read(layout.check_header(header, size) - len(header) + 1)
        return from_bytes(data), data
    except StateError as error:
        raise StateError(f"{name}: {error}") from None
