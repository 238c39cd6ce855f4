"""A plot as SVG to go inside a page."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from typing import NamedTuple

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from streameval.report.plots.style import NothingToDrawError

# Narrow enough that its text is still legible at the width of a phone.
_INCHES = 4.6, 3.8
_STYLE = {
    # Text stays text, so the reader's fonts show any script and the page can be searched.
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans"],
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.fontsize": 9,
    "legend.edgecolor": "#dddddd",
}
# matplotlib's settings belong to the process, so two pages must not swap them at the same time.
_SETTINGS = threading.Lock()
# Group ids would repeat from plot to plot, and the style sheet would apply to the whole page.
_UNWANTED = re.compile(r'(?<=<g) id="[^"]*"|<style.*?</style>|(?<=>)\s+(?=<)', re.DOTALL)


class Picture(NamedTuple):
    title: str
    svg: Markup


def picture(draw: Callable[[Axes], None], name: str) -> Picture | None:
    """None if there is nothing to draw. `name` keeps the ids of one page's pictures apart, and the same each time."""
    text = io.StringIO()
    with _SETTINGS, matplotlib.style.context(["default", {**_STYLE, "svg.hashsalt": name}]), warnings.catch_warnings():
        # Fonts only measure the text here; the browser draws it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(_INCHES, layout="constrained")
        FigureCanvasSVG(figure)
        ax = figure.add_subplot()
        try:
            draw(ax)
        except NothingToDrawError:
            return None
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = text.getvalue()
    # matplotlib has escaped all text.
    return Picture(ax.get_title(), Markup(_UNWANTED.sub("", svg[svg.index("<svg") :])))
