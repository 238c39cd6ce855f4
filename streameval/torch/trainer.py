"""An accumulator as the `compute_metrics` of Hugging Face's Trainer, which is never imported here.

The Trainer gathers each batch from all ranks before it calls this, so every rank sees every row and none is merged.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streameval.core.accumulator import Accumulator, cells_of, layers_of
from streameval.core.arrays import Array
from streameval.core.errors import ArgumentsError, InputError
from streameval.core.kind import Form, Kind
from streameval.torch.names import all_numbers, checked_names, numbers_named, own_accumulator
from streameval.torch.shapes import PADDING, as_array, as_rows, takes_groups, with_padded_items


def for_trainer(accumulator: Accumulator[Any], names: str | Iterable[str] | None = None) -> "ComputeMetrics":
    """A `compute_metrics` for ``transformers.Trainer``. With ``batch_eval_metrics=True`` no logits pile up.

    Args:
        accumulator: An empty one, which stays as it is. A model gives logits, so most need ``logits=True``.
        names: The numbers to report, as a rule names them. None reports every number that is defined.
    """
    return ComputeMetrics(accumulator, names)


class ComputeMetrics:
    """Adds up the batches of one evaluation at a time. `result` is the whole result of the last that finished."""

    def __init__(self, accumulator: Accumulator[Any], names: str | Iterable[str] | None) -> None:
        self._accumulator = own_accumulator(accumulator)
        self._kind = cells_of(self._accumulator).kind
        # Groups need no keys, since each sample is one.
        needed = [given for given in self._kind.inputs.values() if given.form is not Form.GROUP]
        if len(layers_of(self._accumulator)) > 1 or len(needed) != 2:
            raise ArgumentsError(f"the Trainer gives predictions and labels, but {accumulator!r} takes other columns")
        self._names = None if names is None else checked_names(names, self._accumulator)
        self.result: Any = None

    def __call__(self, batch: Any, compute_result: bool = True) -> dict[str, float]:
        """`batch` is an ``EvalPrediction``. Without `batch_eval_metrics`, one call holds the whole evaluation."""
        try:
            self._accumulator.update(**_rows(self._kind, batch.predictions, batch.label_ids))
        except BaseException:
            # This ends the evaluation, and its earlier batches must not count in the next.
            self._accumulator.reset()
            raise
        if not compute_result:
            return {}
        finished, self._accumulator = self._accumulator, self._accumulator.empty()
        self.result = finished.compute()
        return all_numbers(self.result) if self._names is None else numbers_named(self._names, self.result)


def _rows(kind: Kind[Any], outputs: Any, label_ids: Any) -> dict[str, Array]:
    if isinstance(label_ids, tuple | list):
        raise InputError(
            f"the labels are {len(label_ids)} arrays, but one is needed; "
            "name one in label_names, and leave eval_do_concat_batches on"
        )
    # Of a model's several outputs, the logits are the first.
    logits = as_array(outputs[0] if isinstance(outputs, tuple | list) else outputs, "prediction")
    labels = as_array(label_ids, "actual")
    if logits.shape == (*labels.shape, 2) and _takes_logit_of_class_one(kind):
        # The softmax of two logits is the sigmoid of their difference.
        logits = np.subtract(logits[..., 1], logits[..., 0], dtype=np.float64)

    first, second, *_ = kind.inputs
    rows = as_rows(kind, {first: logits, second: labels}, matrix_axis=-1)
    # Only sequences are padded, so a sample's one number may really be -100.
    if kind.inputs[second].form is Form.NUMBER and labels.shape[1:] in ((), (1,)):
        return rows
    return with_padded_items(kind, rows) if takes_groups(kind) else _without_padding(rows, second)


def _takes_logit_of_class_one(kind: Kind[Any]) -> bool:
    takes_one_number = all(given.matrix_columns is None for given in kind.inputs.values())
    return takes_one_number and bool(kind.settings.get("logits")) and kind.two_classes(frozenset())[1] == 1


def _without_padding(rows: dict[str, Array], labels: str) -> dict[str, Array]:
    """A row that is all padding is no row. In a matrix of labels, a single padded cell is a missing value."""
    is_padding = rows[labels] == PADDING
    if not is_padding.any():
        return rows
    if is_padding.ndim == 2:
        rows = rows | {labels: np.where(is_padding, np.nan, rows[labels])}
        is_padding = is_padding.all(axis=1)
    return {name: values[~is_padding] for name, values in rows.items()}
