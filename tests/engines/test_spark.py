"""`accumulate` on Spark, with two cores and retries."""

import pyarrow.parquet as pq
import pytest

import streameval as se
from tests.engines.rows import BINARY, JOBS, PAIR
from tests.engines.sockets import listening_hosts

pytestmark = [pytest.mark.engines, pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")]


@pytest.fixture(scope="module")
def split(spark, table, tmp_path_factory):
    """A frame of files, with one partition for each."""
    spark.conf.set("spark.sql.files.openCostInBytes", "1g")

    def frame(partitions, rows=table):
        folder = tmp_path_factory.mktemp("rows")
        for at in range(partitions):
            part = rows[len(rows) * at // partitions : len(rows) * (at + 1) // partitions]
            pq.write_table(part, folder / f"{at}.parquet")
        return spark.read.parquet(str(folder))

    return frame


@pytest.mark.parametrize("partitions", [1, 7, 200])
def test_any_split_gives_the_bytes_of_one_process_and_one_state_comes_back(split, table, partitions, monkeypatch):
    frame, collected = split(partitions), []
    assert frame.rdd.getNumPartitions() == partitions
    collect = type(frame).collect
    monkeypatch.setattr(type(frame), "collect", lambda self: collected.extend(rows := collect(self)) or rows)
    assert BINARY.on(frame) == BINARY.expected(table)
    assert len(collected) == 1


@pytest.mark.parametrize("name", JOBS)
def test_every_kind_of_accumulator_works_and_stays_as_it_was(split, table, name):
    job, before = JOBS[name], JOBS[name].accumulator.to_bytes()
    assert job.on(split(2)) == job.expected(table)
    assert job.accumulator.to_bytes() == before


def test_empty_partitions_add_nothing(split, table):
    frame = split(7)
    assert BINARY.on(frame.where("id < 1000")) == BINARY.expected(table[:1000])
    assert BINARY.on(frame.limit(0)) == BINARY.accumulator.to_bytes()


def test_states_may_come_back_as_bytearray(spark, split, table):
    """As they always do before Spark 4.1."""
    spark.conf.set("spark.sql.execution.pyspark.binaryAsBytes", "false")
    try:
        assert type(spark.sql("select X'00'").first()[0]) is bytearray
        assert BINARY.on(split(2)) == BINARY.expected(table)
    finally:
        spark.conf.unset("spark.sql.execution.pyspark.binaryAsBytes")


def test_the_work_before_a_shuffle_runs_once(split, table, tmp_path):
    log = tmp_path / "runs"

    def logged(batches):
        with log.open("a") as file:
            file.write("x")
        yield from batches

    frame = split(2)
    assert BINARY.on(frame.mapInArrow(logged, frame.schema).repartition(3, "region")) == BINARY.expected(table)
    assert log.read_text() == "xx"


def test_nested_and_awkward_names_are_found_and_other_columns_never_computed(split, table):
    frame = split(2).selectExpr("struct(score) as output", "label as `is.a ``hit```", "raise_error('read') as other")
    total = se.accumulate(frame, BINARY.accumulator, prediction="output.score", actual="is.a `hit`")
    assert total.to_bytes() == BINARY.expected(table)


def test_the_rows_of_a_task_that_failed_part_way_count_once(split, table, tmp_path):
    marker = tmp_path / "failed"

    def fail_once(batches):
        from pyspark import TaskContext

        task = TaskContext.get()
        for number, batch in enumerate(batches):
            if (task.partitionId(), task.attemptNumber(), number) == (1, 0, 4):
                marker.touch()
                raise OSError("a disk failed")
            yield batch

    frame = split(2)
    assert BINARY.on(frame.mapInArrow(fail_once, frame.schema)) == BINARY.expected(table)
    assert marker.exists()


def test_a_bad_row_is_named_and_sparks_error_is_the_cause(split):
    from pyspark.errors import PythonException

    frame = split(1).selectExpr("score", "label", "if(id = 1206, -3, weight) as weight")
    with pytest.raises(se.InputError, match=r"^partition 0, row 1,207, column 'weight': .*-3") as caught:
        JOBS["regression"].on(frame)
    assert isinstance(caught.value.__cause__, PythonException)


def test_labels_that_clash_only_across_partitions_are_refused(spark):
    frame = spark.range(6, numPartitions=6).selectExpr("0.5d as score", "id % 3 - 1 as label")
    with pytest.raises(se.InputError, match=r"^across partitions: .*label"):
        BINARY.on(frame)


def test_sparks_own_errors_pass_through(split):
    from pyspark.errors import PySparkException

    with pytest.raises(PySparkException, match="upstream"):
        BINARY.on(split(1).selectExpr("if(id = 5, raise_error('upstream'), score) as score", "label"))


def test_mistakes_are_caught_before_any_task(spark, split):
    frame = split(1)
    with pytest.raises(se.InputError, match="Did you mean 'score'"):
        se.accumulate(frame, se.BinaryAccumulator(), prediction="scor", actual="label")
    with pytest.raises(se.InputError, match=r"RDD; pass a pyspark\.sql\.DataFrame"):
        BINARY.on(frame.rdd)
    with pytest.raises(se.InputError, match="foreachBatch"):
        BINARY.on(spark.readStream.format("rate").load())


def test_a_worker_without_streameval_says_so(spark, split, tmp_path):
    """Spark starts other workers for another environment, and in theirs the import fails."""
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['streameval'] = None\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(spark.sparkContext.environment, "PYTHONPATH", str(tmp_path))
        with pytest.raises(ImportError, match=r"^a worker cannot import streameval .* on every worker$"):
            se.accumulate(split(1), se.BinaryAccumulator(), **PAIR)


def test_spark_listens_only_on_loopback(spark):
    assert listening_hosts() == {"127.0.0.1"}
