"""`all_reduce` between gloo ranks. Five of them make a tree that is three deep and lopsided."""

import os
import pickle
import subprocess
import sys

import pytest

import streameval as se
from tests.engines.rows import BINARY, JOBS, ROWS

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module", params=[2, 5])
def ranks(request, tmp_path_factory):
    """What each rank saw."""
    pytest.importorskip("torch")
    folder, count = tmp_path_factory.mktemp("ranks"), request.param
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    commands = [[sys.executable, "-m", "tests.engines.rank", str(rank), str(count), folder] for rank in range(count)]
    processes = [subprocess.Popen(command, env=environment, cwd=request.config.rootpath) for command in commands]
    try:
        assert [process.wait(180) for process in processes] == [0] * count
    finally:
        for process in processes:
            process.kill()
    return [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(count)]


@pytest.mark.parametrize("name", ["binary", "regression", "mean", "multiclass", "sliced", "windowed"])
def test_every_rank_gets_the_bytes_of_one_process(ranks, table, name):
    assert {seen[name] for seen in ranks} == {{**JOBS, "binary": BINARY}[name].expected(table)}


def test_a_ranks_own_accumulator_stays_as_it_was(ranks, table):
    share = ROWS // len(ranks)
    assert [seen["own"] for seen in ranks] == [BINARY.expected(table.slice(at, share)) for at in range(0, ROWS, share)]


def test_ranks_without_rows_add_nothing(ranks, table):
    assert {seen["only the last has rows"] for seen in ranks} == {BINARY.expected(table[-ROWS // len(ranks) :])}


def test_a_group_merges_only_its_members(ranks, table):
    outsider, *members = (seen["without the first"] for seen in ranks)
    assert set(members) == {BINARY.expected(table[ROWS // len(ranks) :])}
    assert "rank 0 called all_reduce on a group that it is not in" in str(outsider)


@pytest.mark.parametrize(
    ("case", "kind", "words"),
    [("settings", se.MergeError, "max_buckets is 16 in one and 17"), ("not an accumulator", se.InputError, "not None")],
)
def test_one_ranks_mistake_is_raised_on_all(ranks, case, kind, words):
    for seen in ranks:
        assert isinstance(seen[case], kind)
        assert words in str(seen[case])
        assert f"rank {len(ranks) - 1}" in str(seen[case])


def test_without_a_process_group_it_refuses_to_pass_one_rank_off_as_all():
    pytest.importorskip("torch")
    with pytest.raises(se.InputError, match="init_process_group"):
        se.all_reduce(se.BinaryAccumulator())
