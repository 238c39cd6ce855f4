"""What a comparison of two models on the same rows reports."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from streameval.core.errors import InputError, listed
from streameval.core.fields import About, Better, Field, Unit
from streameval.core.readings import Measure, entry_for, interval_of
from streameval.core.record import Interval, Record
from streameval.core.result import Metrics
from streameval.metrics.meanings import BINARY, REGRESSION, explained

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
    `ci` is widened by them. With clusters, `z` is Student's t.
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
class BinaryComparison(Metrics):
    """Over the `n` rows that both models scored. The test on `auc` is DeLong's."""

    exact: bool
    auc: Difference
    log_loss: Difference
    brier: Difference


@dataclass(frozen=True, eq=False)
class RegressionComparison(Metrics):
    """Over the `n` rows that both models scored."""

    mae: Difference
    mse: Difference


@dataclass(frozen=True, eq=False)
class ClusteredComparison(Metrics):
    """Every smooth metric of any kind, over the `n` rows that both models scored. The tests are the jackknife's.

    `differences` has them by their names in rules, such as "recall@0.5". One without an @ is an attribute too.
    """

    # None for a kind whose results do not say.
    exact: bool | None
    differences: Mapping[str, Difference]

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


def differences_of(result: Metrics) -> Mapping[str, Difference]:
    """By the names of their metrics."""
    if isinstance(result, ClusteredComparison):
        return result.differences
    return {name: value for name, value in vars(result).items() if isinstance(value, Difference)}


def about_comparison(title: str, compared: Iterable[Field]) -> About:
    """A table of slices shows all about the first headline, and the difference in each of the others."""
    fields = list(compared)
    first, *others = sorted(fields, key=lambda field: (not field.is_merit, field.headline or math.inf))
    shown = [_part(first, part) for part in ("difference", "baseline", "candidate", "p_value")]
    shown += [_part(field, "difference") for field in others[:1]]
    numbers = [_part(field, part) for field in fields for part in ("baseline", "candidate", "difference")]
    numbers += [_part(field, part) for field in fields for part in ("ci_low", "ci_high", "p_value")]
    numbers += [replace(_part(field, "z"), unit=Unit.RATE) for field in fields]
    headlines = [replace(field, headline=place) for place, field in enumerate(shown, 1)]
    return About(title, (*(replace(field, headline=0) for field in fields), *numbers, *headlines))


def _part(field: Field, part: str) -> Field:
    stem, at, where = field.name.partition("@")
    label, meaning = PARTS[part]
    return Field(
        f"{stem}.{part}{at}{where}",
        unit=Unit.P_VALUE if part == "p_value" else field.unit,
        better=field.better,
        label=f"{field.label} {label}",
        meaning=meaning or field.meaning,
    )


ABOUT_CLASSIFIERS = about_comparison(
    "Two classifiers compared",
    explained(
        [
            Field("auc", "AUC", headline=1),
            Field("log_loss", "Log loss", better=Better.LOWER, headline=2),
            Field("brier", "Brier score", better=Better.LOWER),
        ],
        BINARY,
    ),
)
ABOUT_REGRESSIONS = about_comparison(
    "Two regressions compared",
    explained(
        [
            Field("mae", "MAE", Unit.DATA, Better.LOWER, headline=1),
            Field("mse", "MSE", Unit.DATA, Better.LOWER, headline=2),
        ],
        REGRESSION,
    ),
)


def _interval_of_difference(record: Any, name: str) -> Interval | None:
    metric, _, part = name.rpartition(".")
    return differences_of(record)[metric].ci if part == "difference" else None


for _record in BinaryComparison, RegressionComparison, ClusteredComparison:
    interval_of.register(_record, _interval_of_difference)


@entry_for.register
def _(result: ClusteredComparison, measure: Measure) -> ClusteredComparison | None:
    """The differences at one threshold, class or k. Without an @, a metric that has only one place is meant there."""
    places: dict[str, dict[str, Difference]] = {}
    for name, difference in result.differences.items():
        metric, _, at = name.partition("@")
        if measure.name.rpartition(".")[0] == metric:
            places[at] = {metric: difference}
    if not places:
        return None
    for at, differences in places.items():
        if len(places) == 1 if measure.at is None else _is_same_place(at, measure.at):
            return replace(result, differences=differences)
    if "" in places:
        raise InputError(f"{measure.name} takes no @ here")
    raise InputError(f"{measure.name} needs an @ and one of [{listed(places, 10)}]")


def _is_same_place(first: str, second: str) -> bool:
    try:
        return first == second or float(first) == float(second)
    except ValueError:
        return False
