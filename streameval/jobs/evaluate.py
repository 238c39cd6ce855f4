"""From a source to a result, in as many passes as tight bounds need."""

import math
from typing import Any, TypeVar

from streameval.accumulators.accumulator import Accumulator, cells_of
from streameval.inputs import settings
from streameval.jobs.accumulate import run, run_on_engine
from streameval.jobs.columns import By, Columns
from streameval.jobs.focus import TOLERANCE, refined
from streameval.jobs.opening import Opening, pop_reading_arguments
from streameval.results.result import R
from streameval.sources.frames import ENGINES, UNNAMED, library_of
from streameval.sources.source import Source

A = TypeVar("A", bound=Accumulator[Any])


def evaluate(
    source: Any,
    accumulator: Accumulator[R],
    *,
    tolerance: float = TOLERANCE,
    confidence: float = 0.95,
    weight: str | None = None,
    by: By | None = None,
    time: str | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    naive_timezone: str | None = None,
    threads: int | None = None,
    memory: str | int = "1GB",
    **arguments: Any,
) -> R:
    """The result of a source's rows, with tight bounds even if many rows share a score.

    While the bounds of any AUC are wider than `tolerance`, overall or in a slice or window, the source is read again
    with a narrower focus, at most four more times. With fewer than 65,536 buckets, the tolerance grows in proportion.
    There is only one pass if the source cannot be read again, or if the accumulator, which stays as it is, has rows.

    The other arguments are those of `accumulate`. Raises InputError if the source changes between passes.

    >>> from streameval import BinaryAccumulator
    >>> rows = {"score": [0.1, 0.4, 0.35, 0.8], "label": [0, 0, 1, 1]}
    >>> evaluate(rows, BinaryAccumulator(), prediction="score", actual="label").auc
    0.75
    """
    tolerance, confidence = settings.number(tolerance, "tolerance", 0, 1), settings.confidence_level(confidence)
    reading = pop_reading_arguments(arguments)
    opening = Opening.of(reading, memory, threads)
    columns = Columns.of(accumulator, arguments, weight, by, time, time_unit, time_format, naive_timezone)
    columns.require_distinct(opening.join.has_labels)
    # The rows that it already has could not be read again.
    if cells_of(accumulator).rows_seen:
        tolerance = math.inf
    if library_of(source) in ENGINES and not opening.is_join:

        def read(blanks: list[Accumulator[R]]) -> list[Accumulator[R]]:
            return [run_on_engine(source, blank, columns, opening.reading) for blank in blanks]

        [total] = refined(read([accumulator]), read, UNNAMED, tolerance)
    else:
        with opening.opened(source) as rows:
            total = tightened(rows, run(rows, accumulator, columns, threads), columns, threads, tolerance)
    return total.compute(confidence=confidence)


def tightened(source: Source, first: A, columns: Columns, threads: int | None, tolerance: float = TOLERANCE) -> A:
    """`first`, which holds the rows of the source, or what further passes make of them if they can and need to."""
    if not source.is_repeatable:
        return first

    def read(blanks: list[A]) -> list[A]:
        return [run(source, blank, columns, threads) for blank in blanks]

    return refined([first], read, source.name, tolerance)[0]
