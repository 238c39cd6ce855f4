"""Cells, classes and labels share a budget of buckets. The laws and the bounds hold under it, in every nesting."""

import re
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from tests import shapes
from tests.cases import Case, take
from tests.kernel.stored import blocks_in, body_of, cells_in, sealed, summary_from, summary_in
from tests.metrics.test_bounds import assert_bounds_hold, by_sorting
from tests.test_laws import by_a_random_route

WHOLE = 2**62 + 1
START = np.datetime64("2024-03-01")


def binary(budget, **settings):
    return se.BinaryAccumulator(bucket_budget=budget, **settings)


def width(result):
    return np.ptp(result.auc_bounds)


def sliced_rows(*sizes):
    scores, labels = shapes.rows("ordinary", sum(sizes))
    return {"prediction": scores, "actual": labels, "by": np.repeat(np.arange(len(sizes)), sizes)}


def stored_buckets(block, key_columns=1):
    return [summary_from(cell, 4, 1).histograms[0] for cell in cells_in(block, key_columns).values()]


def buckets_with_limit(rows, limit):
    return summary_in(binary(None, max_buckets=limit).update(rows["prediction"], rows["actual"])).histograms[0]


@pytest.mark.parametrize(
    ("budget", "max_buckets", "limit"),
    [
        (None, 65_536, 65_536),
        (14_100, 65_536, 65_536),
        (14_099, 65_536, 8192),
        (13_292, 65_536, 8192),
        (13_291, 65_536, 4096),
        (4196, 65_536, 2048),
        (4195, 65_536, 1024),
        (1, 65_536, 1024),
        (6100, 3000, 3000),
        (6099, 3000, 2048),
        (1, 1000, 1000),
        (1, None, None),
    ],
)
def test_the_limit_is_the_largest_that_fits(budget, max_buckets, limit):
    rows = sliced_rows(9000, 5000, 100)
    blocks = blocks_in(se.Sliced(binary(budget, max_buckets=max_buckets)).update(**rows).to_bytes(), is_sliced=True)
    assert stored_buckets(blocks[0]) == [buckets_with_limit(take(rows, rows["by"] == key), limit) for key in range(3)]
    whole = stored_buckets(blocks[WHOLE], 0) if WHOLE in blocks else []
    assert whole == [buckets_with_limit(rows, max_buckets)] * (limit != max_buckets)


@pytest.mark.parametrize("kind", [partial(se.MulticlassAccumulator, classes=4), partial(se.MultilabelAccumulator, 4)])
def test_classes_and_labels_share_it(kind):
    rng = np.random.default_rng(0)
    matrix, actual = rng.dirichlet([1] * 4, 9000), rng.integers(0, 4, 9000)
    rows = matrix, actual if kind.func is se.MulticlassAccumulator else np.eye(4)[actual]
    for budget, limit in (4 * 8192, 8192), (4 * 8192 - 1, 4096), (4 * 2048, 2048):
        found, expected = kind(bucket_budget=budget), kind(max_buckets=limit)
        assert found.update(*rows).compute().macro == expected.update(*rows).compute().macro


def test_with_keep_each_pane_has_an_equal_share():
    """Three days and the day that they start in make four panes, with 8,192 buckets each."""
    sizes, days = [9000, 9000, 3000, 3000, 6000, 6000], np.array([0, 0, 3, 3, 4, 4])
    rows = sliced_rows(*sizes)
    acc = se.Windowed(se.Sliced(binary(4 * 8192)), size="1d", keep="3d").update(**rows, time=START + days[rows["by"]])
    found = [stored_buckets(block) for block in blocks_in(acc.to_bytes(), True, True).values()]
    limits = {(2, 3): 65_536, (4, 5): 4096}
    assert found == [[buckets_with_limit(take(rows, rows["by"] == it), limits[keys]) for it in keys] for keys in limits]


def scored(rng, n):
    return {"prediction": rng.random(n), "actual": rng.random(n) < 0.4, "weight": rng.integers(1, 4, n)}


def class_rows(rng, n):
    return {"prediction": rng.dirichlet([1, 2], n), "actual": rng.integers(0, 2, n)}


def label_rows(rng, n):
    return {"prediction": rng.random((n, 2)), "actual": rng.choice([0, 1, np.nan], (n, 2), p=[0.5, 0.4, 0.1])}


# Each with a number that its histograms give.
KINDS = {
    "binary": (partial(se.BinaryAccumulator, focus=[(0.2, 0.3)]), scored, "auc"),
    "multiclass": (partial(se.MulticlassAccumulator, classes=2), class_rows, "macro.auc"),
    "multilabel": (partial(se.MultilabelAccumulator, 2), label_rows, "micro.average_precision"),
    "regression": (partial(se.RegressionAccumulator, quantiles=[0.9]), scored, "quantile@0.9"),
    "mean": (partial(se.MeanAccumulator, quantiles=[0.9]), lambda rng, n: {"value": rng.random(n)}, "quantile@0.9"),
    "scores": (se.ScoreAccumulator, lambda rng, n: {"prediction": rng.normal(size=n)}, "quantile@0.5"),
}
NESTINGS = list(product(["", "cluster"], ["", "by"], ["", "time", "keep"]))


def nested(acc, nesting):
    acc = se.Clustered(acc) if "cluster" in nesting else acc
    acc = se.Sliced(acc) if "by" in nesting else acc
    return se.Windowed(acc, size="2d", step="1d", keep="1d" if "keep" in nesting else None) if nesting[-1] else acc


def every_estimate(acc, name):
    snapshot = result.snapshot if hasattr(result := acc.compute(), "snapshot") else None
    if snapshot is None:
        return np.array(result.estimate(name)[:3])[:, None]
    ways = product({False, snapshot.is_windowed}, {False, snapshot.is_sliced})
    return np.hstack([snapshot.group_by(by_window=a, by_slice=b).get([name])[0][:3] for a, b in ways])


@pytest.mark.parametrize("nesting", NESTINGS, ids="-".join)
@pytest.mark.parametrize("kind", [pytest.param(it, marks=[pytest.mark.long] * (it != "binary")) for it in KINDS])
def test_any_split_gives_the_same_bytes_and_every_bound_holds(kind, nesting):
    (make, draw, name), rng, n = KINDS[kind], np.random.default_rng(0), 40_000
    places = {"cluster": rng.integers(0, 3, n), "by": rng.random(n) < 0.2, "time": START + rng.integers(0, 3, n)}
    rows = draw(rng, n) | {
        column: places[column] for column in ("time" if it == "keep" else it for it in nesting) if column
    }
    case = Case(kind, lambda: nested(make(bucket_budget=5000), nesting), draw, {}, {})
    acc = case.make().update(**rows)
    assert acc != nested(make(bucket_budget=None), nesting).update(**rows)
    value, low, high = found = every_estimate(acc, name)
    exact = every_estimate(nested(make(max_buckets=None), nesting).update(**rows), name)[0]
    assert ((low <= exact) & (exact <= high) & (low <= value) & (value <= high)).all()
    for chunks in 3, 40:
        other = by_a_random_route(case, rows, rng, chunks)
        assert other.to_bytes() == acc.to_bytes()
        assert np.array_equal(every_estimate(other, name), found)


@pytest.mark.parametrize("shape", shapes.EVERYDAY + shapes.HARD)
def test_the_bounds_hold_on_every_shape(shape):
    (scores, labels), keys = shapes.rows(shape, 60_000), np.arange(60_000) % 3
    result = se.Sliced(binary(1)).update(scores, labels, by=keys).compute()
    assert_bounds_hold(result.overall, by_sorting(scores, labels))
    for key, part in enumerate(result.slices):
        assert_bounds_hold(part.result, by_sorting(scores[key::3], labels[key::3]))


def test_a_merge_takes_the_smaller_budget():
    rows = sliced_rows(9000, 5000)
    halves = [take(rows, slice(at, None, 2)) for at in range(2)]
    expected = se.Sliced(binary(5000)).update(**rows).to_bytes()
    for budgets in (5000, 12_000), (None, 5000):
        first, second = (se.Sliced(binary(budget)).update(**half) for budget, half in zip(budgets, halves, strict=True))
        assert (first + second).to_bytes() == (second + first).to_bytes() == expected
    unlimited = se.Sliced(binary(None)).update(**rows)
    assert se.Sliced(binary(5000)).merge(unlimited).to_bytes() == expected
    assert unlimited.merge(se.Sliced(binary(5000))).to_bytes() == expected
    assert unlimited.empty().update(**rows).to_bytes() == unlimited.reset().update(**rows).to_bytes() == expected


def test_the_budget_is_no_part_of_a_states_identity():
    rows = sliced_rows(500, 500)
    assert se.Sliced(binary(1)).update(**rows) == se.Sliced(binary(None)).update(**rows)


def test_a_refused_merge_leaves_the_budget_and_forms_no_whole():
    acc = se.Sliced(binary(None), max_slices=2).update(**sliced_rows(3000) | {"by": [7] * 3000})
    before = acc.to_bytes()
    with pytest.raises(se.MergeError, match="max_slices"):
        acc.merge(se.Sliced(binary(1), max_slices=2).update(**sliced_rows(3000, 3000)))
    assert acc.to_bytes() == before


@pytest.mark.parametrize("budget", [0, -1, 0.5, True, "none"])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(se.InputError, match="bucket_budget must be"):
        binary(budget)


def test_the_figure_for_all_rows_is_that_of_a_plain_accumulator():
    rows = sliced_rows(*[10_000] * 10)
    times = np.where(np.arange(100_000) % 100, START + np.arange(100_000) % 2, np.datetime64("NaT"))
    acc = se.Windowed(se.Sliced(binary(1)), size="1d").update(**rows, time=times)
    used = take(rows, ~np.isnat(times))
    plain = binary(None).update(used["prediction"], used["actual"])
    loaded = se.from_bytes(acc.to_bytes())
    for whole in acc.compute().overall.overall, loaded.compute().overall.overall, loaded.between().compute().overall:
        assert whole.auc_bounds == plain.compute().auc_bounds
    assert (acc.compute().overall.overall.skipped, loaded.between().compute().overall.skipped) == (1000, 0)
    assert width(plain.compute()) < 1e-4 < 1e-3 < width(acc.compute().windows[0].result.overall)
    assert se.drift(loaded, plain).ks_bounds == se.drift(plain, plain).ks_bounds
    assert (
        se.Windowed(binary(4096), size="1d")
        .update(rows["prediction"], rows["actual"], time=times)
        .between()
        .compute()
        .n
        == 99_000
    )


def test_a_stored_whole_must_count_the_rows_of_the_cells():
    one, other = (se.Sliced(binary(1)).update(**sliced_rows(n, 1000)).to_bytes() for n in (1100, 1101))
    own, foreign = (blocks_in(state, is_sliced=True)[WHOLE] for state in (one, other))
    sizes = (len(block).to_bytes(8, "little") for block in (own, foreign))
    with pytest.raises(se.StateError, match="does not count those of the cells"):
        se.from_bytes(sealed(body_of(one).replace(own, foreign).replace(*sizes, 1), 3))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("budget") / "log.parquet"
    pq.write_table(pa.table(sliced_rows(20_000, 20_000)), path)
    return "binary", path, "--prediction", "prediction", "--actual", "actual", "--by", "by"


@pytest.mark.parametrize("subject", ["auc", "group_auc", "gap.auc"])
def test_a_rule_that_the_budget_leaves_unknown_says_to_raise_it(cli, log, subject):
    rows = sliced_rows(20_000, 20_000)
    aucs = [by_sorting(rows["prediction"][at], rows["actual"][at])[0] for at in (slice(20_000), slice(20_000, None))]
    exact = {"auc": min(aucs), "group_auc": np.mean(aucs), "gap.auc": np.ptp(aucs)}[subject]
    rule = "--require", f"{subject} >= {exact - 1e-5:.6f}"
    unknown = cli(*log, *rule, "--bucket-budget", 2048)
    assert unknown.code == 3
    assert re.search(r"is unknown.*to settle that, score the rows again with a larger bucket_budget", unknown.err)
    assert [cli(*log, *rule, "--bucket-budget", budget).code for budget in (40_000, "none")] == [0, 0]


def test_a_part_of_a_state_remembers_that_the_budget_coarsened_it():
    rows = sliced_rows(*[3000] * 10)
    daily = se.Windowed(binary(15_000), size="1d").update(rows["prediction"], rows["actual"], time=START + rows["by"])
    [note] = se.from_bytes(daily.between(START, START + 2).to_bytes()).compute().notes
    assert "the budget leaves each histogram 1,024 buckets" in note


def test_notes_blame_the_budget_and_not_a_crowd():
    rows = sliced_rows(20_000, 20_000)
    matrix = np.column_stack([1 - rows["prediction"], rows["prediction"]])
    sliced = se.Sliced(binary(1)).update(**rows).compute()
    classes = se.MulticlassAccumulator(classes=2, bucket_budget=1).update(matrix, rows["actual"] * 1).compute()
    windows = se.Windowed(binary(1), size="1d").update(rows["prediction"], rows["actual"], time=START + rows["by"])
    assert not sliced.overall.notes
    for result in sliced, sliced.slices[0].result, classes, windows.compute():
        [note] = result.notes
        assert "1,024 buckets" in note
        assert "bucket_budget" in note
