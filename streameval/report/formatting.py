"""Numbers and users' text, as the cells of tables.

A cell is a string. Where a page shows it in another way, as it does a share or an infinity, it is a `Text`, whose two
wordings are both made from the number.
"""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, Literal, NamedTuple, Self

from streameval.results.estimate import WIDE, Estimate, Interval
from streameval.results.metric import Metric, Unit
from streameval.results.text import Text, Wording

# The one cell of every undefined number. A page leaves out a tile or a column that has nothing else.
UNDEFINED = Text("n/a")

_SMALLEST_P_VALUE = 1e-4
# A number is written out if its leading digit is at one of these powers of ten.
_MAX_ZEROS = 9
_WITHOUT_EXPONENT = range(-_MAX_ZEROS, 15)


class Heading(str):
    """Of a column or a figure. As a string it is what the terminal shows, and the rest is for a page."""

    label: str
    # As in a rule.
    name: str
    meaning: str

    def __new__(cls, plain: str, label: str, name: str = "", meaning: str = "") -> Self:
        heading = super().__new__(cls, plain)
        heading.label, heading.name, heading.meaning = label, name, meaning
        return heading


class Aside(str):
    """The heading of a column that qualifies the one before it, as an interval does. A page joins the two."""


class TextTable(NamedTuple):
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    title: str = ""
    # A < for each leading column of words; the columns after them hold numbers.
    align: str = "<"
    footer: str = ""
    # How the rows are ordered. It follows the title, and a page takes it back once they are sorted in another way.
    order: str = ""
    # The rest is for a page, where the caption stands in for the title.
    caption: str = ""
    # What a row is.
    noun: str = "row"
    section: Literal["", "slices", "windows"] = ""
    # Its rows are in the order of its columns, and cannot be sorted.
    is_matrix: bool = False
    # The places of the rows that need attention.
    flagged: Sequence[int] = ()
    # This many rows at the end are averages of the others, and stay there.
    averages: int = 0

    @property
    def heading(self) -> str:
        return ", ".join(filter(None, [self.title, self.order]))

    def has_words(self, column: int) -> bool:
        return self.align[column : column + 1] == "<"


class TableColumn(NamedTuple):
    heading: str
    cells: Sequence[str]


def table_of(*columns: TableColumn) -> TextTable:
    return TextTable(
        list(zip(*(column.cells for column in columns), strict=True)), [column.heading for column in columns]
    )


def figure(estimate: Estimate[float], metric: Metric[Any], digits: int = 4) -> str:
    """Wide bounds take the place of the value. Only a rate has a scale on which bounds can be called wide."""
    return span(estimate.bounds, digits, metric) if _is_wide(estimate, metric) else in_unit(estimate.value, metric)


def certainty(estimate: Estimate[float], metric: Metric[Any]) -> str:
    """A remark on the `figure` of a metric that has bounds."""
    if not estimate.low < estimate.high:
        return "" if math.isnan(estimate.value) and metric.unit is Unit.RATE else "exact"
    if _is_wide(estimate, metric):
        return Text("certain bounds, with an estimate of {}", in_unit(estimate.value, metric))
    digits = 6 if metric.unit is Unit.RATE else 4
    return Text("certainly {}", interval_in_unit(estimate.value, estimate.bounds, metric, digits))


def in_unit(value: float, metric: Metric[Any]) -> str:
    if metric.unit is Unit.RATE:
        return share(value) if metric.is_share else rate(value)
    if metric.unit is Unit.P_VALUE:
        return f"<{_SMALLEST_P_VALUE}" if value < _SMALLEST_P_VALUE else rate(value)
    return percent(value) if metric.unit is Unit.PERCENT else amount(value)


def interval_in_unit(value: float, interval: Interval, metric: Metric[Any], digits: int = 4) -> str:
    """Widened to hold its value as that is printed, which rounding may have moved outside."""
    low, high = interval
    if low <= value <= high and math.isfinite(value):
        printed = float(_as_printed(value, metric.unit))
        low, high = min(low, printed), max(high, printed)
    return span((low, high), digits, metric)


def level(confidence: float) -> Aside:
    return Aside(f"{100 * confidence:g}% CI")


def moved_from(reference: float, value: float, metric: Metric[Any]) -> str:
    """A remark on a value: the way that it has gone, and from what."""
    if math.isnan(reference):
        return UNDEFINED
    if in_unit(reference, metric) == in_unit(value, metric):
        return "unchanged"
    way = "down from" if value < reference else "up from" if value > reference else "was"
    return Text("{} {}", way, in_unit(reference, metric))


def number(value: float, style: str) -> str:
    if math.isnan(value):
        return UNDEFINED
    if math.isinf(value):
        return Text("{}", Wording(f"{value}", "∞" if value > 0 else "-∞"))
    text = f"{value:{style}}"
    return _written_out(Decimal(text)) if style and "e" in text else text


def rate(value: float, digits: int = 4) -> str:
    """For a value of the order of 1. One that would round to zero keeps its leading digits."""
    return number(value, f".{digits}f" if _has_no_exponent(value, digits) else ".2e")


def share(value: float) -> str:
    """A rate that a page shows as a percentage, with the same digits."""
    if not math.isfinite(value):
        return rate(value)
    return Text("{}", Wording(rate(value), _percentage(_rounded_rate(value, 4))))


def amount(value: float) -> str:
    """For counts, and values in the data's own units."""
    return number(value, ",.0f" if _has_no_fraction(value) else ",.6g")


def percent(value: float) -> str:
    """What is left of a percentage after this many zeros is rounding."""
    return UNDEFINED if math.isnan(value) else Text("{}%", rate(0.0 if abs(value) < 10**-_MAX_ZEROS else value, 2))


def threshold(value: float) -> str:
    """Every digit, since a rounded threshold would give other counts."""
    return number(value, ".0f" if value % 1 == 0 and abs(value) < 1e16 else "")


def span(interval: Interval, digits: int = 4, metric: Metric[Any] | None = None) -> str:
    """Rounded outward, so that it still holds what it held. Large and tiny values keep `digits` + 1 figures."""
    if not all(map(math.isfinite, interval)):
        return UNDEFINED
    size = Decimal(max(map(abs, interval))).adjusted()
    step = Decimal(1).scaleb(-digits if -3 < size < 1 else size - digits)
    low = Decimal(repr(interval[0])).quantize(step, ROUND_FLOOR) + 0
    high = Decimal(repr(interval[1])).quantize(step, ROUND_CEILING) + 0
    style = ",f" if size in _WITHOUT_EXPONENT else "e"
    sign = "%" if metric and metric.unit is Unit.PERCENT else ""
    plain = f"{low:{style}}{sign} to {high:{style}}{sign}"
    if metric and metric.is_share:
        return Text("{}", Wording(plain, f"{_percentage(low)} to {_percentage(high)}"))
    return plain


def counted(count: int, noun: str = "row") -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def printable(text: str) -> str:
    """Control characters written out, so that data cannot move the cursor or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _is_wide(estimate: Estimate[float], metric: Metric[Any]) -> bool:
    return metric.unit is Unit.RATE and estimate.high - estimate.low > WIDE


def _has_no_exponent(value: float, digits: int) -> bool:
    return value == 0 or 10**-digits <= abs(value) < 1e6


def _has_no_fraction(value: float) -> bool:
    return isinstance(value, int) or 1e5 <= abs(value) < 1e15


def _as_printed(value: float, unit: Unit) -> Decimal:
    if unit in (Unit.TOTAL, Unit.DATA):
        return Decimal(round(value)) if _has_no_fraction(value) else Context(prec=6).create_decimal(value)
    return _rounded_rate(value, 2 if unit is Unit.PERCENT else 4)


def _rounded_rate(value: float, digits: int) -> Decimal:
    return round(Decimal(value), digits) if _has_no_exponent(value, digits) else Context(prec=3).create_decimal(value)


def _percentage(rounded: Decimal) -> str:
    """Moving the point keeps the rounding, so a span still holds what it held."""
    return f"{_written_out(rounded.scaleb(2))}%"


def _written_out(value: Decimal) -> str:
    return f"{value:,f}" if value.adjusted() in _WITHOUT_EXPONENT else f"{value:g}"
