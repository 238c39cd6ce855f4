"""Many labels, and many classes. Each tool runs in a process of its own, so that its memory can be told. Needs Linux.

Both are given the same batches, as a training loop would. Times include compute().
"""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torchmetrics.classification import MulticlassAccuracy, MultilabelAUROC

import streameval as se
from benchmarks.harness import alone, header, require_close, timed, versus

_LABELS = 50
_LABEL_ROWS = 1_000_000
_LABEL_BATCH = 4096
_CLASSES = 1000
_CLASS_ROWS = 50_000
_CLASS_BATCH = 256


def label_batches(rows):
    """Probabilities, of labels that from 1% to half of the rows have."""
    rng, base_rates = np.random.default_rng(0), np.geomspace(0.01, 0.5, _LABELS)
    for start in range(0, rows, _LABEL_BATCH):
        shape = min(_LABEL_BATCH, rows - start), _LABELS
        actual = (rng.random(shape) < base_rates).astype(np.int64)
        logits = rng.standard_normal(shape, np.float32) + np.float32(1.5 * actual - 1)
        yield torch.from_numpy(logits).sigmoid(), torch.from_numpy(actual)


def class_batches(rows):
    """Logits, as of a good model on ImageNet's validation set."""
    rng = np.random.default_rng(0)
    for start in range(0, rows, _CLASS_BATCH):
        actual = rng.integers(0, _CLASSES, min(_CLASS_BATCH, rows - start))
        logits = rng.standard_normal((len(actual), _CLASSES), np.float32)
        logits[np.arange(len(actual)), actual] += 4
        yield torch.from_numpy(logits), torch.from_numpy(actual)


def filled(metric, batches):
    for batch in batches:
        metric.update(*batch)
    return metric.compute()


def our_auc(batches):
    return filled(se.MultilabelAccumulator(_LABELS), batches).macro.auc


def their_auc(batches):
    return filled(MultilabelAUROC(_LABELS, validate_args=False), batches).item()


def our_top_5(batches):
    return filled(se.MulticlassAccumulator(classes=_CLASSES, logits=True, auc=False), batches).top_k_accuracy[5]


def their_top_5(batches):
    return filled(MulticlassAccuracy(_CLASSES, top_k=5, average="micro", validate_args=False), batches).item()


def megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def measure(work, batches, rows):
    """The time, and by how much the peak memory rose. For that, each batch is made only when it is needed."""
    work(batches(2))
    before = megabytes("VmRSS")
    # This starts the peak afresh.
    Path("/proc/self/clear_refs").write_text("5")
    work(batches(rows))
    growth = megabytes("VmHWM") - before
    ready = list(batches(rows))
    return timed(lambda: work(ready)), growth


def apart(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def run(scale):
    header()
    rows = round(_LABEL_ROWS * scale)
    (ours, our_memory), (theirs, their_memory) = (apart(work, label_batches, rows) for work in (our_auc, their_auc))
    require_close(ours.answer, theirs.answer, 1e-4)
    versus(f"{_LABELS} labels, {rows:,} rows", ours, "torchmetrics `MultilabelAUROC`", theirs, faster=5)
    figure = f"{our_memory:.0f} MB against {their_memory:.0f} MB"
    alone("its memory", figure, "a quarter", our_memory <= their_memory / 4)

    rows = round(_CLASS_ROWS * scale)
    (ours, our_memory), (theirs, their_memory) = (apart(work, class_batches, rows) for work in (our_top_5, their_top_5))
    require_close(ours.answer, theirs.answer, 1e-6)
    work = f"Top-5 of {_CLASSES:,} classes, `auc=False`, {rows:,} rows"
    versus(work, ours, "torchmetrics' top-5 alone", theirs, faster=1)
    figure = f"{our_memory:.0f} MB against {their_memory:.0f} MB"
    alone("its memory", figure, "under 50 MB more", our_memory < their_memory + 50)
