"""Many ranges of integers at once, for counting windows before any is made."""

import numpy as np

from streameval.inputs.arrays import Integers
from streameval.inputs.errors import InputError

# The most windows, or slices of windows, in one result. A table of that many takes some 20 GB.
MAX_PARTS = 50_000_000


def spread(firsts: Integers, ends: Integers, what: str) -> tuple[Integers, Integers]:
    """The numbers from each first up to its end, one range after another, and for each the range that it is from."""
    counts = np.maximum(ends - firsts, 0)
    total = int(counts.sum())
    if total > MAX_PARTS:
        raise InputError(
            f"the result would have {total:,} {what}, and the limit is {MAX_PARTS:,}; "
            "use a longer step or fewer slices, or read part of the time with between()"
        )
    owners = np.repeat(np.arange(len(counts)), counts)
    return np.arange(total) + (firsts - (counts.cumsum() - counts))[owners], owners
