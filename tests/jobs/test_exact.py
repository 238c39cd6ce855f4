"""The exact ranking, under budgets so small that it must spill and cut its tiers again."""

import errno
import io
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import streameval as se
from streameval.inputs.settings import memory_size
from streameval.jobs import exact, tiers
from tests import shapes
from tests.references import delong

COLUMNS = {"prediction": "s", "actual": "y"}


@pytest.fixture(autouse=True)
def spill_folder(tmp_path, monkeypatch):
    """Every test here also checks that no temporary file is left."""
    folder = tmp_path / "spill"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


def table(shape="cluster", n=5_000, seed=0):
    return dict(zip("sy", shapes.rows(shape, n, seed), strict=True))


def coarse(**settings):
    return se.BinaryAccumulator(max_buckets=16, **settings)


def assert_exact(result, scores, labels, weights=None):
    ranks = np.unique(scores, return_inverse=True)[1]
    fpr, tpr, _ = metrics.roc_curve(labels, ranks, sample_weight=weights)
    precision = metrics.average_precision_score(labels, ranks, sample_weight=weights)
    assert result.exact
    for name, value in {
        "auc": metrics.auc(fpr, tpr),
        "average_precision": precision,
        "ks": max(abs(tpr - fpr)),
    }.items():
        assert (getattr(result, name), *getattr(result, f"{name}_bounds")) == pytest.approx([value] * 3, abs=1e-11)


class Passes:
    """A source that gives its next table each time it is read."""

    def __init__(self, *tables):
        self.left = list(tables)

    def __iter__(self):
        rows = self.left.pop(0)
        yield rows() if callable(rows) else rows


@pytest.mark.mostly_long
@pytest.mark.parametrize("shape", ["spike", "cluster", "rounded", "float32", "logits"])
@pytest.mark.parametrize(("memory", "threads"), [("10kB", 2), ("1MB", 1), ("1GB", 2)])
@pytest.mark.parametrize(("weighted", "sign"), [(False, 1), (True, 1), (True, -1)])
def test_against_scikit_learn(shape, memory, threads, weighted, sign):
    rows = table(shape, 40_000)
    rows["s"][:4] = np.inf, -np.inf, -0.0, 0.0
    rows["w"] = np.random.default_rng(1).choice([0, 0.3, 1, 70], 40_000)
    settings = {"weight": "w" if weighted else None, "memory": memory, "threads": threads}
    result = se.exact_ranking(rows, coarse(higher_is_positive=sign > 0), **COLUMNS, **settings)
    assert_exact(result, sign * rows["s"], rows["y"], rows["w"] if weighted else None)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_crowd_within_a_crowd_is_cut_again_and_again(weight, monkeypatch):
    rng, splits, split = np.random.default_rng(0), [], exact._Ranker._split
    monkeypatch.setattr(exact._Ranker, "_split", lambda *arguments: splits.append(1) or split(*arguments))
    scores = np.concatenate([0.3 + scale * rng.random(80_000) for scale in (1e-2, 1e-9, 0)] + [rng.normal(size=999)])
    rows = {"s": scores, "y": rng.random(len(scores)) < 0.3, "w": 10 ** rng.uniform(-3, 3, len(scores))}
    result = se.exact_ranking(rows, coarse(), **COLUMNS, weight=weight, memory="100kB")
    assert len(splits) >= 2
    assert_exact(result, scores, rows["y"], rows.get(weight))


def test_the_rest_of_the_result_is_the_ordinary_one():
    rows = table(n=1_500)
    [auc], [[variance]] = delong(rows["y"], rows["s"])
    rows = {"s": [*rows["s"], None, 0.5], "y": [*np.where(rows["y"], "bad", "good"), "bad", "open"]}
    prototype = coarse(positive="bad", ignore_labels=["open"], thresholds=[0.3])
    result = se.exact_ranking(rows, prototype, **COLUMNS, memory=10_000)
    ordinary = se.accumulate(rows, prototype, **COLUMNS).compute()
    assert result.auc_ci == pytest.approx(auc + 1.959963984540054 * variance**0.5 * np.array([-1, 1]), abs=1e-12)
    assert (result.skipped, result.log_loss, result.confusion) == (2, ordinary.log_loss, ordinary.confusion)
    assert ["--exact" in " ".join(r.notes) for r in (ordinary, result)] == [True, False]


@pytest.mark.parametrize("label", [0, 1])
def test_one_class(label):
    result = se.exact_ranking({**table(), "y": np.full(5_000, label)}, coarse(), **COLUMNS, memory="10kB")
    assert np.isnan([result.auc, result.ks]).all()
    assert result.average_precision == pytest.approx(1 if label else np.nan, nan_ok=True)


def test_an_exact_first_pass_is_the_only_one():
    rows = table()
    source = Passes(rows, rows)
    assert_exact(se.exact_ranking(source, **COLUMNS), rows["s"], rows["y"])
    assert len(source.left) == 1
    assert se.exact_ranking(iter([rows]), **COLUMNS).exact


@pytest.mark.parametrize("once", [lambda rows: iter([rows]), lambda rows: pa.table(rows).to_reader()])
def test_a_source_that_can_be_read_only_once(once):
    with pytest.raises(se.InputError, match="only once"):
        se.exact_ranking(once(table()), coarse(), **COLUMNS)


@pytest.mark.parametrize(
    "change",
    [
        lambda s, y: (s[:-1], y[:-1]),
        lambda s, y: (s[:0], y[:0]),
        lambda s, y: (np.append(s, 7), np.append(y, True)),
        lambda s, y: (s, np.append(y[:-1], ~y[-1])),
        lambda s, y: (np.append(s[:-1], s[-1] + 1e-9), y),
    ],
)
def test_a_source_that_changes(change):
    rows = table()
    with pytest.raises(se.InputError, match="changed between"):
        se.exact_ranking(Passes(rows, dict(zip("sy", change(*rows.values()), strict=True))), coarse(), **COLUMNS)


def test_a_file_that_is_replaced(tmp_path, monkeypatch):
    path, deal = tmp_path / "rows.parquet", exact._deal
    pq.write_table(pa.table(table()), path)
    monkeypatch.setattr(exact, "_deal", lambda *a: pq.write_table(pa.table(table(n=6_000)), path) or deal(*a))
    with pytest.raises(se.InputError, match=r"rows\.parquet changed between"):
        se.exact_ranking(path, coarse(), **COLUMNS, memory="10kB")


@pytest.mark.parametrize("error", [KeyboardInterrupt, ConnectionError])
def test_a_fault_in_the_source_is_not_blamed_on_the_disk(error, spill_folder):
    rows = table()

    class Breaking(Passes):
        def __iter__(self):
            yield from super().__iter__()
            if not self.left:
                assert any(path.is_file() for path in spill_folder.rglob("*"))
                raise error

    with pytest.raises(error):
        se.exact_ranking(Breaking(rows, rows), coarse(), **COLUMNS, memory="10kB")


@pytest.mark.parametrize("threads", [1, 2])
def test_a_full_disk(monkeypatch, threads):
    class Full(io.BytesIO):
        def writelines(self, lines):
            raise OSError(errno.ENOSPC, "No space left on device")

    class Filling(type(Path())):
        def open(self, mode):
            return super().open(mode) if len(list(self.parent.iterdir())) < 3 else Full()

    new_path = tiers.Spill.new_path
    monkeypatch.setattr(tiers.Spill, "new_path", lambda spill: Filling(new_path(spill)))
    with pytest.raises(se.InputError, match=r"No space left.*TMPDIR"):
        se.exact_ranking(table(), coarse(), **COLUMNS, memory="10kB", threads=threads)


@pytest.mark.parametrize(
    ("text", "size"), [("1GB", 10**9), ("1.5 gib", 3 << 29), ("500m", 5 * 10**8), (20_000, 20_000)]
)
def test_sizes(text, size):
    assert memory_size(text) == size


@pytest.mark.parametrize("memory", ["lots", "", -1, 500, "1kB", None])
def test_refused_sizes(memory):
    with pytest.raises(se.InputError, match="memory"):
        se.exact_ranking(Passes(), **COLUMNS, memory=memory)


@pytest.mark.parametrize("accumulator", [se.RegressionAccumulator(), se.BinaryAccumulator().update(0.5, 1)])
def test_settings_come_from_an_empty_binary_accumulator(accumulator):
    with pytest.raises(se.InputError, match="no rows"):
        se.exact_ranking(table(), accumulator, **COLUMNS)
