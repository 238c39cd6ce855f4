"""What is shown of each kind of result, as tables of text that a terminal or a page can lay out."""

from collections.abc import Iterator, Sequence
from functools import singledispatch
from typing import NamedTuple

from streameval.core.result import Interval, Result
from streameval.metrics.binary_notes import WIDE
from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.confusion import Confusion
from streameval.metrics.regression import RegressionResult
from streameval.report.formatting import amount, percent, rate, span, threshold

_MAX_MATRICES = 3


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    title: str = ""
    # A < for each leading column of words; the columns after them hold numbers.
    align: str = "<"


def figures(rows: Sequence[Sequence[str]]) -> Table:
    """Rows of a name, a value and a remark."""
    return Table([(*row, "")[:3] for row in rows], align="<<<")


@singledispatch
def tables(result: Result) -> Iterator[Table]:
    """The first one holds the headline figures."""
    raise NotImplementedError(type(result))


def row_counts(n: int, skipped: int) -> tuple[str, str, str]:
    return "Rows", amount(n), f"{skipped:,} skipped"


def bounded(name: str, value: float, bounds: Interval, exact: bool) -> tuple[str, str, str]:
    if exact or value != value:
        return name, rate(value), "exact" if value == value else ""
    if bounds[1] - bounds[0] > WIDE:
        return name, span(bounds), f"certain bounds; the estimate is {rate(value)}"
    return name, rate(value), f"certainly {span(bounds, 6)}"


@tables.register
def _binary(result: BinaryResult) -> Iterator[Table]:
    yield figures(
        [
            bounded("AUC", result.auc, result.auc_bounds, result.exact),
            bounded("Average precision", result.average_precision, result.average_precision_bounds, result.exact),
            bounded("KS", result.ks, result.ks_bounds, result.exact),
            ("Gini", rate(result.gini)),
            ("Log loss", rate(result.log_loss)),
            ("Brier score", rate(result.brier)),
            ("Mean prediction", rate(result.mean_prediction)),
            (
                "Base rate",
                rate(result.base_rate),
                f"{amount(result.positives)} positive, {amount(result.negatives)} negative",
            ),
            row_counts(result.n, result.skipped),
        ]
    )
    if len(result.confusion) <= _MAX_MATRICES:
        yield from (matrix(entry, result._scores.inclusive) for entry in result.confusion)
    if result.confusion:
        yield rates(result.confusion, with_counts=len(result.confusion) > _MAX_MATRICES)


def matrix(entry: Confusion, inclusive: bool) -> Table:
    return Table(
        [
            ("actual negative", amount(entry.tn), amount(entry.fp)),
            ("actual positive", amount(entry.fn), amount(entry.tp)),
        ],
        (
            f"score {'>=' if inclusive else '>'} {threshold(entry.threshold)}",
            "predicted negative",
            "predicted positive",
        ),
    )


def rates(entries: Sequence[Confusion], with_counts: bool) -> Table:
    counts = ("tp", "fp", "fn", "tn") if with_counts else ()
    shares = ("accuracy", "recall", "precision", "specificity", "f1", "mcc", "neg_rate")
    rows = [
        (
            threshold(entry.threshold),
            *(amount(getattr(entry, name)) for name in counts),
            *(rate(getattr(entry, name)) for name in shares),
        )
        for entry in entries
    ]
    return Table(rows, ("threshold", *counts, *shares))


@tables.register
def _regression(result: RegressionResult) -> Iterator[Table]:
    left_out = f"; leaves out {result.zero_actuals:,} with an actual of 0" if result.zero_actuals else ""
    yield figures(
        [
            ("MAPE", percent(result.mape), f"accuracy {percent(result.mape_accuracy)}{left_out}"),
            ("WAPE", percent(result.wape)),
            ("sMAPE", percent(result.smape)),
            ("R²", rate(result.r2)),
            ("Adjusted R²", rate(result.adjusted_r2), f"predictors: {result.predictors:,}"),
            ("Explained variance", rate(result.explained_variance)),
            ("Correlation", rate(result.correlation)),
            ("RMSE", amount(result.rmse), f"MSE {amount(result.mse)}"),
            ("MAE", amount(result.mae)),
            ("Max error", amount(result.max_error)),
            ("Bias", amount(result.bias), f"{percent(result.bias_percent)} of the actuals; prediction minus actual"),
            row_counts(result.n, result.skipped),
        ]
    )
