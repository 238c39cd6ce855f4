"""What is shown of a multilabel result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from streameval.inputs.errors import quoted
from streameval.inputs.labels import Label
from streameval.metrics.binary.result import BinaryResult
from streameval.metrics.multilabel.result import MultilabelResult
from streameval.report.drawing import BLUE, ORANGE, NothingToDrawError, legend_below, name_rows
from streameval.report.figures import opening
from streameval.report.formatting import TableColumn, TextTable, amount, table_of
from streameval.report.headlines import bounded_column, metric_column
from streameval.report.names import short_names
from streameval.report.parts import KindReport, View
from streameval.report.summary import how_good, with_numbers
from streameval.results.text import Text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_DRAWN_LABELS = 16


def _tables(result: MultilabelResult, view: View) -> Iterator[TextTable]:
    yield opening(result)
    about, count = result.about, len(result.labels)
    shown = result.labels if count <= view.top else _lowest_auc(result, view.top)
    averages = {"(macro)": result.macro, "(micro)": result.micro, "(weighted)": result.weighted}
    columns = [
        TableColumn("label", [*map(str, shown), *averages]),
        TableColumn("rows", [*(amount(entry.n) for entry in shown.values()), "", "", ""]),
        metric_column(about, "positives", [*(entry.positives for entry in shown.values()), None, None, None]),
        *(bounded_column(about, name, [*shown.values(), *averages.values()]) for name in ("auc", "average_precision")),
    ]
    if not result.lacks_threshold:
        entries = [*(entry.confusion[0] for entry in shown.values()), *averages.values()]
        columns += (
            metric_column(about, name, map(attrgetter(name), entries)) for name in ("precision", "recall", "f1")
        )
    words = "These are the {:,} of {:,} labels with the lowest `auc`; --json gives them all."
    footer = Text(words, view.top, count) if count > view.top else ""
    yield table_of(*columns)._replace(footer=footer, noun="label", averages=len(averages))


def _sentences(result: MultilabelResult) -> list[str]:
    [(label, entry)] = _lowest_auc(result, 1).items()
    if len(result.labels) == 1 or math.isnan(entry.auc):
        return [how_good(result)]
    auc = with_numbers("{auc}{auc:ci}", entry)
    return [how_good(result), f"The weakest label is {quoted(label)}, with an AUC of {auc}."]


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
