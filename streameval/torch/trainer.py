"""An accumulator as the `compute_metrics` of Hugging Face's Trainer.

The Trainer gathers each batch from all ranks before it calls this, so every rank sees every row and none is merged.
"""

from collections.abc import Iterable, Sized
from types import FrameType
from typing import Any, Generic

import numpy as np

from streameval.accumulators.accumulator import Accumulator, layers_of, store_of
from streameval.inputs.arrays import Array
from streameval.inputs.errors import ArgumentsError, InputError
from streameval.state.kind import Form, Kind
from streameval.torch.callers import caller, variables_of
from streameval.torch.names import R, checked_names, own_accumulator, reported
from streameval.torch.shapes import PADDING, Rows, as_array, as_rows, takes_groups

# A masked language model leaves a tenth of its labelled tokens as they were, so a few may equal its inputs by chance.
_MIN_TELLING_TOKENS = 8


def for_trainer(
    accumulator: Accumulator[R], names: str | Iterable[str] | None = None, *, shift: bool | None = None
) -> "ComputeMetrics[R]":
    """A `compute_metrics` for ``transformers.Trainer``. With ``batch_eval_metrics=True`` no logits pile up.

    Args:
        accumulator: An empty one, which stays as it is. A model gives logits, so most need ``logits=True``.
        names: The numbers to report, as a rule names them. None reports every number that is defined.
        shift: Whether each position is scored against the next position's label, as in a causal language model.
            None goes by the Trainer's model and inputs, and refuses if they leave it open. It shifts for a decoder
            whose labels are its `input_ids` or -100, and never for a token classifier, a masked model or an
            encoder-decoder. Without `batch_eval_metrics` it sees only the last batch's inputs, and
            `eval_accumulation_steps` may free those.
    """
    return ComputeMetrics(accumulator, names, shift)


class ComputeMetrics(Generic[R]):
    """Adds up the batches of one evaluation at a time. `result` is the whole result of the last that finished."""

    def __init__(self, accumulator: Accumulator[R], names: str | Iterable[str] | None, shift: bool | None) -> None:
        self._accumulator = own_accumulator(accumulator)
        self._kind = store_of(self._accumulator).kind
        # Groups need no keys, since each sample is one.
        needed = [given for given in self._kind.inputs.values() if given.form is not Form.GROUP]
        if len(layers_of(self._accumulator)) > 1 or len(needed) != 2:
            raise ArgumentsError(f"the Trainer gives predictions and labels, but {accumulator!r} takes other columns")
        self._names = None if names is None else checked_names(names, self._accumulator)
        self._shift = shift
        # The call of the Trainer's loop that the rows so far came from.
        self._evaluation: FrameType | None = None
        self._samples = 0
        self.result: R | None = None

    def __call__(self, batch: Any, compute_result: bool = True) -> dict[str, float]:
        """`batch` is an ``EvalPrediction``. Without `batch_eval_metrics`, one call holds the whole evaluation."""
        evaluation = caller(".evaluation_loop")
        if evaluation is not self._evaluation:
            self._accumulator.reset()
            self._samples = 0
        self._evaluation = None if compute_result else evaluation
        loop = _trainers_variables(evaluation)
        try:
            logits, labels = _arrays(batch.predictions, batch.label_ids)
            self._samples += len(labels)
            if compute_result and (repeats := _repeats(loop, self._samples)):
                logits, labels = logits[:-repeats], labels[:-repeats]
            if self._shifts(loop, labels):
                logits, labels = logits[:, :-1], labels[:, 1:]
            self._accumulator.update(**_rows(self._kind, logits, labels))
        except BaseException:
            # This ends the evaluation, and its earlier batches must not count in the next.
            self._accumulator.reset()
            raise
        if not compute_result:
            return {}
        self.result = self._accumulator.compute()
        self._accumulator.reset()
        return reported(self.result, self._names)

    def _shifts(self, loop: dict[str, Any], labels: Array) -> bool:
        if self._shift and labels.ndim < 2:
            raise InputError("shift=True needs a sequence of labels for each sample, but there is one label for each")
        if self._shift is not None or labels.ndim < 2 or not loop:
            return bool(self._shift)
        trainer = loop["self"]
        model, copied = trainer.model, _labels_copied_from_inputs(loop.get("inputs", {}))
        if hasattr(model, "can_generate"):
            if not model.can_generate() or model.config.is_encoder_decoder:
                return False
            # Not every decoder's loss shifts its labels, and a function of the user's may have shifted them already.
            if copied is not None and trainer.compute_metrics is self and not trainer.preprocess_logits_for_metrics:
                return True
        elif (copied or 0) < _MIN_TELLING_TOKENS:
            return False
        raise InputError(
            f"{type(model).__name__} looks like a causal language model, and its labels may or may not be shifted yet; "
            "give for_trainer shift=True to score each position against the next label, or shift=False for its own"
        )


def _trainers_variables(evaluation: FrameType | None) -> dict[str, Any]:
    """Empty outside a Trainer, as in a user's own function that has the name of its loop."""
    variables = variables_of(evaluation)
    return variables if hasattr(variables.get("self"), "preprocess_logits_for_metrics") else {}


def _labels_copied_from_inputs(inputs: Any) -> int | None:
    """How many labels a batch has, if each is the input token at its own position."""
    tokens, labels = inputs.get("input_ids"), inputs.get("labels")
    if tokens is None or labels is None or tokens.shape != labels.shape:
        return None
    is_label = labels != PADDING
    return int(is_label.sum()) if (tokens == labels)[is_label].all() else None


def _repeats(loop: dict[str, Any], samples: int) -> int:
    """How many of an evaluation's samples only fill up the ranks' last batch.

    The Trainer mostly drops them itself, but not if it is a Seq2SeqTrainer, or if each rank reads a whole stream.
    """
    if "observed_num_examples" not in loop:
        return 0
    arguments, loader = loop["self"].args, loop["dataloader"]
    ranks = arguments.world_size
    if ranks == 1 or samples != ranks * loop["observed_num_examples"]:
        return 0
    dataset = loader.dataset.dataset if type(loader.dataset).__name__ == "IterableDatasetShard" else loader.dataset
    # A stream that one rank deals out is filled up to a multiple of the ranks. A remainder of -1 is unknown.
    repeats = samples - len(dataset) if isinstance(dataset, Sized) else -max(getattr(loader, "remainder", 0), 0) % ranks
    # More than that come from a collator that cuts samples up.
    return int(repeats) if 0 < repeats < ranks * arguments.eval_batch_size else 0


def _arrays(outputs: object, label_ids: object) -> tuple[Array, Array]:
    if isinstance(label_ids, tuple | list):
        raise InputError(
            f"the labels are {len(label_ids)} arrays, but one is needed; "
            "name one in label_names, and leave eval_do_concat_batches on"
        )
    # Of a model's several outputs, the logits are the first.
    logits = as_array(outputs[0] if isinstance(outputs, tuple | list) else outputs, "prediction")
    return logits, as_array(label_ids, "actual")


def _rows(kind: Kind, logits: Array, labels: Array) -> Rows:
    if logits.shape == (*labels.shape, 2) and _takes_logit_of_class_one(kind):
        # The softmax of two logits is the sigmoid of their difference.
        logits = np.subtract(logits[..., 1], logits[..., 0], dtype=np.float64)

    first, second, *_ = kind.inputs
    rows = as_rows(kind, {first: logits, second: labels}, matrix_axis=-1)
    # Only sequences are padded, so a sample's one number may really be -100.
    is_one_number = kind.inputs[second].form is Form.NUMBER and labels.shape[1:] in ((), (1,))
    return rows if is_one_number or takes_groups(kind) else _without_padding(rows, second)


def _takes_logit_of_class_one(kind: Kind) -> bool:
    takes_one_number = all(given.matrix_columns is None for given in kind.inputs.values())
    return takes_one_number and bool(kind.settings.get("logits")) and kind.two_classes(frozenset())[1] == 1


def _without_padding(rows: Rows, actual: str) -> Rows:
    """A row that is all padding is no row. In a matrix of labels, a single padded cell is a missing value."""
    arrays = {name: as_array(values, name) for name, values in rows.items()}
    is_padding = arrays[actual] == PADDING
    if not is_padding.any():
        return rows
    if is_padding.ndim == 2:
        arrays[actual] = np.where(is_padding, np.nan, arrays[actual])
        is_padding = is_padding.all(axis=1)
    return {name: values[~is_padding] for name, values in arrays.items()}
