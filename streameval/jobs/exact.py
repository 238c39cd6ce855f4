"""The exact AUC, average precision and KS of more distinct scores than fit in memory.

The first pass is the ordinary one. Its buckets cut the score range into tiers, the second pass deals the rows
into them, and each tier is sorted and ranked under the totals of those above it. A tier that is too large is
summarised and cut again, which narrows its buckets at least 2**15 times.
"""

import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from streameval.accumulators.accumulator import Accumulator, layers_of, snapshot_of, store_of
from streameval.inputs.errors import InputError
from streameval.inputs.key_columns import ClusterColumn
from streameval.jobs.columns import Columns
from streameval.jobs.executors import Accumulators, Executor
from streameval.jobs.passes import require_same_rows
from streameval.jobs.tiers import Pile, Spill, Tiers
from streameval.metrics.auc import Ranks, RankSums, concatenated, made_exact, rank_sums
from streameval.metrics.binary.accumulator import BinaryAccumulator, binary_kind
from streameval.metrics.binary.aggregates import BinaryAggregates
from streameval.metrics.binary.result import BinaryResult
from streameval.results.aggregates import cached
from streameval.results.group_by import GroupBy
from streameval.sources.chunks import CHUNK_ROWS, Chunk
from streameval.state.histogram import Buckets, Histograms, histogram_of

# A tier sorts in a fraction of a second, so that an interrupt is prompt; a strip is ranked inside the cache.
_MAX_TIER_ROWS = 1 << 22
_STRIP_ROWS = 1 << 14


def require_rankable(accumulator: Accumulator[Any]) -> None:
    store = store_of(accumulator)
    if not isinstance(layers_of(accumulator)[-1], BinaryAccumulator) or store.rows_seen:
        raise InputError("the exact ranking takes its settings from a BinaryAccumulator that has no rows")
    if store.max_keys is not None or store.timeline is not None:
        raise InputError(
            "the exact ranking (--exact) ranks the rows as one; for exact slices or windows, use a BinaryAccumulator "
            "with max_buckets=None (--max-buckets none)"
        )


def exact_result(
    executor: Executor, first: BinaryAccumulator, columns: Columns, memory: int, threads: int, confidence: float
) -> BinaryResult:
    """`first` holds exactly the rows that the executor reads, which it must do in this process."""
    result = first.compute(confidence=confidence)
    if result.exact:
        return result
    if not executor.is_repeatable:
        low, high = result.auc_bounds
        raise InputError(
            f"{executor.name} can be read only once, and the exact ranking needs a second pass; save it to a file "
            f"first. The one pass puts the AUC between {low!r} and {high!r}"
        )
    with _spilling():
        temporary = tempfile.TemporaryDirectory(prefix="streameval-")
    with temporary as folder:
        ranker = _Ranker(result, Spill(Path(folder), memory // 4), memory, threads)
        tiers = ranker.tiers(result.ranked_buckets.histogram.buckets, result.n)
        _deal(executor, first, columns, tiers)
        with _spilling():
            ranked = ranker.rank(tiers)
    ranks = made_exact(result.aggregates.ranks, ranked)
    return cast(
        BinaryResult, replace(snapshot_of(first, confidence), aggregate=partial(_ExactlyRanked, ranks=ranks)).whole
    )


class _ExactlyRanked(BinaryAggregates):
    def __init__(self, whole: GroupBy, ranks: Ranks) -> None:
        super().__init__(whole)
        self._ranks = ranks

    @cached
    def ranks(self) -> Ranks:
        return self._ranks


@contextmanager
def _spilling() -> Iterator[None]:
    """Only round the use of temporary files, so that a fault in the source is not blamed on the disk."""
    try:
        yield
    except OSError as error:
        # Unlike gettempdir(), this does not fail again if no folder was usable.
        folder = tempfile.tempdir or "a temporary folder"
        raise InputError(
            f"cannot spill to {folder}: {error.strerror or error}. The exact ranking needs 8 bytes a "
            "row there (16 with weights), and up to twice that if scores crowd; set TMPDIR to use another folder"
        ) from error


def _deal(executor: Executor, first: BinaryAccumulator, columns: Columns, tiers: Tiers) -> None:
    kind = binary_kind(first)

    def add(again: Accumulators, chunk: Chunk) -> None:
        store = store_of(again[0])
        with columns.locating(chunk):
            given = columns.arguments(chunk)
            batch = store.prepare([given["prediction"], given["actual"]], given.get("weight"))
            store.add(batch, clusters=ClusterColumn(given["cluster"]) if store.is_clustered else None)
        scores = np.multiply(batch.first, kind.scale.sign, dtype=np.float64)
        with _spilling():
            tiers.add(scores, kind.is_positive(batch), batch.selection.weights)

    require_same_rows(executor.name, first, *executor.fill([first], columns.all, add))


class _Ranker:
    def __init__(self, result: BinaryResult, spill: Spill, memory: int, threads: int) -> None:
        self._totals = result.positives, result.negatives
        self._weighted, self._spill, self._threads = result.is_weighted, spill, threads
        # Half the budget is for sorting, which holds a weighted row three times over.
        self._tier_rows = max(256, min(_MAX_TIER_ROWS, memory // 2 // threads // (56 if self._weighted else 16)))

    def tiers(self, buckets: Buckets, rows: int) -> Tiers:
        return Tiers(buckets, rows, self._tier_rows * 2 // 3, self._weighted, self._spill)

    def rank(self, tiers: Tiers) -> list[RankSums]:
        pool = ThreadPoolExecutor(self._threads)
        try:
            return [task.result() for task in list(self._tasks(pool, tiers, 0, 0))]
        finally:
            pool.shutdown(cancel_futures=True)

    def _tasks(self, pool: ThreadPoolExecutor, tiers: Tiers, tp: float, fp: float) -> Iterator[Future[RankSums]]:
        if any(neg.rows + pos.rows > self._tier_rows for neg, pos in tiers.piles):
            tiers.flush()
        for piles in reversed(tiers.piles):
            rows = piles[0].rows + piles[1].rows
            if rows <= self._tier_rows:
                yield pool.submit(self._rank_tier, piles, (tp, fp))
            elif not rank_sums(counts := self._summarise(piles, False)).mixed_buckets.any():
                histogram = self._summarise(piles, True) if self._weighted else counts
                yield pool.submit(rank_sums, histogram, (tp, fp, *self._totals))
            else:
                yield from self._tasks(pool, self._split(piles, counts.buckets, rows), tp, fp)
            tp, fp = tp + piles[1].weight, fp + piles[0].weight

    def _summarise(self, piles: list[Pile], by_weight: bool) -> Histograms:
        parts = ((actual, part) for actual, pile in enumerate(piles) for part in pile.parts(CHUNK_ROWS))
        return histogram_of(65_536, ((actual, part if by_weight else part[:, :1]) for actual, part in parts))

    def _split(self, piles: list[Pile], counts: Buckets, rows: int) -> Tiers:
        finer = self.tiers(counts, rows)
        for actual, pile in enumerate(piles):
            for part in pile.parts(CHUNK_ROWS):
                finer.add_table(actual, part)
            pile.discard()
        finer.flush()
        return finer

    def _rank_tier(self, piles: list[Pile], above: tuple[float, float]) -> RankSums:
        tables = [pile.take_sorted() for pile in piles]
        cuts = np.unique(np.concatenate([table[_STRIP_ROWS::_STRIP_ROWS, 0] for table in tables]))
        strips = [np.split(table, np.searchsorted(table[:, 0], cuts)) for table in tables]
        ranked = []
        for strip in reversed(list(zip(*strips, strict=True))):
            sums = rank_sums(histogram_of(None, enumerate(strip)), (*above, *self._totals))
            ranked.append(sums)
            above = above[0] + sums.positives.item(), above[1] + sums.negatives.item()
        # Thousands of small arrays, if kept, would fragment the heap so that the next tiers could not reuse it.
        return concatenated(ranked)
