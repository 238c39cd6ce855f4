"""Reads many groups a batch at a time, on every core, so that only a few batches' buckets are in memory at once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa

from streameval.inputs.arrays import Floats, Integers
from streameval.state.summaries import Runs

S = TypeVar("S")
T = TypeVar("T")

# A batch holds about this many buckets and numbers: few enough for the cache, and enough to spread Python's cost.
BATCH_SIZE = 1 << 19
MAX_SLIDING_BATCH_SIZE = 1 << 21


def batches(costs: Floats, runs: Runs, is_sliding: bool) -> tuple[list[Integers | slice], Integers | None]:
    """Of at least one run: those of each batch, and what puts the batches' rows back in order, if they are not.

    Runs that overlap are read in the order in which they share most. A batch of them starts by merging all of one
    run's cells, so it is larger, for more runs to share that.
    """
    # Somewhat smaller ones are better than idle cores.
    size, order = np.clip(costs.sum() / pa.cpu_count(), BATCH_SIZE / 4, BATCH_SIZE), None
    if is_sliding:
        size = np.clip(costs.mean() * np.sqrt((runs.lasts - runs.firsts).mean()), BATCH_SIZE, MAX_SLIDING_BATCH_SIZE)
        if (np.diff(runs.firsts) < 0).any():
            order = runs.firsts.argsort(kind="stable")
            costs = costs[order]
    totals = costs.cumsum()
    # A batch ends with the run that takes the total to a multiple of the size.
    ends = totals.searchsorted(np.arange(size, totals[-1], size)) + 1
    stretches = [slice(*edges) for edges in pairwise(sorted({0, *ends.tolist(), len(costs)}))]
    if order is None or len(stretches) == 1:
        return [*stretches], None
    return [order[stretch] for stretch in stretches], order.argsort()


def on_every_core(work: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    pool = ThreadPoolExecutor(min(pa.cpu_count(), len(items)), "streameval")
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
