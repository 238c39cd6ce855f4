"""Which of a two-class model's two output columns is the score."""

from collections.abc import Set
from typing import Any

from streameval.inputs.arrays import Array, column
from streameval.inputs.columns import numbers
from streameval.inputs.errors import quoted
from streameval.inputs.labels import Label, in_order, label_column


def two_columns_hint(matrix: Array, actual: Any, positive: Label, ignored: Set[Label], logits: bool, sign: int) -> str:
    """Libraries order the columns by sorted label, and two logits count only by their difference."""
    values = numbers(matrix, "prediction")
    are_logits = logits or bool(((values < 0) | (values > 1)).any())
    setting = ", with logits=True" if are_logits and not logits else ""

    def score(at: int) -> str:
        """The column, or difference, that rises with the class in column `at` unless low scores are positive."""
        at = at if sign > 0 else 1 - at
        return f"[:, {at}] - [:, {1 - at}]" if are_logits else f"[:, {at}]"

    columns = "a logit" if are_logits else "a probability"
    labels = label_column(column(actual, "actual"), "actual").among(None).values
    others = {label for label in labels if label is not None} - {positive} - ignored
    if positive == 1 and not others:
        others = {0}
    if len(others) == 1:
        at = in_order([positive, *others]).index(positive)
        return f"if the columns are {columns} for each label in sorted order, pass {score(at)}{setting}"
    return f"of {columns} for each label, pass {score(0)} if {quoted(positive)} is first, or else {score(1)}{setting}"
