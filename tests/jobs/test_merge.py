"""Map-reduce without an engine: saved shards, then ``streameval merge``."""

import shutil
import weakref

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval import storage


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def shard(name, scores=(0.2, 0.7), labels=(0, 1), **settings):
    se.BinaryAccumulator(**settings).update(scores, labels).save(name)


@pytest.mark.long
def test_ten_thousand_states_merge_in_bounded_memory_and_few_steps(cli, folder, monkeypatch):
    """Each brings a slice of its own, so the total grows with the files."""
    count, rng = 10_000, np.random.default_rng(0)
    scores, labels, keys = rng.random((count, 20)), rng.integers(0, 2, (count, 20)), np.arange(count).repeat(20)
    prototype = se.Sliced(se.BinaryAccumulator())
    for at in range(count):
        (folder / f"{at}.state").write_bytes(prototype.empty().update(scores[at], labels[at], by=[at] * 20).to_bytes())

    alive, most, merges = weakref.WeakValueDictionary(), 0, 0
    read, merge = storage.read, se.Sliced.merge

    def watched_read(*arguments):
        nonlocal most
        state, data = read(*arguments)
        alive[id(state)] = state
        most = max(most, len(alive))
        return state, data

    def watched_merge(self, *others):
        nonlocal merges
        merges += 1
        return merge(self, *others)

    monkeypatch.setattr(storage, "read", watched_read)
    monkeypatch.setattr(se.Sliced, "merge", watched_merge)
    outcome = cli("merge", "*.state", "--save", "all")
    assert outcome.code == 0
    assert "same bytes" not in outcome.err
    assert (folder / "all").read_bytes() == prototype.update(scores.ravel(), labels.ravel(), by=keys).to_bytes()
    assert 0 < most <= 2**20 // min(path.stat().st_size for path in folder.glob("*.state")) + 3 < count // 3
    assert 0 < merges <= sum(path.stat().st_size for path in folder.glob("*.state")) // 2**20 + 1


def test_large_states_are_held_one_at_a_time(cli, monkeypatch):
    rng = np.random.default_rng(0)
    for at in range(8):
        shard(f"{at}.state", rng.random(200_000), rng.integers(0, 2, 200_000), max_buckets=None)
    loaded, held, read = [], [], storage.read

    def watched_read(*arguments):
        state, data = read(*arguments)
        loaded.append(weakref.ref(state))
        held.append(sum(reference() is not None for reference in loaded))
        return state, data

    monkeypatch.setattr(storage, "read", watched_read)
    assert cli("merge", "*.state", "--json").json["n"] == 1_600_000
    # The total, the one just merged and the one just read.
    assert max(held) <= 3


@pytest.mark.parametrize("again", ["a.state", "./a.state", "*.state", "link"])
def test_the_same_file_twice_is_an_error(cli, folder, again):
    shard("a.state")
    (folder / "link").symlink_to("a.state")
    outcome = cli("merge", "a.state", again)
    assert (outcome.code, outcome.out) == (1, "")
    assert "given twice" in outcome.err


def test_a_copy_is_refused_unless_it_is_allowed(cli):
    shard("a.state")
    shutil.copy("a.state", "b.state")
    outcome = cli("merge", "*.state", "--json")
    assert (outcome.code, outcome.out) == (1, "")
    assert all(part in outcome.err for part in ("b.state has the same bytes as a.state", "--allow copies"))
    assert cli("merge", "*.state", "--allow", "copies", "--json").json["n"] == 4


def banded(values, keys):
    return se.Sliced(se.MeanAccumulator()).update(values, by={"shop": ["a"] * len(values), "size": keys})


@pytest.mark.parametrize("cut", [se.bands, lambda values, edges: pd.cut(values, [0, *edges, 100])])
def test_states_whose_bands_have_other_edges(cut):
    values = [1, 4, 6, 9, float("nan")]
    total = banded(values, cut(values, [5]))
    with pytest.raises(se.MergeError, match=r"the bands of 'size' have different edges: .* overlaps"):
        total.merge(banded(values, cut(values, [3, 7])))
    assert total.merge(banded([2], cut([2], [5])), banded([7], cut([7], [5]))).compute().overall.n == 6


def test_bands_that_do_not_overlap_or_are_meant_to_merge():
    steps = [banded([value], se.bands([value])) for value in (-1e-20, 0, 1e-20, 3, 7, 1e20)]
    assert len(sum(steps).compute().slices) == 6
    nested = banded([1, 2], ["[0, 10)", "[0, 20)"])
    assert (nested + banded([3], ["[0, 30)"])).compute().overall.n == 3


def test_states_without_rows_may_be_identical(cli):
    shard("a.state")
    shard("b.state", [], [])
    shard("c.state", [], [])
    outcome = cli("merge", "*.state", "--json")
    assert outcome.json["n"] == 2
    assert "same bytes" not in outcome.err


@pytest.mark.parametrize("odd", [{"max_buckets": 99}, {"labels": [-1, 1]}])
def test_the_file_that_does_not_fit_is_named_and_nothing_is_saved(cli, folder, odd):
    for at in range(6):
        shard(f"{at}.state", [at / 10, 0.9], **(odd if at == 3 else {}))
    outcome = cli("merge", "*.state", "--save", "all")
    assert outcome.code == 1
    assert "3.state, with the states before it" in outcome.err
    assert not (folder / "all").exists()
