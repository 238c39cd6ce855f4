"""What is shown of a multilabel result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from streameval.inputs.errors import quoted
from streameval.inputs.labels import Label
from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.confusion import Confusion
from streameval.metrics.multilabel.result import LabelAverages, MultilabelResult
from streameval.report.drawing import BLUE, ORANGE, NothingToDrawError, legend_below, name_rows, short_names
from streameval.report.figures import opening
from streameval.report.formatting import Table, amount, bounded, rate
from streameval.report.parts import KindReport, View
from streameval.report.summary import filled, how_good

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_DRAWN_LABELS = 16
# The table's last columns, which are counted at the threshold.
_RATES = 3


def _tables(result: MultilabelResult, view: View) -> Iterator[Table]:
    yield opening(result)
    count = len(result.labels)
    shown = result.labels if count <= view.top else _lowest_auc(result, view.top)
    rows = [
        [str(label), amount(entry.n), amount(entry.positives), *_cells(entry, entry.confusion[0])]
        for label, entry in shown.items()
    ]
    averages = {"(macro)": result.macro, "(micro)": result.micro, "(weighted)": result.weighted}
    rows += [[name, "", "", *_cells(entry, entry)] for name, entry in averages.items()]
    header = ["label", "rows", "positives", "auc", "average_precision", "precision", "recall", "f1"]
    footer = f"These are the {view.top:,} of {count:,} labels with the lowest auc; --json gives them all."
    if result.lacks_threshold:
        rows, header = [row[:-_RATES] for row in rows], header[:-_RATES]
    yield Table(rows, header, footer=footer if count > view.top else "")


def _sentences(result: MultilabelResult) -> list[str]:
    sentences = [how_good(result)]
    for label, entry in _lowest_auc(result, 1).items():
        if len(result.labels) > 1 and not math.isnan(entry.auc):
            sentences.append(f"The weakest label is {quoted(label)}, with an AUC of {filled('{auc}{auc:ci}', entry)}.")
    return sentences


def _cells(ranking: BinaryResult | LabelAverages, rates: Confusion | LabelAverages) -> list[str]:
    auc, _ = bounded(ranking.auc, ranking.auc_bounds)
    average_precision, _ = bounded(ranking.average_precision, ranking.average_precision_bounds)
    return [auc, average_precision, rate(rates.precision), rate(rates.recall), rate(rates.f1)]


def _lowest_auc(result: MultilabelResult, count: int) -> dict[Label, BinaryResult]:
    ranked = sorted(result.labels.items(), key=lambda item: math.inf if math.isnan(item[1].auc) else item[1].auc)
    return dict(ranked[:count])


def _label_rates(ax: Axes, result: MultilabelResult) -> None:
    if not result.n:
        raise NothingToDrawError("There are no rows.")
    shown = _lowest_auc(result, _MAX_DRAWN_LABELS)
    rows = range(len(shown))
    ax.plot([entry.auc for entry in shown.values()], rows, "o", color=BLUE, label="AUC")
    precisions = [entry.average_precision for entry in shown.values()]
    ax.plot(precisions, rows, "D", color=ORANGE, markerfacecolor="none", markersize=7, label="average precision")
    name_rows(ax, short_names(list(map(str, shown))))
    which = "Labels" if len(shown) == len(result.labels) else f"{len(shown)} of {len(result.labels):,} labels"
    ax.set(title=f"{which}, lowest AUC first", xlabel="Value", xlim=(-0.03, 1.03))
    legend_below(ax)


REPORT = KindReport(_tables, {"labels": _label_rates}, sentences=_sentences)
