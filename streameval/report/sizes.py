"""Fine bands of the prediction, joined into as many as a plot can show."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.bands import STEPS, edges_of
from streameval.report.drawing import NothingToDrawError, round_number
from streameval.results.group_by import GroupBy, Snapshot

_MAX_BANDS = 12
# A smaller band joins its neighbour, unless there are so few rows that this would leave no bands to compare.
_ENOUGH_ROWS = 30
_FEWEST_BANDS = 4
# The bands of about equal count that replace the 1-2-5 steps, when one of those would hold most rows.
_EQUAL_BANDS = 8


class Sizes(NamedTuple):
    names: list[str]
    # By rising prediction.
    bands: GroupBy


def sizes(snapshot: Snapshot) -> Sizes:
    """The snapshot's slices are the bands between `FINE_STEPS`."""
    fine = snapshot.slices.take(np.flatnonzero(snapshot.slices.rows))
    if not len(fine):
        raise NothingToDrawError("There are no rows.")
    [keys] = fine.key_columns.values()
    lows, highs = np.array([edges_of(key) for key in keys.to_pylist()]).T
    rows = fine.rows
    least = min(_ENOUGH_ROWS, rows.sum() / _FEWEST_BANDS)

    steps = np.array([-np.inf, *STEPS, np.inf])
    step_of = steps.searchsorted(lows, "right") - 1
    if np.bincount(step_of, rows).max() <= rows.sum() / 2:
        lows, highs = steps[step_of], steps[step_of + 1]
    else:
        least = max(least, rows.sum() / (_EQUAL_BANDS + 1))
    may_start = np.append(True, lows[1:] > lows[:-1])
    while len(edges := _edges(rows, may_start, least)) > _MAX_BANDS + 1:
        least *= 1.5

    if len(edges) < 3:
        raise NothingToDrawError("The predictions are all of about one size.")

    names = [_name(lows[first], highs[end - 1]) for first, end in pairwise(edges)]
    return Sizes(names, fine.joined(np.array(edges[:-1])))


def _edges(rows: Floats, may_start: Mask, least: float) -> list[int]:
    """The fine band at which each joined band starts, and then their number. Each has at least `least` rows."""
    before = np.append(0, rows.cumsum())
    edges = [0]
    for at in np.flatnonzero(may_start).tolist():
        if min(before[at] - before[edges[-1]], before[-1] - before[at]) >= least:
            edges.append(at)
    return [*edges, len(rows)]


def _name(low: float, high: float) -> str:
    """The band of zero alone ends at the least positive number, which no reader wants to see."""
    low, high = (0.0 if edge == math.ulp(0) else edge for edge in (low, high))
    if low == -math.inf:
        return f"under {round_number(high)}"
    if high == math.inf:
        return f"{round_number(low)} or more"
    return "0" if low == high else f"{round_number(low)} to {round_number(high)}"
