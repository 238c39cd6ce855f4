"""Rows as people have them, against the same rows in their plainest form. Times are per row, on one thread."""

import numpy as np
import pyarrow as pa

import streameval as se
from benchmarks.harness import CHUNK, header, require_close, streamed, timed, versus
from tests import shapes

CLASSES = 10


def run(scale):
    n = int(10_000_000 * scale)
    scores, labels = shapes.rows("ordinary", n)
    header()
    missing_scores(scores, labels)
    text_labels(scores, labels)
    predicted_classes(n)


def binary(scores, labels, **settings):
    return timed(lambda: streamed(se.BinaryAccumulator(**settings), scores, labels).compute().auc)


def sliced(scores, labels, **settings):
    keys = np.arange(len(scores)) % 50

    def work():
        accumulator = se.Sliced(se.BinaryAccumulator(**settings))
        for start in range(0, len(keys), CHUNK):
            rows = slice(start, start + CHUNK)
            accumulator.update(scores[rows], labels[rows], by=keys[rows])
        return accumulator.compute().overall.auc

    return timed(work)


def missing_scores(scores, labels):
    n = len(scores)
    gaps = np.random.default_rng(0).random(n) < 0.01
    expected = se.BinaryAccumulator().update(scores[~gaps], labels[~gaps]).compute().auc
    for name, way in ("", binary), (", in 50 slices", sliced):
        whole = way(scores, labels)
        for form, holed in ("NaN", np.where(gaps, np.nan, scores)), ("nulls", pa.array(scores, mask=gaps)):
            ours = way(holed, labels)
            require_close(ours.answer, expected, 1e-12)
            versus(f"scores with 1% {form}{name}", ours, "ours with none", whole, n, within=1.2)


def text_labels(scores, labels):
    words = pa.DictionaryArray.from_arrays(labels.astype(np.int32), ["genuine", "fraud"])
    for name, way in ("", binary), (", in 50 slices", sliced):
        ours, numbers = way(scores, words, positive="fraud"), way(scores, labels)
        require_close(ours.answer, numbers.answer, 1e-12)
        versus(f"dictionary-encoded text labels{name}", ours, "ours on numbers", numbers, len(scores), within=1.3)


def predicted_classes(n):
    rng = np.random.default_rng(0)
    actual = rng.integers(CLASSES, size=n)
    predicted = np.where(rng.random(n) < 0.7, actual, rng.integers(CLASSES, size=n))

    def counted():
        chunks = (slice(start, start + CHUNK) for start in range(0, n, CHUNK))
        pairs = sum(np.bincount(actual[rows] * CLASSES + predicted[rows], minlength=CLASSES**2) for rows in chunks)
        return pairs[:: CLASSES + 1].sum() / n

    ours = timed(lambda: streamed(se.MulticlassAccumulator(), predicted, actual).compute().accuracy)
    theirs = timed(counted)
    require_close(ours.answer, theirs.answer, 1e-12)
    versus(f"{CLASSES} predicted classes", ours, "NumPy `bincount` of the pairs, by chunk", theirs, n, within=1.5)
