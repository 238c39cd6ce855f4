"""`accumulate` on a cluster of Dask worker processes."""

import os
import signal
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from streameval.storage import states
from tests import shapes
from tests.engines import lists
from tests.engines.rows import BINARY, COMPARISONS, JOBS, PAIR, ROWS, SAME_KEYS, compared, groups_and_mrr, halves
from tests.engines.sockets import listening_hosts

pytestmark = pytest.mark.engines


@pytest.fixture
def split(client, table):
    import dask.dataframe as dd

    return lambda partitions, rows=table: dd.from_pandas(rows.to_pandas(), npartitions=partitions)


@pytest.mark.parametrize("partitions", [1, 7, 200])
def test_any_split_gives_the_bytes_of_one_process_and_one_state_comes_back(split, table, partitions, monkeypatch):
    frame = split(partitions)
    assert frame.npartitions == partitions
    expected, loaded, restore = BINARY.expected(table), [], states.restore
    monkeypatch.setattr(states, "restore", lambda *arguments: loaded.append(1) or restore(*arguments))
    assert BINARY.on(frame) == expected
    assert len(loaded) == 1


@pytest.mark.parametrize("name", JOBS)
def test_every_kind_of_accumulator_works_and_stays_as_it_was(split, table, name):
    job, before = JOBS[name], JOBS[name].accumulator.to_bytes()
    assert job.on(split(11)) == job.expected(table)
    assert job.accumulator.to_bytes() == before


@pytest.mark.parametrize("kept", [0, 1000])
def test_empty_partitions_add_nothing(split, table, kept):
    frame = split(20)
    assert BINARY.on(frame[frame.id < kept]) == BINARY.expected(table[:kept])


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
def test_a_local_scheduler_serves_too(split, table, scheduler):
    import dask

    with dask.config.set(scheduler=scheduler):
        assert BINARY.on(split(11)) == BINARY.expected(table)


def test_a_persisted_frame_can_be_scored_twice(split, table):
    frame = split(11).persist()
    assert BINARY.on(frame) == BINARY.on(frame) == BINARY.expected(table)


def test_a_shuffled_frame_gives_the_same_bytes(split, table):
    assert BINARY.on(split(7).shuffle("region")) == BINARY.expected(table)


def test_other_columns_are_never_read(client, table, tmp_path):
    import dask.dataframe as dd

    path = tmp_path / "rows.parquet"
    pq.write_table(table, path, use_dictionary=False)
    with path.open("r+b") as file:
        file.seek(pq.read_metadata(path).row_group(0).column(table.column_names.index("rest")).data_page_offset)
        file.write(b"\xff" * 64)
    with pytest.raises(OSError, match="deserialize"):
        pq.read_table(path)
    assert BINARY.on(dd.read_parquet(path)) == BINARY.expected(table)


def test_no_invented_row_reaches_the_accumulator(split, table):
    """Dask's stand-in for text is "a", which would be a third label."""
    frame = split(3)
    frame["label"] = frame.label.map({0: "no", 1: "yes"}, meta=("label", "str"))
    total = se.accumulate(frame, se.BinaryAccumulator(positive="yes"), **PAIR).compute()
    assert total.n + total.skipped == ROWS


def test_a_killed_workers_rows_count_once(client, split, table, tmp_path):
    marker = tmp_path / "killed"

    def kill_once(rows, partition_info=None):
        if partition_info["number"] == 9 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    frame, before = split(20), set(client.run(os.getpid).values())
    assert BINARY.on(frame.map_partitions(kill_once, meta=frame._meta)) == BINARY.expected(table)
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1


def test_a_bad_row_is_named(split):
    frame = split(4)
    frame["weight"] = frame.weight.mask(frame.id == ROWS // 2 + 6, -3)
    with pytest.raises(se.InputError, match=r"^partition 2, row 7, column 'weight': .*-3"):
        JOBS["regression"].on(frame)


def test_labels_that_clash_only_across_partitions_are_refused(split):
    frame = split(3)
    frame["label"] = frame.id // (ROWS // 3) - 1
    with pytest.raises(se.InputError, match=r"^across partitions: .*label"):
        BINARY.on(frame)


def test_mistakes_are_caught_before_any_task(split):
    with pytest.raises(se.InputError, match="Did you mean 'score'"):
        se.accumulate(split(2), se.BinaryAccumulator(), prediction="scor", actual="label")
    with pytest.raises(se.InputError, match="Dask Series; pass a Dask DataFrame"):
        BINARY.on(split(2).score)


@pytest.mark.parametrize("job", [BINARY, JOBS["ranking"]], ids=["binary", "ranking"])
def test_a_worker_without_streameval_says_so(client, split, job):
    def hide():
        sys.hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("streameval")}
        sys.modules["streameval"] = None

    def restore():
        del sys.modules["streameval"]
        sys.modules.update(sys.hidden)

    client.run(hide)
    try:
        with pytest.raises(ImportError, match=r"a worker cannot import streameval .* on every worker"):
            job.on(split(1))
    finally:
        client.run(restore)


def test_the_cluster_listens_only_on_loopback(client):
    assert listening_hosts() == {"127.0.0.1"}


def test_evaluate_reads_a_fallback_score_again(split):
    scores, labels = shapes.rows("spike", 200_000)
    result = se.evaluate(
        split(5, pa.table({"p": scores, "y": labels})), se.BinaryAccumulator(), prediction="p", actual="y"
    )
    low, high = result.auc_bounds
    assert low <= roc_auc_score(labels, scores) <= high < low + 1e-4


@pytest.mark.parametrize("name", COMPARISONS)
def test_a_comparison_gives_the_result_of_one_process(split, table, name):
    assert compared(split(9), name) == compared(table, name)


def test_a_rankings_group_may_be_the_index_and_one_user_may_fill_many_partitions(client, table):
    import dask.dataframe as dd

    rows = table.to_pandas().set_index("region")
    job = JOBS["ranking"]._replace(columns={**PAIR, "group": ["region"]})
    assert job.on(dd.from_pandas(rows, npartitions=9, sort=False)) == job.expected(table)


def test_a_rankings_group_may_be_both_the_index_and_a_column(client, table):
    import dask.dataframe as dd

    rows = table.to_pandas().set_index("region", drop=False)
    job = JOBS["ranking"]._replace(columns={**PAIR, "group": ["region"]})
    assert job.on(dd.from_pandas(rows, npartitions=3, sort=False)) == job.expected(table)


def files_of(folder, *keys):
    import dask.dataframe as dd

    for at, half in enumerate(halves(*keys)):
        pq.write_table(half, folder / f"{at}.parquet")
    return dd.read_parquet(folder)


DAYS = np.arange("2024-05-01", "2024-05-21", dtype="M8[D]")


@pytest.mark.parametrize(
    ("first", "second", "group"),
    [
        (DAYS.astype("M8[ms]"), DAYS.astype("M8[ns]"), "q"),
        (np.arange(-10, 10, dtype=np.int32), np.arange(-10.0, 10), "q"),
        *SAME_KEYS.values(),
    ],
    ids=["time units", "int and float", *SAME_KEYS],
)
def test_equal_keys_are_one_group(client, tmp_path, first, second, group):
    assert groups_and_mrr(files_of(tmp_path, first, second), group) == (20, 0.5)


@pytest.mark.parametrize(
    ("first", "second", "one_type"),
    [
        (np.arange(20, dtype=np.float32) / 10, np.arange(20) / 10, "float32"),
        (list(map(str, range(20))), np.arange(20), "string"),
    ],
    ids=["keys would change", "text and numbers"],
)
def test_types_that_the_shuffle_cannot_join_are_refused(client, tmp_path, first, second, one_type):
    frame = files_of(tmp_path, first, second)
    with pytest.raises(
        se.InputError, match=r"^partitions differ in the type of .*\bq\b.* astype inside map_partitions"
    ):
        groups_and_mrr(frame, "q")
    assert groups_and_mrr(frame.map_partitions(lambda part: part.astype({"q": one_type})), "q") == (20, 0.5)


def test_a_list_of_frames_is_refused(split):
    with pytest.raises(se.InputError, match=r"one of several batches.*concat\(\)"):
        BINARY.on([split(1), split(1)])


@pytest.mark.parametrize("name", ["scores", "output.vector"])
def test_lists_and_vectors(name, tmp_path):
    outputs = [{"vector": {"type": 1, "values": row}} for row in lists.MATRIX.tolist()]
    pq.write_table(
        pa.table({"scores": lists.MATRIX.tolist(), "output": outputs, "y": lists.LABELS}), tmp_path / "a.parquet"
    )
    lists.check(pytest.importorskip("dask.dataframe").read_parquet(tmp_path / "a.parquet"), name)
