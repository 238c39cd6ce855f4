"""The figures that open a report, from what a kind says about its metrics."""

import math
import re
from collections.abc import Mapping
from typing import Any

from streameval.report.formatting import Table, amount, bounded, in_unit, interval_in_unit, level
from streameval.report.words import term
from streameval.results.estimate import Estimate
from streameval.results.metric import Metric, Unit
from streameval.results.result import PlainResult

_NAMED_FIELD = re.compile(r"\{([^{}]+)\}")


def opening(result: PlainResult, amended: Mapping[str, Metric[Any]] = {}) -> Table:
    """Rows of a title, a value and a remark. A kind's report may describe some figures in another way."""
    rows, terms = [], {"Rows": term(result.about, "n")}
    for name in result.about.figures:
        metric, estimate = amended.get(name, result.about.metric(name)), result.estimate(name, with_interval=True)
        if not (metric.is_at_threshold and result.lacks_threshold) and not (
            metric.is_optional and math.isnan(estimate.value)
        ):
            own = term(result.about, name)
            rows.append((own.label, *_figure(result, metric, estimate)))
            terms[own.label] = own
    return Table([*rows, row_counts(result)], align="<<<", terms=terms)


def row_counts(result: PlainResult) -> tuple[str, str, str]:
    return "Rows", amount(result.n), f"{result.skipped:,} skipped"


def _figure(result: PlainResult, metric: Metric[Any], estimate: Estimate[float]) -> tuple[str, str]:
    value, certainty = _value_and_certainty(estimate, metric)
    remarks = [certainty]
    if estimate.interval is not None and not math.isnan(estimate.interval[0]):
        remarks.append(f"{level(result.confidence)} {interval_in_unit(estimate.value, estimate.interval, metric.unit)}")
    remarks.append(_NAMED_FIELD.sub(lambda named: _number(result, named[1]), metric.remark))
    return value, "; ".join(filter(None, remarks))


def _value_and_certainty(estimate: Estimate[float], metric: Metric[Any]) -> tuple[str, str]:
    """Only a rate has a scale on which bounds can be called wide, so any other value keeps its place."""
    unit = metric.unit
    if not metric.has_bounds:
        return in_unit(estimate.value, unit), ""
    if unit is Unit.RATE:
        return bounded(estimate.value, estimate.bounds)
    low, high = estimate.bounds
    return in_unit(
        estimate.value, unit
    ), f"certainly {interval_in_unit(estimate.value, estimate.bounds, unit)}" if low < high else "exact"


def _number(result: PlainResult, name: str) -> str:
    return in_unit(result[name], result.about.metric(name).unit)
