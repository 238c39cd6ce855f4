"""A two-class model's rows, into a score histogram and three exact sums."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np

from streameval import kernel
from streameval.accumulators.accumulator import PairAccumulator, store_of
from streameval.inputs import settings
from streameval.inputs.arrays import Array, Floats, Mask, Numbers, unwrap
from streameval.inputs.columns import nullable_numbers
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.errors import ColumnError, InputError, listed, quoted
from streameval.inputs.focus import Focus
from streameval.inputs.labels import Label, Labels, in_order, label_column, label_setting
from streameval.inputs.selection import Fault, Selection, require_one_length
from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.binary.scale import ChosenThresholds, Scale
from streameval.metrics.binary.two_columns import two_columns_hint
from streameval.metrics.confusion import Confusion, rate_of
from streameval.results.about import MAX_LISTED_THRESHOLDS
from streameval.state.exact import Exact
from streameval.state.histogram import Counts
from streameval.state.kind import Batch, Form, Input, Kind

_SKIP = "list it in ignore_labels (--ignore-label) to skip its rows"
# The rates whose rows are the same for every model, as those of precision are not.
_MEANS_AT_A_THRESHOLD = ("accuracy", "error_rate", "neg_rate", "recall", "sensitivity", "specificity", "fpr")


class BinaryAccumulator(PairAccumulator[BinaryResult], stored_name="binary"):
    """AUC, average precision, log loss and confusion counts, for scores on any scale.

    Args:
        thresholds: Where confusion counts are kept exactly. None means 0.5, or 0 with `logits`.
        inclusive: Whether a score equal to the threshold is predicted positive.
        positive: The positive label. Labels 0/1, -1/1 and booleans need none.
        negative: The negative label. Unless it is given, the first other label that comes is taken for it.
        ignore_labels: Labels whose rows count as skipped.
        logits: Apply the sigmoid for log loss and Brier score. Ranking and thresholds stay on the raw scale.
        higher_is_positive: False for a scorecard on which a high score is safe. A row is then predicted positive
            at or below the threshold, and a probability is read as that of the negative class.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave intervals undefined.
        max_buckets: Results are exact up to this many distinct scores, and bounded beyond. None keeps every score.
        bucket_budget: The buckets that all slices and windows share. None is no limit.
        focus: Scores, and (low, high) ranges of them, whose rows get `max_buckets` further buckets.
        missing: Whether a row with a null or NaN is counted in `skipped` or refused.

    >>> result = BinaryAccumulator().update([0.5, 0.9, 0.5], [0, 1, 1]).compute()
    >>> result.auc, result.at(0.9).recall
    (0.75, 0.5)
    """

    def __init__(
        self,
        *,
        thresholds: Iterable[float] | float | None = None,
        inclusive: bool = True,
        positive: Label | None = None,
        negative: Label | None = None,
        ignore_labels: Iterable[Label] = (),
        logits: bool = False,
        higher_is_positive: bool = True,
        frequency_weights: bool = False,
        max_buckets: int | None = 65_536,
        bucket_budget: int | None = BUCKET_BUDGET,
        focus: Focus = (),
        missing: Literal["skip", "error"] = "skip",
    ) -> None:
        logits = settings.flag(logits, "logits")
        kind = BinaryKind(
            thresholds=_declared(thresholds, logits),
            inclusive=settings.flag(inclusive, "inclusive"),
            positive=None if positive is None else label_setting(positive, "positive"),
            negative=None if negative is None else label_setting(negative, "negative"),
            ignore_labels=in_order(label_setting(label, "ignore_labels") for label in settings.several(ignore_labels)),
            logits=logits,
            higher_is_positive=settings.flag(higher_is_positive, "higher_is_positive"),
            max_buckets=settings.bucket_limit(max_buckets),
            bucket_budget=settings.bucket_budget(bucket_budget),
            focus=focus,
            frequency_weights=frequency_weights,
            missing=missing,
        )
        super().__init__(kind, BinaryResult)

    @classmethod
    def _from_stored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**with_default_thresholds(stored))


def _default_thresholds(logits: object) -> list[float]:
    return [0.0 if logits else 0.5]


def _declared(thresholds: Iterable[float] | float | None, logits: bool) -> list[float]:
    if thresholds is None:
        return _default_thresholds(logits)
    return ChosenThresholds(sorted({settings.number(each, "a threshold") for each in settings.several(thresholds)}))


def with_default_thresholds(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored thresholds that equal the default count as it, since nothing shows that they were chosen."""
    thresholds = stored.get("thresholds")
    is_default = not isinstance(thresholds, ChosenThresholds) and thresholds == _default_thresholds(
        stored.get("logits")
    )
    return {**stored, "thresholds": None if is_default else thresholds}


class BinaryKind(Kind):
    """The kernel's class 1 is the one that high scores point to. The one label to remember is the negative one."""

    newer_settings: ClassVar[Mapping[str, Any]] = {"negative": None}

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self.positive: Label = 1 if given["positive"] is None else given["positive"]
        self._ignored = frozenset(given["ignore_labels"])
        if isinstance(self.positive, float):
            raise InputError(f"positive cannot be the fraction {self.positive}: a label is whole, or text")
        if self.positive in self._ignored:
            raise InputError(f"the positive label {quoted(self.positive)} cannot be in ignore_labels")
        self._negative: Label | None = given["negative"]
        if self._negative is not None and (fault := self._fault(frozenset([self._negative]))):
            raise InputError(f"negative cannot be {quoted(self._negative)}: {fault[0]}")
        self.scale = Scale.of(given)
        words = frozenset(label for label in (self.positive, self._negative, *self._ignored) if isinstance(label, str))
        self.inputs = {"prediction": Input(), "actual": Input(Form.LABEL, words, stand_in=self.positive)}
        self.recipe = kernel.Recipe.binary(
            given["max_buckets"], given["thresholds"], self.scale.logits, mirrored=self.scale.sign < 0
        )

    def unwrap(self, given: Sequence[object]) -> list[Array]:
        scores, actual = unwrap(given[0], "prediction"), given[1]
        if getattr(scores, "shape", ())[1:] == (2,):
            hint = two_columns_hint(scores, actual, self.positive, self._ignored, self.scale.logits, self.scale.sign)
            raise ColumnError("prediction", f"has shape {scores.shape}, but one value a row is needed; {hint}")
        return super().unwrap([scores, actual])

    def prepare(self, columns: Sequence[Array], weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        prediction, actual = columns
        require_one_length({"prediction": len(prediction), "actual": len(actual)})
        scores, labels = nullable_numbers(prediction, "prediction"), label_column(actual, "actual")
        inputs: dict[str, Numbers | Mask] = {"prediction": scores, "actual": labels.nulls(), **missing}
        selection = Selection(inputs, weight, self.settings["missing"], labels.rows_in(self._ignored))
        used = selection.keep_labels(labels)
        is_positive = used.rows_in(frozenset([self.positive]))
        is_high = is_positive if self.scale.sign > 0 else ~is_positive
        return Batch(selection, selection.keep(scores), is_high, {"actual": used})

    def is_positive(self, batch: Batch) -> Mask:
        positive: Mask = batch.second if self.scale.sign > 0 else ~batch.second
        return positive

    def row_values(self, batch: Batch) -> Mapping[str, Floats]:
        is_positive = self.is_positive(batch)
        values = self.losses(batch.first, batch.second)
        values["mean_prediction"] = np.abs(is_positive - np.sqrt(values["brier"]))
        for threshold in self.settings["thresholds"][:MAX_LISTED_THRESHOLDS]:
            flagged = self.scale.predicts_positive(batch.first, threshold)
            outcomes = flagged & is_positive, flagged & ~is_positive, ~flagged & is_positive, ~flagged & ~is_positive
            counts = Counts(*(outcome.astype(np.float64) for outcome in outcomes))
            values |= {
                f"{rate}@{threshold}": rate_of(getattr(Confusion, rate), counts) for rate in _MEANS_AT_A_THRESHOLD
            }
        return values

    def losses(self, scores: Floats, is_high: Mask) -> dict[str, Floats]:
        """Of each row. A score outside [0, 1] leaves the means of these undefined, so its own need only be finite."""
        in_range = np.ascontiguousarray(scores if self.scale.logits else np.clip(scores, 0, 1), np.float64)
        log_loss, brier = kernel.binary_losses(in_range, is_high.view(np.uint8), self.scale.logits)
        return {"log_loss": log_loss, "brier": brier}

    def admit(self, labels: Labels, batch: Batch) -> Labels:
        """Of several new labels that could each be the negative one, that of the earliest row is taken."""
        actual, known = batch.labels["actual"], labels | self._ignored | {self.positive, None}
        if not actual.rows_outside(known).any():
            return labels
        found = {actual.values[code] for code in actual.present()} - {self.positive}
        new = found - labels
        are_scores = sum(isinstance(label, float) for label in new) > len(found) / 2
        swap = "the labels look like scores, so prediction and actual may be swapped: " if are_scores else ""
        taken, taken_at = labels, len(actual)
        if fitting := frozenset(label for label in new if not self._fault(labels | {label})):
            taken_at = int(actual.rows_in(fitting).argmax())
            taken = labels | {actual.values[actual.indices[taken_at]]}

        def fault(at: int) -> Fault:
            so_far = labels if at < taken_at else taken
            problem, remedy = cast(tuple[str, str], self._fault(so_far | {actual.values[actual.indices[at]]}))
            return swap + problem, remedy

        batch.selection.refuse("actual", actual.rows_outside(known | taken), fault)
        return taken

    def conflict(self, labels: Labels) -> str | None:
        fault = self._fault(labels)
        return fault and "; ".join(filter(None, fault))

    def _fault(self, labels: Labels) -> tuple[str, str] | None:
        """The problem with these labels besides the positive one, and its remedy."""
        for label in in_order(labels):
            if isinstance(label, float):
                return f"the label {label} is a fraction, not a class", _SKIP
            if label == self.positive or label in self._ignored:
                return f"{quoted(label)} cannot be the negative label", ""
            if self._negative is not None and label != self._negative:
                classes = f"the positive {quoted(self.positive)} nor the negative {quoted(self._negative)}"
                return f"the label {quoted(label)} is neither {classes}", _SKIP
            if self._negative is None and self.settings["positive"] is None and label not in (0, -1):
                remedy = f"name the positive label with positive (--positive), or {_SKIP}"
                return f"the label {quoted(label)} is not 0/1, -1/1 or a boolean", remedy
        if len(labels) > 1:
            problem = f"there are two labels, {listed(in_order(labels))}, besides the positive {quoted(self.positive)}"
            return problem, f"if one is neither class, {_SKIP}, or name the other with negative (--negative)"
        return None

    def two_classes(self, labels: Labels) -> tuple[Label | None, Label | None]:
        negative = next(iter(labels), None)
        return (negative, self.positive) if self.scale.sign > 0 else (self.positive, negative)

    def magnitudes(self, sums: Sequence[Exact]) -> Iterable[Exact]:
        return sums


def binary_kind(accumulator: BinaryAccumulator) -> BinaryKind:
    kind = store_of(accumulator).kind
    assert isinstance(kind, BinaryKind)
    return kind
