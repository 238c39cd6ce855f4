"""How a kernel summary is stored.

u64 rows | u64 skipped | u8 flags (1 weighted, 2 improper) | f64 largest error
each sum:        u16 zero bytes left out below | u16 length | signed integer
each histogram:  u8 level | u64 buckets | f64 lowest[] | f64 highest[] | f64 negatives[] | f64 positives[]
"""

import numpy as np

from streameval import kernel
from streameval.core import sums
from streameval.core.arrays import Floats
from streameval.core.layout import Reader, Writer, require

# Keeps the kernel's 64-bit counters from wrapping.
MAX_ROWS = 2**63
# The largest term is under 2**502, and there are at most MAX_ROWS of them.
_MAX_SUM_BYTES = (kernel.SUM_SCALE + 502 + 64) // 8 + 2


def write_summary(writer: Writer, summary: kernel.Summary) -> None:
    writer.pack("<QQBd", summary.rows, summary.skipped, summary.weighted + 2 * summary.improper, summary.max_error)
    for value in sums.sums_of(summary):
        whole = sums.to_bytes(value)
        digits = whole.lstrip(b"\0")
        writer.pack("<HH", len(whole) - len(digits) if value else 0, len(digits))
        writer.raw(digits)
    for which in range(summary.histograms):
        level, table = summary.histogram(which)
        writer.pack("<BQ", level, len(table) // 32)
        writer.raw(np.frombuffer(table).astype("<f8", copy=False).view(np.uint8).data)


def read_summary(reader: Reader, summary: kernel.Summary, scores_need_probabilities: bool = False) -> None:
    """Fill an empty summary of the right shape."""
    rows, skipped, flags, max_error = reader.unpack("<QQBd")
    require(rows + skipped <= MAX_ROWS, "it counts too many rows")
    require(flags < 4 and 0 <= max_error <= 2 * kernel.MAX_VALUE, "a summary's flags or largest error are invalid")
    require(rows or not (flags or max_error), "an empty summary has traces of rows")
    summary.rows, summary.skipped, summary.max_error = rows, skipped, max_error
    summary.weighted, summary.improper = bool(flags & 1), bool(flags & 2)
    summary.sums = [_read_sum(reader) for _ in summary.sums]
    rows = 0 if scores_need_probabilities and summary.improper else rows
    for which in range(summary.histograms):
        level, size = reader.unpack("<BQ")
        table = np.frombuffer(reader.raw(32 * size), "<f8").astype(np.float64).reshape(4, -1)
        require(summary.restore_histogram(which, level, table), "a histogram's buckets are invalid")
        counts_agree = summary.weighted or add_up_to(rows, table[2:])
        require(min(rows, 1) <= size <= rows and counts_agree, "a histogram does not hold the summary's rows")


def add_up_to(rows: int, counts: Floats) -> bool:
    """Past 2**53 a float64 count is rounded, or stops growing."""
    total = float(counts.sum())
    return not (counts % 1).any() and (total == rows if rows <= 2**53 else 2**52 < total < rows * 1.001)


def _read_sum(reader: Reader) -> bytes:
    zeros, length = reader.unpack("<HH")
    require(zeros + length <= _MAX_SUM_BYTES, "a sum is too large")
    return bytes(zeros) + reader.raw(length)
