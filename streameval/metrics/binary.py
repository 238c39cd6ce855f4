"""A two-class model's rows, into a score histogram and three exact sums."""

import math
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np

from streameval import kernel
from streameval.core import layout, settings
from streameval.core.arrays import Array, Mask
from streameval.core.columns import Categories, numbers
from streameval.core.errors import InputError, listed, quoted
from streameval.core.histogram import buckets_of
from streameval.core.labels import Label, in_order, label_column, label_setting
from streameval.core.selection import Selection, require_one_length
from streameval.core.sums import quotient, sums_of
from streameval.metrics import binary_notes
from streameval.metrics.base import NO_ROWS, Batch, Labels, Metric, Target, require_added
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.confusion import ratio
from streameval.metrics.thresholds import Edges, Scores


class _Scale(IntEnum):
    PROBABILITY = 0
    LOGIT = 1


class _Sums(NamedTuple):
    """Weighted sums, in the kernel's order. All are zero once a score was no probability."""

    weight: int
    log_loss: int
    brier: int
    prediction: int


class BinaryAccumulator(Metric[BinaryResult]):
    """AUC, average precision, log loss and confusion counts, for scores on any scale.

    Args:
        thresholds: Where confusion counts are kept exactly. None means 0.5, or 0 with `logits`.
        inclusive: Whether a score equal to the threshold is predicted positive.
        positive: The positive label. Labels 0/1, -1/1 and booleans need none.
        ignore_labels: Labels whose rows count as skipped.
        logits: Apply the sigmoid for log loss and Brier score. Ranking and thresholds stay on the raw scale.
        max_buckets: Results are exact up to this many distinct scores, and bounded beyond. None keeps every score.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    >>> result = BinaryAccumulator().update([0.5, 0.9, 0.5], [0, 1, 1]).compute()
    >>> result.auc, result.at(0.9).recall
    (0.75, 0.5)
    """

    _kind = "binary"

    def __init__(
        self,
        *,
        thresholds: Iterable[float] | float | None = None,
        inclusive: bool = True,
        positive: Label | None = None,
        ignore_labels: Iterable[Label] = (),
        logits: bool = False,
        max_buckets: int | None = 65_536,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        logits, max_buckets = settings.flag(logits, "logits"), settings.bucket_limit(max_buckets)
        declared = settings.several((0.0 if logits else 0.5) if thresholds is None else thresholds)
        cuts = sorted({settings.number(threshold, "a threshold") for threshold in declared})
        self._positive = 1 if positive is None else label_setting(positive, "positive")
        self._ignored = {label_setting(label, "ignore_labels") for label in settings.several(ignore_labels)}
        if isinstance(self._positive, float):
            raise InputError(f"positive cannot be the fraction {self._positive}: a label is whole, or text")
        if self._positive in self._ignored:
            raise InputError(f"the positive label {quoted(self._positive)} cannot be in ignore_labels")
        self._scale = int(_Scale.LOGIT if logits else _Scale.PROBABILITY)
        super().__init__(
            kernel.Summary(len(_Sums._fields), 1, max_buckets, cuts),
            thresholds=cuts,
            inclusive=settings.flag(inclusive, "inclusive"),
            positive=None if positive is None else self._positive,
            ignore_labels=in_order(self._ignored),
            logits=logits,
            max_buckets=max_buckets,
            missing=settings.missing_policy(missing),
        )

    def _named_words(self) -> frozenset[str]:
        return frozenset(label for label in (self._positive, *self._ignored) if isinstance(label, str))

    def _remember(self, labels: Labels) -> None:
        """`labels` holds the negative label, once it has been seen."""
        super()._remember(labels)
        negative = next(iter(labels), None)
        self._one, self._zero = _as_number(self._positive), _as_number(negative)
        self._classes = {negative: 0, self._positive: 1}

    def _add_plain(self, prediction: Any, actual: Any, weight: Any) -> bool:
        if type(actual) is str:
            return self._summary.add_binary(prediction, self._classes.get(actual), weight, 1.0, 0.0, self._scale)
        return self._summary.add_binary(prediction, actual, weight, self._one, self._zero, self._scale)

    def _prepare(self, prediction: Array, actual: Array, weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        require_one_length({"prediction": len(prediction), "actual": len(actual)})
        scores, labels = numbers(prediction, "prediction"), label_column(actual, "actual")
        absent = {"prediction": np.isnan(scores), "actual": labels.rows_with([x is None for x in labels.values])}
        ignored = labels.rows_with([label in self._ignored for label in labels.values])
        selection = Selection({**absent, **missing}, weight, self._settings["missing"], ignored)
        return Batch(selection, selection.keep(scores), Categories(labels.values, selection.keep(labels.codes)))

    def _admit(self, batch: Batch) -> Labels:
        actual: Categories = batch.actual
        found = {actual.values[code] for code in actual.present()} - {self._positive}
        if self._conflict(self._labels | found):
            # Blame the first row whose label is one too many.
            seen = set(self._labels)
            for at in np.sort(np.unique(actual.codes, return_index=True)[1]):
                seen |= {actual.values[actual.codes[at]]} - {self._positive}
                if conflict := self._conflict(frozenset(seen)):
                    break
            if sum(isinstance(label, float) for label in found - self._labels) > len(found) / 2:
                conflict = f"{conflict}. The labels look like scores: prediction and actual may be swapped"
            batch.selection.refuse("actual", actual.codes == actual.codes[at], lambda _: str(conflict))
        return self._labels | found

    def _conflict(self, labels: Labels) -> str | None:
        skip = "list it in ignore_labels (--ignore-label) to skip its rows"
        for label in in_order(labels):
            if isinstance(label, float):
                return f"the label {label} is a fraction, not a class; {skip}"
            if label == self._positive or label in self._ignored:
                return f"{quoted(label)} cannot be the negative label"
            if self._settings["positive"] is None and label not in (0, -1):
                return (
                    f"the label {quoted(label)} is not 0/1, -1/1 or a boolean; "
                    f"name the positive label with positive (--positive), or {skip}"
                )
        if len(labels) > 1:
            return (
                f"there are two labels, {listed(in_order(labels))}, besides the positive {quoted(self._positive)}; "
                f"if one is neither class, {skip}"
            )
        return None

    def _add(self, target: Target, batch: Batch) -> None:
        classes = batch.actual.rows_with([label == self._positive for label in batch.actual.values])
        require_added(target.add_binary(batch.prediction, classes, batch.selection.weights, 1.0, 0.0, self._scale))

    def _result(self, summary: kernel.Summary) -> BinaryResult:
        scores = Scores(buckets_of(summary), summary.rows, summary.weighted, self._settings["inclusive"])
        edges, sums = Edges(scores), _Sums(*sums_of(summary))
        ranking, count = edges.ranking, float if summary.weighted else int
        auc, ks, average_precision = ranking.auc(), ranking.ks(), ranking.average_precision()
        confusion = tuple(map(edges.at, self._settings["thresholds"]))
        notes = (
            *binary_notes.class_notes(ranking, self._positive),
            *binary_notes.crowding_notes(ranking, {"auc": auc, "ks": ks, "average_precision": average_precision}),
            *([binary_notes.NOT_PROBABILITIES] if summary.improper else []),
            *binary_notes.threshold_notes(scores.buckets, confusion),
        )
        return BinaryResult(
            n=summary.rows,
            skipped=summary.skipped,
            positives=count(ranking.positives),
            negatives=count(ranking.negatives),
            exact=ranking.exact,
            auc=auc.value,
            auc_bounds=auc.bounds,
            gini=2 * auc.value - 1,
            ks=ks.value,
            ks_bounds=ks.bounds,
            average_precision=average_precision.value,
            average_precision_bounds=average_precision.bounds,
            log_loss=quotient(sums.log_loss, sums.weight),
            brier=quotient(sums.brier, sums.weight),
            mean_prediction=quotient(sums.prediction, sums.weight),
            base_rate=ratio(ranking.positives, ranking.positives + ranking.negatives),
            confusion=confusion,
            notes=notes if summary.rows else (NO_ROWS,),
            _scores=scores,
        )

    def _check_stored(self, summary: kernel.Summary) -> None:
        sums = _Sums(*sums_of(summary))
        layout.require(min(sums) >= 0 and not summary.max_error, "a sum of magnitudes is negative")
        has_sums = summary.rows and not summary.improper
        layout.require(sums.weight if has_sums else not any(sums), "the sums do not match the row count")


def _as_number(label: Label | None) -> float:
    """For the kernel, to which NaN matches no row."""
    return float(label) if isinstance(label, int) and abs(label) <= 2**53 else math.nan
