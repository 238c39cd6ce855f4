"""Numbers and users' text, as the cells of tables."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import NamedTuple

from streameval.core.result import Interval
from streameval.metrics.binary_notes import WIDE


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    title: str = ""
    # A < for each leading column of words; the columns after them hold numbers.
    align: str = "<"
    footer: str = ""


def figures(*rows: Sequence[str]) -> Table:
    """Rows of a name, a value and perhaps a remark."""
    return Table([(*row, "")[:3] for row in rows], align="<<<")


def row_counts(n: int, skipped: int) -> tuple[str, str, str]:
    return "Rows", amount(n), f"{skipped:,} skipped"


def bounded(name: str, value: float, bounds: Interval) -> tuple[str, str, str]:
    """Wide bounds take the place of the value."""
    if not bounds[0] < bounds[1]:
        return name, rate(value), "" if math.isnan(value) else "exact"
    if bounds[1] - bounds[0] > WIDE:
        return name, span(bounds), f"certain bounds, with an estimate of {rate(value)}"
    return name, rate(value), f"certainly {span(bounds, 6)}"


def with_interval(figure: tuple[str, str, str], interval: Interval, confidence: float) -> tuple[str, str, str]:
    name, value, remark = figure
    stated = "" if math.isnan(interval[0]) else f"{level(confidence)} {span(interval)}"
    return name, value, "; ".join(filter(None, [remark, stated]))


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
