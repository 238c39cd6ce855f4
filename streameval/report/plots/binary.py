"""The curves of a binary result."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from streameval.core.result import Interval
from streameval.metrics.binary_result import BinaryResult
from streameval.report import curves
from streameval.report.curves import Band, thinned
from streameval.report.formatting import bounded
from streameval.report.plots.style import BLUE, GREEN, GREY, ORANGE, REFERENCE, NothingToDrawError, band, unit_square

_SCORE_BINS = 40
_GAIN_GROUPS = 400
_MAX_MARKED_THRESHOLDS = 5


def roc(ax: Axes, result: BinaryResult) -> None:
    if not (result.positives and result.negatives):
        raise NothingToDrawError("A ROC curve needs rows of both classes.")
    fpr, tpr, _ = result.roc_curve()
    kept = thinned(fpr, tpr)
    ax.plot(fpr[kept], tpr[kept], color=_next_colour(ax), label=_figure("AUC", result.auc, result.auc_bounds))
    band(ax, curves.roc_band(result._edges.ranking))
    _reference(ax, [0, 1], [0, 1], "chance")
    unit_square(ax, "ROC curve", "False positive rate", "True positive rate (recall)")
    ax.legend(loc="lower right")


def precision_recall(ax: Axes, result: BinaryResult) -> None:
    if not result.positives:
        raise NothingToDrawError("A precision-recall curve needs positive rows.")
    precision, recall, _ = result.pr_curve()
    kept, label = thinned(recall, precision), _figure("AP", result.average_precision, result.average_precision_bounds)
    ax.plot(recall[kept], precision[kept], drawstyle="steps-post", color=_next_colour(ax), label=label)
    band(ax, curves.precision_band(result._edges.ranking))
    _reference(ax, [0, 1], [result.base_rate] * 2, "base rate")
    unit_square(ax, "Precision and recall", "Recall", "Precision")
    ax.legend(loc="lower left" if result.average_precision > 0.5 else "upper right")


def calibration(ax: Axes, result: BinaryResult) -> None:
    curve, title, top = result.calibration_curve(), "Calibration", 1.0
    if not len(curve.weight):
        raise NothingToDrawError("Calibration needs rows whose scores\nare probabilities or logits.")
    label = _figure("ECE", result.ece, result.ece_bounds)
    # The scores of a rare class share one bin of equal width, which would show nothing.
    if curve.weight.max() > 0.9 * curve.weight.sum():
        curve, title = result.calibration_curve(strategy="quantile"), "Calibration, in bins of equal count"
        label, top = "model", min(1.1 * max(curve.prob_pred.max(), curve.prob_true_bounds.max()), 1) or 1
    ax.plot(curve.prob_pred, curve.prob_true, marker="o", markersize=4, color=_next_colour(ax), label=label)
    band(ax, Band(curve.prob_pred, *curve.prob_true_bounds.T))
    _reference(ax, [0, 1], [0, 1], "calibrated")
    unit_square(ax, title, "Mean prediction", "Observed rate", top)
    ax.legend(loc="best")


def scores(ax: Axes, result: BinaryResult) -> None:
    if not result.n:
        raise NothingToDrawError("There are no rows.")
    buckets = result._scores.buckets
    if result._scores.sign < 0:
        buckets = buckets._replace(positives=buckets.negatives, negatives=buckets.positives).mirrored()
    low, high = curves.score_range(buckets)
    edges = np.linspace(low, high, _SCORE_BINS + 1)
    for name, weights, colour, line in (
        ("negative", buckets.negatives, BLUE, "-"),
        ("positive", buckets.positives, ORANGE, (0, (4, 1))),
    ):
        if weights.any():
            share, least, most = curves.score_shares(buckets, weights, edges)
            ax.stairs(share, edges, color=colour, linewidth=1.5, linestyle=line, label=name)
            if (most - least).max() > 0.02:
                ax.stairs(most, edges, baseline=least, fill=True, color=colour, alpha=0.2, label=f"{name}, bounds")
    marked = [entry.threshold for entry in result.confusion if low <= entry.threshold <= high]
    for at, threshold in enumerate(marked if len(marked) <= _MAX_MARKED_THRESHOLDS else []):
        ax.axvline(threshold, **{**REFERENCE, "linestyle": ":"}, label=None if at else "threshold")
    beyond = " (the end bars include all beyond them)" if buckets.low[0] < low or buckets.high[-1] > high else ""
    name = "Logit" if result._scores.logits else "Score"
    ax.set(title="Scores by class", xlabel=name + beyond, ylabel="Share of the class", ylim=(0, None))
    ax.locator_params(axis="x", nbins=5)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="best")


def gains(ax: Axes, result: BinaryResult) -> None:
    if not result.positives:
        raise NothingToDrawError("A gains curve needs positive rows.")
    rows = [(g.share, g.cumulative_recall, *g.cumulative_recall_bounds) for g in result.gains_table(_GAIN_GROUPS)]
    share, recall, low, high = np.array([(0, 0, 0, 0), *rows]).T
    ax.plot(share, recall, color=_next_colour(ax), label="model")
    band(ax, Band(share, low, high))
    ax.plot([0, result.base_rate, 1], [0, 1, 1], color=GREY, linewidth=1, linestyle=":", label="perfect")
    _reference(ax, [0, 1], [0, 1], "chance")
    end = "highest" if result._scores.sign > 0 else "lowest"
    unit_square(ax, "Cumulative gains", f"Share of rows, from the {end} score", "Share of positives found")
    ax.legend(loc="lower right")


def _figure(name: str, value: float, bounds: Interval) -> str:
    return " ".join(bounded(name, value, bounds)[:2])


def _next_colour(ax: Axes) -> str:
    """Models that are drawn on the same axes get colours of their own."""
    colours = BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", "#000000"
    return colours[sum(line.get_color() in colours for line in ax.lines) % len(colours)]


def _reference(ax: Axes, x: list[float], y: list[float], label: str) -> None:
    ax.plot(x, y, **REFERENCE, label=None if label in ax.get_legend_handles_labels()[1] else label)
