"""The figures that open a report, from what a kind says about its fields."""

import math
import re
from collections.abc import Iterable

from streameval.report.formatting import Table, amount, bounded, in_unit, interval_in_unit, level
from streameval.report.words import term
from streameval.results.fields import Field, Unit
from streameval.results.readings import Measure, Reading
from streameval.results.result import Metrics

_NAMED_FIELD = re.compile(r"\{([^{}]+)\}")


def opening(result: Metrics, fields: Iterable[Field] | None = None) -> Table:
    """Rows of a title, a value and a remark. A kind may give amended `fields` in place of the result's own."""
    rows = []
    terms = {"Rows": term(result.about, "n")}
    for field in result.about.fields if fields is None else fields:
        if not field.title or (field.is_at_threshold and result.lacks_threshold):
            continue
        reading = Measure.parse(field.name).read(result)
        if not (field.is_optional and math.isnan(reading.value)):
            rows.append(_figure(result, field, reading))
            terms[field.title] = term(result.about, field.name)
    return Table([*rows, row_counts(result)], align="<<<", terms=terms)


def row_counts(result: Metrics) -> tuple[str, str, str]:
    return "Rows", amount(result.n), f"{result.skipped:,} skipped"


def _figure(result: Metrics, field: Field, reading: Reading) -> tuple[str, str, str]:
    value, certainty = _value_and_certainty(reading, field.unit)
    remarks = [certainty]
    if reading.interval is not None and not math.isnan(reading.interval[0]):
        remarks.append(f"{level(result.confidence)} {interval_in_unit(reading.value, reading.interval, field.unit)}")
    remarks.append(_NAMED_FIELD.sub(lambda named: _number(result, named[1]), field.remark))
    return field.title, value, "; ".join(filter(None, remarks))


def _value_and_certainty(reading: Reading, unit: Unit) -> tuple[str, str]:
    """Only a rate has a scale on which bounds can be called wide, so any other value keeps its place."""
    if not reading.has_bounds:
        return in_unit(reading.value, unit), ""
    if unit is Unit.RATE:
        return bounded(reading.value, reading.bounds)
    low, high = reading.bounds
    return in_unit(
        reading.value, unit
    ), f"certainly {interval_in_unit(reading.value, reading.bounds, unit)}" if low < high else "exact"


def _number(result: Metrics, name: str) -> str:
    return in_unit(Measure.parse(name).read(result).value, result.about.field(name).unit)
