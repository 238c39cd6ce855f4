"""Confusion matrices, and the rates of each class."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from streameval.core.arrays import Floats
from streameval.core.errors import InputError
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.confusion import ratio
from streameval.metrics.multiclass_result import MulticlassResult
from streameval.report import formatting
from streameval.report.binary import comparison
from streameval.report.plots.style import BLUE, ORANGE, NothingToDrawError, as_text, legend_below, name_rows, short

_MAX_CLASSES = 16
# The characters that fit across a matrix.
_WIDTH = 36


def binary_confusion(ax: Axes, result: BinaryResult, threshold: float | None = None) -> None:
    if threshold is None and not result.confusion:
        raise InputError("no threshold was declared, so say which to plot, as in threshold=0.5")
    entry = result.confusion[0] if threshold is None else result.at(threshold)
    counts = np.array([[entry.tn, entry.fp], [entry.fn, entry.tp]], dtype=float)
    _matrix(ax, ["negative", "positive"], counts, counts.sum(axis=1))
    nearest = "" if entry.exact else "\n(counts of the nearest bucket edge)"
    ax.set_title(f"Confusion at score {comparison(result)} {formatting.threshold(entry.threshold)}{nearest}")


def confusion(ax: Axes, result: MulticlassResult) -> None:
    size = len(result.classes)
    counts = np.array(result.confusion, dtype=float).reshape(size, size)
    errors = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:_MAX_CLASSES])
    names = [short(str(result.classes[at].label), 14) for at in shown]
    _matrix(ax, names, counts[np.ix_(shown, shown)], counts.sum(axis=1)[shown])
    ax.set_title("Confusion matrix" if len(shown) == size else f"The {len(shown)} most confused of {size:,} classes")


def class_rates(ax: Axes, result: MulticlassResult) -> None:
    if not result.n:
        raise NothingToDrawError("There are no rows.")
    shown = sorted(result.classes, key=lambda entry: math.inf if math.isnan(entry.f1) else entry.f1)[:_MAX_CLASSES]
    rows, precision, recall = range(len(shown)), [c.precision for c in shown], [c.recall for c in shown]
    ax.hlines(rows, precision, recall, color="#bbbbbb")
    ax.plot(precision, rows, "o", color=BLUE, label="precision")
    ax.plot(recall, rows, "D", color=ORANGE, markerfacecolor="none", markersize=7, label="recall")
    name_rows(ax, [short(str(entry.label)) for entry in shown])
    which = "Classes" if len(shown) == len(result.classes) else f"{len(shown)} of {len(result.classes):,} classes"
    ax.set(title=f"{which}, lowest F1 first", xlabel="Rate", xlim=(-0.03, 1.03))
    legend_below(ax)


def _matrix(ax: Axes, names: list[str], counts: Floats, totals: Floats) -> None:
    """Shaded by the share of the actual class, so that a rare class is as plain to see as a common one."""
    if not totals.any():
        raise NothingToDrawError("There are no rows.")
    shares, edges = np.nan_to_num(ratio(counts, totals[:, None])), np.arange(len(names) + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    texts = {at: formatting.amount(float(count)) for at, count in np.ndenumerate(counts)}
    across = len(names) * (max(map(len, texts.values())) + 1)
    if across <= 1.5 * _WIDTH:
        size = "medium" if across <= _WIDTH else "x-small"
        for (row, column), text in texts.items():
            colour = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    else:
        ax.figure.colorbar(mesh, ax=ax, format=PercentFormatter(1), label="Share of the actual class")
    name_rows(ax, names)
    crowded = len(names) * (max(map(len, names)) + 1) > _WIDTH * 0.8
    style = as_text(names)
    if crowded:
        style.update(rotation=45 if len(names) <= 10 else 90, ha="right", va="center", rotation_mode="anchor")
    ax.set_xticks(range(len(names)), names, **style)
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.tick_params(length=0, pad=6)
    ax.spines[:].set_visible(False)
    ax.grid(visible=False)
