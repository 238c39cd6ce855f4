"""Joins two sources row by row, as they stream."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice

from streameval.inputs.errors import InputError
from streameval.jobs.join.joined import Joined
from streameval.results.join_counts import JoinCounts
from streameval.sources.chunks import Chunk, Need, Piece, rows_of
from streameval.sources.names import UnknownColumnError
from streameval.sources.source import Source

# Of a longer piece, such as a huge row group, the rest is read only when its turn has come.
_CHUNKS_AHEAD = 8


class JoinedByPosition(Joined):
    @property
    def size(self) -> int | None:
        return self.predictions.size

    @property
    def is_repeatable(self) -> bool:
        return self.predictions.is_repeatable and self.labels.is_repeatable

    @property
    def why_unordered(self) -> str | None:
        return self.predictions.why_unordered

    @property
    def lends_buffers(self) -> bool:
        return self.predictions.lends_buffers or self.labels.lends_buffers

    def pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        for side in (self.predictions, self.labels):
            if problem := side.why_unordered:
                raise InputError(f"{side.name} cannot be joined by position: {problem}")
        ours, theirs = self.sides(needs)
        if not (ours and theirs):
            unused = self.labels if ours else self.predictions
            raise InputError(f"no column comes from {unused.name}, so there is nothing to join by position")
        with (
            closing(self._chunks(self.predictions, ours, threads, chunk_rows)) as predictions,
            closing(self._chunks(self.labels, theirs, threads, chunk_rows)) as labels,
        ):
            yield from (iter([chunk]) for chunk in self._side_by_side(predictions, labels))

    def _side_by_side(self, predictions: Iterator[Chunk], labels: Iterator[Chunk]) -> Iterator[Chunk]:
        matched = 0
        left, right = next(predictions, None), next(labels, None)
        while left and right:
            rows = min(left.rows, right.rows)
            yield _paired(rows_of(left, 0, rows), rows_of(right, 0, rows))
            matched += rows
            left = rows_of(left, rows, left.rows) if rows < left.rows else next(predictions, None)
            right = rows_of(right, rows, right.rows) if rows < right.rows else next(labels, None)
        if left or right:
            ours, theirs = matched + _rows_left(left, predictions), matched + _rows_left(right, labels)
            raise InputError(
                f"{self.predictions.name} has {ours:,} rows, but {self.labels.name} has {theirs:,}, "
                "so they cannot be joined by position"
            )
        self.counts = JoinCounts(matched)

    def _chunks(self, side: Source, needs: list[Need], threads: int, chunk_rows: int) -> Generator[Chunk, None, None]:
        try:
            with closing(side.pieces(needs, threads, chunk_rows)) as pieces:
                ready = pieces if threads == 1 or side.lends_buffers else _read_ahead(pieces, threads)
                yield from (chunk for piece in ready for chunk in piece if chunk.rows)
        except UnknownColumnError as error:
            raise self.missing_column(error, needs, side) from None


def _read_ahead(pieces: Iterator[Piece], threads: int) -> Iterator[Piece]:
    """The same chunks in the same order, while other threads read those that come next."""
    waiting: deque[tuple[Future[list[Chunk]], Piece]] = deque()

    def oldest() -> Iterator[Piece]:
        start, rest = waiting.popleft()
        yield iter(start.result())
        yield rest

    pool = ThreadPoolExecutor(threads, "streameval")
    try:
        for piece in pieces:
            waiting.append((pool.submit(list, islice(piece, _CHUNKS_AHEAD)), piece))
            if len(waiting) > threads:
                yield from oldest()
        while waiting:
            yield from oldest()
    finally:
        pool.shutdown(cancel_futures=True)


def _paired(predictions: Chunk, labels: Chunk) -> Chunk:
    def place(row: int) -> str:
        return f"{predictions.place(row)}, with {labels.place(row)}"

    return Chunk({**predictions.columns, **labels.columns}, predictions.rows, place, predictions.size)


def _rows_left(current: Chunk | None, later: Iterator[Chunk]) -> int:
    return current.rows + sum(chunk.rows for chunk in later) if current else 0
