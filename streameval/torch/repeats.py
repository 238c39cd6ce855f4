"""Masks the samples that a ``DistributedSampler`` repeats under Lightning, which is never imported here.

The sampler pads its list with fewer samples than there are ranks, and deals it out in turn. So a rank has one repeat
at most, and it is the rank's last sample.
"""

from typing import Any

import numpy as np

from streameval.inputs.arrays import column
from streameval.inputs.columns import numbers
from streameval.inputs.errors import InputError
from streameval.torch.callers import caller, variables_of
from streameval.torch.shapes import Rows, as_array

# PyTorch's, and the one that Lightning puts round a user's sampler. Other subclasses may deal in other ways.
_PADDING_SAMPLERS = ("DistributedSampler", "DistributedSamplerWrapper")


def without_repeat(rows: Rows, first_input: str, preds: object) -> Rows:
    """`preds` is the rows' first input in its original shape."""
    step = variables_of(caller(".loops.evaluation_loop._evaluation_step", ".loops.training_epoch_loop.advance"))
    if not step.keys() >= {"data_fetcher", "batch_idx", "dataloader_iter"}:
        return rows
    loaders = step["data_fetcher"].combined_loader.flattened
    if "dataloader_idx" in step.get("hook_kwargs", ()):
        loaders = [loaders[step["dataloader_idx"]]]
    # A resumed training epoch counts `batch_idx` on, although its loader starts again. `_` is the loader's own count.
    index = step.get("_", step["batch_idx"])
    if step["dataloader_iter"] is not None or not any(_has_repeat(loader, index) for loader in loaders):
        return rows

    count, samples = (len(np.atleast_1d(as_array(values, first_input))) for values in (rows[first_input], preds))
    given = 1 if rows.get("weight") is None else rows["weight"]
    weight = numbers(column(given, "weight"), "weight") * np.ones(count)
    if len(loaders) == 1 and samples == _batch_size(loaders[0], index):
        weight[count - count // samples :] = 0
    elif count and weight[-1] != 0:
        raise InputError(
            "DistributedSampler has repeated a sample to give every rank equally many, and its rows cannot be told "
            "from the others; keep the samples of one DataLoader's batch along the first axis, or give the repeat a "
            "weight of 0, or pass drop_repeats=False to Metric if you remove it yourself"
        )
    return rows | {"weight": weight}


def _has_repeat(loader: Any, index: int) -> bool:
    batches = getattr(loader, "batch_sampler", None)
    sampler: Any = getattr(batches or loader, "sampler", None)
    if type(sampler).__name__ not in _PADDING_SAMPLERS or index != len(loader) - 1:
        return False
    is_last_dropped = _batch_size(loader, index) and loader.batch_sampler.batch_size * len(loader) < len(sampler)
    return not is_last_dropped and sampler.rank + sampler.num_replicas * (len(sampler) - 1) >= len(sampler.dataset)


def _batch_size(loader: Any, index: int) -> int | None:
    """None for a batch sampler of the user's, which may put the samples in any order."""
    batches = loader.batch_sampler
    if type(batches).__name__ != "BatchSampler":
        return None
    return int(min(batches.batch_size, len(batches.sampler) - index * batches.batch_size))
