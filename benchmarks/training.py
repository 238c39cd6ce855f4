"""A validation epoch of a segmentation model, through torchmetrics' interface. Times are per pixel, with compute()."""

import numpy as np
import torch
from torchmetrics.classification import BinaryAUROC

import streameval as se
from benchmarks.harness import header, require_close, timed, versus
from streameval.torch import Metric
from tests import shapes

_BATCH = (8, 256, 256)
_BATCHES = 40
# The label of pixels that count for neither class, as along an object's outline, and their share.
_VOID = 255
_VOID_SHARE = 0.05


def epoch(metric, scores, masks):
    metric.reset()
    for batch in zip(scores, masks, strict=True):
        metric.update(*batch)
    return metric.compute().item()


def pixel_auroc(work, scores, masks, ignored=None, faster=None):
    accumulator = se.BinaryAccumulator(ignore_labels=[] if ignored is None else [ignored])
    ours = timed(lambda: epoch(Metric(accumulator, "auc"), scores, masks))
    theirs = timed(lambda: epoch(BinaryAUROC(ignore_index=ignored, validate_args=False), scores, masks))
    require_close(ours.answer, theirs.answer, 1e-4)
    versus(work, ours, "torchmetrics, exact", theirs, masks.numel(), faster=faster)


def run(scale):
    shape = (max(1, round(_BATCHES * scale)), *_BATCH)
    scores, labels = shapes.rows("ordinary", int(np.prod(shape)), 0)
    scores, masks = torch.from_numpy(scores).float().view(shape), torch.from_numpy(labels).long().view(shape)
    header()
    pixel_auroc(f"Pixel AUROC through the adapter, {masks.numel():,} pixels", scores, masks, faster=15)
    is_void = torch.rand(shape, generator=torch.Generator().manual_seed(0)) < _VOID_SHARE
    pixel_auroc(f"with {_VOID_SHARE:.0%} of them ignored", scores, masks.masked_fill(is_void, _VOID), _VOID)
