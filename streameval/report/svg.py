"""A plot as SVG to go inside a page."""

import io
import json
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from streameval.report.drawing import NothingToDrawError, OnPage, Spot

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


def picture(draw: Callable[[Axes], OnPage | None], name: str) -> Picture | None:
    """None if there is nothing to draw. `name` keeps the ids of one page's pictures apart, and the same each time."""
    text = io.StringIO()
    with _SETTINGS, matplotlib.style.context(["default", {**_STYLE, "svg.hashsalt": name}]), warnings.catch_warnings():
        # Fonts only metric the text here; the browser draws it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(_INCHES, layout="constrained")
        FigureCanvasSVG(figure)
        ax = figure.add_subplot()
        try:
            on_page = draw(ax) or OnPage()
        except NothingToDrawError:
            return None
        figure.set_figheight(on_page.height or _INCHES[1])
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    # matplotlib has escaped all text.
    rest = Markup(_UNWANTED.sub("", text.getvalue().partition("<svg")[2]))
    spots = Markup(' data-spots="{}"').format(_placed(ax, on_page.spots)) if on_page.spots else ""
    return Picture(ax.get_title().replace("\n", " "), Markup("<svg") + spots + rest)


def _placed(ax: Axes, spots: Sequence[Spot]) -> str:
    """As JSON for plots.js: each spot's distance from the left and from the top, in percent, and its text."""
    places = (ax.transData + ax.figure.transFigure.inverted()).transform([(spot.x, spot.y) for spot in spots])
    return json.dumps(
        [(round(100 * x, 3), round(100 - 100 * y, 2), spot.text) for (x, y), spot in zip(places, spots, strict=True)]
    )
