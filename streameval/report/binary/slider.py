"""The stops of the threshold slider, with every figure worked out and formatted, so that the page only looks up."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streameval.metrics.binary.goals import Goal
from streameval.metrics.binary.ranked_buckets import RankedBuckets
from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.confusion import Confusion, rate_of
from streameval.report.binary.short_thresholds import shortened
from streameval.report.binary.tables import declared_entries, operator
from streameval.report.binary.ties import largest_tie
from streameval.report.drawing import at_most
from streameval.report.formatting import amount, percent, rate, threshold
from streameval.report.words import for_a_page

_MAX_EDGES = 1000
_MAX_DECLARED = 2000
_MAX_BUTTONS = 8
_COUNTS = ("tp", "fp", "fn", "tn")
_SHARES = ("recall", "precision", "fpr", "neg_rate", "accuracy")
_RELATIONS = {">=": "at least", ">": "above", "<=": "at most", "<": "below"}
_GOALS = {
    "recall": "catches {} of positives",
    "precision": "{} of alarms right",
    "fpr": "false alarms on {} of negatives",
    "neg_rate": "clears {} of rows",
}


class Slider(NamedTuple):
    # How the score of an alarm compares with the threshold, in words.
    relation: str
    # By rising threshold.
    stops: list[dict[str, str]]
    # The words of a button for a stop, and its place.
    goals: list[tuple[str, int]]
    declared: list[tuple[str, int]]
    start: int
    thinned: bool
    # Why the figures jump between two stops, if they do.
    jump: str


def slider(result: BinaryResult, goals: Mapping[Goal, Confusion | None]) -> Slider:
    """`goals` has the answer to each goal such as "recall=0.8". The slider starts at the first that was reached."""
    ranking = result.ranked_buckets
    declared = at_most(chosen_thresholds(result), _MAX_DECLARED)
    reached = {goal: shortened(ranking, entry.threshold) for goal, entry in goals.items() if entry is not None}
    spaced = _spaced(ranking)
    finite = (value for value in (shortened(ranking, edge) for edge in spaced) if math.isfinite(value))
    thresholds = sorted({*declared, *reached.values(), *finite})
    stops = [_stop(result, value) for value in thresholds]

    def button(value: float, words: str = "") -> tuple[str, int]:
        at = thresholds.index(value)
        return stops[at]["threshold"] + words, at

    for_goals = [button(value, f" ({_in_words(goal)})") for goal, value in reached.items()]
    if for_goals:
        start = for_goals[0][1]
    else:
        start = thresholds.index(declared[len(declared) // 2]) if declared else len(thresholds) // 2
    for_declared = list(map(button, declared[:_MAX_BUTTONS]))
    is_thinned = len(spaced) < len(ranking.thresholds)
    return Slider(relation(result), stops, for_goals, for_declared, start, is_thinned, _jump(result))


def chosen_thresholds(result: BinaryResult) -> list[float]:
    return [entry.threshold for entry in declared_entries(result)]


def relation(result: BinaryResult) -> str:
    return _RELATIONS[operator(result)]


def _jump(result: BinaryResult) -> str:
    if (tie := largest_tie(result)) is None:
        return ""
    recall, fpr = (f"from {percent(100 * low)} to {percent(100 * high)}" for low, high in (tie.recall, tie.fpr))
    return (
        f"{tie.words}. A threshold takes all of them or none, so the figures jump there: "
        f"recall {recall}, and false alarms {fpr}."
    )


def _in_words(goal: Goal) -> str:
    return _GOALS[goal.rate].format(f"{100 * goal.value:g}%")


def _spaced(ranking: RankedBuckets) -> list[float]:
    """Evenly spaced along the ROC curve, so that a rare class gets as many stops as a common one."""
    kept = np.arange(len(ranking.thresholds))
    if len(kept) > _MAX_EDGES:
        way = np.nansum([rate_of(Confusion.recall, ranking.counts), rate_of(Confusion.fpr, ranking.counts)], axis=0)
        after = np.minimum(way.searchsorted(np.linspace(0, way[-1], _MAX_EDGES - 1)), kept[-1])
        kept = np.unique(np.append(after, kept[-1]))
    values: list[float] = ranking.thresholds[kept].tolist()
    return values


def _stop(result: BinaryResult, value: float) -> dict[str, str]:
    entry = result.at(value)
    return {
        "threshold": for_a_page(threshold(value)),
        **{name: amount(getattr(entry, name)) for name in _COUNTS},
        **{name: percent(100 * getattr(entry, name)) for name in _SHARES},
        "f1": rate(entry.f1),
    }
