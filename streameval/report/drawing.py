"""What the plots share: colours, fonts for users' text, and the thinning of what is too much to show.

A kind's tables and plots share a file, and printing must not need matplotlib, so it is imported only where it is used.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from streameval.inputs.arrays import Floats, Integers

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.ticker import Formatter

T = TypeVar("T")

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#666666"
COLOURS = BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", "#000000"
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": "--", "zorder": 1.5}
BOUNDS: dict[str, Any] = {"color": "#e69f00", "alpha": 0.35, "label": "certain bounds"}

# By power of ten, the largest first.
SUFFIXES = {12: "T", 9: "bn", 6: "M", 3: "k"}

# A curve is thinned to this many columns across its plot.
_COLUMNS = 400
# The characters that fit across a plot on a page.
_TITLE_WIDTH = 38
_REMARK_WIDTH = 54
# Those that fit above a plot whose rows have names.
BESIDE_NAMES = 34
_CHINESE_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "WenQuanYi Zen Hei"),
    *("WenQuanYi Micro Hei", "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS", "Microsoft YaHei", "SimHei"),
)


class NothingToDrawError(Exception):
    """The kind of plot suits the result, but these rows leave it undefined. The message says why."""


class Spot(NamedTuple):
    """What a page shows when the reader points at this place of a plot, or reaches it with the arrow keys."""

    x: float
    y: float
    text: str


class OnPage(NamedTuple):
    """What a function that draws may return, to say more of its plot than axes can hold."""

    spots: Sequence[Spot] = ()
    # In inches, if the usual height does not suit.
    height: float | None = None


def as_text(texts: Iterable[str]) -> dict[str, Any]:
    """Properties that keep users' text from being read as TeX, with a font for Chinese if one is needed."""
    from matplotlib import rcParams
    from matplotlib.font_manager import fontManager

    families = list(rcParams["font.family"])
    if not all(map(str.isascii, texts)):
        installed = {font.name for font in fontManager.ttflist}
        families += [name for name in _CHINESE_FONTS if name in installed][:1]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def heading(ax: Axes, title: str, *remarks: str, width: int = _REMARK_WIDTH) -> None:
    """The title, and beneath it what is needed to read the plot. Both may hold users' text."""
    lines = [line for remark in remarks for line in textwrap.wrap(" ".join(remark.split()), width)]
    ax.set_title(textwrap.fill(title, _TITLE_WIDTH), pad=7 + 11 * len(lines), **as_text([title]))
    if lines:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center"}
        ax.annotate("\n".join(lines), (0.5, 1), (0, 6), fontsize=9, color="#444444", **place, **as_text(lines))


def name_rows(ax: Axes, names: list[str]) -> None:
    """From the top down."""
    ax.set_yticks(range(len(names)), names, **as_text(names))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def percent_ticks(whole: float = 1) -> Formatter:
    """Without the decimals that matplotlib gives to whole percentages on a short axis."""
    from matplotlib.ticker import PercentFormatter

    class Percent(PercentFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return self.fix_minus(f"{self.convert_to_pct(x):z,.10g}%")

    return Percent(whole)


def round_number(value: float) -> str:
    """A tick or an edge, as in 2,500 or 1.5M. It loses no digit."""
    power = next((power for power in SUFFIXES if 1e6 <= 10.0**power <= abs(value) < 1e15), 0)
    return f"{value / 10**power:z,.10g}{SUFFIXES.get(power, '')}"


def plain_ticks() -> Formatter:
    """Large numbers as a reader writes them, where matplotlib would put a factor or an offset in the corner."""
    from matplotlib.ticker import ScalarFormatter

    class Plain(ScalarFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            if 1e3 <= abs(x) < 1e12 and x % 1 == 0 and not self.get_offset():
                return self.fix_minus(round_number(x))
            return super().__call__(x, pos)

    formatter = Plain(useOffset=False)
    formatter.set_powerlimits((-6, 12))
    return formatter


def thinned(x: Floats, y: Floats) -> Integers:
    """The points that shape a curve whose `x` is monotonic: the first, last, lowest and highest of each column."""
    if len(x) <= _COLUMNS:
        return np.arange(len(x))
    column = np.floor((x - x[0]) / (x[-1] - x[0] or 1) * _COLUMNS)
    first = np.flatnonzero(np.diff(column, prepend=-1))
    last = np.append(first[1:], len(x)) - 1
    # NaN sorts last either way, so it hides no extreme.
    lowest, highest = (np.lexsort((sign * y, column))[first] for sign in (1, -1))
    return np.unique(np.concatenate([first, last, lowest, highest]))


def at_most(items: Sequence[T], count: int) -> Sequence[T]:
    """Every item, or every second, or every third, and so on."""
    return items[:: math.ceil(len(items) / count) or 1]


def legend_below(
    ax: Axes, inches: float = 0.5, columns: int = 3, entries: tuple[Sequence[Artist], Sequence[str]] | None = None
) -> None:
    """For plots in which no corner is sure to be free. `inches` leaves room for the labels of the axis.

    Users' text must come as `entries`, since matplotlib drops an artist's own label if it starts with an underscore.
    """
    from matplotlib.transforms import ScaledTranslation

    artists, names = entries or ax.get_legend_handles_labels()
    if not artists:
        return
    anchor = ax.transAxes + ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {"loc": "upper right", "bbox_to_anchor": (1, 0), "bbox_transform": anchor}
    spacing: dict[str, Any] = {"columnspacing": 0.9, "handlelength": 1.4, "handletextpad": 0.4, "borderaxespad": 0}
    legend = ax.legend(artists, [""] * len(names), ncols=columns, frameon=False, **place, **spacing)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **as_text([name]))
