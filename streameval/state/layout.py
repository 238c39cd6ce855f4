"""The stored format's envelope and primitive fields. docs/format.md describes the whole.

    offset  size
         0     8  magic
         8     4  format version
        12     8  length of the body
        20     4  CRC-32 of the 20 bytes above
        24     n  body
    24 + n     4  CRC-32 of the body

Everything is little-endian. Every version keeps this envelope, so that any release can tell a
newer state from a damaged one.
"""

import json
import struct
import zlib
from typing import Any, Protocol, Self

from streameval.inputs.errors import StateError

MAGIC = b"\x89STREVAL"
VERSION = 3
HEADER_SIZE = 24
CHECKSUM_SIZE = 4
MAX_BYTES = 64 << 30
# Keeps the kernel's 64-bit counters from wrapping.
MAX_ROWS = 2**63

_HEADER = struct.Struct("<8sIQ")
_CHECKSUM = struct.Struct("<I")


def require(holds: object, what: str) -> None:
    """For a state whose checksum is right but whose content no rows could have given."""
    if not holds:
        raise StateError(f"the state is malformed: {what}")


def require_checksum(data: memoryview, checksum: int) -> None:
    if zlib.crc32(data) != checksum:
        raise StateError("the state was altered: its content does not match its checksum")


def newer(what: str) -> StateError:
    return StateError(f"the state was written by a newer release ({what}); upgrade streameval to read it")


class Writer:
    def __init__(self) -> None:
        self._parts: list[bytes | memoryview] = []

    def pack(self, layout: str, *values: float) -> None:
        self._parts.append(struct.pack(layout, *values))

    def raw(self, data: bytes | memoryview) -> None:
        self._parts.append(data)

    def json(self, value: object) -> None:
        text = json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
        self.pack("<I", len(text))
        self.raw(text)

    def checksum(self) -> int:
        """Of the body so far."""
        checksum = 0
        for part in self._parts:
            checksum = zlib.crc32(part, checksum)
        return checksum

    def sealed(self) -> list[bytes | memoryview]:
        """The parts of the whole state, in order."""
        header = _HEADER.pack(MAGIC, VERSION, sum(map(len, self._parts)))
        return [header, _CHECKSUM.pack(zlib.crc32(header)), *self._parts, _CHECKSUM.pack(self.checksum())]


def check_header(start: bytes | memoryview, size: int | None) -> int:
    """Check the first HEADER_SIZE bytes of a state against its size, if known. Returns the size it should have."""
    magic = bytes(start[: len(MAGIC)])
    if len(start) < HEADER_SIZE and MAGIC.startswith(magic):
        raise StateError(f"the state is cut off: it has {len(start)} bytes, fewer than a header")
    # One wrong byte in the magic is damage; more means another kind of file.
    if len(start) < HEADER_SIZE or sum(a != b for a, b in zip(magic, MAGIC, strict=True)) > 1:
        raise StateError(f"this is not a streameval state: it starts with {magic!r}")
    if _CHECKSUM.unpack_from(start, _HEADER.size)[0] != zlib.crc32(start[: _HEADER.size]):
        raise StateError("the state was altered: its header does not match its checksum")
    _, version, length = _HEADER.unpack_from(start)
    if version > VERSION:
        raise newer(f"format {version}, where this one reads up to {VERSION}")
    require(version >= 1, "its format version is 0")
    expected = HEADER_SIZE + length + CHECKSUM_SIZE
    if size is not None and size != expected:
        fault = "is cut off" if size < expected else "was altered"
        raise StateError(f"the state {fault}: expected {expected:,} bytes, found {size:,}")
    if expected > MAX_BYTES:
        raise StateError(f"the state has {expected:,} bytes, and the limit is {MAX_BYTES >> 30} GB")
    return int(expected)


class Stored(Protocol):
    """The bytes of a state. They may be read only when a slice of them is asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> memoryview: ...


class Reader:
    """Reads a state's body, field by field. Nothing is allocated for a size that the body does not hold."""

    def __init__(self, data: Stored) -> None:
        check_header(data[0:HEADER_SIZE], len(data))
        self.version: int = _HEADER.unpack_from(data[0:HEADER_SIZE])[1]
        self._data, self._at, self._end = data, HEADER_SIZE, len(data) - CHECKSUM_SIZE
        # Whether the envelope's checksum has vouched for the whole body.
        self.is_verified = False

    @property
    def remaining(self) -> int:
        return self._end - self._at

    def verify(self) -> Self:
        """Reads all of the state."""
        if not self.is_verified:
            data = self._data[0 : len(self._data)]
            require_checksum(data[HEADER_SIZE : self._end], *_CHECKSUM.unpack_from(data, self._end))
            self._data, self.is_verified = data, True
        return self

    def verify_so_far(self) -> None:
        """The next field is the checksum of those before it."""
        read, (checksum,) = self._data[HEADER_SIZE : self._at], self.unpack(_CHECKSUM.format)
        if not self.is_verified:
            require_checksum(read, checksum)

    def skip(self, size: int) -> None:
        require(size <= self.remaining, "a field runs past the end")
        self._at += size

    def raw(self, size: int) -> memoryview:
        self.skip(size)
        return self._data[self._at - size : self._at]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.raw(struct.calcsize(layout)))

    def json(self, kind: type) -> Any:
        try:
            value = json.loads(str(self.raw(*self.unpack("<I")), "ascii"))
        except (ValueError, RecursionError) as error:
            raise StateError("the state is malformed: a field is not JSON") from error
        require(isinstance(value, kind), f"a field is not a {kind.__name__}")
        return value

    def rest(self) -> memoryview:
        return self.raw(self.remaining)

    def finish(self) -> None:
        require(not self.remaining, "bytes are left over")
