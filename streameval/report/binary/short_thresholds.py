"""Thresholds in few digits. Any number in the gap between two neighbouring scores gives the same counts."""

import math
from decimal import ROUND_CEILING, Decimal

from streameval.metrics.binary.ranked_buckets import RankedBuckets

# A threshold with no more digits than this is left as it is.
_FEW_DIGITS = 4


def shortened(ranking: RankedBuckets, threshold: float) -> float:
    """A number with few digits that predicts the same rows positive, or else the threshold itself.

    It is finite unless only an infinite threshold can give these counts.
    """
    if math.isfinite(threshold) and float(f"{threshold:.{_FEW_DIGITS}g}") == threshold:
        return threshold
    scale, buckets = ranking.scale, ranking.histogram.buckets
    turned = scale.turned(threshold)
    edge = int(buckets.low.searchsorted(turned, "left" if scale.inclusive else "right"))
    below = float(buckets.high[edge - 1]) if edge else -math.inf
    above = float(buckets.low[edge]) if edge < len(buckets.low) else math.inf
    if not below <= turned <= above or (scale.inclusive and turned == below):
        return threshold
    inside = _between(below, above)
    return threshold if inside is None else float(scale.turned(inside))


def _between(below: float, above: float) -> float | None:
    """A number of few digits that lies strictly between the two, and near a finite one."""
    if below == -math.inf:
        mirrored = 0.0 if above == math.inf else None if above == -math.inf else _between(-above, math.inf)
        return None if mirrored is None else -mirrored
    if below == math.inf:
        return None
    start = Decimal(repr(below))
    for digits in range(2, 18):
        step = Decimal(1).scaleb(start.adjusted() - digits + 1)
        rounded = start.quantize(step, ROUND_CEILING)
        candidate = float(rounded + step * (rounded == start))
        if below < candidate < above:
            return candidate
    return None
