"""The stored format as docs/format.md gives it, written without the code that the package uses."""

import io
import struct
import zlib
from fractions import Fraction
from typing import NamedTuple

from streameval.accumulators.accumulator import store_of


def sealed(body: bytes, version: int, length: int | None = None) -> bytes:
    header = b"\x89STREVAL" + struct.pack("<IQ", version, len(body) if length is None else length)
    return header + struct.pack("<I", zlib.crc32(header)) + body + struct.pack("<I", zlib.crc32(body))


def version_of(state: bytes) -> int:
    return int.from_bytes(state[8:12], "little")


def body_of(state: bytes) -> bytes:
    return state[24:-4]


class Summary(NamedTuple):
    # None where a sum is undefined.
    sums: list[Fraction | None]
    # Each layer's level, and each bucket's lowest score, highest score, negatives and positives.
    histograms: list[tuple[int, list[tuple[float, ...]]]]
    # Each layer's repeated scores, in the form of buckets.
    ties: list[list[tuple[float, ...]]]


class _Fields(io.BytesIO):
    def fixed(self, layout):
        return struct.unpack(layout, self.read(struct.calcsize(layout)))[0]

    def varint(self):
        byte = self.fixed("B")
        return byte if byte < 128 else byte - 128 + 128 * self.varint()

    def sum(self):
        head = self.varint()
        if head < 2:
            return None if head else Fraction()
        zeros = self.varint()
        return (-1) ** head * Fraction(int.from_bytes(self.read(head // 2), "little") * 256**zeros, 2**1088)

    def histogram(self):
        level, buckets = self.fixed("B"), [self.bucket() for _ in range(self.varint())]
        return level, buckets, [self.bucket() for _ in range(self.varint() if level else 0)]

    def bucket(self):
        tag, low = self.fixed("B"), self.fixed("<d")
        high = self.fixed("<d") if tag & 64 else low
        codes = tag & 7, tag >> 3 & 7
        return low, high, *(code if code < 7 else self.fixed("<d") if tag & 128 else self.varint() for code in codes)


def blocks_in(state: bytes, is_sliced=False, is_windowed=False) -> dict[int, bytes]:
    """By pane. Each is found through the index, and checked without the others."""
    fields = _Fields(body := body_of(state))
    for _ in "description", "labels", *["key columns"] * is_sliced:
        fields.read(fields.fixed("<I"))
    fields.read(32 * is_windowed)
    index = [struct.unpack("<qQI", fields.read(20)) for _ in range(fields.fixed("<Q"))]
    assert zlib.crc32(body[: fields.tell()]) == fields.fixed("<I")
    blocks = {pane: fields.read(size) for pane, size, _ in index}
    assert [zlib.crc32(block) for block in blocks.values()] == [checksum for *_, checksum in index]
    assert not fields.read()
    return blocks


def cells_in(block: bytes, key_columns=0) -> dict[tuple[str, ...], bytes]:
    """Each key's summary, undecoded."""
    fields, cells = _Fields(block), {}
    while fields.tell() < len(block):
        key = tuple(fields.read(fields.varint()).decode() for _ in range(key_columns))
        cells[key] = fields.read(fields.varint())
    return cells


def summary_from(data: bytes, sums: int, layers: int) -> Summary:
    """Of used rows, with no confusion matrix."""
    fields = _Fields(data)
    _used, skipped = fields.varint(), fields.varint()
    for _reason in range(3 if skipped else 0):
        fields.varint()
    if fields.fixed("B") & 2:
        fields.fixed("<d")
    found = [fields.sum() for _ in range(sums)]
    histograms = [fields.histogram() for _ in range(layers)]
    assert not fields.read()
    return Summary(found, [each[:2] for each in histograms], [each[2] for each in histograms])


def summary_in(accumulator, layers=1) -> Summary:
    """Of an accumulator that has no slices or windows."""
    recipe = store_of(accumulator).kind.recipe
    return summary_from(cells_in(blocks_in(accumulator.to_bytes())[0])[()], recipe.sums, recipe.histograms * layers)
