"""Streams a source through an accumulator."""

from typing import Any, TypeVar

from streameval.core.accumulator import Accumulator
from streameval.core.errors import InputError, MergeError
from streameval.jobs.columns import Columns
from streameval.jobs.fold import fold
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

A = TypeVar("A", bound=Accumulator[Any])


def accumulate(
    source: Any,
    accumulator: A,
    *,
    prediction: str,
    actual: str,
    weight: str | None = None,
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
            Arrow table, a DuckDB relation, an Arrow stream or a dict of arrays; or an iterable of such batches.
        prediction, actual, weight: Column names. A nested field is written "output.score".
        threads: None uses every core.
        format: "parquet", "csv", "tsv", "jsonl" or "arrow", in place of the file's extension.
        delimiter, decimal: For delimited text, in place of what the file shows.
        encoding: Of text files, if not UTF-8.

    Raises InputError, naming the file, row and column, for anything that cannot be read for certain.
    """
    columns = Columns.of(accumulator, prediction, actual, weight)
    return run(Source(source, ReadOptions(format, delimiter, decimal, encoding)), accumulator, columns, threads)


def run(source: Source, accumulator: A, columns: Columns, threads: int | None) -> A:
    parts = fold(source, list(columns.needs.values()), accumulator.empty, columns.update, threads)
    total = parts.pop() if parts else accumulator.empty()
    try:
        while parts:
            total.merge(parts.pop())
        require_rows(source, total)
        return total.merge(accumulator)
    except MergeError as error:
        raise InputError(f"{source.name}: {str(error).removeprefix('cannot merge: ')}") from None


def require_rows(source: Source, total: Accumulator[Any]) -> None:
    """Files without one usable row are far more often a mistake than a result."""
    if source.files is not None and not total._rows_used():
        skipped = total._rows_seen()
        reason = f"; all {skipped:,} lack a value or have an ignored label" if skipped else ""
        raise InputError(f"{source.name}: there are no usable rows{reason}")
