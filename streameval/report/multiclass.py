"""What is shown of a multiclass result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from streameval.inputs.arrays import Floats, Integers
from streameval.inputs.errors import quoted
from streameval.metrics.multiclass.result import ClassMetrics, ClassResult, MulticlassResult
from streameval.report.drawing import (
    BESIDE_NAMES,
    BLUE,
    ORANGE,
    NothingToDrawError,
    OnPage,
    as_text,
    heading,
    legend_below,
    name_rows,
    percent_ticks,
)
from streameval.report.figures import opening
from streameval.report.formatting import Heading, TableColumn, TextTable, amount, percent, share, table_of
from streameval.report.headlines import bounded_column, metric_column
from streameval.report.matrix import draw_matrix
from streameval.report.names import short_names
from streameval.report.parts import KindReport, View
from streameval.report.summary import how_good
from streameval.results.intervals import wilson
from streameval.results.text import Text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PRINTED_MATRIX_CLASSES = 12
_MAX_DRAWN_CLASSES = 16


def _tables(result: MulticlassResult, view: View) -> Iterator[TextTable]:
    has_scores = not math.isnan(result.log_loss)
    # With scores, an undefined AUC is news, and so is shown.
    yield opening(result, {"macro.auc": result.about.metric("macro.auc").but(is_optional=not has_scores)})
    labels = [str(entry.label) for entry in result.classes]
    if 0 < len(labels) <= _MAX_PRINTED_MATRIX_CLASSES:
        counts = [[label, *map(amount, row)] for label, row in zip(labels, result.confusion, strict=True)]
        header = ["actual \\ predicted", *(Heading(label, label) for label in labels)]
        yield TextTable(counts, header, caption="Confusion matrix", noun="class", is_matrix=True)
    elif result.most_confused:
        yield _confused_table(result)
    yield _class_table(result, view.top, has_scores and "macro.auc" in result.about.figures)


def _sentences(result: MulticlassResult) -> list[str]:
    return [how_good(result), *_mistakes(result)]


def _mistakes(result: MulticlassResult) -> Iterator[str]:
    """The most common one, and one that befalls a larger share of a rarer class."""
    if not result.most_confused:
        return
    pair = result.most_confused[0]
    yield (
        f"Its most common mistake is to take {quoted(pair.actual)} for {quoted(pair.predicted)}, "
        f"as it does for {percent(100 * pair.share)} of that class."
    )
    if not (counts := _matrix(result)).size:
        return
    actual, predicted = _worst_pairs(counts)[0]
    worst = counts[actual, predicted] / counts[actual].sum()
    if worst > pair.share and result.classes[actual].label != pair.actual:
        taken = f"{quoted(result.classes[actual].label)} for {quoted(result.classes[predicted].label)}"
        yield f"It takes {taken} more readily still: for {percent(100 * worst)} of that class."


def _matrix(result: MulticlassResult) -> Floats:
    """Empty if there are too many classes."""
    return np.array(result.confusion, dtype=float).reshape(len(result.confusion), len(result.confusion))


def _worst_pairs(counts: Floats) -> Integers:
    """Each mistake's actual and predicted class, by its share of the actual class, so that a rare class counts too.

    The share is the low end of its interval, or else a class of one row could come first.
    """
    pairs = np.argwhere((counts > 0) & ~np.eye(len(counts), dtype=np.bool_))
    totals = counts.sum(axis=1)[pairs[:, 0]]
    shares, _ = wilson(counts[*pairs.T] / totals, totals.clip(1), np.full(len(pairs), 2.0))
    return pairs[np.argsort(-shares, kind="stable")]


def _confused_table(result: MulticlassResult) -> TextTable:
    rows = [[str(it.actual), str(it.predicted), amount(it.count), share(it.share)] for it in result.most_confused]
    header = "actual", "most often taken for", "rows", Heading("share of actual", "Share of the actual class")
    return TextTable(rows, header, align="<<", caption="Most confused pairs", noun="pair")


def _class_table(result: MulticlassResult, top: int, has_auc: bool) -> TextTable:
    about, count = result.about, len(result.classes)
    shown = result.classes if count <= top else _lowest_f1(result, top)
    entries: list[ClassMetrics] = [*shown, result.macro, result.weighted]
    columns = [
        TableColumn("class", [*(str(entry.label) for entry in shown), "(macro)", "(weighted)"]),
        metric_column(about, "support", [*(entry.support for entry in shown), None, None]),
        *(metric_column(about, name, map(attrgetter(name), entries)) for name in ("precision", "recall", "f1", "iou")),
    ]
    if has_auc:
        columns += (bounded_column(about, name, entries) for name in ("auc", "average_precision"))
    words = "These are the {:,} of {:,} classes with the lowest `f1`; --json gives them all."
    footer = Text(words, top, count) if count > top else ""
    return table_of(*columns)._replace(footer=footer, noun="class", averages=len(entries) - len(shown))


def _lowest_f1(result: MulticlassResult, count: int) -> list[ClassResult]:
    return sorted(result.classes, key=lambda entry: math.inf if math.isnan(entry.f1) else entry.f1)[:count]


def _confusion(ax: Axes, result: MulticlassResult) -> OnPage:
    size, counts = len(result.classes), _matrix(result)
    if len(counts) < size:
        raise NothingToDrawError("There are too many classes for a confusion matrix.")
    worst_first = np.append(_worst_pairs(counts), np.arange(size))
    shown = np.sort(worst_first[np.sort(np.unique(worst_first, return_index=True)[1])[:_MAX_DRAWN_CLASSES]])
    names = short_names([str(result.classes[at].label) for at in shown], 14)
    draw_matrix(ax, names, counts[np.ix_(shown, shown)], counts.sum(axis=1)[shown])
    which = f"The {len(shown)} of {size:,} classes with the worst mix-ups, as a share of the actual class."
    heading(ax, "Confusion matrix", which if len(shown) < size else "", width=BESIDE_NAMES)
    return OnPage(height=max(3.8, 2.4 + 0.17 * len(shown)))


def _pairs(ax: Axes, result: MulticlassResult) -> OnPage:
    """Each bar lies under its names, which so have the whole width."""
    pairs = result.most_confused
    if not pairs:
        raise NothingToDrawError("No row is predicted wrong." if result.n else "There are no rows.")
    labels = list(dict.fromkeys(label for pair in pairs for label in (pair.actual, pair.predicted)))
    names = dict(zip(labels, short_names(list(map(str, labels)), 24), strict=True))
    bars = ax.barh(range(len(pairs)), [pair.count for pair in pairs], 0.36, color=ORANGE, alpha=0.75)
    ax.bar_label(bars, [f"{amount(pair.count)} ({100 * pair.share:.1f}%)" for pair in pairs], padding=4, fontsize=9)
    for row, pair in enumerate(pairs):
        text = f"{names[pair.actual]} → {names[pair.predicted]}"
        ax.text(0, row - 0.22, text, va="bottom", fontsize=9, **as_text([text]))
    key = "The actual class → what it was taken for, with the rows and their share of the actual class."
    heading(ax, "Most confused pairs", key)
    ax.set(xlim=(0, 1.5 * pairs[0].count), ylim=(len(pairs) - 0.6, -0.75))
    ax.set_axis_off()
    return OnPage(height=0.8 + 0.36 * len(pairs))


def _class_rates(ax: Axes, result: MulticlassResult) -> None:
    if not result.n:
        raise NothingToDrawError("There are no rows.")
    shown = _lowest_f1(result, _MAX_DRAWN_CLASSES)
    rows = range(len(shown))
    precision = [entry.precision for entry in shown]
    recall = [entry.recall for entry in shown]
    ax.hlines(rows, precision, recall, color="#bbbbbb")
    ax.plot(precision, rows, "o", color=BLUE, label="right when predicted (precision)")
    ax.plot(recall, rows, "D", color=ORANGE, markerfacecolor="none", markersize=7, label="found (recall)")
    name_rows(ax, short_names([str(entry.label) for entry in shown]))
    ax.xaxis.set_major_formatter(percent_ticks())
    ax.locator_params(axis="x", nbins=4)
    which = "Classes" if len(shown) == len(result.classes) else f"{len(shown)} of {len(result.classes):,} classes"
    ax.set(title=f"{which}, lowest F1 first", xlim=(-0.03, 1.03))
    legend_below(ax, inches=0.3, columns=1)


REPORT = KindReport(_tables, {"pairs": _pairs, "confusion": _confusion, "classes": _class_rates}, sentences=_sentences)
