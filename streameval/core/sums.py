"""Exact sums as Python integers, and quotients of them that are rounded once."""

import math

from streameval import kernel

# A sum is its integer divided by this. Metrics are ratios, in which it mostly cancels.
ONE = 1 << kernel.SUM_SCALE


def sums_of(summary: kernel.Summary) -> list[int]:
    return [int.from_bytes(data, "little", signed=True) for data in summary.sums]


def to_bytes(value: int) -> bytes:
    """Little-endian two's complement."""
    return value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)


def quotient(numerator: int, denominator: int) -> float:
    """NaN for a denominator of zero."""
    if denominator == 0:
        return math.nan
    try:
        return numerator / denominator
    except OverflowError:
        return math.inf if (numerator > 0) == (denominator > 0) else -math.inf


def root(numerator: int, denominator: int) -> float:
    """The square root of a quotient of non-negative integers."""
    if denominator == 0:
        return math.nan
    shift = max(0, 64 + (denominator.bit_length() - numerator.bit_length()) // 2)
    square, remainder = divmod(numerator << 2 * shift, denominator)
    whole = math.isqrt(square)
    # With over 60 bits in hand, one more that says "inexact" settles the rounding.
    return quotient(2 * whole + bool(remainder or whole * whole != square), 2 << shift)
