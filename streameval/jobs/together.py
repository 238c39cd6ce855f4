"""One pass that fills several accumulators from the same chunks, here or on an engine's workers."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from streameval import storage
from streameval.accumulators.accumulator import Accumulator
from streameval.jobs import tasks
from streameval.jobs.accumulate import merged, require_rows, shared_chunk_rows
from streameval.jobs.fold import fold
from streameval.jobs.gathering import with_whole_groups
from streameval.sources.chunks import Chunk, Need
from streameval.sources.frames import UNNAMED
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

State: TypeAlias = list[Accumulator[Any]]


class Pass(NamedTuple):
    """It is pickled for an engine's workers. The first accumulator gets every row."""

    blanks: State
    needs: list[Need]
    add: Callable[[State, Chunk], None]

    def start(self) -> State:
        return [blank.empty() for blank in self.blanks]


@dataclass(frozen=True)
class Local:
    source: Source
    threads: int | None

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def is_repeatable(self) -> bool:
        return self.source.is_repeatable

    def read(self, work: Pass) -> State:
        totals, source = work.start(), with_whole_groups(self.source, work.needs)
        if (rows := shared_chunk_rows(totals[0], work.needs)) is not None:
            fold(source, work.needs, lambda: totals, work.add, self.threads, rows)
        elif states := fold(source, work.needs, work.start, work.add, self.threads):
            totals = [merged(self.source, parts[0], list(parts)) for parts in zip(*states, strict=True)]
        require_rows(self.source, totals[0])
        return totals


@dataclass(frozen=True)
class Distributed:
    """A Dask or Spark frame, whose rows stay on the workers."""

    frame: Any
    options: ReadOptions

    name = UNNAMED
    is_repeatable = True

    def read(self, work: Pass) -> State:
        summarise, combine = partial(_summarise, work, self.options), partial(_combine, work.blanks)
        states = pickle.loads(tasks.reduced(self.frame, work.needs, summarise, combine))
        return list(map(storage.from_bytes, states))


Reader: TypeAlias = Local | Distributed


def _summarise(work: Pass, options: ReadOptions, batches: Iterable[Any], partition: int) -> bytes:
    # The engine already gives each core a task.
    totals = Local(tasks.source_of(batches, options, partition), 1).read(work)
    return pickle.dumps([total.to_bytes() for total in totals])


def _combine(blanks: Sequence[Accumulator[Any]], states: Iterable[bytes | bytearray | memoryview]) -> bytes:
    parts = list(map(pickle.loads, states))
    return pickle.dumps([tasks.combine(blank, (part[at] for part in parts)) for at, blank in enumerate(blanks)])
