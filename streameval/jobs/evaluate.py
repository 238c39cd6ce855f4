"""The functions that run one job, and return one thing of what it finds."""

import math
from typing import Any, TypeVar, Unpack, cast, overload

from streameval.accumulators.accumulator import Accumulator
from streameval.accumulators.clustered import Clustered
from streameval.accumulators.sliced import Sliced
from streameval.accumulators.windowed import Windowed
from streameval.jobs.columns import inputs_of
from streameval.jobs.job import Job
from streameval.metrics.binary.accumulator import BinaryAccumulator
from streameval.metrics.binary.result import BinaryResult
from streameval.options import require_known
from streameval.options.job import AccumulateKeywords, EvaluateKeywords, ExactKeywords
from streameval.options.shared import By
from streameval.results.result import PlainResult, R
from streameval.results.sliced_result import SlicedResult
from streameval.results.windowed_result import WindowedResult

A = TypeVar("A", bound=Accumulator[Any])
# The result of an accumulator without slices or windows.
M = TypeVar("M", bound=PlainResult)


@overload
def accumulate(
    source: object,
    accumulator: Accumulator[M],
    *,
    by: By,
    window: str,
    cluster: str | None = None,
    **options: Unpack[AccumulateKeywords],
) -> Windowed[SlicedResult[M]]: ...
@overload
def accumulate(
    source: object,
    accumulator: Accumulator[M],
    *,
    by: By,
    cluster: str | None = None,
    **options: Unpack[AccumulateKeywords],
) -> Sliced[M]: ...
@overload
def accumulate(
    source: object,
    accumulator: Windowed[M],
    *,
    by: By,
    cluster: str | None = None,
    **options: Unpack[AccumulateKeywords],
) -> Windowed[SlicedResult[M]]: ...
@overload
def accumulate(
    source: object,
    accumulator: Accumulator[R],
    *,
    window: str,
    by: By | None = None,
    cluster: str | None = None,
    **options: Unpack[AccumulateKeywords],
) -> Windowed[R]: ...
@overload
def accumulate(
    source: object, accumulator: Accumulator[M], *, cluster: str, **options: Unpack[AccumulateKeywords]
) -> Clustered[M]: ...
@overload
def accumulate(
    source: object,
    accumulator: A,
    *,
    by: By | None = None,
    cluster: str | None = None,
    **options: Unpack[AccumulateKeywords],
) -> A: ...
def accumulate(
    source: object,
    accumulator: Accumulator[Any],
    *,
    by: By | None = None,
    cluster: str | None = None,
    window: str | None = None,
    **options: Unpack[AccumulateKeywords],
) -> Accumulator[Any]:
    """A new accumulator: the given one, which stays as it is, plus the rows of a source.

    Only the named columns are read, a batch at a time. An option that could have no effect is refused.

    Args:
        source: A path, glob, folder or URI, or a list of them; "-" for standard input; a pandas, Polars or
            Arrow table, a DuckDB relation, a `Query`, an Arrow stream or a dict of arrays; an iterable of such
            batches; or a Dask or Spark DataFrame, whose rows stay on the workers.
        prediction, actual: The column for each input of the accumulator's `update`; a mean has `value`. A nested
            field is written "output.score". For class probabilities, `prediction` is a list in the order of
            `classes`, or a mapping from class to column. A ranking also takes `group`, a column or a list of them,
            whose rows may come in any order.
        by, cluster, time: Put the accumulator in `Sliced`, `Clustered` or `Windowed`, unless it is, and name their
            columns. ``bands(name, edges)`` slices by ranges of a number. `max_slices`, `window` (the size), `step`,
            `keep` and `timezone` are the wrappers' settings. An accumulator that has rows cannot be wrapped.
        labels: Another source, which holds the `actual` and any other column that `source` lacks. Its rows meet the
            source's by `id`, which needs the extra `sql`, or `by_position`.
        save_each: A folder that keeps a state for each file, or for each folder of part files. Only those that are new
            or have changed are read. If one has gone, `removed` must say whether to "keep" or "drop" its rows.

    Each other option is the command's flag of that name, which ``streameval binary --help`` describes.
    Raises InputError, naming the file, row and column, for anything that cannot be read for certain.
    """
    require_known(accumulate, options, AccumulateKeywords.__optional_keys__, inputs_of(accumulator))
    return Job(source, accumulator, by=by, cluster=cluster, window=window, tolerance=math.inf, **options).run().state


@overload
def evaluate(
    source: object, accumulator: Accumulator[M], *, by: By, window: str, **options: Unpack[EvaluateKeywords]
) -> WindowedResult[SlicedResult[M]]: ...
@overload
def evaluate(
    source: object, accumulator: Accumulator[M], *, by: By, **options: Unpack[EvaluateKeywords]
) -> SlicedResult[M]: ...
@overload
def evaluate(
    source: object, accumulator: Windowed[M], *, by: By, **options: Unpack[EvaluateKeywords]
) -> WindowedResult[SlicedResult[M]]: ...
@overload
def evaluate(
    source: object,
    accumulator: Accumulator[R],
    *,
    window: str,
    by: By | None = None,
    **options: Unpack[EvaluateKeywords],
) -> WindowedResult[R]: ...
@overload
def evaluate(
    source: object, accumulator: Accumulator[R], *, by: By | None = None, **options: Unpack[EvaluateKeywords]
) -> R: ...
def evaluate(
    source: object,
    accumulator: Accumulator[Any],
    *,
    by: By | None = None,
    window: str | None = None,
    **options: Unpack[EvaluateKeywords],
) -> object:
    """The result of a source's rows, with tight bounds even if many rows share a score.

    While the bounds of any AUC are wider than `tolerance`, overall or in a slice or window, the source is read again
    with a narrower focus, at most four more times. With fewer than 65,536 buckets, the tolerance grows in proportion.
    There is only one pass if it is infinite, if the source cannot be read again, or if the accumulator, which stays
    as it is, has rows.

    `confidence` is the level of the intervals. The other options are those of `accumulate`.
    Raises InputError if the source changes between passes.

    >>> rows = {"score": [0.1, 0.4, 0.35, 0.8], "label": [0, 0, 1, 1]}
    >>> evaluate(rows, BinaryAccumulator(), prediction="score", actual="label").auc
    0.75
    """
    require_known(evaluate, options, EvaluateKeywords.__optional_keys__, inputs_of(accumulator))
    return Job(source, accumulator, by=by, window=window, **options).run().result


def exact_ranking(
    source: object,
    accumulator: Accumulator[BinaryResult] | None = None,
    **options: Unpack[ExactKeywords],
) -> BinaryResult:
    """The ordinary binary result, with AUC, average precision and KS exact for any number of rows.

    Unless the first pass is exact, the source is read again, and rows that do not fit in `memory` (bytes, or
    text such as "500MB") go to the system's temporary folder. An empty `accumulator` gives the settings.
    The options are those of `evaluate`.
    """
    require_known(exact_ranking, options, ExactKeywords.__annotations__)
    prototype = BinaryAccumulator() if accumulator is None else accumulator
    job = Job(source, prototype, exact=True, **options)
    return cast(BinaryResult, job.run().result)
