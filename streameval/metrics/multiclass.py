"""A model with several classes: its confusion cells and, from probabilities, a histogram for each class."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from streameval import kernel
from streameval.core import layout, settings
from streameval.core.arrays import Array, Floats, Mask, column, column_or_matrix
from streameval.core.columns import Categories, numbers
from streameval.core.errors import InputError, listed, quoted
from streameval.core.histogram import buckets_of
from streameval.core.labels import Label, in_order, label_column, label_setting
from streameval.core.result import FrozenDict
from streameval.core.selection import Selection
from streameval.core.summary import read_summary
from streameval.core.sums import quotient, sums_of
from streameval.metrics import multiclass_result as readout
from streameval.metrics.base import NO_ROWS, Batch, Labels, Metric, Target
from streameval.metrics.classes import MAX_CLASSES, Classes, class_ids
from streameval.metrics.intervals import WEIGHTED, wilson
from streameval.metrics.multiclass_result import ClassResult, MulticlassResult
from streameval.metrics.ranking import UNKNOWN, Ranking

_SUMS = ("weight", "log_loss", "brier")


class MulticlassAccumulator(Metric[MulticlassResult]):
    """Accuracy, F1 and the confusion matrix, and from probabilities each class's AUC and the log loss.

    A prediction is a column of labels, or an (n, classes) matrix whose rows sum to 1: within 0.005 a class,
    and at most 0.05. The most probable class is the predicted one; of equals, the first in sorted order.

    Args:
        classes: In the order of the matrix's columns. With predicted labels, None learns them from the rows.
        ignore_labels: Actual labels whose rows count as skipped.
        logits: The matrix holds logits, to which the softmax is applied.
        max_buckets: Each class's AUC is exact up to this many distinct scores, and bounded beyond.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave `accuracy_ci` undefined.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    >>> MulticlassAccumulator().update(["cat", "dog", "dog", "owl"], ["cat", "dog", "owl", "owl"]).compute().accuracy
    0.75
    """

    _kind = "multiclass"

    def __init__(
        self,
        *,
        classes: Iterable[Label] | None = None,
        ignore_labels: Iterable[Label] = (),
        logits: bool = False,
        max_buckets: int | None = 8192,
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        declared = [] if classes is None else [label_setting(label, "a class") for label in settings.several(classes)]
        self._ignored = {label_setting(label, "ignore_labels") for label in settings.several(ignore_labels)}
        if classes is not None and not 2 <= len(set(declared)) == len(declared) <= MAX_CLASSES:
            raise InputError(f"classes must be 2 to {MAX_CLASSES:,} different labels, not {listed(declared, 10)}")
        self._declared, self._classes, self._labels = frozenset(declared), Classes(declared), frozenset()
        self._columns = np.argsort([self._classes.positions[label] for label in declared])
        max_buckets = settings.bucket_limit(max_buckets)
        super().__init__(
            kernel.Summary(len(_SUMS), len(declared), max_buckets),
            classes=declared or None,
            ignore_labels=in_order(self._ignored),
            logits=settings.flag(logits, "logits"),
            max_buckets=max_buckets,
            frequency_weights=settings.flag(frequency_weights, "frequency_weights"),
            missing=settings.missing_policy(missing),
        )

    def _compared_settings(self) -> dict[str, Any]:
        """The order of the classes says only how to read a matrix, so it does not stop a merge."""
        return {**self._settings, "classes": in_order(self._declared) or None}

    def _named_words(self) -> frozenset[str]:
        return frozenset(label for label in self._declared | self._ignored if isinstance(label, str))

    def _remember(self, labels: Labels) -> None:
        """`labels` holds the classes that were learned."""
        if labels != self._labels:
            self._classes = Classes(self._declared | labels)
        super()._remember(labels)

    def _unwrap(self, prediction: Any, actual: Any, weight: Any) -> tuple[Array, Array, Array | None]:
        labels = column(actual, "actual")
        predicted = column_or_matrix(prediction, "prediction")
        is_one_row = len(labels) == 1 and len(predicted) == len(self._declared) > 0
        if is_one_row and isinstance(predicted, np.ndarray) and predicted.ndim == 1:
            predicted = predicted[None]
        return predicted, labels, None if weight is None else column(weight, "weight")

    def _prepare(self, prediction: Array, actual: Array, weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        labels = label_column(actual, "actual")
        is_matrix = getattr(prediction, "ndim", 1) == 2
        predicted: Any = self._matrix(prediction) if is_matrix else label_column(prediction, "prediction")
        absent = {
            "prediction": np.isnan(predicted).any(axis=1) if is_matrix else predicted.nulls(),
            "actual": labels.nulls(),
        }
        ignored = labels.rows_with([label in self._ignored for label in labels.values])
        selection = Selection({**absent, **missing}, weight, self._settings["missing"], ignored)
        check = self._checked_matrix if is_matrix else self._checked_labels
        return Batch(
            selection, check(selection, predicted, "prediction"), self._checked_labels(selection, labels, "actual")
        )

    def _matrix(self, prediction: Array) -> Floats:
        if prediction.shape[1] != len(self._declared):
            known = (
                f"there are {len(self._declared)} classes" if self._declared else "`classes` is not set to name them"
            )
            raise InputError(f"prediction has {prediction.shape[1]} columns, but {known}")
        return numbers(prediction, "prediction").astype(np.float64, copy=False)

    def _checked_matrix(self, selection: Selection, values: Floats, name: str) -> Floats:
        matrix = selection.keep(values)
        if self._settings["logits"]:
            selection.refuse(name, np.isinf(matrix.max(axis=1)), lambda _: "the largest logit must be finite")
        else:
            hint = "; for logits, set logits=True (--logits)"
            outside = (matrix.min(axis=1) < 0) | (matrix.max(axis=1) > 1)
            selection.refuse(name, outside, lambda at: f"{listed(matrix[at].tolist(), 10)} are not all in [0, 1]{hint}")
            totals, tolerance = matrix.sum(axis=1), min(0.005 * matrix.shape[1], 0.05)
            off = np.abs(totals - 1) > tolerance + 1e-9
            selection.refuse(
                name, off, lambda at: f"the probabilities sum to {totals[at]:.6g}, not 1 ± {tolerance:g}{hint}"
            )
        return matrix if (np.diff(self._columns) > 0).all() else matrix.take(self._columns, axis=1)

    def _checked_labels(self, selection: Selection, labels: Categories, name: str) -> Categories:
        kept = Categories(labels.values, selection.keep(labels.codes))

        def problem(at: int) -> str:
            label = kept.values[kept.codes[at]]
            if isinstance(label, float):
                return f"{label} is a fraction, not a class; give probabilities as one column a class (--probability)"
            skip = "; list it in ignore_labels (--ignore-label) to skip its rows" if name == "actual" else ""
            return f"{quoted(label)} is not one of the classes {listed(in_order(self._declared), 10)}{skip}"

        strange = [x not in self._declared if self._declared else isinstance(x, float) for x in kept.values]
        selection.refuse(name, kept.rows_with(strange), problem)
        return kept

    def _admit(self, batch: Batch) -> Labels:
        if self._declared:
            return self._labels
        labels = self._labels.union(
            side.values[code] for side in (batch.prediction, batch.actual) for code in side.present()
        )
        if conflict := self._conflict(labels):
            raise InputError(conflict)
        return labels

    def _conflict(self, labels: Labels) -> str | None:
        if len(labels) > MAX_CLASSES:
            return f"there are {len(labels):,} different labels, and the limit is {MAX_CLASSES:,} classes"
        return "declared classes cannot be learned" if labels and self._declared else None

    def _add(self, target: Target, batch: Batch) -> None:
        predicted, actual, weights = batch.prediction, batch.actual, batch.selection.weights
        if isinstance(predicted, Categories):
            ids = class_ids([*predicted.values, *actual.values])
            target.add_labels(predicted.codes, actual.codes + len(predicted.values), weights, ids)
        else:
            positions = np.array([self._classes.positions.get(label, 0) for label in actual.values], np.int64)
            target.add_probabilities(
                predicted, positions[actual.codes], weights, self._classes.ids, self._settings["logits"]
            )

    def _result(self, summary: kernel.Summary, confidence: float) -> MulticlassResult:
        labels, matrix, z = (
            self._classes.labels,
            self._classes.matrix(summary),
            self._critical_value(summary, confidence),
        )
        aucs, precisions, exact = [UNKNOWN] * len(labels), [UNKNOWN] * len(labels), True
        for at in range(0 if summary.improper else summary.histograms):
            ranking = Ranking(buckets_of(summary, at), rounded_rows=summary.rows if summary.weighted else 0)
            aucs[at], precisions[at], exact = ranking.auc(), ranking.average_precision(), exact and ranking.exact
        table, scores = readout.class_metrics(matrix, aucs, precisions), readout.agreement(matrix)
        counts, support = matrix if summary.weighted else matrix.astype(np.uint64), matrix.sum(axis=1)
        classes = tuple(
            ClassResult(*readout.unpacked(row), label, total)
            for row, label, total in zip(table, labels, counts.sum(axis=1).tolist(), strict=True)
        )
        weight, log_loss, brier = sums_of(summary)
        macro, hits = readout.averaged(table, np.ones(len(labels))), np.cumsum(summary.ranks).tolist() or [math.nan]
        notes = (*readout.class_notes(classes, scores, not summary.improper), *([WEIGHTED] if math.isnan(z) else []))
        return MulticlassResult(
            n=summary.rows,
            skipped=summary.skipped,
            accuracy=scores.accuracy,
            accuracy_ci=wilson(scores.accuracy, float(support.sum()), z),
            balanced_accuracy=macro.recall,
            mcc=scores.mcc,
            kappa=scores.kappa,
            log_loss=quotient(log_loss, weight),
            brier=quotient(brier, weight),
            top_k_accuracy=FrozenDict(
                {k + 1: hits[min(k, len(hits) - 1)] / hits[-1] for k in range(len(self._declared))}
            ),
            exact=exact,
            macro=macro,
            weighted=readout.averaged(table, support),
            classes=classes,
            confusion=tuple(map(tuple, counts.tolist())),
            confidence=confidence,
            notes=notes if summary.rows else (NO_ROWS,),
        )

    def _write_summary(self, writer: layout.Writer, summary: kernel.Summary) -> None:
        super()._write_summary(writer, summary)
        self._classes.write(writer, summary)

    def _read_summary(self, reader: layout.Reader) -> kernel.Summary:
        summary = self._blank.copy()
        read_summary(reader, summary, scores_need_probabilities=True)
        self._classes.read(reader, summary)
        self._check_stored(summary)
        return summary

    def _check_stored(self, summary: kernel.Summary) -> None:
        super()._check_stored(summary)
        layout.require(self._declared or summary.improper or not summary.rows, "it has scores but no classes")
