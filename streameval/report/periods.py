"""Windows joined into as few periods as a picture has room for."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.inputs.calendar import DAY, Duration
from streameval.results.group_by import Snapshot

_MEAN_MONTH = 365.2425 * DAY / 12
_UNIT_SECONDS = {"s": 1, "d": DAY, "mo": _MEAN_MONTH}
# Lengths that a reader can count in, by the unit of the windows' step.
_ROUND_LENGTHS = {
    "s": [*(1, 2, 5, 10, 15, 30), *(60 * m for m in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 4320))],
    "d": [1, 2, 3, 4, 7, 14, 21, 28],
    "mo": [1, 2, 3, 6, 12],
}
# Beyond those, it is a multiple of a week or a year.
_LONG_LENGTHS = {"s": 7 * DAY, "d": 7, "mo": 12}


class Periods(NamedTuple):
    # Its windows are the periods. Each is read from its own cells, and is no average of other windows.
    snapshot: Snapshot
    # The column of each period. A period without rows leaves its column empty.
    columns: Integers
    # What was done to make the windows fit, as a sentence, if anything.
    remark: str

    @property
    def width(self) -> int:
        return int(self.columns[-1]) + 1


def periods(snapshot: Snapshot, most: int) -> Periods:
    """At most this many columns, for a snapshot that has a window."""
    assert snapshot.spans is not None
    assert snapshot.calendar is not None
    step = snapshot.calendar.step
    starts, ends = snapshot.spans.T
    steps = np.rint((starts - starts[0]) / (step.amount * _UNIT_SECONDS[step.unit])).astype(np.int64)
    if steps[-1] < most:
        return Periods(snapshot, steps, "")
    if snapshot.aggregate is not None:
        # A drift may hold each window against another, which a longer period would not have.
        latest = steps > steps[-1] - most
        shown = replace(snapshot, spans=snapshot.spans[latest])
        return Periods(shown, steps[latest] - steps[latest][0], "Only the latest windows are shown.")
    stride = _round_stride(step, math.ceil((steps[-1] + 1) / most))
    columns, firsts = np.unique(steps // stride, return_index=True)
    last_ends = ends[np.append(firsts[1:], len(ends)) - 1]
    # Sliding windows overlap, and periods must not.
    spans = np.column_stack([starts[firsts], np.minimum(last_ends, np.append(starts[firsts[1:]], last_ends[-1]))])
    length = _in_words(Duration(step.amount * stride, step.unit))
    return Periods(replace(snapshot, spans=spans), columns, f"Windows are joined into periods of {length}.")


def _round_stride(step: Duration, least: int) -> int:
    """How many steps make a period. The period is of a round length unless that would be far longer than needed."""
    long = _LONG_LENGTHS[step.unit]
    for length in *_ROUND_LENGTHS[step.unit], long * math.ceil(least * step.amount / long):
        stride, rest = divmod(length, step.amount)
        if not rest and least <= stride < 3 * least:
            return stride
    return least


def _in_words(length: Duration) -> str:
    units = {
        "s": {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1},
        "d": {"week": 7, "day": 1},
        "mo": {"year": 12, "month": 1},
    }[length.unit]
    name, count = next((name, length.amount // size) for name, size in units.items() if not length.amount % size)
    return f"one {name}" if count == 1 else f"{count:,} {name}s"
