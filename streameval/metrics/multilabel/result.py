"""What a multilabel accumulator reports. Each label's result is the binary kind's, and only the averages are new."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from streameval.inputs.arrays import Floats, Mask
from streameval.inputs.errors import InputError, listed, quoted
from streameval.inputs.labels import Label, to_label
from streameval.metrics.auc import Estimate, crowded_ends, ranks_of
from streameval.metrics.averages import average, average_estimate, precision_to_average, wide_note
from streameval.metrics.binary.accumulator import BinaryKind
from streameval.metrics.binary.notes import no_threshold_note
from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.confusion import Counts
from streameval.metrics.meanings import MULTILABEL, explained
from streameval.results.fields import SHARE, About, Better, Field
from streameval.results.intervals import wilson
from streameval.results.notes import Note
from streameval.results.readings import Measure, entry_for
from streameval.results.record import Interval, Record
from streameval.results.result import Metrics
from streameval.state.histogram import Histograms
from streameval.state.summaries import Summaries

# In the kernel's order: the weight and that of the rows that are all right, and then these for each label.
_SHARED_SUMS = 2
# A binary model's four, the rows that skip the label, and those of them that lack its score.
_LABEL_SUMS = 6
# The first this many labels are given to Prometheus, and get paired tests.
MAX_LISTED_LABELS = 100


@dataclass(frozen=True, eq=False)
class LabelAverages(Record):
    """Of the labels for which each is defined, or of all their cells pooled.

    In an average of precision, a label that has positive rows but is never predicted counts as 0.
    """

    precision: float
    recall: float
    f1: float
    auc: float
    auc_bounds: Interval
    average_precision: float
    average_precision_bounds: Interval


@dataclass(frozen=True, eq=False)
class MultilabelResult(Metrics, by_key=["labels"]):
    """`labels` has each label's binary result, by its name. A rule reads one as in ``auc@toxic``.

    `macro` counts each label alike, `weighted` counts each by its positives, and `micro` pools the cells of all.
    `hamming_loss` is the share of cells that are wrong at `threshold`, and `subset_accuracy` is the share of rows
    in which none is. Skipped cells count in neither.
    """

    threshold: float
    hamming_loss: float
    subset_accuracy: float
    subset_accuracy_ci: Interval
    exact: bool
    macro: LabelAverages
    micro: LabelAverages
    weighted: LabelAverages
    labels: Mapping[Label, BinaryResult]


@entry_for.register
def _(result: MultilabelResult, measure: Measure) -> Record | None:
    """A rate may name a threshold after the label, as in ``recall@toxic@0.3``."""
    if measure.at is None:
        return None
    name, _, threshold = measure.at.rpartition("@")
    for text, at in (measure.at, None), (name, threshold):
        label = to_label(text, "a rule", result.labels)
        if label is not None and label in result.labels:
            binary = result.labels[label]
            try:
                return entry_for(binary, Measure(measure.name, at)) or binary
            except InputError as error:
                raise InputError(str(error).replace("@0.5", f"@{label}@{result.threshold}")) from None
    raise InputError(f"{quoted(measure.at)} is not one of the labels {listed(result.labels, 10)}")


def about_multilabel(labels: Sequence[Label], binary: About) -> About:
    summary = (
        "the model gets every label right on {subset_accuracy} of them{subset_accuracy:ci}, "
        "and {hamming_loss} of its single decisions are wrong"
    )
    fields = explained(_fields(labels, binary), MULTILABEL)
    return About(
        "Multilabel classification",
        fields,
        at_label="label",
        summary=summary,
        convention=binary.convention.replace("label", "value", 1),
        has_default_threshold=binary.has_default_threshold,
        outputs=tuple(map(str, labels)),
    )


def _fields(labels: Sequence[Label], binary: About) -> Iterator[Field]:
    share = partial(Field, is_exported=True, limits=SHARE)
    yield share("macro.auc", "Macro AUC", headline=1)
    yield share("macro.average_precision", "Macro average precision")
    at_threshold = partial(share, is_at_threshold=True)
    yield at_threshold("macro.f1", "Macro F1", headline=2)
    yield at_threshold("micro.f1", "Micro F1", headline=3)
    yield at_threshold(
        "hamming_loss", "Hamming loss", better=Better.LOWER, headline=4, remark="at threshold {threshold}"
    )
    yield at_threshold("subset_accuracy", "Subset accuracy")
    for field in binary.fields:
        if "@" not in field.name:
            yield replace(field, title="", headline=0, is_exported=False, rests_on=())
    yield from (share(f"auc@{label}") for label in labels[:MAX_LISTED_LABELS])


def multilabel_fields(
    summaries: Summaries, labels: Sequence[Label], binary: BinaryKind, confidence: float
) -> tuple[dict[str, Any], list[Note]]:
    """The fields of `MultilabelResult` as columns, and its notes."""
    parts = [_of_label(summaries, place, len(labels)) for place in range(len(labels))]
    each_ranks = [ranks_of(part.histograms, part.rounded_rows) for part in parts]
    results = [binary.read_with(part, ranks, confidence) for part, ranks in zip(parts, each_ranks, strict=True)]
    lowest = [result.confusion[0] for result in results]
    counts = Counts(*_by_label([(entry.tp, entry.fp, entry.fn, entry.tn) for entry in lowest]))
    auc = Estimate(*_by_label([ranks.auc for ranks in each_ranks]))
    average_precision = Estimate(*_by_label([ranks.average_precision for ranks in each_ranks]))

    def averaged(weights: Floats) -> LabelAverages:
        rates = [average(rate, weights) for rate in (precision_to_average(counts), counts.recall, counts.f1)]
        return _averages(rates, average_estimate(auc, weights), average_estimate(average_precision, weights))

    pooled = Counts(*(count.sum(axis=1) for count in (counts.tp, counts.fp, counts.fn, counts.tn)))
    pooled_rates = precision_to_average(pooled), pooled.recall, pooled.f1
    pool = _histograms(summaries, len(labels), len(labels))
    pool_ranks = ranks_of(pool, summaries.rounded_rows * len(labels))
    weight, all_right = summaries.sums[:_SHARED_SUMS]
    subset_accuracy = all_right / weight
    are_probabilities = np.all([result.are_probabilities for result in results], axis=0)
    fields = {
        "threshold": lowest[0].threshold,
        "hamming_loss": pooled.error_rate,
        "subset_accuracy": subset_accuracy,
        "subset_accuracy_ci": wilson(subset_accuracy, weight.rounded(), binary.critical_values(summaries, confidence)),
        "exact": pool_ranks.exact,
        "are_probabilities": are_probabilities,
        "macro": averaged(np.ones_like(counts.tp)),
        "micro": _averages(pooled_rates, pool_ranks.auc, pool_ranks.average_precision),
        "weighted": averaged(counts.tp + counts.fn),
        "labels": dict(zip(labels, results, strict=True)),
    }
    is_incomplete = np.column_stack([part.rows < summaries.rows for part in parts])
    notes = list(_notes(labels, counts, is_incomplete, binary.settings["thresholds"]))
    notes.append(no_threshold_note(~are_probabilities & binary.about.has_default_threshold))
    if auc.is_wide.any():
        ends = np.stack(
            [crowded_ends(part.histograms, ranks, 1) for part, ranks in zip(parts, each_ranks, strict=True)]
        )
        widest = ends[np.nan_to_num(auc.high - auc.low).argmax(axis=1), np.arange(len(summaries))]
        notes.append(wide_note(labels, auc, widest))
    return fields, notes


def _histograms(summaries: Summaries, place: int, labels: int) -> Histograms:
    """Each summary has a histogram for each label, and then one that pools them."""
    return summaries.histograms.take(np.arange(len(summaries)) * (labels + 1) + place)


def _of_label(summaries: Summaries, place: int, labels: int) -> Summaries:
    """What a binary accumulator would hold of one label's two columns."""
    first = _SHARED_SUMS + place * _LABEL_SUMS
    sums = summaries.sums[first : first + _LABEL_SUMS]
    skipped, unscored = (count.rounded().astype(np.uint64) for count in sums[-2:])
    read_again = summaries.read_again
    return replace(
        summaries,
        rows=summaries.rows - skipped,
        skipped=summaries.skipped + skipped,
        unscored=summaries.unscored + unscored,
        sums=sums[:-2],
        histograms=_histograms(summaries, place, labels),
        read_again=read_again and (lambda at: _of_label(read_again(at), place, labels)),
    )


def _by_label(columns: Sequence[Sequence[Any]]) -> list[Floats]:
    """From some columns of each label: a matrix of each, with a row for each summary and a column for each label."""
    return [np.column_stack(alike) for alike in zip(*columns, strict=True)]


def _averages(rates: Sequence[Any], auc: Estimate, average_precision: Estimate) -> LabelAverages:
    precision, recall, f1 = rates
    return LabelAverages(
        precision, recall, f1, auc.value, auc.bounds, average_precision.value, average_precision.bounds
    )


def _notes(
    labels: Sequence[Label], counts: Counts[Floats], is_incomplete: Mask, thresholds: Sequence[float]
) -> Iterator[Note]:
    def about(where: Mask, words: str) -> Note:
        return Note(where.any(axis=1), partial(_naming, words, labels), (where,))

    left_out = "undefined and left out of the macro and weighted averages."
    yield about(
        counts.tp + counts.fn == 0,
        f"No row is positive for {{}}, whose auc, average_precision and recall are {left_out}",
    )
    yield about(counts.tn + counts.fp == 0, f"No row is negative for {{}}, whose auc is {left_out}")
    yield about(
        (counts.predicted_positives == 0) & (counts.fn > 0),
        "No row is predicted positive for {}, whose precision is undefined and counts as 0 in the averages.",
    )
    yield about(
        (counts.predicted_positives == 0) & (counts.fn == 0),
        f"No row is predicted positive for {{}}, whose precision and f1 are {left_out}",
    )
    yield about(
        is_incomplete, "Some rows skip {}. They count for their other labels, and subset_accuracy judges only those."
    )
    yield Note(
        np.full(len(is_incomplete), len(thresholds) > 1),
        f"The averages, hamming_loss and subset_accuracy are at the lowest threshold, {thresholds[0]!r}. "
        "Each label's result has its counts at every threshold.",
    )


def _naming(words: str, labels: Sequence[Label], where: list[bool]) -> str:
    return words.format(listed(compress(labels, where), 10))
