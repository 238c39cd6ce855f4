"""The slow, obvious twin of the kernel's two summaries."""

import struct
from collections import defaultdict
from fractions import Fraction
from itertools import count

BINADE = 2**52


def bits(x: float) -> int:
    return int.from_bytes(struct.pack(">d", x))


def position(score: float) -> int:
    """An integer that rises with the score, and has as many steps toward 1 as toward 0."""
    if score < 0:
        return 2**63 - 1 - bits(-score)
    if score <= 0.5:
        return 2**63 + bits(abs(score))
    if score < 1:
        return position(0.5) + bits(0.5) - bits(1 - score)
    return 2**63 + bits(score) + 52 * BINADE


def key(score: float, level: int) -> float | int:
    return position(score) >> level if level else score


def histogram(scores, labels, weights, max_buckets, cuts) -> tuple[int, list[tuple[float, float, float, float]]]:
    """The level, and each piece's lowest score, highest score, negatives and positives, in order."""
    distinct = set(scores)
    level = next(k for k in count() if max_buckets is None or len({key(s, k) for s in distinct}) <= max_buckets)
    pieces = defaultdict(list)
    for score, label, weight in zip(scores, labels, weights, strict=True):
        sides = tuple((score > cut) - (score < cut) for cut in cuts)
        pieces[key(score, level), sides].append((score, label, weight))
    return level, sorted(
        (min(rows)[0], max(rows)[0], *(sum(w for _, y, w in rows if y == label) for label in (0, 1)))
        for rows in pieces.values()
    )


def layers(scores, labels, weights, max_buckets, cuts, focus):
    """A histogram for each depth: that of the rows which so many of the (low, high) ranges hold."""

    def depth(score):
        return sum(low <= score <= high for low, high in focus)

    lows = [low for low, _ in focus]
    rows = list(zip(scores, labels, weights, strict=True))
    by_depth = ([row for row in rows if depth(row[0]) == at] for at in range(max(map(depth, lows), default=0) + 1))
    return [histogram(*zip(*own, strict=True), max_buckets, cuts + lows) if own else (0, []) for own in by_depth]


def exact_sum(*columns) -> Fraction:
    """The sum over rows of the product of the columns, with no rounding."""
    total = Fraction()
    for row in zip(*columns, strict=True):
        term = Fraction(1)
        for factor in row:
            term *= Fraction(factor)
        total += term
    return total
