"""Rows that are already in memory. Times are per row unless the work says otherwise, and include the read-out."""

from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa

import streameval as se
from benchmarks import peers
from benchmarks.harness import alone, duration, header, in_turns, require_close, streamed, timed, versus
from streameval import kernel
from tests import shapes


def binary(scores, labels, **settings):
    return lambda: streamed(se.BinaryAccumulator(**settings), scores, labels).compute().auc


def regression(prediction, actual):
    return timed(lambda: errors_of(streamed(se.RegressionAccumulator(), prediction, actual)))


def errors_of(accumulator):
    result = accumulator.compute()
    return result.mse, result.mae, result.mape / 100, result.r2


def run(scale):
    n = int(10_000_000 * scale)
    scores, labels = shapes.rows("ordinary", n, 0)
    header()
    against_exact_peers(scores, labels)
    instruction_sets(scores, labels)
    fresh_state(scores, labels)
    class_probabilities(n // 10)
    other_inputs(scores, labels)
    small_calls(scores, labels)
    regressions(n)
    full_state(scores, labels)
    slices(scores, labels)


def against_exact_peers(scores, labels):
    n, work = len(scores), "binary `update`, one thread"
    for name, peer in peers.exact_aucs(scores, labels).items():
        ours, theirs = in_turns(binary(scores, labels), peer)
        require_close(ours.answer, theirs.answer, 1e-5)
        versus(work, ours, name, theirs, n, faster=16 if name == "rapidstats" else None)
    versus(work, ours, "torcheval, binned precision-recall", timed(peers.torcheval_binned(scores, labels)), n)

    table = pa.table({"score": scores, "label": labels})
    ours = timed(lambda: se.accumulate(table, se.BinaryAccumulator(), prediction="score", actual="label").compute().auc)
    theirs = timed(lambda: peers.equal_buckets(scores, labels))
    require_close(ours.answer, theirs.answer, 1e-6)
    versus("binary `accumulate`, Arrow table, all cores", ours, "NumPy `bincount`, equal buckets", theirs, n, faster=1)


def instruction_sets(scores, labels):
    """Each set must be faster than the next, or it is not worth compiling."""
    names = kernel.instruction_sets()

    def using(name):
        def work():
            kernel.use_instruction_set(name)
            return binary(scores, labels)()

        return work

    runs = zip(names, in_turns(*map(using, names)), strict=True)
    kernel.use_instruction_set(names[0])
    for (name, ours), (next_name, theirs) in pairwise(runs):
        require_close(ours.answer, theirs.answer, 0)
        versus(f"binary `update`, {name} loops", ours, f"our {next_name} loops", theirs, len(scores), faster=1)


def fresh_state(scores, labels):
    first = scores[:150_000], labels[:150_000]
    used = streamed(se.BinaryAccumulator(), scores, labels)
    fresh, warm = in_turns(lambda: streamed(se.BinaryAccumulator(), *first), lambda: streamed(used, *first))
    extra = max(fresh.seconds - warm.seconds, 0)
    work = f"a fresh state's first {len(first[0]):,} rows, beyond a used state's time"
    alone(work, duration(extra), "under 2 ms", extra < 2e-3)


def class_probabilities(n):
    """Both sides have the buckets that a class has by default."""
    rng, classes, buckets = np.random.default_rng(0), range(10), 8192
    actual = rng.choice(classes, n)
    odds = np.exp(rng.normal(size=(n, len(classes))) + 1.5 * np.equal.outer(actual, classes))
    matrix = odds / odds.sum(axis=1, keepdims=True)
    models = [binary(matrix[:, label].copy(), actual == label, max_buckets=buckets) for label in classes]
    blank = se.MulticlassAccumulator(classes=classes, max_buckets=buckets)
    ours, theirs = in_turns(
        lambda: streamed(blank.empty(), matrix, actual).compute().macro.auc,
        lambda: np.mean([model() for model in models]),
    )
    require_close(ours.answer, theirs.answer, 1e-6)
    versus("multiclass `update`, ten probabilities", ours, "ours, ten binary updates", theirs, n, within=1)


def other_inputs(scores, labels):
    n, rng = len(scores), np.random.default_rng(0)

    def compare(work, within, *rows, **settings):
        ours, ordinary = in_turns(binary(*rows, **settings), binary(scores, labels))
        versus(work, ours, "ours on `ordinary`", ordinary, n, within=within)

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

    ours, theirs = in_turns(lambda: one_call_each(chunks), peers.torchmetrics_binned(scores, labels, 32))
    require_close(ours.answer, theirs.answer, 1e-3)
    versus("a call with 32 rows", ours, "torchmetrics, 200 thresholds", theirs, len(chunks), faster=40)
    ours, theirs = in_turns(lambda: one_call_each(zip(*rows, strict=True)), lambda: peers.river_auc(*rows))
    require_close(ours.answer, theirs.answer, 2e-2)
    versus("a call with one row", ours, "river `ROCAUC`", theirs, len(scores), faster=8)


def regressions(n):
    rng = np.random.default_rng(0)
    actual = rng.normal(100, 15, n)
    prediction = actual + rng.normal(0, 5, n)
    ours, theirs = regression(prediction, actual), timed(lambda: peers.sklearn_regression(prediction, actual))
    for mine, other in zip(ours.answer, theirs.answer, strict=True):
        require_close(mine, other, 1e-10)
    versus("regression `update`, one thread", ours, "scikit-learn MSE, MAE, MAPE, R²", theirs, n, faster=1.5)
    wild = regression(*(10 ** rng.uniform(-60, 59.9, (2, n))))
    versus("regression `update`, 1e-60 to 1e60", wild, "ours on ordinary values", ours, n, within=20)

    table = pa.table({"prediction": prediction, "actual": actual})
    frame = pl.from_arrow(table)
    ours = timed(
        lambda: errors_of(se.accumulate(table, se.RegressionAccumulator(), prediction="prediction", actual="actual"))
    )
    theirs = timed(lambda: peers.polars_regression(frame))
    require_close(ours.answer[0], theirs.answer[0], 1e-10)
    versus(
        "regression `accumulate`, Arrow table, all cores",
        ours,
        "Polars MSE, MAE, MAPE, variance",
        theirs,
        n,
        within=1.25,
    )


def full_state(scores, labels):
    """Both have all 65,536 buckets, of several scores each."""
    grid = 0.25 + np.arange(2**18) / 2**20
    first, second = (se.BinaryAccumulator().update(grid, np.resize(labels[at:], len(grid))) for at in (0, 1))
    for name, work in (
        ("merge", lambda: first.merge(second)),
        ("compute().to_dict()", lambda: first.compute().to_dict()),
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

    ours, whole = in_turns(work, binary(scores, labels))
    require_close(ours.answer, whole.answer, 0)
    versus("binary `update`, 1,000 slices", ours, "ours unsliced", whole, len(scores), within=15)
