"""The stops of the threshold slider, with every figure worked out and formatted, so that the page only looks up."""

from typing import NamedTuple

import numpy as np

from streameval.metrics.binary_result import BinaryResult
from streameval.report.binary import comparison
from streameval.report.formatting import amount, rate, threshold

_MAX_EDGES = 1000
_MAX_DECLARED = 2000
_COUNTS = ("tp", "fp", "fn", "tn")
_RATES = ("recall", "precision", "neg_rate", "specificity", "f1", "accuracy")


class Slider(NamedTuple):
    operator: str
    # By rising threshold.
    stops: list[dict[str, str]]
    declared: list[int]
    start: int
    thinned: bool


def slider(result: BinaryResult) -> Slider:
    declared = [entry.threshold for entry in result.confusion]
    declared = declared[:: -(len(declared) // -_MAX_DECLARED) or 1]
    edges = _edges(result)
    thresholds = sorted({*declared, *edges})
    places = np.searchsorted(thresholds, declared).tolist()
    start = places[len(places) // 2] if places else len(thresholds) // 2
    stops = [_stop(result, value) for value in thresholds]
    return Slider(comparison(result), stops, places, start, len(edges) < len(result._edges.thresholds))


def _edges(result: BinaryResult) -> list[float]:
    """Evenly spaced along the ROC curve, so that a rare class gets as many stops as a common one."""
    edges = result._edges
    kept = np.arange(len(edges.thresholds))
    if len(kept) > _MAX_EDGES:
        way = np.nan_to_num(edges.counts.recall) + np.nan_to_num(edges.counts.fpr)
        after = np.minimum(way.searchsorted(np.linspace(0, way[-1], _MAX_EDGES - 1)), kept[-1])
        kept = np.unique(np.append(after, kept[-1]))
    values: list[float] = edges.thresholds[kept].tolist()
    return values


def _stop(result: BinaryResult, value: float) -> dict[str, str]:
    entry = result.at(value)
    return {
        "threshold": threshold(value),
        **{name: amount(getattr(entry, name)) for name in _COUNTS},
        **{name: rate(getattr(entry, name)) for name in _RATES},
    }
