"""A job: a source, the columns to read from it, the accumulators that they fill, and an executor to do it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack, cast

from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.inputs import settings
from streameval.inputs.bands import FINE_STEPS, band_keys
from streameval.inputs.errors import InputError
from streameval.jobs.columns import Columns, inputs_of
from streameval.jobs.exact import exact_result, require_rankable
from streameval.jobs.executors import Accumulators, AddChunk, Engine, Executor, Threads, is_on_engine, merged
from streameval.jobs.focus import refined
from streameval.jobs.fold import thread_count
from streameval.jobs.join.joined import Joined
from streameval.jobs.opening import opened, origin_of, require_joinable
from streameval.jobs.save_each import IncrementalRun, require_apart, require_incremental
from streameval.jobs.useless import refuse_useless, useless_for_job
from streameval.jobs.wrapping import wrapped
from streameval.options import require_known
from streameval.options.job import JobKeywords, JobOptions
from streameval.options.shared import GroupingOptions
from streameval.results.join_counts import JoinCounts
from streameval.results.result import Result
from streameval.sources.chunks import Chunk, Side
from streameval.sources.frames import UNNAMED
from streameval.sources.options import ReadOptions
from streameval.sources.source import ProgressListener, Source


@dataclass(frozen=True)
class Evaluation:
    """What a job has found."""

    # After the first pass. This is the one to save, since further passes have a focus of their own and do not merge.
    state: Accumulator[Any]
    _compute: Callable[[], Result] = field(repr=False)
    # The job's `by_size`, with the rows.
    by_size: Accumulator[Any] | None = None
    # None unless labels were joined.
    join: JoinCounts | None = None
    # The names of what was read, without folders.
    origin: str = UNNAMED
    # With `save_each`, the files and folders that this run had to read.
    scored: Sequence[str] | None = None

    @cached_property
    def result(self) -> Result:
        """It is worked out when first read, so read it before you change `state`."""
        return self._compute()


class Job:
    """What `evaluate` runs, with the same arguments, for a caller that wants more than the result.

    Making one opens nothing. It raises InputError for any mistake that does not depend on the rows.

    Args:
        exact: As `exact_ranking` does, in place of the passes that `tolerance` calls for.
        by_size: A plain accumulator with the same inputs. The first pass fills it too, sliced by fine bands of the
            prediction, so that no source is read twice for it.

    >>> from streameval import MeanAccumulator
    >>> found = Job({"id": [1, 2]}, MeanAccumulator(), value="id").run()
    >>> found.result.mean, found.state == MeanAccumulator().update([1, 2])
    (1.5, True)
    """

    known_keywords = JobKeywords.__optional_keys__

    def __init__(
        self,
        source: object,
        accumulator: Accumulator[Any],
        *,
        by_size: Accumulator[Any] | None = None,
        **keywords: Unpack[JobKeywords],
    ) -> None:
        require_known(type(self), keywords, self.known_keywords, inputs_of(accumulator))
        self.options = options = JobOptions.of(keywords)
        # The given one, inside the wrappers that the options call for.
        self.accumulator = wrapped(accumulator, options)
        self.columns = Columns.of(self.accumulator, keywords, options)
        self.columns.require_distinct(has_labels=options.labels is not None)
        self._source, self._reading = source, ReadOptions.of(keywords)
        self._threads, self._memory = thread_count(options.threads), settings.memory_size(options.memory)
        self._tolerance = settings.number(options.tolerance, "tolerance", 0)
        self._confidence = settings.confidence_level(options.confidence)
        self._by_size = [] if by_size is None else [_sliced_by_size(by_size, options)]
        if options.save_each is not None:
            require_incremental(source, options)
            if by_size is not None:
                raise InputError("save_each keeps one state for each file, so it cannot fill by_size too")
        require_joinable(source, options)
        if settings.flag(options.exact, "exact"):
            require_rankable(self.accumulator)
            if is_on_engine(source):
                raise InputError("the exact ranking does not run on Dask or Spark; write the columns to Parquet first")
        refuse_useless(options, useless_for_job(source, self.accumulator, options))

    def run(
        self, *, progress: ProgressListener | None = None, on_open: Callable[[list[str]], object] | None = None
    ) -> Evaluation:
        """Read the source. Raises InputError, naming the file, row and column, for what cannot be read for certain.

        Args:
            progress: Its `start(size)` hears of each pass, and its `advance(rows, size)` of each chunk.
            on_open: Is given the local files that are to be read, before any row is.
        """
        if is_on_engine(self._source):
            return self.make_passes(Engine(self._source, self._reading))
        folder = None if self.options.save_each is None else Path(self.options.save_each).expanduser()
        if folder:
            require_apart(folder, self._source)
        with opened(self._source, self._reading, self.options, self._memory, self._threads, progress) as source:
            if on_open:
                on_open(source.local_paths)
            found = self._run_each(source, folder) if folder else self.make_passes(Threads(source, self._threads))
        join = source.counts if isinstance(source, Joined) and source.side is Side.LABELS else None
        return replace(found, join=join, origin=origin_of(source))

    def empty_result(self) -> Result:
        """Has the names that the result will have, so that rules can be checked before any row is read."""
        return cast(Result, self.accumulator.empty().compute(confidence=self._confidence))

    def make_passes(self, executor: Executor) -> Evaluation:
        add = partial(_add, self.columns)
        first, *others = executor.fill([self.accumulator, *self._by_size], self.columns.all, add)
        by_size = others[0] if others else None
        self.columns.require_likely_times(first)
        if self.options.exact:
            exact = exact_result(
                executor, cast(Any, first), self.columns, self._memory, self._threads, self._confidence
            )
            return Evaluation(first, lambda: exact, by_size)
        if store_of(self.accumulator).rows_seen:
            # The rows that it came with cannot be read again.
            [last] = merged([first], [[self.accumulator]], executor.name)
        else:
            [last] = self.tightened(executor, [first], add)
        return Evaluation(first, partial(last.compute, confidence=self._confidence), by_size)

    def _run_each(self, source: Source, folder: Path) -> Evaluation:
        run = IncrementalRun(source, self.accumulator, self.columns, self.options, partial(_add, self.columns))
        total, scored = run.into(folder)
        if store_of(self.accumulator).rows_seen:
            merged([total], [[self.accumulator]], source.name)
        return Evaluation(total, partial(total.compute, confidence=self._confidence), scored=scored)

    def tightened(self, executor: Executor, firsts: Accumulators, add: AddChunk) -> Accumulators:
        """`firsts`, or what further passes make of them, if the source allows any and the tolerance calls for them."""
        # No bounds of an AUC are wider than 1.
        if not executor.is_repeatable or self._tolerance >= 1:
            return firsts
        again = partial(executor.fill, needs=self.columns.all, add=add)
        return refined(firsts, again, executor.name, self._tolerance)


def _add(columns: Columns, accumulators: Accumulators, chunk: Chunk) -> None:
    first, *by_size = accumulators
    with columns.locating(chunk):
        arguments = {**columns.arguments(chunk), **columns.options}
        first.update(**arguments)
        for sliced in by_size:
            sliced.update(**arguments | {"by": band_keys(arguments["prediction"], FINE_STEPS, "prediction")})


def _sliced_by_size(accumulator: Accumulator[Any], options: JobOptions) -> Accumulator[Any]:
    """With the same clusters, for its intervals. Windows make it skip the rows that lack a time, as the result does."""
    window = None if options.time is None else "12mo"
    grouping = GroupingOptions(
        by="prediction", cluster=options.cluster, time=options.time, window=window, timezone=options.timezone
    )
    return wrapped(accumulator, grouping)
