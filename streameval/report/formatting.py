"""Numbers and users' text, as the cells of tables."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Literal, NamedTuple

from streameval.results.estimate import WIDE, Interval
from streameval.results.metric import Unit

_SMALLEST_P_VALUE = 1e-4


class Term(NamedTuple):
    """A number as a page names it."""

    label: str
    # As a rule names it, if it is a field.
    name: str = ""
    meaning: str = ""
    is_share: bool = False


class Table(NamedTuple):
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
    # By heading, or by title in a table of figures. Any other heading is looked up among the result's fields.
    terms: Mapping[str, Term] = {}
    # The headings are users' text, not names of fields.
    is_matrix: bool = False
    # The places of the rows that need attention.
    flagged: Sequence[int] = ()

    @property
    def heading(self) -> str:
        return ", ".join(filter(None, [self.title, self.order]))


def bounded(value: float, bounds: Interval) -> tuple[str, str]:
    """A rate, and a remark on how certain it is. Wide bounds take the place of the value."""
    if not bounds[0] < bounds[1]:
        return rate(value), "" if math.isnan(value) else "exact"
    if bounds[1] - bounds[0] > WIDE:
        return span(bounds), f"certain bounds, with an estimate of {rate(value)}"
    return rate(value), f"certainly {span(holding(bounds, value, Unit.RATE), 6)}"


def is_wide(bounds: Interval, unit: Unit) -> bool:
    """Only a rate has a scale on which bounds can be called wide."""
    return unit is Unit.RATE and bounds[1] - bounds[0] > WIDE


def holding(interval: Interval, value: float, unit: Unit) -> Interval:
    """Widened to hold its value as that is printed, which rounding may have moved outside."""
    low, high = interval
    if not low <= value <= high:
        return interval
    printed = float(in_unit(value, unit).replace(",", "").removesuffix("%"))
    return min(low, printed), max(high, printed)


def interval_in_unit(value: float, interval: Interval, unit: Unit) -> str:
    text = span(holding(interval, value, unit))
    return f"{text.replace(' to ', '% to ')}%" if unit is Unit.PERCENT and text != "n/a" else text


def in_unit(value: float, unit: Unit) -> str:
    if unit is Unit.RATE:
        return rate(value)
    if unit is Unit.P_VALUE:
        return f"<{_SMALLEST_P_VALUE}" if value < _SMALLEST_P_VALUE else rate(value)
    return percent(value) if unit is Unit.PERCENT else amount(value)


def level(confidence: float) -> str:
    return f"{100 * confidence:g}% CI"


def rate(value: float, digits: int = 4) -> str:
    """For a value of the order of 1. One that would round to zero keeps its leading digits."""
    if math.isnan(value):
        return "n/a"
    return f"{value:.{digits}f}" if value == 0 or 10**-digits <= abs(value) < 1e6 else f"{value:.2e}"


def amount(value: float) -> str:
    """For counts, and values in the data's own units."""
    if math.isnan(value):
        return "n/a"
    return f"{value:,.0f}" if isinstance(value, int) or 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"


def counted(count: int, noun: str = "row") -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def percent(value: float) -> str:
    return "n/a" if math.isnan(value) else f"{rate(value, 2)}%"


def threshold(value: float) -> str:
    """Every digit, since a rounded threshold would give other counts."""
    return repr(value).removesuffix(".0")


def span(interval: Interval, digits: int = 4) -> str:
    """Rounded outward, so that it still holds what it held. Large and tiny values keep `digits` + 1 figures."""
    if not all(map(math.isfinite, interval)):
        return "n/a"
    size = Decimal(max(map(abs, interval))).adjusted()
    step = Decimal(1).scaleb(-digits if -3 < size < 1 else size - digits)
    low, high = (
        Decimal(repr(interval[0])).quantize(step, ROUND_FLOOR),
        Decimal(repr(interval[1])).quantize(step, ROUND_CEILING),
    )
    style = ",f" if -6 < size < 15 else "e"
    return f"{low + 0:{style}} to {high + 0:{style}}"


def printable(text: str) -> str:
    """Control characters written out, so that data cannot move the cursor or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
