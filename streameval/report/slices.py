"""The table of slices: the weakest first, with their sizes and intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from streameval.grouping.sliced import SlicedResult
from streameval.metrics.binary_notes import WIDE
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.multiclass_result import MulticlassResult
from streameval.report.formatting import Table, amount, level, percent, rate, span
from streameval.rules import Measure

_MAX_KEY_WIDTH = 40
# For these the weakest slice has the largest magnitude. So do counts of rows come largest first.
_LARGEST_FIRST = {
    *("n", "skipped", "positives", "negatives", "support", "zero_actuals", "log_loss", "brier", "ece"),
    *("fp", "fn", "fpr", "error_rate", "mape", "wape", "smape", "mse", "rmse", "mae", "max_error", "quantile"),
    *("bias", "bias_percent"),
}


class View(NamedTuple):
    """Which slices or windows are printed."""

    sort_by: Measure | None = None
    min_rows: int = 0
    top: int = 20
    key_width: int = _MAX_KEY_WIDTH


class Column(NamedTuple):
    name: str
    cell: Callable[[Any], str]


def headline(result: object) -> str:
    if isinstance(result, BinaryResult):
        return "auc"
    return "macro.f1" if isinstance(result, MulticlassResult) else "wape"


def summary_columns(result: Any) -> list[Column]:
    """What one line says of a result of this kind."""

    def column(name: str, style: Callable[[float], str] = rate) -> Column:
        return Column(name, lambda part: style(Measure(name, None).read(part).value))

    def interval(name: str) -> Column:
        return Column(level(result.confidence), lambda part: span(getattr(part, f"{name}_ci")))

    if isinstance(result, BinaryResult):
        columns = [
            Column("auc", _auc),
            interval("auc"),
            column("average_precision"),
            column("log_loss"),
            column("base_rate"),
        ]
    elif isinstance(result, MulticlassResult):
        columns = [
            column("macro.f1"),
            column("accuracy"),
            interval("accuracy"),
            column("macro.auc"),
            column("log_loss"),
        ]
    else:
        columns = [
            column("wape", percent),
            column("mae", amount),
            interval("mae"),
            column("bias", amount),
            column("r2"),
        ]
    return [column("n", amount), *columns]


def _auc(result: BinaryResult) -> str:
    return span(result.auc_bounds, 3) if result.auc_bounds[1] - result.auc_bounds[0] > WIDE else rate(result.auc)


def key_cells(key: Mapping[str, str], width: int = _MAX_KEY_WIDTH) -> list[str]:
    return [text[: width - 3] + "..." if len(text) > width else text or "(empty)" for text in key.values()]


def weakest(result: SlicedResult[Any], view: View) -> Sequence[Any]:
    """The slices of at least `min_rows`; those whose value is undefined come last."""
    measure = view.sort_by or Measure(headline(result.overall), None)
    stem = measure.name.rpartition(".")[2].partition("_ci_")[0].partition("_bounds_")[0]

    def weakness(part: Any) -> float:
        value = measure.read(part.result).value
        return math.inf if math.isnan(value) else -abs(value) if stem in _LARGEST_FIRST else value

    return sorted((part for part in result.slices if part.result.n >= view.min_rows), key=weakness)


def slice_table(result: SlicedResult[Any], view: View) -> Table:
    measure, columns = view.sort_by or Measure(headline(result.overall), None), summary_columns(result.overall)
    if str(measure) not in [column.name for column in columns]:
        columns.insert(1, Column(str(measure), lambda part: amount(measure.read(part).value)))
    shown, names = weakest(result, view)[: view.top], list(result.slices[0].key)
    rows = [[*key_cells(part.key, view.key_width), *(column.cell(part.result) for column in columns)] for part in shown]
    left_out = len(result.slices) - len(shown)
    footer = f"{left_out:,} of {len(result.slices):,} slices are left out; --output or to_table() gives them all."
    header = [*names, *(column.name for column in columns)]
    return Table(rows, header, f"Slices, weakest first by {measure}", "<" * len(names), footer if left_out else "")
