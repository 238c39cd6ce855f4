"""Rows that are already in memory. Times are per row unless the work says otherwise, and include compute()."""

import numpy as np
import polars as pl
import pyarrow as pa

import streameval as se
from benchmarks import peers
from benchmarks.harness import alone, duration, header, require_close, streamed, timed, versus
from streameval import kernel
from tests import shapes


def binary(scores, labels, **settings):
    return timed(lambda: streamed(se.BinaryAccumulator(**settings), scores, labels).compute().auc)


def regression(prediction, actual):
    return timed(lambda: streamed(se.RegressionAccumulator(), prediction, actual).compute())


def run(scale):
    n = int(10_000_000 * scale)
    scores, labels = shapes.rows("ordinary", n, 0)
    header()
    against_exact_peers(scores, labels)
    other_inputs(scores, labels)
    small_calls(scores, labels)
    regressions(n)
    full_state(scores, labels)
    slices(scores, labels)


def against_exact_peers(scores, labels):
    n, work = len(scores), "binary `update`, one thread"
    ours = binary(scores, labels)
    for name, peer in peers.exact_aucs(scores, labels).items():
        theirs = timed(peer)
        require_close(ours.answer, theirs.answer, 1e-5)
        versus(work, ours, name, theirs, n, faster=15 if name == "rapidstats" else None)
    versus(work, ours, "torcheval, binned precision-recall", timed(peers.torcheval_binned(scores, labels)), n)
    fastest, *others = kernel.instruction_sets()
    for name in others:
        kernel.use_instruction_set(name)
        alone(f"the same with the {name} loops", duration(binary(scores, labels).seconds / n))
    kernel.use_instruction_set(fastest)

    table = pa.table({"score": scores, "label": labels})
    ours = timed(lambda: se.accumulate(table, se.BinaryAccumulator(), prediction="score", actual="label").compute().auc)
    theirs = timed(lambda: peers.equal_buckets(scores, labels))
    require_close(ours.answer, theirs.answer, 1e-6)
    versus("binary `accumulate`, Arrow table, all cores", ours, "NumPy `bincount`, equal buckets", theirs, n, faster=1)


def other_inputs(scores, labels):
    n, rng = len(scores), np.random.default_rng(0)

    def compare(work, within, *rows, **settings):
        versus(work, binary(*rows, **settings), "ours on `ordinary`", binary(scores, labels), n, within=within)

    for shape in shapes.EVERYDAY[1:]:
        compare(f"binary `update`, `{shape}`", 1.5, *shapes.rows(shape, n, 0))
    order = scores.argsort()
    compare("binary `update`, sorted scores", 1.5, scores[order], labels[order])
    compare("binary `update`, 1,000 thresholds", 3, scores, labels, thresholds=np.linspace(0, 1, 1000))
    compare("binary `update`, scores that share one index slot", 20, rng.choice(shapes.colliding(60_000), n), labels)
    compare("binary `update`, every exponent", 20, np.ldexp(rng.uniform(0.5, 1, n), -rng.integers(0, 1074, n)), labels)
    compare("binary `update`, subnormals", 20, scores * 1e-310, labels)


def small_calls(scores, labels):
    chunks = [(scores[at : at + 32], labels[at : at + 32]) for at in range(0, len(scores), 32)]
    rows = scores.tolist(), labels.tolist()

    def one_call_each(pairs):
        accumulator = se.BinaryAccumulator()
        for prediction, actual in pairs:
            accumulator.update(prediction, actual)
        return accumulator.compute().auc

    ours, theirs = timed(lambda: one_call_each(chunks)), timed(peers.torchmetrics_binned(scores, labels, 32))
    require_close(ours.answer, theirs.answer, 1e-3)
    versus("a call with 32 rows", ours, "torchmetrics, 200 thresholds", theirs, len(chunks), faster=40)
    ours, theirs = timed(lambda: one_call_each(zip(*rows, strict=True))), timed(lambda: peers.river_auc(*rows))
    require_close(ours.answer, theirs.answer, 2e-2)
    versus("a call with one row", ours, "river `ROCAUC`", theirs, len(scores), faster=5)


def regressions(n):
    rng = np.random.default_rng(0)
    actual = rng.normal(100, 15, n)
    prediction = actual + rng.normal(0, 5, n)
    ours, theirs = regression(prediction, actual), timed(lambda: peers.sklearn_regression(prediction, actual))
    for mine, other in zip(
        (ours.answer.mse, ours.answer.mae, ours.answer.mape / 100, ours.answer.r2), theirs.answer, strict=True
    ):
        require_close(mine, other, 1e-10)
    versus("regression `update`, one thread", ours, "scikit-learn MSE, MAE, MAPE, R²", theirs, n, faster=1.5)
    wild = regression(*(10 ** rng.uniform(-60, 59.9, (2, n))))
    versus("regression `update`, 1e-60 to 1e60", wild, "ours on ordinary values", ours, n, within=20)

    table = pa.table({"prediction": prediction, "actual": actual})
    frame = pl.from_arrow(table)
    ours = timed(
        lambda: se.accumulate(table, se.RegressionAccumulator(), prediction="prediction", actual="actual").compute()
    )
    theirs = timed(lambda: peers.polars_regression(frame))
    require_close(ours.answer.mse, theirs.answer[0], 1e-10)
    versus(
        "regression `accumulate`, Arrow table, all cores", ours, "Polars MSE, MAE, MAPE, variance", theirs, n, within=2
    )


def full_state(scores, labels):
    """Both have all 65,536 buckets, of several scores each."""
    grid = 0.25 + np.arange(2**18) / 2**20
    first, second = (se.BinaryAccumulator().update(grid, np.resize(labels[at:], len(grid))) for at in (0, 1))
    for name, work in (
        ("merge", lambda: first.merge(second)),
        ("compute", first.compute),
        ("to_bytes", first.to_bytes),
    ):
        seconds = timed(work).seconds
        alone(f"`{name}` of a full binary state", duration(seconds), "under 5 ms", seconds < 5e-3)
    size = len(first.to_bytes()) / 1e6
    alone("size of that state", f"{size:.2f} MB", "under 2.5 MB", size < 2.5)


def slices(scores, labels):
    keys = np.random.default_rng(0).integers(0, 1000, len(scores))

    def work():
        sliced = se.Sliced(se.BinaryAccumulator())
        for at in range(0, len(scores), 1 << 19):
            part = slice(at, at + (1 << 19))
            sliced.update(scores[part], labels[part], by=keys[part])
        return sliced.compute().overall.auc

    ours, whole = timed(work), binary(scores, labels)
    require_close(ours.answer, whole.answer, 0)
    versus("binary `update`, 1,000 slices", ours, "ours unsliced", whole, len(scores), within=15)
