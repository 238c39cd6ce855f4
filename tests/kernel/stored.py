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
        return self.fixed("B"), [self.bucket() for _ in range(self.varint())]

    def bucket(self):
        tag, low = self.fixed("B"), self.fixed("<d")
        high = self.fixed("<d") if tag & 64 else low
        codes = tag & 7, tag >> 3 & 7
        return low, high, *(code if code < 7 else self.fixed("<d") if tag & 128 else self.varint() for code in codes)


def summary_in(accumulator, layers=1) -> Summary:
    """Of an accumulator that has used rows, and no slices, windows or confusion matrix."""
    fields, recipe = _Fields(body_of(accumulator.to_bytes())), store_of(accumulator).kind.recipe
    for _ in "description", "labels":
        fields.read(fields.fixed("<I"))
    cells, _used, skipped = (fields.varint() for _ in range(3))
    if fields.fixed("B") & 2:
        fields.fixed("<d")
    summary = Summary(
        [fields.sum() for _ in range(recipe.sums)], [fields.histogram() for _ in range(recipe.histograms * layers)]
    )
    if skipped:
        fields.varint()
    assert (cells, fields.read()) == (1, b"")
    return summary
