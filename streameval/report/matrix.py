"""A confusion matrix as a picture, for two classes or many."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from streameval.inputs.arrays import Floats
from streameval.report.drawing import NothingToDrawError, as_text, name_rows, percent_ticks
from streameval.report.formatting import amount
from streameval.results.arithmetic import ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The characters that fit across a matrix.
_WIDTH = 36


def draw_matrix(ax: Axes, names: list[str], counts: Floats, totals: Floats) -> None:
    """Shaded by the share of the actual class, so that a rare class is as plain to see as a common one."""
    if not totals.any():
        raise NothingToDrawError("There are no rows.")
    shares, edges = np.nan_to_num(ratio(counts, totals[:, None])), np.arange(len(names) + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    texts = {at: amount(float(count)) for at, count in np.ndenumerate(counts)}
    across = len(names) * (max(map(len, texts.values())) + 1)
    if across <= 1.5 * _WIDTH:
        size = "medium" if across <= _WIDTH else "x-small"
        for (row, column), text in texts.items():
            colour = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    else:
        # Beside the matrix, it would leave the columns too narrow for their names.
        ax.figure.colorbar(mesh, ax=ax, format=percent_ticks(), label="Share of the actual class", location="bottom")
    name_rows(ax, names)
    style = as_text(names)
    if len(names) * (max(map(len, names)) + 1) > _WIDTH * 0.8:
        style.update(rotation=45 if len(names) <= 6 else 90, ha="right", va="center", rotation_mode="anchor")
    ax.set_xticks(range(len(names)), names, **style)
    if len(names) > 10:
        ax.tick_params(labelsize=8)
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.tick_params(length=0, pad=6)
    ax.spines[:].set_visible(False)
    ax.grid(visible=False)
