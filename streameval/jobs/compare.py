"""Compares two models on the same rows, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from typing import Any, overload

import numpy as np

from streameval import kernel
from streameval.core import settings
from streameval.core.arrays import Floats, column
from streameval.core.columns import numbers
from streameval.core.errors import InputError, RowError
from streameval.jobs.accumulate import merged, require_rows
from streameval.jobs.columns import Columns
from streameval.jobs.exact import changed
from streameval.jobs.fold import fold
from streameval.metrics.base import NO_ROWS, Batch, Metric
from streameval.metrics.binary import BinaryAccumulator
from streameval.metrics.binary_notes import NOT_PROBABILITIES, WIDE
from streameval.metrics.comparison import BinaryComparison, Pairs, RegressionComparison, subtracted, tested
from streameval.metrics.intervals import WEIGHTED
from streameval.metrics.ranking import Ranking, delong_error
from streameval.metrics.regression import RegressionAccumulator
from streameval.sources.chunks import Chunk
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source

MODELS = ("baseline", "candidate")
# The square of an error is itself squared for its variance.
MAX_ERROR = math.sqrt(kernel.MAX_VALUE) * (1 - 1e-15)


@overload
def compare(
    source: Any, accumulator: BinaryAccumulator, *, baseline: str, candidate: str, actual: str, **options: Any
) -> BinaryComparison: ...
@overload
def compare(
    source: Any, accumulator: RegressionAccumulator, *, baseline: str, candidate: str, actual: str, **options: Any
) -> RegressionComparison: ...
def compare(  # type: ignore[misc]
    source: Any,
    accumulator: BinaryAccumulator | RegressionAccumulator,
    *,
    baseline: str,
    candidate: str,
    actual: str,
    weight: str | None = None,
    confidence: float = 0.95,
    threads: int | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> BinaryComparison | RegressionComparison:
    """Paired tests of a candidate model against a baseline, on the rows that both scored.

    An empty binary or regression `accumulator` gives the kind and the settings. A binary comparison reads the
    source twice. The other arguments are those of `accumulate`.
    """
    if not isinstance(accumulator, BinaryAccumulator | RegressionAccumulator) or accumulator._rows_seen():
        raise InputError("compare takes its settings from a BinaryAccumulator or RegressionAccumulator without rows")
    rows = Source(source, ReadOptions(format, delimiter, decimal, encoding))
    return Comparison(accumulator, baseline, candidate, actual, weight, confidence).run(rows, threads)


class Comparison:
    def __init__(
        self, prototype: Metric[Any], baseline: str, candidate: str, actual: str, weight: str | None, confidence: float
    ) -> None:
        self._prototype, self._confidence = prototype, settings.confidence_level(confidence)
        first, second = (Columns.of(prototype, name, actual, weight).needs for name in (baseline, candidate))
        self._columns = Columns({"baseline": first.pop("prediction"), "candidate": second["prediction"], **first})

    def run(self, source: Source, threads: int | None) -> BinaryComparison | RegressionComparison:
        if isinstance(self._prototype, BinaryAccumulator):
            return self._binary(source, threads, self._prototype)
        models, (absolute, squared) = self._pass(source, threads, _regression_losses)
        summary = models[0]._summary
        critical = models[0]._critical_value(summary, self._confidence)
        mae, mse = absolute.tested(critical), squared.tested(critical)
        notes = tuple(_notes(summary.rows, critical, mae.z))
        return RegressionComparison(summary.rows, summary.skipped, mae, mse, self._confidence, notes)

    def _binary(self, source: Source, threads: int | None, prototype: BinaryAccumulator) -> BinaryComparison:
        if not source.is_repeatable:
            raise InputError(f"{source.name} can be read only once, and DeLong's test needs two passes; use a file")
        models, losses = self._pass(source, threads, lambda batches: _binary_losses(prototype, batches))
        summary = models[0]._summary
        critical = prototype._critical_value(summary, self._confidence)
        rankings = [model._scores(model._summary, self._confidence).ranking() for model in models]
        error = math.nan
        if rankings[0].pairs and not math.isnan(critical):
            again, classes = self._pass(source, threads, lambda batches: _placements(prototype, rankings, batches))
            if not all(map(BinaryAccumulator._holds_same_rows, models, again)):
                raise changed(source)
            error = delong_error([pairs.spread for pairs in classes], classes[0].count, classes[1].count)

        aucs = [ranking.auc() for ranking in rankings]
        auc = tested(aucs[0], aucs[1], subtracted(*aucs), error, critical)
        notes = list(_notes(summary.rows, critical, auc.z))
        if any(model._summary.improper for model in models):
            losses = [Pairs(RegressionAccumulator())] * 2
            notes.append(NOT_PROBABILITIES.replace(", brier, ece and mean_prediction", " and brier"))
        if auc.difference_bounds[1] - auc.difference_bounds[0] > WIDE:
            notes.append(
                f"Many scores share a bucket, so the difference in auc has bounds more than {WIDE} apart. Its ci "
                "allows for that, but z and p_value do not; raise max_buckets (--max-buckets)."
            )
        log_loss, brier = (pairs.tested(critical) for pairs in losses)
        exact = all(ranking.exact for ranking in rankings)
        return BinaryComparison(summary.rows, summary.skipped, exact, auc, log_loss, brier, self._confidence, (*notes,))

    def _pass(
        self, source: Source, threads: int | None, terms: Callable[[list[Batch]], list[Floats]]
    ) -> tuple[list[Any], list[Pairs]]:
        """Each model's accumulator, and the moments of two per-row terms. `terms` gives each model's, as two rows."""

        def start() -> list[Any]:
            return [self._prototype.empty(), self._prototype.empty(), RegressionAccumulator(), RegressionAccumulator()]

        def step(state: list[Any], chunk: Chunk) -> None:
            with self._columns.locating(chunk):
                batches = self._batches(self._columns.arguments(chunk))
                for model, batch in zip(state, batches, strict=False):
                    model._take(batch)
                for pairs, baseline, candidate in zip(state[2:], *terms(batches), strict=True):
                    pairs.update(candidate, baseline, weight=batches[0].selection.weights)

        states = fold(source, self._columns.all, start, step, threads) or [start()]
        totals = [merged(source, parts[0], list(parts)) for parts in zip(*states, strict=True)]
        require_rows(source, totals[0])
        return totals[:2], [Pairs(total) for total in totals[2:]]

    def _batches(self, arguments: dict[str, Any]) -> list[Batch]:
        scores = {name: numbers(column(arguments.pop(name), name), name) for name in MODELS}
        missing, batches = {name: np.isnan(values) for name, values in scores.items()}, []
        for name, values in scores.items():
            try:
                batches.append(self._prototype._batch(values, **arguments, missing=missing))
            except RowError as error:
                raise RowError(error.argument.replace("prediction", name), error.row, error.problem) from None
        return batches


def _regression_losses(batches: list[Batch]) -> list[Floats]:
    errors = [np.abs(batch.prediction - batch.actual) for batch in batches]
    for name, error in zip(MODELS, errors, strict=True):
        batches[0].selection.refuse(name, error > MAX_ERROR, lambda _: "errors beyond 1e30 cannot be compared")
    return [np.array([error, error * error]) for error in errors]


def _binary_losses(prototype: BinaryAccumulator, batches: list[Batch]) -> list[Floats]:
    classes, logits = prototype._high_class(batches[0]).view(np.uint8), prototype._logits
    losses = [np.empty((2, len(classes))) for _ in batches]
    for batch, out in zip(batches, losses, strict=True):
        # Scores outside [0, 1] void these terms, which need only stay in range.
        scores = batch.prediction if logits else np.clip(batch.prediction, 0, 1)
        kernel.binary_losses(scores.astype(np.float64, copy=False), classes, logits, out)
    return losses


def _placements(prototype: BinaryAccumulator, rankings: list[Ranking], batches: list[Batch]) -> list[Floats]:
    """The positives' in one row and the negatives' in the other, with NaN for a row of the other class."""
    positive, placements = prototype._positives(batches[0]), []
    for ranking, batch in zip(rankings, batches, strict=True):
        scores = np.multiply(batch.prediction, prototype._sign, dtype=np.float64)
        # Looking scores up in order is several times faster than at random.
        order, at = scores.argsort(), np.empty(len(scores), np.int64)
        at[order] = -np.maximum(ranking.low[::-1].searchsorted(scores[order], "right"), 1)
        of_positives, of_negatives = (values[at] for values in ranking.placements)
        placements.append(
            np.array([np.where(positive, of_positives, np.nan), np.where(positive, np.nan, of_negatives)])
        )
    return placements


def _notes(rows: int, critical: float, z: float) -> Iterator[str]:
    if not rows:
        yield NO_ROWS
    elif math.isnan(critical):
        yield WEIGHTED
    elif math.isnan(z):
        yield "A test needs at least two rows, and the test on an AUC two of each class."
