"""Training loops, through torchmetrics' interface.

A segmentation model's validation epoch is timed per pixel, with compute(). A classifier's training is timed per step.
"""

import numpy as np
import torch
from torchmetrics.classification import BinaryAUROC, MulticlassAccuracy

import streameval as se
from benchmarks.harness import header, in_turns, require_close, timed, versus
from streameval.torch import Metric
from tests import shapes

_BATCH = (8, 256, 256)
_BATCHES = 40
# The label of pixels that count for neither class, as along an object's outline, and their share.
_VOID = 255
_VOID_SHARE = 0.05

_CLASSES = 1000
_STEP_ROWS = 256
# Enough for each class's histogram to fill, after which a step's time no longer changes with the epoch's length.
_EARLIER_STEPS = 200
_TIMED_STEPS = 50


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


def classified(steps):
    """Batches of logits and classes, of which about three in four are predicted."""
    random = torch.Generator().manual_seed(0)
    classes = torch.randint(_CLASSES, (steps, _STEP_ROWS), generator=random)
    logits = torch.randn(steps, _STEP_ROWS, _CLASSES, generator=random)
    logits.scatter_add_(2, classes[..., None], torch.full((steps, _STEP_ROWS, 1), 4.0))
    return list(zip(logits, classes, strict=True))


def training_step(work, earlier, batches, **settings):
    """A step adds its batch to the epoch, and gives that batch's own accuracy."""
    ours = Metric(se.MulticlassAccumulator(classes=_CLASSES, logits=True, **settings), "accuracy")
    theirs = MulticlassAccuracy(num_classes=_CLASSES, average="micro")
    for batch in earlier:
        ours(*batch), theirs(*batch)
    require_close(ours.compute().item(), theirs.compute(), 1e-6)
    own, peer = in_turns(
        lambda: [ours(*batch).item() for batch in batches], lambda: [theirs(*batch).item() for batch in batches]
    )
    for answers in zip(own.answer, peer.answer, strict=True):
        require_close(*answers, 1e-6)
    versus(work, own, "torchmetrics", peer, len(batches), within=3)


def run(scale):
    shape = (max(1, round(_BATCHES * scale)), *_BATCH)
    scores, labels = shapes.rows("ordinary", int(np.prod(shape)), 0)
    scores, masks = torch.from_numpy(scores).float().view(shape), torch.from_numpy(labels).long().view(shape)
    header()
    pixel_auroc(f"Pixel AUROC through the adapter, {masks.numel():,} pixels", scores, masks, faster=15)
    is_void = torch.rand(shape, generator=torch.Generator().manual_seed(0)) < _VOID_SHARE
    pixel_auroc(f"with {_VOID_SHARE:.0%} of them ignored", scores, masks.masked_fill(is_void, _VOID), _VOID)

    batches = classified(max(1, round(_EARLIER_STEPS * scale)) + _TIMED_STEPS)
    earlier, batches = batches[:-_TIMED_STEPS], batches[-_TIMED_STEPS:]
    training_step(f"One training step of {_CLASSES:,}-class accuracy, {_STEP_ROWS} rows", earlier, batches)
    training_step("with `auc=False`", earlier, batches, auc=False)
