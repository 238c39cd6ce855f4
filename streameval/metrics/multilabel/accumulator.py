"""Several labels or tasks at once: each is a binary model of the rows that have both its score and its actual."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import PairAccumulator
from streameval.inputs import settings
from streameval.inputs.arrays import Array, Floats, Mask, column_or_matrix
from streameval.inputs.columns import Categories, numbers
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.errors import ColumnError, InputError, listed, quoted
from streameval.inputs.focus import Focus
from streameval.inputs.labels import (
    Label,
    declared_classes,
    in_label_order,
    in_order,
    label_column,
    label_setting,
)
from streameval.inputs.selection import Fault, Selection, require_one_length
from streameval.metrics.binary.accumulator import BinaryAccumulator, binary_kind, with_default_thresholds
from streameval.metrics.multilabel.result import (
    MAX_LISTED_LABELS,
    MultilabelResult,
)
from streameval.state.exact import Exact
from streameval.state.kind import Batch, Form, Input, Kind

MAX_LABELS = 5000

# Beside the kernel's marks, for an actual that is missing, and for one that is not valid.
_LACKING = max(kernel.Mark) + 1
_STRANGE = _LACKING + 1

_SHARED_SETTINGS = (
    "thresholds",
    "inclusive",
    "logits",
    "max_buckets",
    "bucket_budget",
    "focus",
    "frequency_weights",
    "missing",
)


class MultilabelAccumulator(PairAccumulator[MultilabelResult], stored_name="multilabel"):
    """A binary result for each of several labels or tasks, and their averages.

    `update` takes two (rows, labels) matrices: the scores, and actuals of 0 and 1 or booleans. A cell that either
    lacks skips only its own label in that row. A row is skipped if all of its cells are.

    Args:
        labels: In the order of the matrices' columns, unless those are named for the labels. A count such as 9
            means 0 to 8.
        thresholds: Where every label's confusion counts are kept exactly. None means 0.5, or 0 with `logits`.
            The averages, `hamming_loss` and `subset_accuracy` are those at the lowest.
        inclusive: Whether a score equal to the threshold is predicted positive.
        ignore_labels: Actual values, such as -100, whose cells are skipped.
        logits: Apply the sigmoid for log loss and Brier score. Ranking and thresholds stay on the raw scale.
        max_buckets: Each label's results are exact up to this many distinct scores, and bounded beyond.
        bucket_budget: The buckets that all labels, slices and windows share. None is no limit.
        focus: Scores, and (low, high) ranges of them, whose rows get further buckets in every label.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave intervals undefined.
        missing: Whether a cell with a null or NaN is skipped or refused.

    >>> scores, actuals = [[0.9, 0.2], [0.4, 0.6], [0.1, 0.7]], [[1, 0], [1, 1], [0, None]]
    >>> result = MultilabelAccumulator(labels=["toxic", "spam"]).update(scores, actuals).compute()
    >>> result.labels["toxic"].auc, result.labels["spam"].n, result.hamming_loss
    (1.0, 2, 0.2)
    """

    def __init__(
        self,
        labels: Iterable[Label] | int,
        *,
        thresholds: Iterable[float] | float | None = None,
        inclusive: bool = True,
        ignore_labels: Iterable[Label] = (),
        logits: bool = False,
        max_buckets: int | None = 8192,
        bucket_budget: int | None = BUCKET_BUDGET,
        focus: Focus = (),
        frequency_weights: bool = False,
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        if isinstance(labels, Integral):
            labels = range(settings.whole(labels, "a number of labels", 2, MAX_LABELS))
        declared = declared_classes(settings.several(labels))
        if not 2 <= len(set(declared)) == len(declared) <= MAX_LABELS:
            raise InputError(f"labels must be 2 to {MAX_LABELS:,} different names, not {listed(declared, 10)}")
        ignored = in_order(label_setting(label, "ignore_labels") for label in settings.several(ignore_labels))
        if 0 in ignored or 1 in ignored:
            raise InputError("ignore_labels cannot hold 0 or 1, which say whether a row has a label")
        each = BinaryAccumulator(
            thresholds=thresholds,
            inclusive=inclusive,
            logits=logits,
            max_buckets=max_buckets,
            bucket_budget=bucket_budget,
            focus=focus,
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(MultilabelKind(declared, ignored, each), MultilabelResult)

    @classmethod
    def _from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**with_default_thresholds(stored))


class MultilabelKind(Kind):
    """`each` has the settings that all the labels share."""

    def __init__(self, labels: list[Label], ignored: list[Label], each: BinaryAccumulator) -> None:
        self._binary = binary_kind(each)
        shared = {name: self._binary.settings[name] for name in _SHARED_SETTINGS}
        if not shared["thresholds"]:
            raise InputError("thresholds cannot be empty: the averages of precision, recall and f1 need one")
        super().__init__(labels=labels, ignore_labels=ignored, **shared)
        self._labels = labels
        self._marks: dict[Label | None, int] = {
            0: kernel.Mark.NEGATIVE,
            1: kernel.Mark.POSITIVE,
            None: _LACKING,
            **dict.fromkeys(ignored, kernel.Mark.SKIPPED),
        }
        words = frozenset(label for label in ignored if isinstance(label, str))
        self.inputs = {
            "prediction": Input(matrix_columns=labels),
            "actual": Input(Form.LABEL, words, labels, takes_booleans=True),
        }
        self.recipe = kernel.Recipe.multilabel(
            shared["max_buckets"], shared["thresholds"], len(labels), shared["logits"], shared["inclusive"]
        )

    def unwrap(self, given: Sequence[object]) -> list[Array]:
        matrices = [self._matrix(values, name) for name, values in zip(self.inputs, given, strict=True)]
        return in_label_order(matrices, given, self._labels)

    def _matrix(self, values: Any, name: str) -> Array:
        """One value for each label is one row."""
        array, count = column_or_matrix(values, name), len(self._labels)
        shape = getattr(array, "shape", (len(array),))
        if not isinstance(array, np.ndarray) or (shape[1:] != (count,) and shape not in ((count,), (0,))):
            raise ColumnError(name, f"has shape {shape}, but {count} labels need a matrix of shape (rows, {count})")
        return array.reshape(-1, count)

    def prepare(self, columns: Sequence[Array], weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        prediction, actual = columns
        require_one_length({"prediction": len(prediction), "actual": len(actual)})
        scores, values = numbers(prediction, "prediction"), label_column(actual.reshape(-1), "actual")
        marks = np.array([self._marks.get(value, _STRANGE) for value in values.values], np.uint8)
        marks = marks[values.codes].reshape(scores.shape)
        is_ignored, lacks_actual = marks == kernel.Mark.SKIPPED, marks == _LACKING
        lacks_score = np.isnan(scores) & ~is_ignored
        policy = self.settings["missing"]
        is_skipped = is_ignored | lacks_actual | lacks_score if policy == "skip" else is_ignored
        has_no_score = lacks_score.all(axis=1)
        # A row with scores lacks its actual if none of them can be used. One without does only if it has no label.
        has_no_actual = np.where(has_no_score, lacks_actual.all(axis=1), is_skipped.all(axis=1))
        absent: dict[str, Any] = {"prediction": has_no_score, "actual": has_no_actual}
        selection = Selection({**absent, **missing}, weight, policy, is_ignored.all(axis=1))

        self._refuse_strange(selection, (marks == _STRANGE) & ~lacks_score, values)
        if policy == "error":
            self._refuse_missing(selection, "prediction", lacks_score)
            self._refuse_missing(selection, "actual", lacks_actual)
        marks[lacks_actual] = kernel.Mark.SKIPPED
        marks[lacks_score] = kernel.Mark.UNSCORED
        return Batch(selection, selection.keep(scores), selection.keep(marks))

    def _refuse_strange(self, selection: Selection, is_strange: Mask, values: Categories) -> None:
        if not is_strange.any():
            return
        bad, codes = selection.keep(is_strange), selection.keep(values.codes.reshape(is_strange.shape))

        def fault(at: int) -> Fault:
            place = bad[at].argmax()
            value = values.values[codes[at, place]]
            if isinstance(value, float):
                remedy = "if these are the scores, prediction and actual are swapped"
            else:
                remedy = "list it in ignore_labels (--ignore-label) to skip its cells"
            return f"{quoted(self._labels[place])} has {quoted(value)}, which is not 0, 1 or a boolean", remedy

        selection.refuse("actual", np.asarray(bad.any(axis=1)), fault)

    def _refuse_missing(self, selection: Selection, name: str, is_missing: Mask) -> None:
        bad, remedy = selection.keep(is_missing), 'missing="skip" (--missing skip) would skip such cells'
        selection.refuse(
            name,
            np.asarray(bad.any(axis=1)),
            lambda at: (f"the value for {quoted(self._labels[bad[at].argmax()])} is missing", remedy),
        )

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        is_judged, is_positive = batch.second <= kernel.Mark.POSITIVE, batch.second == kernel.Mark.POSITIVE
        is_wrong = self._binary.scale.predicts_positive(batch.first, self.settings["thresholds"][0]) != is_positive
        values = {
            "hamming_loss": np.where(is_judged, is_wrong, np.nan),
            "subset_accuracy": 1.0 - (is_wrong & is_judged).any(axis=1),
        }
        for at, label in enumerate(self._labels[:MAX_LISTED_LABELS]):
            losses = self._binary.losses(np.where(is_judged[:, at], batch.first[:, at], 0), is_positive[:, at].copy())
            values |= {f"{name}@{label}": np.where(is_judged[:, at], loss, np.nan) for name, loss in losses.items()}
        return values

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        weight, all_right = sums[:2]
        return *sums, weight - all_right
