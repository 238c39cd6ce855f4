"""A two-class model's rows, into a score histogram and three exact sums."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from streameval import kernel
from streameval.core import settings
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
from streameval.metrics.intervals import around
from streameval.metrics.ranking import Ranks
from streameval.metrics.thresholds import Edges, Scores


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
        higher_is_positive: False for a scorecard on which a high score is safe. A row is then predicted positive
            at or below the threshold, and a probability is read as that of the negative class.
        frequency_weights: Each weight counts repeats of its row. Otherwise weights leave intervals undefined.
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
        higher_is_positive: bool = True,
        frequency_weights: bool = False,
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
        self._logits, self._sign = logits, 1 if settings.flag(higher_is_positive, "higher_is_positive") else -1
        super().__init__(
            kernel.Summary(len(_Sums._fields), 1, max_buckets, cuts),
            thresholds=cuts,
            inclusive=settings.flag(inclusive, "inclusive"),
            positive=None if positive is None else self._positive,
            ignore_labels=in_order(self._ignored),
            logits=logits,
            higher_is_positive=self._sign > 0,
            frequency_weights=settings.flag(frequency_weights, "frequency_weights"),
            max_buckets=max_buckets,
            missing=settings.missing_policy(missing),
        )

    def _named_words(self) -> frozenset[str]:
        return frozenset(label for label in (self._positive, *self._ignored) if isinstance(label, str))

    def _remember(self, labels: Labels) -> None:
        """`labels` holds the negative label, once it has been seen."""
        super()._remember(labels)
        negative = next(iter(labels), None)
        low, high = [negative, self._positive][:: self._sign]
        self._one, self._zero, self._classes = _as_number(high), _as_number(low), {low: 0, high: 1}

    def _add_plain(self, prediction: Any, actual: Any, weight: Any) -> bool:
        if type(actual) is str:
            return self._summary.add_binary(prediction, self._classes.get(actual), weight, 1.0, 0.0, self._logits)
        return self._summary.add_binary(prediction, actual, weight, self._one, self._zero, self._logits)

    def _prepare(self, prediction: Array, actual: Array, weight: Array | None, missing: Mapping[str, Mask]) -> Batch:
        require_one_length({"prediction": len(prediction), "actual": len(actual)})
        scores, labels = numbers(prediction, "prediction"), label_column(actual, "actual")
        absent = {"prediction": np.isnan(scores), "actual": labels.nulls()}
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
                conflict = f"the labels look like scores, so prediction and actual may be swapped: {conflict}"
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

    def _holds_same_rows(self, other: "BinaryAccumulator") -> bool:
        """Equality, but for the rounding of bucket totals under fractional weights."""
        mine, theirs = np.array(buckets_of(self._summary)), np.array(buckets_of(other._summary))
        same_buckets = np.array_equal(mine[:2], theirs[:2]) and np.allclose(mine[2:], theirs[2:], 1e-11, 0)
        return same_buckets and self._rows_seen() == other._rows_seen() and self._summary.sums == other._summary.sums

    def _positives(self, batch: Batch) -> Mask:
        actual: Categories = batch.actual
        return actual.rows_with([label == self._positive for label in actual.values])

    def _high_class(self, batch: Batch) -> Mask:
        """The rows of the class that high scores point to, which is the kernel's class 1."""
        return self._positives(batch) if self._sign > 0 else ~self._positives(batch)

    def _add(self, target: Target, batch: Batch) -> None:
        weights = batch.selection.weights
        require_added(target.add_binary(batch.prediction, self._high_class(batch), weights, 1.0, 0.0, self._logits))

    def _scores(self, summary: kernel.Summary, confidence: float) -> Scores:
        buckets = buckets_of(summary)
        return Scores(
            buckets if self._sign > 0 else buckets.mirrored(),
            self._sign,
            self._settings["inclusive"],
            summary.rows,
            summary.weighted,
            self._logits,
            not summary.improper,
            self._critical_value(summary, confidence),
        )

    def _result(self, summary: kernel.Summary, confidence: float, ranks: Ranks | None = None) -> BinaryResult:
        """`ranks` replaces what the buckets would give."""
        scores, sums = self._scores(summary, confidence), _Sums(*sums_of(summary))
        edges, count = Edges(scores), float if summary.weighted else int
        ranking = edges.ranking
        ranks = ranks or ranking.ranks()
        auc, confusion = ranks.auc, tuple(map(edges.at, self._settings["thresholds"]))
        notes = (
            *binary_notes.class_notes(ranking, self._positive),
            *binary_notes.crowding_notes(ranking, scores, ranks),
            *([binary_notes.NOT_PROBABILITIES] if summary.improper else []),
            *binary_notes.threshold_notes(scores, confusion),
            *binary_notes.interval_notes(ranking, scores),
        )
        return BinaryResult(
            n=summary.rows,
            skipped=summary.skipped,
            positives=count(ranking.positives),
            negatives=count(ranking.negatives),
            exact=ranks.exact,
            auc=auc.value,
            auc_bounds=auc.bounds,
            auc_ci=around(auc.bounds, scores.z * ranks.auc_error, 0.0, 1.0),
            gini=2 * auc.value - 1,
            gini_bounds=(2 * auc.low - 1, 2 * auc.high - 1),
            ks=ranks.ks.value,
            ks_bounds=ranks.ks.bounds,
            average_precision=ranks.average_precision.value,
            average_precision_bounds=ranks.average_precision.bounds,
            log_loss=quotient(sums.log_loss, sums.weight),
            brier=quotient(sums.brier, sums.weight),
            mean_prediction=quotient(sums.prediction if self._sign > 0 else sums.weight - sums.prediction, sums.weight),
            base_rate=ratio(ranking.positives, ranking.positives + ranking.negatives),
            confidence=confidence,
            confusion=confusion,
            notes=notes if summary.rows else (NO_ROWS,),
            _scores=scores,
        )


def _as_number(label: Label | None) -> float:
    """For the kernel, to which NaN matches no row."""
    return float(label) if isinstance(label, int) and abs(label) <= 2**53 else math.nan
