"""The exact AUC, average precision and KS of more distinct scores than fit in memory.

The first pass is the ordinary one. Its buckets cut the score range into bands, the second pass deals the rows
into them, and each band is sorted and ranked under the totals of those above it. A band that is too large is
summarised and cut again, which narrows its buckets at least 2**15 times.
"""

import re
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from streameval import kernel
from streameval.core.arrays import Floats
from streameval.core.errors import InputError, quoted
from streameval.core.histogram import Buckets, buckets_of
from streameval.jobs.accumulate import merged, run
from streameval.jobs.bands import Bands, Pile, Spill
from streameval.jobs.columns import Columns
from streameval.jobs.fold import fold, thread_count
from streameval.metrics.binary import BinaryAccumulator
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.ranking import Ranking, Shares, combined
from streameval.sources.chunks import CHUNK_ROWS, Chunk
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

# A band sorts in a fraction of a second, so that an interrupt is prompt; a strip is ranked inside the cache.
_MAX_BAND_ROWS = 1 << 22
_STRIP_ROWS = 1 << 14
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def exact_ranking(
    source: Any,
    accumulator: BinaryAccumulator | None = None,
    *,
    prediction: str,
    actual: str,
    weight: str | None = None,
    memory: str | int = "1GB",
    confidence: float = 0.95,
    threads: int | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> BinaryResult:
    """The ordinary binary result, with AUC, average precision and KS exact for any number of rows.

    Unless the first pass is exact, the source is read again, and rows that do not fit in `memory` (bytes, or
    text such as "500MB") go to the system's temporary folder. An empty `accumulator` gives the settings.
    The other arguments are those of `accumulate`.
    """
    prototype = BinaryAccumulator() if accumulator is None else accumulator
    if not isinstance(prototype, BinaryAccumulator) or prototype._rows_seen():
        raise InputError("exact_ranking takes its settings from a BinaryAccumulator that has no rows")
    budget, columns = parse_memory(memory), Columns.of(prototype, prediction, actual, weight)
    prototype.compute(confidence=confidence)
    rows = Source(source, ReadOptions(format, delimiter, decimal, encoding))
    return refine(rows, run(rows, prototype, columns, threads), columns, budget, threads, confidence)


def parse_memory(memory: str | int) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]*)?) ?([kmgt]i?)?b?", str(memory).strip().lower())
    size = int(float(match[1]) * _UNITS[match[2] or ""]) if match else 0
    if size < 10_000:
        raise InputError(f"memory must be a size of at least 10kB, such as 500MB or 2GiB, not {quoted(memory)}")
    return size


def refine(
    source: Source, first: BinaryAccumulator, columns: Columns, memory: int, threads: int | None, confidence: float
) -> BinaryResult:
    """`first` holds exactly the rows of `source`."""
    result = first.compute(confidence=confidence)
    if result.exact:
        return result
    if not source.is_repeatable:
        low, high = result.auc_bounds
        raise InputError(
            f"{source.name} can be read only once, and the exact ranking needs a second pass; save it to a file "
            f"first. The one pass puts the AUC between {low!r} and {high!r}"
        )
    with _spilling():
        temporary = tempfile.TemporaryDirectory(prefix="streameval-")
    with temporary as folder:
        ranker = _Ranker(result, Spill(Path(folder), memory // 4), memory, thread_count(threads))
        bands = ranker.bands(result._scores.buckets, result.n)
        _deal(source, first, columns, bands, threads)
        with _spilling():
            ranks = combined(ranker.rank(bands), result.positives, result.negatives, result.auc)
    return first._result(first._summary, confidence, ranks)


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


def _deal(source: Source, first: BinaryAccumulator, columns: Columns, bands: Bands, threads: int | None) -> None:
    def step(again: BinaryAccumulator, chunk: Chunk) -> None:
        with columns.locating(chunk):
            batch = again._batch(**columns.arguments(chunk))
            again._take(batch)
        scores = np.multiply(batch.prediction, again._sign, dtype=np.float64)
        with _spilling():
            bands.add(scores, again._positives(batch), batch.selection.weights)

    if not first._holds_same_rows(merged(source, first, fold(source, columns.all, first.empty, step, threads))):
        raise changed(source)


def changed(source: Source) -> InputError:
    return InputError(f"{source.name} changed between the two passes; run again on a copy that stays as it is")


class _Ranker:
    def __init__(self, result: BinaryResult, spill: Spill, memory: int, threads: int) -> None:
        self._totals, self._centre = (result.positives, result.negatives), result.auc
        self._weighted, self._spill, self._threads = result._scores.weighted, spill, threads
        # Half the budget is for sorting, which holds a weighted row three times over.
        self._band_rows = max(256, min(_MAX_BAND_ROWS, memory // 2 // threads // (56 if self._weighted else 16)))

    def bands(self, buckets: Buckets, rows: int) -> Bands:
        return Bands(buckets, rows, self._band_rows * 2 // 3, self._weighted, self._spill)

    def rank(self, bands: Bands) -> list[Shares]:
        pool = ThreadPoolExecutor(self._threads)
        try:
            return [share for task in list(self._tasks(pool, bands, 0, 0)) for share in task.result()]
        finally:
            pool.shutdown(cancel_futures=True)

    def _tasks(self, pool: ThreadPoolExecutor, bands: Bands, tp: float, fp: float) -> Iterator[Future[list[Shares]]]:
        if any(neg.rows + pos.rows > self._band_rows for neg, pos in bands.piles):
            bands.flush()
        for piles in reversed(bands.piles):
            rows = piles[0].rows + piles[1].rows
            if rows <= self._band_rows:
                yield pool.submit(self._rank_band, piles, (tp, fp))
            elif Ranking(counts := self._summarise(piles, False)).exact:
                buckets = self._summarise(piles, True) if self._weighted else counts
                yield pool.submit(list, [self._ranking(buckets, (tp, fp)).shares(self._centre)])
            else:
                yield from self._tasks(pool, self._split(piles, counts, rows), tp, fp)
            tp, fp = tp + piles[1].weight, fp + piles[0].weight

    def _summarise(self, piles: list[Pile], by_weight: bool) -> Buckets:
        summary = _histogram(65_536)
        for actual, pile in enumerate(piles):
            for part in pile.parts(CHUNK_ROWS):
                _add(summary, actual, part if by_weight else part[:, :1])
        return buckets_of(summary)

    def _split(self, piles: list[Pile], counts: Buckets, rows: int) -> Bands:
        finer = self.bands(counts, rows)
        for actual, pile in enumerate(piles):
            for part in pile.parts(CHUNK_ROWS):
                finer.add_table(actual, part)
            pile.discard()
        finer.flush()
        return finer

    def _rank_band(self, piles: list[Pile], above: tuple[float, float]) -> list[Shares]:
        tables = [pile.take_sorted() for pile in piles]
        cuts = np.unique(np.concatenate([table[_STRIP_ROWS::_STRIP_ROWS, 0] for table in tables]))
        strips = [np.split(table, np.searchsorted(table[:, 0], cuts)) for table in tables]
        shares = []
        for negatives, positives in reversed(list(zip(*strips, strict=True))):
            summary = _histogram(None)
            _add(summary, 0, negatives)
            _add(summary, 1, positives)
            ranking = self._ranking(buckets_of(summary), above)
            shares.append(ranking.shares(self._centre))
            above = float(ranking.tp[-1]), float(ranking.fp[-1])
        return shares

    def _ranking(self, buckets: Buckets, above: tuple[float, float]) -> Ranking:
        return Ranking(buckets, above=above, totals=self._totals)


def _histogram(max_buckets: int | None) -> kernel.Summary:
    summary = kernel.Summary(kernel.BINARY_SUMS, 1, max_buckets)
    summary.improper = True  # No sums are wanted.
    return summary


def _add(summary: kernel.Summary, actual: int, table: Floats) -> None:
    scores, *weights = np.ascontiguousarray(table.T)
    summary.add_binary(scores, np.full(len(scores), actual, np.uint8), next(iter(weights), None), 1, 0, False)
