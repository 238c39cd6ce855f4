"""Streams a source through an accumulator."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, TypeVar

from streameval.core.accumulator import Accumulator
from streameval.core.errors import InputError, MergeError
from streameval.jobs.columns import Columns, Prediction, layers
from streameval.jobs.fold import fold
from streameval.sources.chunks import CHUNK_ROWS
from streameval.sources.frames import ENGINES, library_of
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

A = TypeVar("A", bound=Accumulator[Any])

_MANY_CLASSES = 16
_MAX_CHUNK_CELLS = 1 << 21
# Each group that a chunk touches has a fixed cost, which more rows spread.
_GROUPED_CHUNK_ROWS = 1 << 19


def accumulate(
    source: Any,
    accumulator: A,
    *,
    prediction: Prediction,
    actual: str,
    weight: str | None = None,
    by: str | Sequence[str] | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    threads: int | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> A:
    """A new accumulator: the given one, which stays as it is, plus the rows of a source.

    Only the named columns are read, a batch at a time.

    Args:
        source: A path, glob, folder or URI, or a list of them; "-" for standard input; a pandas, Polars or
            Arrow table, a DuckDB relation, an Arrow stream or a dict of arrays; an iterable of such batches;
            or a Dask or Spark DataFrame, whose rows stay on the workers.
        prediction, actual, weight: Column names. A nested field is written "output.score". For class
            probabilities, `prediction` is a list in the order of `classes`, or a mapping from class to column.
        by: The key column or columns of a `Sliced` accumulator.
        time, time_unit, time_format: The time column of a `Windowed` accumulator, and how its `update` reads it.
        threads: None uses every core.
        format: "parquet", "csv", "tsv", "jsonl" or "arrow", in place of the file's extension.
        delimiter, decimal: For delimited text, in place of what the file shows.
        encoding: Of text files, if not UTF-8.

    Raises InputError, naming the file, row and column, for anything that cannot be read for certain.
    """
    columns = Columns.of(accumulator, prediction, actual, weight, by, time, time_unit, time_format)
    if engine := ENGINES.get(library_of(source)):
        total: A = import_module(f"streameval.jobs.{engine}").total(source, accumulator.empty(), columns)
        return merged(None, accumulator, [total, accumulator])
    return run(Source(source, ReadOptions(format, delimiter, decimal, encoding)), accumulator, columns, threads)


def run(source: Source, accumulator: A, columns: Columns, threads: int | None) -> A:
    *wrappers, metric = layers(accumulator)
    # A state with many summaries is shared, so that its memory is not multiplied by the threads.
    if wrappers or metric._blank.histograms > _MANY_CLASSES:
        total = accumulator.empty()
        rows = _GROUPED_CHUNK_ROWS if wrappers else CHUNK_ROWS
        rows = min(rows, _MAX_CHUNK_CELLS // max(len(columns.all), metric._blank.histograms))
        fold(source, columns.all, lambda: total, columns.update, threads, rows)
    else:
        total = _in_parts(source, accumulator, columns, threads)
    require_rows(source, total)
    return merged(source, accumulator, [total, accumulator])


def _in_parts(source: Source, prototype: A, columns: Columns, threads: int | None) -> A:
    parts: list[Any] = []

    def start() -> Any:
        parts.append(prototype.empty())
        return parts[-1]

    try:
        total: A = merged(source, prototype, fold(source, columns.all, start, columns.update, threads))
    except InputError:
        # Threads that learned different labels cannot tell which row was the first at fault, but one thread can.
        if source.is_repeatable and parts and parts[0]._conflict(frozenset().union(*(p._labels for p in parts))):
            return _in_parts(source, prototype, columns, 1)
        raise
    return total


def merged(source: Source | None, prototype: A, parts: list[A]) -> A:
    """Into the first part. Threads that met different labels find out only here."""
    total = parts[0] if parts else prototype.empty()
    try:
        return total.merge(*parts[1:])
    except MergeError as error:
        raise InputError(
            f"{source.name if source else 'the data'}: {str(error).removeprefix('cannot merge: ')}"
        ) from None


def require_rows(source: Source, total: Accumulator[Any]) -> None:
    """Files without one usable row are far more often a mistake than a result."""
    if source.files is not None and not total._rows_used():
        skipped = total._rows_seen()
        reason = f"; all {skipped:,} lack a value or have an ignored label" if skipped else ""
        raise InputError(f"{source.name}: there are no usable rows{reason}")
