"""What a multiclass accumulator reports."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from streameval.inputs.errors import InputError, listed, quoted
from streameval.inputs.labels import Label, to_label
from streameval.metrics.meanings import MULTICLASS, explained
from streameval.results.fields import CORRELATION, NOT_NEGATIVE, SHARE, About, Better, Field, Unit
from streameval.results.readings import Measure, entry_for
from streameval.results.record import Interval, Record, names_of
from streameval.results.result import Metrics


@dataclass(frozen=True, eq=False)
class ClassMetrics(Record):
    """Of one class against the rest, or an average over the classes for which each is defined.

    In an average of precision, a class that has rows but is never predicted counts as 0.
    """

    precision: float
    recall: float
    f1: float
    iou: float
    auc: float
    auc_bounds: Interval
    average_precision: float
    average_precision_bounds: Interval


@dataclass(frozen=True, eq=False)
class ClassResult(ClassMetrics, names=("label", "support", *names_of(ClassMetrics)), tag="label", counts=["support"]):
    """`support` is the weight of the rows that have this label."""

    label: Label
    support: float


@dataclass(frozen=True, eq=False)
class ConfusedPair(Record):
    """`count` is the weight of the rows with these two classes, and `share` is its part of the actual class's."""

    actual: Label
    predicted: Label
    count: float
    share: float


@dataclass(frozen=True, eq=False)
class MulticlassResult(Metrics, column_names={"most_confused": None}):
    """`confusion[i][j]` counts the rows of class `classes[i]` that were predicted as `classes[j]`; classes are sorted.

    It is empty beyond 5,000 classes. `most_confused` has its ten largest entries off the diagonal, at any size.
    `log_loss`, `brier`, `top_k_accuracy` (by k) and each `auc` and `average_precision` need probabilities.
    """

    accuracy: float
    accuracy_ci: Interval
    balanced_accuracy: float
    mcc: float
    kappa: float
    log_loss: float
    brier: float
    top_k_accuracy: Mapping[int, float]
    exact: bool
    macro: ClassMetrics
    weighted: ClassMetrics
    classes: tuple[ClassResult, ...]
    confusion: tuple[tuple[float, ...], ...]
    most_confused: tuple[ConfusedPair, ...]


@entry_for.register
def _(result: MulticlassResult, measure: Measure) -> ClassResult | None:
    if measure.at is None or measure.name == "top_k_accuracy":
        return None
    by_label = {entry.label: entry for entry in result.classes}
    label = to_label(measure.at, "a rule", by_label)
    if label in by_label:
        return by_label[label]
    if result.top_k_accuracy:
        raise InputError(f"{quoted(measure.at)} is not one of the classes {listed(by_label, 10)}")
    # A class that is learned from the rows may not have come yet.
    nan = math.nan
    return ClassResult(nan, nan, nan, nan, nan, (nan, nan), nan, (nan, nan), measure.at, nan)


def about_multiclass(declared_classes: int, has_auc: bool) -> About:
    summary = "the model names the right class {accuracy} of the time{accuracy:ci}"
    return About(
        "Multiclass classification", explained(_fields(declared_classes, has_auc), MULTICLASS), summary=summary
    )


def _fields(declared_classes: int, has_auc: bool) -> Iterator[Field]:
    yield Field("accuracy", "Accuracy", headline=2, is_exported=True, limits=SHARE)
    yield Field("balanced_accuracy", "Balanced accuracy", is_exported=True, limits=SHARE)
    yield Field("macro.f1", "Macro F1", headline=1, is_exported=True, limits=SHARE)
    yield Field("macro.iou", "Mean IoU", limits=SHARE)
    yield Field("mcc", "MCC", is_exported=True, limits=CORRELATION, defined_with="kappa")
    yield Field("kappa", "Kappa", limits=CORRELATION)
    if has_auc:
        yield Field("macro.auc", "Macro AUC", headline=3, is_optional=True, is_exported=True, limits=SHARE)
    yield Field(
        "log_loss", "Log loss", better=Better.LOWER, headline=4, is_optional=True, is_exported=True, limits=NOT_NEGATIVE
    )
    yield Field("brier", "Brier score", better=Better.LOWER, is_optional=True, is_exported=True, limits=NOT_NEGATIVE)
    for k in 2, 5:
        if k < declared_classes:
            yield Field(f"top_k_accuracy@{k}", f"Top-{k} accuracy", is_optional=True, limits=SHARE)
    yield Field("precision", limits=SHARE, defined_with="recall")
    yield from (Field(name, limits=SHARE) for name in ("recall", "f1", "iou", "auc", "average_precision"))
    yield Field("top_k_accuracy", limits=SHARE)
    yield Field("support", unit=Unit.TOTAL, better=Better.NEITHER)
