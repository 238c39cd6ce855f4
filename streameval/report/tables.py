"""What is shown of each kind of result, as tables of text that a terminal or a page can lay out."""

import math
from collections.abc import Iterator
from functools import singledispatch
from typing import Any

from streameval.core.result import Result
from streameval.grouping.sliced import SlicedBinaryResult, SlicedResult
from streameval.grouping.windowed_result import WindowedResult
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.comparison import BinaryComparison, Difference, RegressionComparison
from streameval.metrics.multiclass_result import ClassMetrics, MulticlassResult
from streameval.metrics.regression import RegressionResult
from streameval.report import binary
from streameval.report.formatting import (
    Table,
    amount,
    bounded,
    figures,
    level,
    percent,
    rate,
    row_counts,
    span,
    with_interval,
)
from streameval.report.slices import View, slice_table
from streameval.report.windows import counts_table, window_table

_MAX_MATRIX_CLASSES = 12


@singledispatch
def tables(result: Result, view: View) -> Iterator[Table]:
    """The first one holds the headline figures."""
    raise NotImplementedError(type(result))


@tables.register
def _binary(result: BinaryResult, view: View) -> Iterator[Table]:
    return binary.tables(result)


@tables.register
def _regression(result: RegressionResult, view: View) -> Iterator[Table]:
    left_out = f"; leaves out {result.zero_actuals:,} with an actual of 0" if result.zero_actuals else ""
    yield figures(
        ("MAPE", percent(result.mape), f"accuracy {percent(result.mape_accuracy)}{left_out}"),
        ("WAPE", percent(result.wape)),
        ("sMAPE", percent(result.smape)),
        ("R²", rate(result.r2)),
        ("Adjusted R²", rate(result.adjusted_r2), f"predictors: {result.predictors:,}"),
        ("Explained variance", rate(result.explained_variance)),
        ("Correlation", rate(result.correlation)),
        ("RMSE", amount(result.rmse), f"MSE {amount(result.mse)}"),
        with_interval(("MAE", amount(result.mae), ""), result.mae_ci, result.confidence),
        *(
            (
                f"Error quantile {entry.q:g}",
                amount(entry.value),
                "exact" if entry.exact else f"certainly {span(entry.bounds)}",
            )
            for entry in result.quantiles
        ),
        ("Max error", amount(result.max_error)),
        ("Bias", amount(result.bias), f"{percent(result.bias_percent)} of the actuals; prediction minus actual"),
        row_counts(result.n, result.skipped),
    )


@tables.register
def _multiclass(result: MulticlassResult, view: View) -> Iterator[Table]:
    has_scores = not math.isnan(result.log_loss)
    from_scores = [
        bounded("Macro AUC", result.macro.auc, result.macro.auc_bounds),
        ("Log loss", rate(result.log_loss)),
        ("Brier score", rate(result.brier)),
        *((f"Top-{k} accuracy", rate(result.top_k_accuracy[k])) for k in (2, 5) if k < len(result.top_k_accuracy)),
    ]
    yield figures(
        with_interval(("Accuracy", rate(result.accuracy), ""), result.accuracy_ci, result.confidence),
        ("Balanced accuracy", rate(result.balanced_accuracy)),
        ("Macro F1", rate(result.macro.f1)),
        ("MCC", rate(result.mcc)),
        ("Kappa", rate(result.kappa)),
        *(from_scores if has_scores else []),
        row_counts(result.n, result.skipped),
    )
    labels = [str(entry.label) for entry in result.classes]
    if 0 < len(labels) <= _MAX_MATRIX_CLASSES:
        counts = [[label, *map(amount, row)] for label, row in zip(labels, result.confusion, strict=True)]
        yield Table(counts, ["actual \\ predicted", *labels])

    def cells(entry: ClassMetrics) -> list[str]:
        ranked = [(entry.auc, entry.auc_bounds), (entry.average_precision, entry.average_precision_bounds)]
        return [
            *map(rate, (entry.precision, entry.recall, entry.f1)),
            *(bounded("", *x)[1] for x in ranked if has_scores),
        ]

    shown, footer = list(result.classes), ""
    if len(shown) > view.top:
        shown = sorted(shown, key=lambda entry: math.inf if math.isnan(entry.f1) else entry.f1)[: view.top]
        footer = f"These are the {len(shown):,} of {len(labels):,} classes with the lowest f1; --json gives them all."
    rows = [[str(entry.label), amount(entry.support), *cells(entry)] for entry in shown]
    averages = [["(macro)", "", *cells(result.macro)], ["(weighted)", "", *cells(result.weighted)]]
    header = ["class", "support", "precision", "recall", "f1", *(["auc", "average_precision"] if has_scores else [])]
    yield Table(rows + averages, header, footer=footer)


@tables.register(SlicedResult)
def _sliced(result: SlicedResult[Any], view: View) -> Iterator[Table]:
    first, *rest = tables(result.overall, view)
    if isinstance(result, SlicedBinaryResult):
        name, value, _ = bounded("Group AUC", result.group_auc, result.group_auc_bounds)
        first = figures(first.rows[0], (name, value, "the slices' mean, weighted by rows"), *first.rows[1:])
    yield from (first, *rest)
    if result.slices:
        yield slice_table(result, view)


@tables.register(WindowedResult)
def _windowed(result: WindowedResult[Any], view: View) -> Iterator[Table]:
    yield from tables(result.overall, view)
    if result.windows:
        yield window_table(result.windows, view)
    if hasattr(result, "counts"):
        yield counts_table(result.counts.to_dict())


@tables.register
def _comparison(result: BinaryComparison | RegressionComparison, view: View) -> Iterator[Table]:
    def row(name: str, entry: Difference) -> list[str]:
        style = rate if isinstance(result, BinaryComparison) else amount
        low, high = entry.ci
        better = "candidate" if (low > 0) == (name == "auc") else "baseline"
        verdict = "n/a" if math.isnan(low) else "unclear" if low <= 0 <= high else better
        values = map(style, (entry.baseline, entry.candidate, entry.difference))
        return [name, *values, span(entry.ci), rate(entry.z, 2), rate(entry.p_value), verdict]

    rows = [row(name, entry) for name, entry in vars(result).items() if isinstance(entry, Difference)]
    header = ["metric", "baseline", "candidate", "difference", level(result.confidence), "z", "p_value", "better"]
    yield Table(rows, header, footer=f"{result.n:,} rows that both models scored; {result.skipped:,} skipped.")
