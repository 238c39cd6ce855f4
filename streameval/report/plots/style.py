"""What the plots share: colours, users' text, and the band of wide bounds."""

from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager
from rich.cells import cell_len, set_cell_size

from streameval.metrics.binary_notes import WIDE
from streameval.report.curves import Band
from streameval.report.formatting import printable

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#666666"
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": "--", "zorder": 1.5}
BOUNDS: dict[str, Any] = {"color": "#e69f00", "alpha": 0.35, "label": "certain bounds"}

_CHINESE_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "WenQuanYi Zen Hei"),
    *("WenQuanYi Micro Hei", "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS", "Microsoft YaHei", "SimHei"),
)


class NothingToDrawError(Exception):
    """The kind of plot suits the result, but these rows leave it undefined. The message says why."""


def as_text(texts: Iterable[str]) -> dict[str, Any]:
    """Properties that keep users' text from being read as TeX, with a font for Chinese if one is needed."""
    families = list(matplotlib.rcParams["font.family"])
    if not all(map(str.isascii, texts)):
        installed = {font.name for font in fontManager.ttflist}
        families += [name for name in _CHINESE_FONTS if name in installed][:1]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def short(text: str, width: int = 22) -> str:
    """Both ends are kept, since long names tend to share their beginning."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    head, tail = (set_cell_size(part, width // 2).rstrip() for part in (text, text[::-1]))
    return f"{head}…{tail[::-1]}"


def name_rows(ax: Axes, names: list[str]) -> None:
    """From the top down."""
    ax.set_yticks(range(len(names)), names, **as_text(names))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def band(ax: Axes, bounds: Band) -> None:
    if (bounds.high - bounds.low).mean() > WIDE:
        ax.fill_between(*bounds, linewidth=0, **BOUNDS)


def unit_square(ax: Axes, title: str, x: str, y: str, top: float = 1) -> None:
    limits = -0.02 * top, 1.02 * top
    ax.set(title=title, xlabel=x, ylabel=y, xlim=limits, ylim=limits)


def legend_below(ax: Axes) -> None:
    """For plots in which no corner is sure to be free."""
    if ax.get_legend_handles_labels()[0]:
        anchor = ax.transAxes + matplotlib.transforms.ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
        spacing = {"columnspacing": 0.9, "handlelength": 1.4, "handletextpad": 0.4, "borderaxespad": 0}
        ax.legend(loc="upper right", bbox_to_anchor=(1, 0), bbox_transform=anchor, ncols=3, frameon=False, **spacing)
