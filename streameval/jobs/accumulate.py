"""Streams a source through an accumulator."""

from collections.abc import Sequence
from typing import Any, TypeVar

import pyarrow as pa

from streameval.accumulators.accumulator import Accumulator, cells_of
from streameval.inputs.errors import ConflictError, InputError
from streameval.inputs.settings import memory_size
from streameval.jobs.columns import By, Columns, Prediction
from streameval.jobs.fold import fold
from streameval.jobs.gathering import with_whole_groups
from streameval.jobs.join.options import JoinOptions
from streameval.jobs.opening import Opening
from streameval.sources.chunks import CHUNK_ROWS, Need
from streameval.sources.frames import ENGINES, library_of
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

A = TypeVar("A", bound=Accumulator[Any])

_MANY_CLASSES = 16
_MAX_CHUNK_CELLS = 1 << 21
# Each group that a chunk touches has a fixed cost, which more rows spread.
_GROUPED_CHUNK_ROWS = 1 << 19
# So has each chunk, in Python and under the GIL. It shows where rows have only a few plain columns.
_NARROW_CHUNK_ROWS = 1 << 18
_FEW_COLUMNS = 3


def accumulate(
    source: Any,
    accumulator: A,
    *,
    weight: str | None = None,
    by: By | None = None,
    cluster: str | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    naive_timezone: str | None = None,
    threads: int | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    header: bool = True,
    missing_values: Sequence[str] = (),
    sheet: str | None = None,
    grouped: bool = False,
    allow: str | Sequence[str] = (),
    labels: Any = None,
    id: str | Sequence[str] | None = None,
    label_id: str | Sequence[str] | None = None,
    by_position: bool = False,
    default_label: Any = None,
    memory: str | int = "1GB",
    **inputs: Prediction,
) -> A:
    """A new accumulator: the given one, which stays as it is, plus the rows of a source.

    Only the named columns are read, a batch at a time.

    Args:
        source: A path, glob, folder or URI, or a list of them; "-" for standard input; a pandas, Polars or
            Arrow table, a DuckDB relation, an Arrow stream or a dict of arrays; an iterable of such batches;
            or a Dask or Spark DataFrame, whose rows stay on the workers.
        inputs: The column for each input of the accumulator's `update`: `prediction` and `actual`, or for a mean
            `value`. A nested field is written "output.score". For class probabilities, `prediction` is a list in
            the order of `classes`, or a mapping from class to column. A ranking also takes `group`, a column or
            a list of them, whose rows may come in any order.
        weight: The column of the rows' weights.
        by: The key column or columns of a `Sliced` accumulator. ``bands(name, edges)`` slices by ranges of one.
        cluster: The key column of a `Clustered` accumulator, such as the user.
        time: The time column of a `Windowed` accumulator.
        time_unit, time_format, naive_timezone: How its `update` reads that column.
        threads: None uses every core.
        format: "parquet", "csv", "tsv", "jsonl" or "arrow", in place of the file's extension.
        delimiter, decimal: For delimited text, in place of what the file shows.
        encoding: Of text files, if not UTF-8.
        quote: The character round a cell of delimited text, or "none" if cells are never quoted.
        escape: The character before a quote inside a quoted cell, if that quote is not doubled.
        header: False if text or a sheet has no header. Its columns are then "1", "2" and so on.
        missing_values: Further words or numbers that stand for a missing value, such as "?" or -999.
        sheet: Of a workbook in which several sheets have the columns.
        grouped: For a ranking: each group's rows follow one another, so they need not be brought together.
        allow: What a refusal has named, such as "total", to read input that looked like a mistake but is none.
        labels: Another source, which holds the `actual` and any other column that `source` lacks.
        id: The column or columns by which rows meet their labels. This needs the extra `sql`.
        label_id: Their names in `labels`, if those differ.
        by_position: In place of `id`: rows meet their labels in order.
        default_label: For a prediction whose id is not in `labels`, which is otherwise skipped.
        memory: What a join by id, or a ranking's sort by group, may hold: in bytes or as text such as "500MB".
            The rest goes to temporary files.

    Raises InputError, naming the file, row and column, for anything that cannot be read for certain.
    """
    reading = ReadOptions(
        format, delimiter, decimal, encoding, quote, escape, header, missing_values, sheet, grouped, allow
    )
    opening = Opening(
        reading, JoinOptions(labels, id, label_id, by_position, default_label), memory_size(memory), threads
    )
    columns = Columns.of(
        accumulator, {**inputs, "cluster": cluster}, weight, by, time, time_unit, time_format, naive_timezone
    )
    columns.require_distinct(opening.join.has_labels)
    if library_of(source) in ENGINES and not opening.is_join:
        return run_on_engine(source, accumulator, columns, reading)
    with opening.opened(source) as rows:
        return run(rows, accumulator, columns, threads)


def run_on_engine(frame: Any, accumulator: A, columns: Columns, reading: ReadOptions) -> A:
    # The tasks call `run`, so they cannot be imported at the top.
    from streameval.jobs import tasks

    return merged(None, accumulator, [tasks.total(frame, accumulator.empty(), columns, reading), accumulator])


def run(source: Source, accumulator: A, columns: Columns, threads: int | None) -> A:
    if (rows := shared_chunk_rows(accumulator, columns.all)) is not None:
        total = accumulator.empty()
        fold(with_whole_groups(source, columns.all), columns.all, lambda: total, columns.update, threads, rows)
        # Reading out many cells needs the memory that the readers have finished with.
        pa.default_memory_pool().release_unused()
    else:
        total = _in_parts(source, accumulator, columns, threads)
    require_rows(source, total)
    columns.require_likely_times(total)
    return merged(source, accumulator, [total, accumulator])


def shared_chunk_rows(accumulator: Accumulator[Any], needs: Sequence[Need]) -> int | None:
    """The rows of a chunk if the threads should share one state, and None if each should have its own."""
    cells = cells_of(accumulator)
    is_grouped = cells.max_keys is not None or cells.timeline is not None
    histograms = cells.kind.recipe.histograms
    # A state with many summaries is shared, so that its memory is not multiplied by the threads.
    if not is_grouped and histograms <= (1 if cells.is_clustered else _MANY_CLASSES):
        return None
    return min(_GROUPED_CHUNK_ROWS if is_grouped else CHUNK_ROWS, _MAX_CHUNK_CELLS // max(len(needs), histograms))


def _in_parts(source: Source, prototype: A, columns: Columns, threads: int | None) -> A:
    parts: list[Any] = []

    def start() -> Any:
        parts.append(prototype.empty())
        return parts[-1]

    is_narrow = len(columns.all) <= _FEW_COLUMNS and not any(x.holds_classes or x.is_group for x in columns.all)
    chunk_rows = _NARROW_CHUNK_ROWS if is_narrow else CHUNK_ROWS
    try:
        rows = with_whole_groups(source, columns.all)
        total: A = merged(source, prototype, fold(rows, columns.all, start, columns.update, threads, chunk_rows))
    except InputError:
        # Threads that learned different labels cannot tell which row was the first at fault, but one thread can.
        labels = frozenset().union(*(cells_of(part).header.labels for part in parts))
        if source.is_repeatable and cells_of(prototype).kind.conflict(labels):
            return _in_parts(source, prototype, columns, 1)
        raise
    return total


def merged(source: Source | None, prototype: A, parts: list[A]) -> A:
    """Into the first part. Threads that met different labels find out only here."""
    total = parts[0] if parts else prototype.empty()
    try:
        return total.merge(*parts[1:])
    except ConflictError as error:
        raise InputError(f"{source.name if source else 'the data'}: {error.reason}") from None


def require_rows(source: Source, total: Accumulator[Any]) -> None:
    if source.must_have_rows and not cells_of(total).rows_used:
        skipped = cells_of(total).rows_seen
        reason = f"; all {skipped:,} lack a value or have an ignored label" if skipped else ""
        raise InputError(f"{source.name}: there are no usable rows{reason}")
