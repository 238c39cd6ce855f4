"""Where the passes of a job run: on this process's threads, or on the workers of Dask or Spark."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeAlias

import pyarrow as pa

from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.inputs.errors import ConflictError, InputError
from streameval.jobs import dask, spark
from streameval.jobs.fold import fold
from streameval.jobs.gathering import with_whole_groups
from streameval.sources.chunks import CHUNK_ROWS, Chunk, Need
from streameval.sources.frames import ENGINES, UNNAMED, library_of
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

Accumulators: TypeAlias = list[Accumulator[Any]]
# Gives a chunk's rows to the accumulators, and all of them to the first. For an engine, it must be fit to pickle.
AddChunk: TypeAlias = Callable[[Accumulators, Chunk], None]

_MANY_CLASSES = 16
_MAX_CHUNK_CELLS = 1 << 21
# Each group that a chunk touches has a fixed cost, which more rows spread.
_GROUPED_CHUNK_ROWS = 1 << 19
# So has each chunk, in Python and under the GIL. It shows where rows have only a few plain columns.
_NARROW_CHUNK_ROWS = 1 << 18
_FEW_COLUMNS = 3


class Executor(Protocol):
    @property
    def name(self) -> str:
        """What errors call the source."""

    @property
    def is_repeatable(self) -> bool: ...

    def fill(self, prototypes: Accumulators, needs: Sequence[Need], add: AddChunk) -> Accumulators:
        """One pass: new accumulators with the prototypes' settings, and only the source's rows."""


@dataclass(frozen=True)
class Threads:
    source: Source
    count: int

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def is_repeatable(self) -> bool:
        return self.source.is_repeatable

    def fill(self, prototypes: Accumulators, needs: Sequence[Need], add: AddChunk) -> Accumulators:
        store = store_of(prototypes[0])
        is_grouped, histograms = store.max_keys is not None or store.timeline is not None, store.kind.recipe.histograms
        # A state with many summaries is shared, so that its memory is not multiplied by the threads.
        if is_grouped or histograms > (1 if store.is_clustered else _MANY_CLASSES):
            totals = _emptied(prototypes)
            rows = min(
                _GROUPED_CHUNK_ROWS if is_grouped else CHUNK_ROWS, _MAX_CHUNK_CELLS // max(len(needs), histograms)
            )
            fold(with_whole_groups(self.source, needs), needs, lambda: totals, add, self.count, rows)
            # Reading out many cells needs the memory that the readers have finished with.
            pa.default_memory_pool().release_unused()
        else:
            totals = self._fill_apart(prototypes, needs, add)
        self.source.require_rows(store_of(totals[0]).rows_used, store_of(totals[0]).rows_seen)
        return totals

    def _fill_apart(self, prototypes: Accumulators, needs: Sequence[Need], add: AddChunk) -> Accumulators:
        """Each thread has accumulators of its own."""
        parts: list[Accumulators] = []

        def start() -> Accumulators:
            parts.append(_emptied(prototypes))
            return parts[-1]

        is_narrow = len(needs) <= _FEW_COLUMNS and not any(need.holds_classes or need.is_group for need in needs)
        rows = _NARROW_CHUNK_ROWS if is_narrow else CHUNK_ROWS
        try:
            fold(with_whole_groups(self.source, needs), needs, start, add, self.count, rows)
            return merged(parts[0] if parts else _emptied(prototypes), parts[1:], self.name)
        except InputError:
            # Threads that learned different labels cannot tell which row was the first at fault, but one thread can.
            labels = frozenset().union(*(store_of(part[0]).labels for part in parts))
            if self.is_repeatable and store_of(prototypes[0]).kind.conflict(labels):
                return Threads(self.source, 1).fill(prototypes, needs, add)
            raise


@dataclass(frozen=True)
class Engine:
    """A Dask or Spark frame, whose rows stay on the workers. A task starts afresh, so running it twice is harmless."""

    frame: object
    options: ReadOptions

    name = UNNAMED
    is_repeatable = True

    def fill(self, prototypes: Accumulators, needs: Sequence[Need], add: AddChunk) -> Accumulators:
        reduced = {"dask": dask.reduced, "spark": spark.reduced}[ENGINES[library_of(self.frame)]]
        blanks = _emptied(prototypes)
        summarise = partial(_summarise, blanks, needs, add, self.options)
        totals: Accumulators = pickle.loads(reduced(self.frame, needs, summarise, partial(_combine, blanks)))
        return totals


def is_on_engine(data: object) -> bool:
    return library_of(data) in ENGINES


def merged(totals: Accumulators, parts: Iterable[Accumulators], place: str) -> Accumulators:
    """Into `totals`. All have the same settings, so if they do not merge, the rows of this `place` are at fault."""
    try:
        for part in parts:
            for total, accumulator in zip(totals, part, strict=True):
                total.merge(accumulator)
    except ConflictError as error:
        raise InputError(f"{place}: {error.reason}") from None
    return totals


def _emptied(prototypes: Accumulators) -> Accumulators:
    return [prototype.empty() for prototype in prototypes]


def _summarise(
    blanks: Accumulators,
    needs: Sequence[Need],
    add: AddChunk,
    options: ReadOptions,
    batches: Iterable[Any],
    number: int,
) -> bytes:
    # An empty pandas frame does not tell the fields of its structs. The engine has put each group into one run.
    source = Source(filter(len, batches), replace(options, grouped=True), data_name=f"partition {number}")
    # The engine already gives each core a task.
    return pickle.dumps(Threads(source, 1).fill(blanks, needs, add))


def _combine(blanks: Accumulators, states: Iterable[bytes | bytearray | memoryview]) -> bytes:
    return pickle.dumps(merged(_emptied(blanks), map(pickle.loads, states), "across partitions"))
