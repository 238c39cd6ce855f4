"""Brings the rows of each group together, for a kind that scores whole groups, such as the items of a query.

Rows that are in runs are only cut between groups. A few rows in any order are one chunk, and more are sorted by DuckDB.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain

import pyarrow as pa

from streameval.jobs.group_runs import cut_between_groups, joined, plain
from streameval.jobs.join.carriers import restored_together
from streameval.jobs.join.staging import Staged
from streameval.sources.chunks import Chunk, Need, Piece
from streameval.sources.database import database, failures_of
from streameval.sources.source import Source

# A source with more rows is read again, into DuckDB, so this bounds the time that is lost in finding out.
_MAX_HELD_ROWS = 1 << 20
# About what a row takes while it is scored at one k, if it is a group of its own.
_BYTES_PER_HELD_ROW = 500


def with_whole_groups(source: Source, needs: Sequence[Need]) -> Source:
    """The same rows. If some of the columns name a group, no group is divided between chunks."""
    return _Gathered(source) if any(need.is_group for need in needs) else source


class _Gathered(Source):
    def __init__(self, source: Source) -> None:
        super().__init__((), source.options, source.progress, source.name)
        self._source = source

    @property
    def size(self) -> int | None:
        return self._source.size

    @property
    def lends_buffers(self) -> bool:
        return False

    def pieces(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Piece, None, None]:
        with closing(self._whole_chunks(needs, threads, chunk_rows)) as chunks:
            yield from (iter([chunk]) for chunk in chunks)

    def _whole_chunks(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Chunk, None, None]:
        source = self._source
        if source.options.grouped and not source.why_unordered:
            with closing(source.pieces(needs, threads, chunk_rows)) as pieces:
                yield from cut_between_groups(map(plain, chain.from_iterable(pieces)), are_runs_certain=False)
        elif source.is_repeatable and (held := self._all_if_few(needs, threads, chunk_rows)) is not None:
            yield from [joined(held)] if held else []
        else:
            with closing(self._sorted(needs, threads, chunk_rows)) as chunks:
                yield from cut_between_groups(chunks, are_runs_certain=True)

    def _all_if_few(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> list[Chunk] | None:
        room, held = min(_MAX_HELD_ROWS, self._source.memory // _BYTES_PER_HELD_ROW), []
        with closing(self._source.pieces(needs, threads, chunk_rows)) as pieces:
            for chunk in chain.from_iterable(pieces):
                room -= chunk.rows
                if room < 0:
                    return None
                held.append(joined([plain(chunk)]))
        return held

    def _sorted(self, needs: Sequence[Need], threads: int, chunk_rows: int) -> Generator[Chunk, None, None]:
        groups, others = [need for need in needs if need.is_group], [need for need in needs if not need.is_group]
        staged, memory = Staged("items", self._source, groups, others, {}), self._source.memory
        with database(memory, threads) as connection, failures_of("bringing the groups together"):
            staged.load(connection, threads)
            if not staged.rows:
                return
            # The bar now counts sorted rows.
            self.progress.start(staged.rows)
            # With its small default, DuckDB's threads would keep stopping until their rows were fetched.
            connection.execute(f"SET streaming_buffer_size = '{memory // 32}B'")
            keys = {f"key_{at}": staged.key(at, staged.has_only_numbers(at)) for at in range(len(groups))}
            outputs = [f"{sql} AS {name}" for name, sql in keys.items()]
            outputs += ["rowid AS origin", *chain.from_iterable(map(staged.carriers, others))]
            query = f"SELECT {', '.join(outputs)} FROM items ORDER BY {', '.join(keys)}"
            yield from _chunks(connection.sql(query).to_arrow_reader(chunk_rows), staged)


def _chunks(batches: Iterator[pa.RecordBatch], staged: Staged) -> Iterator[Chunk]:
    for batch in batches:
        columns = {need: batch.column(at) for at, need in enumerate(staged.ids)}
        for need, forms in zip(staged.needs, staged.forms, strict=True):
            columns[need] = restored_together(list(map(batch.column, staged.carriers(need))), forms)
        yield Chunk(columns, len(batch), partial(_place, staged, batch.column("origin")), len(batch))


def _place(staged: Staged, origins: pa.Array, row: int) -> str:
    return staged.place(origins[row].as_py())
