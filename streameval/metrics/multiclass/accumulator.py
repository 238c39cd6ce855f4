"""A model with several classes: its confusion matrix and, from probabilities, a histogram for each class."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import PairAccumulator
from streameval.inputs import settings
from streameval.inputs.arrays import Array, Floats, Integers, Mask, Numbers, column_or_matrix
from streameval.inputs.class_spellings import spellings_in
from streameval.inputs.columns import Categories, categories, numbers
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.errors import ColumnError, InputError, listed, quoted
from streameval.inputs.focus import Focus
from streameval.inputs.labels import (
    Label,
    Labels,
    as_labels,
    declared_classes,
    in_label_order,
    in_order,
    label_setting,
    written_labels,
)
from streameval.inputs.selection import Fault, Selection
from streameval.metrics.multiclass.classes import (
    MAX_CLASSES,
    MAX_CLASSES_WITHOUT_AUC,
    class_ids,
    classes_of,
    consecutive_classes,
)
from streameval.metrics.multiclass.result import MulticlassResult
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Form, Input, Kind

# Probabilities that were rounded for a file may miss a sum of 1 by this much for each class, and by this much in all.
_TOLERANCE_PER_CLASS = 0.005
_MAX_TOLERANCE = 0.05
# Up to this many classes, whole numbers are their own codes however few the rows.
_MAX_SPAN = 4096
# A comparison keeps sums of its own for each k.
_MAX_COMPARED_K = 10


class MulticlassAccumulator(PairAccumulator[MulticlassResult], stored_name="multiclass"):
    """Accuracy, F1 and the confusion matrix, and from probabilities each class's AUC and the log loss.

    A prediction is a column of labels, or an (n, classes) matrix whose rows sum to 1: within 0.005 a class,
    and at most 0.05. The most probable class is the predicted one; of equals, the first in sorted order.
    An actual is a column of labels, or a one-hot matrix with the same columns. Two states merge even if they list
    their classes in different orders.

    Args:
        classes: In the order of the matrix's columns, unless those are named for the classes. A count such as 9
            means 0 to 8. With predicted labels, None learns them from the rows.
        ignore_labels: Actual labels whose rows count as skipped. Such a class is left out of every average.
        logits: The matrix holds logits, to which the softmax is applied.
        auc: False keeps no histograms, so there is no AUC or average precision. That is faster and far smaller,
            and raises the limit from 5,000 classes to 250,000.
        max_buckets: Each class's AUC is exact up to this many distinct scores, and bounded beyond.
        bucket_budget: The buckets that all classes, slices and windows share. None is no limit.
        focus: Probabilities, and (low, high) ranges of them, whose rows get further buckets in every class.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave `accuracy_ci` undefined.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    >>> MulticlassAccumulator().update(["cat", "dog", "dog", "owl"], ["cat", "dog", "owl", "owl"]).compute().accuracy
    0.75
    """

    def __init__(
        self,
        *,
        classes: Iterable[Label] | int | None = None,
        ignore_labels: Iterable[Label] = (),
        logits: bool = False,
        auc: bool = True,
        max_buckets: int | None = 8192,
        bucket_budget: int | None = BUCKET_BUDGET,
        focus: Focus = (),
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        auc = settings.flag(auc, "auc")
        if isinstance(classes, Integral):
            classes = range(settings.whole(classes, "a number of classes", 2, MAX_CLASSES_WITHOUT_AUC))
        declared = [] if classes is None else declared_classes(settings.several(classes))
        if excess := _too_many(len(declared), auc):
            raise InputError(excess)
        if classes is not None and not 2 <= len(set(declared)) == len(declared):
            raise InputError(f"classes must be 2 or more different labels, not {listed(declared, 10)}")
        ignored = [label_setting(label, "ignore_labels", declared) for label in settings.several(ignore_labels)]
        kind = MulticlassKind(
            classes=declared or None,
            ignore_labels=in_order(ignored),
            logits=settings.flag(logits, "logits"),
            auc=auc,
            max_buckets=settings.bucket_limit(max_buckets),
            bucket_budget=settings.bucket_budget(bucket_budget),
            focus=focus,
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(kind, MulticlassResult)


class MulticlassKind(Kind):
    """The labels to remember are the classes that were learned, if none were declared."""

    newer_settings: ClassVar[Mapping[str, Any]] = {"auc": True}

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        if self.settings["focus"] and not given["auc"]:
            raise InputError("focus (--focus) refines the histograms, which auc=False (--no-auc) drops; leave one out")
        self._given_order: list[Label] = given["classes"] or []
        self._declared = frozenset(self._given_order)
        self._ignored = frozenset(given["ignore_labels"])
        self._classes = classes_of(self._declared)
        # Where each class, in sorted order, is among the columns of a user's matrix.
        self._columns = np.argsort([self._classes.places[label] for label in self._given_order])
        self._is_sorted = self._given_order == self._classes.labels
        words = frozenset(label for label in self._declared | self._ignored if isinstance(label, str))
        stand_in = next((label for label in self._given_order if label not in self._ignored), None)
        self.inputs = {
            "prediction": Input(Form.CLASS, words, self._given_order, stand_in),
            "actual": Input(Form.CLASS, words, self._given_order, stand_in, takes_booleans=True),
        }
        self.recipe = kernel.Recipe.multiclass(given["max_buckets"], self._classes.ids, given["logits"], given["auc"])

    def compared_settings(self) -> Mapping[str, Any]:
        """The order of the classes says only how to read a matrix, so it does not stop a merge."""
        return {**self.settings, "classes": self._classes.labels or None}

    def unwrap(self, given: Sequence[object]) -> list[Array]:
        predicted, actual = (column_or_matrix(values, name) for name, values in zip(self.inputs, given, strict=True))
        is_one_row = len(actual) == 1 and len(predicted) == len(self._declared) > 0
        if is_one_row and isinstance(predicted, np.ndarray) and predicted.ndim == 1:
            predicted = predicted[None]
        return in_label_order([predicted, actual], given, self._given_order)

    def prepare(self, columns: Sequence[Array], weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        given = dict(zip(self.inputs, columns, strict=True))
        matrices = {name: self._matrix(array, name) for name, array in given.items() if _is_matrix(array)}
        matrix, one_hot = matrices.get("prediction"), matrices.get("actual")
        span = _MAX_SPAN if matrix is None else 0
        written = {name: written_labels(array, name, span) for name, array in given.items() if name not in matrices}
        if one_hot is not None:
            written["actual"] = self._hot_classes(one_hot)
        labels = {name: as_labels(found, name, self._declared) for name, found in written.items()}
        predicted = labels["prediction"].nulls() if matrix is None else matrix
        inputs = {"prediction": predicted, "actual": labels["actual"].nulls(), **missing}
        selection = Selection(inputs, weight, self.settings["missing"], labels["actual"].rows_in(self._ignored))

        if one_hot is not None:
            _require_one_hot(selection, selection.keep(one_hot))
        scores = None if matrix is None else self._checked_matrix(selection, matrix)
        used = {name: self._checked_labels(selection, found, name) for name, found in labels.items()}
        if scores is not None:
            places = np.array([self._classes.places.get(label, 0) for label in used["actual"].dictionary], np.int64)
            return Batch(selection, scores, places[used["actual"].indices])
        first, second = ((used[name].indices, class_ids(used[name].dictionary)) for name in self.inputs)
        spellings = (
            [] if self._declared else [x for name in used for x in spellings_in(name, written[name], used[name])]
        )
        return Batch(selection, first, second, used, spellings)

    def _matrix(self, array: Array, name: str) -> Numbers:
        count = len(self._declared)
        if array.shape[1] != count:
            known = f"there are {count} classes" if count else "`classes` is not set to name them"
            raise ColumnError(name, f"has {array.shape[1]} columns, but {known}")
        return numbers(array, name)

    def _hot_classes(self, one_hot: Numbers) -> Categories:
        """A row that lacks a value has no class. The others are checked once it is known which are used."""
        places = categories(np.where(np.isnan(one_hot.max(axis=1)), -1, one_hot.argmax(axis=1)), "actual")
        return Categories([None if at < 0 else self._given_order[at] for at in places.values], places.codes)

    def _checked_matrix(self, selection: Selection, values: Numbers) -> Numbers:
        """The used rows, with the classes in sorted order."""
        matrix = selection.keep(values)
        if self.settings["logits"]:
            if np.isinf(matrix).any():
                endless = np.isinf(matrix.max(axis=1))
                selection.refuse("prediction", endless, lambda _: "the largest logit must be finite")
        else:
            if not kernel.within(matrix, 0, 1):
                outside = np.asarray(((matrix < 0) | (matrix > 1)).any(axis=1))
                selection.refuse("prediction", outside, lambda at: _not_probabilities(matrix[at]))
            totals = np.einsum("ij->i", matrix, dtype=np.float64)
            tolerance = min(_TOLERANCE_PER_CLASS * matrix.shape[1], _MAX_TOLERANCE)
            off = np.abs(totals - 1) > tolerance + 1e-9
            selection.refuse("prediction", off, lambda at: _wrong_total(totals[at], tolerance))
        return matrix if self._is_sorted else matrix.take(self._columns, axis=1)

    def _checked_labels(self, selection: Selection, labels: Categories, name: str) -> Categories:
        used = selection.keep_labels(labels)

        def fault(at: int) -> Fault:
            label = used.dictionary[used.indices[at]]
            if isinstance(label, float):
                return f"{label} is a fraction, not a class", "give probabilities as one column a class (--probability)"
            remedy = "list it in ignore_labels (--ignore-label) to skip its rows" if name == "actual" else ""
            return f"{quoted(label)} is not one of the classes {listed(self._classes.labels, 10)}", remedy

        if self._declared:
            selection.refuse(name, used.rows_outside(self._declared), fault)
        elif not isinstance(used.dictionary, range):
            selection.refuse(name, used.rows_with([isinstance(label, float) for label in used.values]), fault)
        return used

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        classes = len(self._declared)
        if not batch.labels:
            matrix = np.ascontiguousarray(batch.first, np.float64).reshape(-1)
            log_loss, brier, ranks = kernel.multiclass_losses(matrix, batch.second, classes, self.settings["logits"])
            is_right = ranks == 0
        else:
            log_loss = brier = ranks = np.full(len(batch.labels["actual"]), np.nan)
            predicted, actual = (ids[codes] for codes, ids in (batch.first, batch.second))
            is_right = predicted == actual
        top_k = {f"top_k_accuracy@{k}": np.heaviside(k - ranks, 0) for k in range(1, min(classes, _MAX_COMPARED_K) + 1)}
        return {"accuracy": 1.0 * is_right, "log_loss": log_loss, "brier": brier, **top_k}

    def admit(self, labels: Labels, batch: Batch) -> Labels:
        if self._declared or not any(side.rows_outside(labels).any() for side in batch.labels.values()):
            return labels
        labels = labels.union(side.values[code] for side in batch.labels.values() for code in side.present())
        if conflict := self.conflict(labels):
            raise InputError(conflict)
        return labels

    def conflict(self, labels: Labels) -> str | None:
        if excess := _too_many(len(labels), self.settings["auc"]):
            return excess
        return "declared classes cannot be learned" if labels and self._declared else None

    def consecutive_classes(self, labels: Labels) -> tuple[int, Integers]:
        return consecutive_classes(self._declared or labels, self._ignored)

    def class_ids(self, labels: Labels) -> Integers:
        return classes_of(self._declared or labels).ids

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        return sums


def _too_many(classes: int, auc: bool) -> str | None:
    limit = MAX_CLASSES if auc else MAX_CLASSES_WITHOUT_AUC
    remedy = f"; auc=False (--no-auc) allows {MAX_CLASSES_WITHOUT_AUC:,}" if auc else ""
    fault = f"there are {classes:,} different labels, and the limit is {limit:,} classes{remedy}"
    return fault if classes > limit else None


def _is_matrix(array: Array) -> bool:
    return getattr(array, "ndim", 1) == 2


def _require_one_hot(selection: Selection, matrix: Numbers) -> None:
    ones = (matrix == 1).sum(axis=1)

    def fault(at: int) -> Fault:
        if ones[at] == np.count_nonzero(matrix[at]):
            remedy = "several labels a row need MultilabelAccumulator (streameval multilabel)"
            return f"a one-hot row has one 1, not {ones[at]}", remedy if ones[at] else "a row of NaN would be skipped"
        return f"{listed(matrix[at].tolist(), 10)} are not all 0 or 1", "for soft labels, give each row's largest class"

    selection.refuse("actual", (ones != 1) | (np.count_nonzero(matrix, axis=1) != 1), fault)


def _not_probabilities(row: Numbers) -> Fault:
    """The softmax of percentages would be a wrong probability, so logits are not suggested for them."""
    are_percent = row.min() >= 0 and abs(row.sum() / 100 - 1) <= _MAX_TOLERANCE
    remedy = "for percentages, divide them by 100" if are_percent else "for logits, set logits=True (--logits)"
    return f"{listed(row.tolist(), 10)} are not all in [0, 1]", remedy


def _wrong_total(total: float, tolerance: float) -> Fault:
    remedy = "check that every class has its column, and that the columns are the model's probabilities"
    return f"the probabilities sum to {total:.6g}, not 1 ± {tolerance:g}", remedy
