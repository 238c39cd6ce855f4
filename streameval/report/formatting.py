"""Numbers, users' text and aligned tables for a terminal."""

import math
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from streameval.core.result import Interval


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
    """Rounded outward, so that it still holds what it held."""
    if not all(map(math.isfinite, interval)):
        return "n/a"
    low, high = math.floor(interval[0] * 10**digits), math.ceil(interval[1] * 10**digits)
    return f"{low / 10**digits:.{digits}f} to {high / 10**digits:.{digits}f}"


def printable(text: str) -> str:
    """Control characters written out, so that data cannot move the cursor or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(rows: Iterable[Sequence[str]], align: str = "<") -> str:
    """`align` has a < or > for each column; columns beyond it are right-aligned."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, at: int) -> str:
        space = " " * (widths[at] - cell_len(cell))
        return cell + space if align[at : at + 1] == "<" else space + cell

    return "\n".join("  ".join(padded(cell, at) for at, cell in enumerate(row)).rstrip() for row in cells)
