"""What a comparison of two models on the same rows reports."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias, cast

from streameval.inputs.arrays import Floats
from streameval.inputs.errors import InputError, listed
from streameval.metrics.comparison.methods import Compared, ComparisonAggregates
from streameval.results.about import About
from streameval.results.aggregates import Aggregates, Part
from streameval.results.estimate import Estimates
from streameval.results.members import Metrics, find, metrics_of, numbers_of
from streameval.results.metric import Better, Member, Metric, Number, Unit, bounds, interval, is_same_place, metric
from streameval.results.record import FrozenDict
from streameval.results.result import PlainResult
from streameval.results.sliced_result import SlicedResult

# Its place is the name of a metric.
OfMetric: TypeAlias = Part[ComparisonAggregates, str]


class Difference(Metrics):
    """`difference` is candidate minus baseline, with a paired, two-sided test of its being zero.

    The bounds certainly hold the exact values; they are wider than a point only for a metric that is not exact.
    `ci` is widened by them. `z` is Student's t, except in DeLong's test of an AUC.
    """

    aggregates: OfMetric

    baseline = Metric[float]("baseline", "", lambda part: part.parent.of_models(part.place)[0])
    candidate = Metric[float]("candidate", "", lambda part: part.parent.of_models(part.place)[1])

    @metric("difference")
    @staticmethod
    def difference(part: OfMetric) -> Estimates:
        """The candidate's value less the baseline's."""
        return part.parent.test(part.place).difference

    ci = interval(difference, lambda part: part.parent.test(part.place).interval(part.groups.confidence), name="ci")

    @metric("z")
    @staticmethod
    def z(part: OfMetric) -> Floats:
        """The difference in standard errors; beyond about 2 either way, chance is an unlikely cause."""
        return part.parent.test(part.place).z

    @metric("p-value", unit=Unit.P_VALUE, is_merit=False)
    @staticmethod
    def p_value(part: OfMetric) -> Floats:
        """How often chance alone would give a difference this large."""
        return part.parent.test(part.place).p_value

    baseline_bounds = bounds(baseline)
    candidate_bounds = bounds(candidate)
    difference_bounds = bounds(difference)

    @property
    def is_blurred(self) -> bool:
        """The p-value finds a difference that `ci`, which allows for the buckets, does not."""
        part = self.aggregates
        return bool(part.parent.test(part.place).is_blurred(part.groups.confidence)[self.row])


_INTERVAL_ENDS = {
    "ci_low": Difference.difference.but(
        "difference, low end", meaning="The lower end of the difference's confidence interval."
    ),
    "ci_high": Difference.difference.but(
        "difference, high end", meaning="The upper end of the difference's confidence interval."
    ),
}


class _Differences(Member[Mapping[str, Difference]]):
    """In tables and rules, their numbers have names such as ``auc.p_value`` and ``recall.difference@0.5``."""

    def value(self, aggregates: Any, row: int) -> Mapping[str, Difference]:
        return FrozenDict({name: Difference(_part(aggregates, name), row) for name in aggregates.names()})

    def numbers(self, aggregates: Any) -> Iterator[Number]:
        for name in aggregates.names():
            yield from numbers_of(Difference, _part(aggregates, name))

    def metrics(self, aggregates: Any, prefix: str) -> dict[str, Metric[Any]]:
        parts = metrics_of(Difference, aggregates) | _INTERVAL_ENDS
        stems = dict.fromkeys(name.partition("@")[0] for name in aggregates.names())
        return {
            f"{stem}.{name}": _described(aggregates.about_models.metric(stem), stem, part, name)
            for stem in stems
            for name, part in parts.items()
        }

    def answers_to(self, aggregates: Aggregates, stem: str) -> bool:
        return "." in stem and stem.rpartition(".")[2] in metrics_of(Difference, aggregates)

    def find(self, aggregates: Any, stem: str, at: str | None) -> Number | None:
        """Without an @, a metric that has only one place is meant there."""
        compared, names = stem.rpartition(".")[0], aggregates.names()
        places = {name.partition("@")[2]: name for name in names if name.partition("@")[0] == compared}
        if not places and not aggregates.groups.is_clustered:
            tested = ", ".join(dict.fromkeys(name.partition("@")[0] for name in names))
            raise InputError(f"there is no test of {compared}. Without cluster (--cluster), the tests are of {tested}")
        for place, name in places.items():
            if (len(places) == 1 or not place) if at is None else is_same_place(place, at):
                return find(Difference, _part(aggregates, name), stem, None)
        if any(places):
            raise InputError(f"{stem} needs an @ and one of [{listed(filter(None, places), 10)}]")
        return None


def _part(aggregates: ComparisonAggregates, name: str) -> OfMetric:
    stem, sign, at = name.partition("@")
    return Part(aggregates, name, f"{stem}.", sign + at)


def _described(compared: Metric[Any], stem: str, part: Metric[Any], name: str) -> Metric[Any]:
    """A model's own value has the meaning of the metric."""
    # A difference alone does not say which model is nearer a target.
    better = Better.NEITHER if compared.better.has_target else compared.better
    return part.but(
        f"{compared.label} {part.label}",
        name=f"{stem}.{name}",
        meaning=part.meaning or compared.meaning,
        unit=part.unit if name in ("z", "p_value") else compared.unit,
        better=part.better if name == "p_value" else better,
        is_difference=name == "difference",
        rests_on=compared.rests_on,
        is_at_threshold=compared.is_at_threshold,
        misleads_if=compared.misleads_if,
        defined_with=compared.defined_with and f"{compared.defined_with}.{name}" if compared.name == stem else "",
    )


class _Exact(Metric[bool | None]):
    """None, and in no table, for a kind whose results do not say."""

    def by_place(self, aggregates: Any) -> Any:
        return super().by_place(aggregates) if "exact" in aggregates.about_models.metrics else {}

    def metrics(self, aggregates: Aggregates, prefix: str) -> Mapping[str, Metric[Any]]:
        return super().metrics(aggregates, prefix) if self.by_place(aggregates) else {}

    def value(self, aggregates: Aggregates, row: int) -> bool | None:
        return super().value(aggregates, row) if self.by_place(aggregates) else None


def _count(name: str) -> Metric[float]:
    """A private count, such as the positives, which is the same for both models."""
    return Metric("", "", lambda agg: agg.of_models(name)[0].value, name, Unit.TOTAL, is_public=False)


class ComparisonResult(PlainResult):
    """Over the `n` rows that both models scored: each mean over rows, a binary AUC, and with clusters nearly all.

    `differences` has them by their names in rules, such as "recall@0.5". One without an @ is an attribute too.
    """

    aggregates: ComparisonAggregates

    exact = _Exact("", "", lambda agg: agg.of_models("exact")[0].value & agg.of_models("exact")[1].value)
    differences = _Differences()
    # A report needs these of the kinds that have them, to tell which slices are too small.
    _positives, _negatives, _groups = map(_count, ("positives", "negatives", "groups"))

    def __getattr__(self, name: str) -> Any:
        found = None if name.startswith("_") or hasattr(type(self), name) else _nested(self.differences).get(name)
        if found is None:
            # This raises the usual error, or again the one that a property raised.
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

    def _about(self) -> About:
        """Its figures are the metrics that are compared. A table of slices shows all about the first headline."""
        agg, kind = self.aggregates, self.aggregates.about_models
        figures, further = agg.listed(kind.figures), agg.listed(kind.exported)
        leading = agg.listed(list(dict.fromkeys([*kind.headlines, *figures, *further])))
        first, *others = sorted(leading, key=lambda name: not kind.metric(name).is_merit)
        shown = [(first, part) for part in ("difference", "baseline", "candidate", "p_value")]
        shown += [(name, "difference") for name in others[:1]]
        return About(
            f"{kind.title}: two models compared",
            figures,
            headlines=[_part(agg, name).prefix + part + _part(agg, name).suffix for name, part in shown],
            exported=further,
            metrics={stem: kind.metric(stem) for stem in {name.partition("@")[0] for name in agg.names()}},
            noun=kind.noun,
            at_label=kind.at_label,
            convention=kind.convention,
        )


def _nested(by_name: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in by_name.items():
        group, dot, member = name.partition(".")
        if dot and "@" not in group:
            nested.setdefault(group, {})[member] = value
        else:
            nested[name] = value
    return nested


def comparison_result(
    method: type[ComparisonAggregates], compared: Compared
) -> ComparisonResult | SlicedResult[ComparisonResult]:
    snapshot = replace(compared.candidate, result_class=ComparisonResult, aggregate=partial(method, compared=compared))
    return SlicedResult(snapshot) if snapshot.is_sliced else cast(ComparisonResult, snapshot.whole)
