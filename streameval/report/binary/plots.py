"""The plots of a binary result."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from streameval.inputs.errors import InputError
from streameval.metrics.binary.result import BinaryResult
from streameval.report import formatting
from streameval.report.binary.curves import (
    Envelope,
    given_scores,
    precision_envelope,
    roc_envelope,
    score_range,
    score_shares,
)
from streameval.report.binary.short_thresholds import shortened
from streameval.report.binary.slider import chosen_thresholds, relation
from streameval.report.binary.ties import largest_tie
from streameval.report.drawing import (
    BLUE,
    BOUNDS,
    COLOURS,
    GREY,
    ORANGE,
    REFERENCE,
    NothingToDrawError,
    heading,
    percent_ticks,
    plain_ticks,
    thinned,
)
from streameval.report.matrix import draw_matrix
from streameval.report.parts import Drawing
from streameval.report.summary import with_numbers
from streameval.results.estimate import WIDE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCORE_BINS = 40
_GAIN_GROUPS = 400
_MAX_MARKED_THRESHOLDS = 5


def roc(ax: Axes, result: BinaryResult) -> None:
    from matplotlib.colors import to_rgba

    if not (result.positives and result.negatives):
        raise NothingToDrawError("A ROC curve needs rows of both classes.")
    fpr, tpr, _ = result.roc_curve()
    kept = thinned(fpr, tpr)
    colour = _next_colour(ax)
    ax.plot(fpr[kept], tpr[kept], color=colour, label=with_numbers("AUC {auc}", result))
    if tie := largest_tie(result):
        label = f"{tie.share:.0%} of rows tie"
        ax.plot(tie.fpr, tie.recall, color=to_rgba(colour, 0.25), linewidth=7, solid_capstyle="butt", label=label)
    _shade(ax, roc_envelope(result.ranked_buckets))
    _reference(ax, [0, 1], [0, 1], "chance")
    _unit_square(ax, "ROC curve", "Negatives that raise a false alarm", "Positives caught (recall)")
    ax.legend(loc="lower right")


def precision_recall(ax: Axes, result: BinaryResult) -> None:
    if not result.positives:
        raise NothingToDrawError("A precision-recall curve needs positive rows.")
    precision, recall, _ = result.pr_curve()
    kept = thinned(recall, precision)
    label = with_numbers("Average precision {average_precision}", result)
    ax.plot(recall[kept], precision[kept], drawstyle="steps-post", color=_next_colour(ax), label=label)
    _shade(ax, precision_envelope(result.ranked_buckets))
    _reference(ax, [0, 1], [result.base_rate] * 2, "base rate")
    _unit_square(ax, "Precision and recall", "Positives caught (recall)", "Alarms that are right (precision)")
    ax.legend(loc="lower left" if result.average_precision > 0.5 else "upper right")


def calibration(ax: Axes, result: BinaryResult) -> None:
    curve = result.calibration_curve()
    if not len(curve.weight):
        raise NothingToDrawError("Calibration needs rows whose scores\nare probabilities or logits.")
    title = "Calibration"
    top = 1.0
    # The scores of a rare class share one bin of equal width, which would show nothing.
    if curve.weight.max() > 0.9 * curve.weight.sum():
        curve = result.calibration_curve(strategy="quantile")
        title = "Calibration, in bins of equal count"
        top = min(1.1 * max(curve.prob_pred.max(), curve.prob_true_bounds.max()), 1) or 1
    ax.plot(curve.prob_pred, curve.prob_true, marker="o", markersize=4, color=_next_colour(ax), label="model")
    _shade(ax, Envelope(curve.prob_pred, *curve.prob_true_bounds.T))
    _reference(ax, [0, 1], [0, 1], "perfect")
    _unit_square(ax, title, "Predicted chance", "Share that were positive", top)
    ax.legend(loc="best")


def scores(ax: Axes, result: BinaryResult) -> None:
    if not result.n:
        raise NothingToDrawError("There are no rows.")
    buckets = given_scores(result.ranked_buckets)
    low, high = score_range(buckets)
    edges = np.linspace(low, high, _SCORE_BINS + 1)
    for name, weights, colour, line in (
        ("negative", buckets.negatives, BLUE, "-"),
        ("positive", buckets.positives, ORANGE, (0, (4, 1))),
    ):
        if weights.any():
            share, least, most = score_shares(buckets, weights, edges)
            ax.stairs(share, edges, color=colour, linewidth=1.5, linestyle=line, label=name)
            if (most - least).max() > 0.02:
                ax.stairs(most, edges, baseline=least, fill=True, color=colour, alpha=0.2, label=f"{name}, bounds")
    marked = [threshold for threshold in chosen_thresholds(result) if low <= threshold <= high]
    for at, threshold in enumerate(marked if len(marked) <= _MAX_MARKED_THRESHOLDS else []):
        ax.axvline(threshold, **{**REFERENCE, "linestyle": ":"}, label=None if at else "threshold")
    if (tie := largest_tie(result)) and low <= tie.score <= high:
        ax.axvline(tie.score, color=GREY, alpha=0.25, linewidth=5, zorder=1, label=f"{tie.share:.0%} of rows tie")
    beyond = " (the end bars include all beyond them)" if buckets.low[0] < low or buckets.high[-1] > high else ""
    name = "Logit" if result.ranked_buckets.scale.logits else "Score"
    ax.set(title="Scores by class", xlabel=name + beyond, ylabel="Share of the class", ylim=(0, None))
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(plain_ticks())
    ax.yaxis.set_major_formatter(percent_ticks())
    ax.legend(loc="best")


def gains(ax: Axes, result: BinaryResult) -> None:
    if not result.positives:
        raise NothingToDrawError("A gains curve needs positive rows.")
    rows = [(g.share, g.cumulative_recall, *g.cumulative_recall_bounds) for g in result.gains_table(_GAIN_GROUPS)]
    share, recall, low, high = np.array([(0, 0, 0, 0), *rows]).T
    ax.plot(share, recall, color=_next_colour(ax), label="model")
    _shade(ax, Envelope(share, low, high))
    ax.plot([0, result.base_rate, 1], [0, 1, 1], color=GREY, linewidth=1, linestyle=":", label="perfect")
    _reference(ax, [0, 1], [0, 1], "chance")
    end = "highest" if result.ranked_buckets.scale.sign > 0 else "lowest"
    _unit_square(ax, "Cumulative gains", f"Share of rows, from the {end} score", "Positives caught")
    ax.legend(loc="lower right")


def confusion(ax: Axes, result: BinaryResult, threshold: float | None = None) -> None:
    if threshold is None and not result.confusion:
        raise InputError("no threshold was declared, so say which to plot, as in threshold=0.5")
    entry = result.confusion[0] if threshold is None else result.at(threshold)
    counts = np.array([[entry.tn, entry.fp], [entry.fn, entry.tp]], dtype=float)
    draw_matrix(ax, ["negative", "positive"], counts, counts.sum(axis=1))
    shown = formatting.threshold(shortened(result.ranked_buckets, entry.threshold))
    nearest = "" if entry.exact else "The counts are those of the nearest bucket edge."
    heading(ax, f"Confusion at a score {relation(result)} {shown}", nearest)


def _shade(ax: Axes, envelope: Envelope) -> None:
    if (envelope.high - envelope.low).mean() > WIDE:
        ax.fill_between(*envelope, linewidth=0, **BOUNDS)


def _unit_square(ax: Axes, title: str, x: str, y: str, top: float = 1) -> None:
    limits = -0.02 * top, 1.02 * top
    ax.set(title=title, xlabel=x, ylabel=y, xlim=limits, ylim=limits)
    ax.xaxis.set_major_formatter(percent_ticks())
    ax.yaxis.set_major_formatter(percent_ticks())


def _next_colour(ax: Axes) -> str:
    """Models that are drawn on the same axes get colours of their own."""
    return COLOURS[sum(line.get_color() in COLOURS for line in ax.lines) % len(COLOURS)]


def _reference(ax: Axes, x: list[float], y: list[float], label: str) -> None:
    ax.plot(x, y, **REFERENCE, label=None if label in ax.get_legend_handles_labels()[1] else label)


PLOTS: dict[str, Drawing] = {
    "roc": roc,
    "precision_recall": precision_recall,
    "calibration": calibration,
    "scores": scores,
    "gains": gains,
    "confusion": confusion,
}
