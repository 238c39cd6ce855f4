"""What a comparison of two models on the same rows reports."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from streameval.inputs.errors import InputError, listed
from streameval.results.fields import About, Field, Unit
from streameval.results.readings import Measure, entry_for, interval_of
from streameval.results.record import Interval, Record
from streameval.results.result import Metrics

# What is told of each metric, in a reader's words. A model's own value has the metric's meaning.
PARTS = {
    "baseline": ("baseline", ""),
    "candidate": ("candidate", ""),
    "difference": ("difference", "The candidate's value less the baseline's."),
    "ci_low": ("difference, low end", "The lower end of the difference's confidence interval."),
    "ci_high": ("difference, high end", "The upper end of the difference's confidence interval."),
    "z": ("z", "The difference in standard errors; beyond about 2 either way, chance is an unlikely cause."),
    "p_value": ("p-value", "How often chance alone would give a difference this large."),
}


@dataclass(frozen=True, eq=False)
class Difference(Record):
    """`difference` is candidate minus baseline, with a paired, two-sided test of its being zero.

    The bounds certainly hold the exact values; they are wider than a point only for a metric that is not exact.
    `ci` is widened by them. `z` is Student's t, except in DeLong's test of an AUC.
    """

    baseline: float
    candidate: float
    difference: float
    ci: Interval
    z: float
    p_value: float
    baseline_bounds: Interval
    candidate_bounds: Interval
    difference_bounds: Interval


@dataclass(frozen=True, eq=False)
class ComparisonResult(Metrics):
    """Over the `n` rows that both models scored: each mean over rows, a binary AUC, and with clusters nearly all.

    `differences` has them by their names in rules, such as "recall@0.5". One without an @ is an attribute too.
    """

    # None for a kind whose results do not say.
    exact: bool | None
    differences: Mapping[str, Difference]
    is_clustered: bool = field(repr=False)

    def __getattr__(self, name: str) -> Any:
        found = _nested(vars(self).get("differences", {})).get(name)
        if found is None:
            # This raises the usual error.
            return object.__getattribute__(self, name)
        return SimpleNamespace(**found) if isinstance(found, dict) else found

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """The fields by name, safe for JSON. Each metric is one of them, and ``macro.f1`` lies inside ``macro``."""
        if flat:
            return super().to_dict(flat=True)
        fields: dict[str, Any] = {}
        for name, value in super().to_dict().items():
            fields |= _nested(value) if name == "differences" else {name: value}
        if self.exact is None:
            del fields["exact"]
        return fields


def _nested(by_name: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in by_name.items():
        group, dot, member = name.partition(".")
        if dot and "@" not in group:
            nested.setdefault(group, {})[member] = value
        else:
            nested[name] = value
    return nested


def about_comparison(kind: About, compared: Iterable[Field]) -> About:
    """A table of slices shows all about the first headline, and the difference in the next."""
    metrics = list(compared)
    first, *others = sorted(metrics, key=lambda metric: (not metric.is_merit, metric.headline or math.inf))
    shown = [_part(first, part) for part in ("difference", "baseline", "candidate", "p_value")]
    shown += [_part(metric, "difference") for metric in others[:1]]
    numbers = [_part(metric, part) for metric in metrics for part in PARTS]
    headlines = [replace(number, headline=place) for place, number in enumerate(shown, 1)]
    return About(
        f"{kind.title}: two models compared",
        (*(replace(metric, headline=0) for metric in metrics), *numbers, *headlines),
        at_label=kind.at_label,
        scored_input=kind.scored_input,
        convention=kind.convention,
        has_default_threshold=kind.has_default_threshold,
    )


def _part(metric: Field, part: str) -> Field:
    stem, at, where = metric.name.partition("@")
    label, meaning = PARTS[part]
    return Field(
        f"{stem}.{part}{at}{where}",
        unit={"p_value": Unit.P_VALUE, "z": Unit.RATE}.get(part, metric.unit),
        better=metric.better,
        is_at_threshold=metric.is_at_threshold,
        misleads_if=metric.misleads_if,
        defined_with=metric.defined_with and f"{metric.defined_with}.{part}",
        label=f"{metric.label} {label}",
        meaning=meaning or metric.meaning,
    )


@interval_of.register
def _(result: ComparisonResult, name: str) -> Interval | None:
    metric, _, part = name.rpartition(".")
    return result.differences[metric].ci if part == "difference" else None


@entry_for.register
def _(result: ComparisonResult, measure: Measure) -> ComparisonResult | None:
    """The differences at one threshold, class or k. Without an @, a metric that has only one place is meant there."""
    metric, _, part = measure.name.rpartition(".")
    places = {name.partition("@")[2]: it for name, it in result.differences.items() if name.partition("@")[0] == metric}
    if not places and metric and part in PARTS and not result.is_clustered:
        tested = ", ".join(dict.fromkeys(name.partition("@")[0] for name in result.differences))
        raise InputError(f"there is no test of {metric}. Without cluster (--cluster), the tests are of {tested}")
    if not places:
        return None
    for at, difference in places.items():
        if (len(places) == 1 or not at) if measure.at is None else _is_same_place(at, measure.at):
            return replace(result, differences={metric: difference})
    if list(places) == [""]:
        raise InputError(f"{measure.name} takes no @ here")
    raise InputError(f"{measure.name} needs an @ and one of [{listed(filter(None, places), 10)}]")


def _is_same_place(first: str, second: str) -> bool:
    try:
        return first == second or float(first) == float(second)
    except ValueError:
        return False
