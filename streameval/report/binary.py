"""The tables of a binary result."""

from collections.abc import Iterator, Mapping, Sequence

from streameval.metrics.binary_result import BinaryResult
from streameval.metrics.confusion import Confusion
from streameval.report.formatting import (
    Table,
    amount,
    bounded,
    figures,
    rate,
    row_counts,
    threshold,
    with_interval,
)

_MAX_MATRICES = 3
_COUNTS = ("tp", "fp", "fn", "tn")
_RATES = ("accuracy", "recall", "precision", "specificity", "f1", "mcc", "neg_rate")


def tables(result: BinaryResult) -> Iterator[Table]:
    classes = f"{amount(result.positives)} positive, {amount(result.negatives)} negative"
    yield figures(
        with_interval(bounded("AUC", result.auc, result.auc_bounds), result.auc_ci, result.confidence),
        bounded("Average precision", result.average_precision, result.average_precision_bounds),
        bounded("KS", result.ks, result.ks_bounds),
        bounded("Gini", result.gini, result.gini_bounds),
        ("Log loss", rate(result.log_loss)),
        ("Brier score", rate(result.brier)),
        bounded("Calibration error", result.ece, result.ece_bounds),
        ("Mean prediction", rate(result.mean_prediction)),
        ("Base rate", rate(result.base_rate), classes),
        row_counts(result.n, result.skipped),
    )
    few = len(result.confusion) <= _MAX_MATRICES
    yield from (_matrix(entry, comparison(result)) for entry in result.confusion if few)
    if result.confusion:
        counts = () if few else _COUNTS
        yield Table([_rates(entry, counts) for entry in result.confusion], ("threshold", *counts, *_RATES))


def comparison(result: BinaryResult) -> str:
    """How a score that is predicted positive compares with the threshold."""
    return (">" if result._scores.sign > 0 else "<") + "=" * result._scores.inclusive


def goals(result: BinaryResult, found: Mapping[str, Confusion | None]) -> Table:
    unmet = ["none", *[""] * len(_RATES)]
    rows = [[goal, *(unmet if entry is None else _rates(entry, ()))] for goal, entry in found.items()]
    return Table(rows, ("goal", f"score {comparison(result)}", *_RATES), align="<<")


def gains(result: BinaryResult) -> Table:
    rows = [
        (
            f"{group.share:.0%}",
            amount(group.threshold),
            amount(round(group.positives, 1)),
            rate(group.lift, 2),
            rate(group.cumulative_lift, 2),
            bounded("", group.cumulative_recall, group.cumulative_recall_bounds)[1],
        )
        for group in result.gains_table()
    ]
    return Table(rows, ("top", "last score", "positives", "lift", "cumulative lift", "cumulative recall"))


def _matrix(entry: Confusion, operator: str) -> Table:
    return Table(
        [
            ("actual negative", amount(entry.tn), amount(entry.fp)),
            ("actual positive", amount(entry.fn), amount(entry.tp)),
        ],
        (f"score {operator} {threshold(entry.threshold)}", "predicted negative", "predicted positive"),
    )


def _rates(entry: Confusion, counts: Sequence[str]) -> list[str]:
    numbers = [amount(getattr(entry, name)) for name in counts] + [rate(getattr(entry, name)) for name in _RATES]
    return [threshold(entry.threshold), *numbers]
