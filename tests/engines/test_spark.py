"""`accumulate` on Spark and through Spark Connect, with two cores and retries."""

import math
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from tests import shapes
from tests.engines import lists
from tests.engines.rows import BINARY, COMPARISONS, JOBS, PAIR, SAME_KEYS, compared, groups_and_mrr, halves
from tests.engines.sockets import listening_hosts

pytestmark = [pytest.mark.engines, pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")]
on_connect = pytest.mark.parametrize("session", ["connect"], indirect=True)
also_on_connect = pytest.mark.parametrize("session", ["classic", "connect"], indirect=True)


@pytest.fixture
def session(request, spark, monkeypatch):
    """The classic one, unless the test has one of the marks above."""
    if getattr(request, "param", "classic") == "classic":
        return spark
    # As a builder sets it. It holds for the whole process, so it must end with the test.
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    return request.getfixturevalue("connect")


@pytest.fixture
def split(session, table, tmp_path_factory):
    """A frame of files, with one partition for each."""
    session.conf.set("spark.sql.files.openCostInBytes", "1g")

    def frame(partitions, rows=table):
        folder = tmp_path_factory.mktemp("rows")
        for at in range(partitions):
            part = rows[len(rows) * at // partitions : len(rows) * (at + 1) // partitions]
            pq.write_table(part, folder / f"{at}.parquet")
        return session.read.parquet(str(folder))

    return frame


@pytest.fixture
def collected(session, monkeypatch):
    """The rows that reach the driver."""
    kind, rows = type(session.range(1)), []
    collect = kind.collect
    monkeypatch.setattr(kind, "collect", lambda self: rows.extend(more := collect(self)) or more)
    return rows


@pytest.mark.parametrize("partitions", [1, 7, 200])
def test_any_split_gives_the_bytes_of_one_process_and_one_state_comes_back(split, table, partitions, collected):
    frame = split(partitions)
    assert frame.rdd.getNumPartitions() == partitions
    assert BINARY.on(frame) == BINARY.expected(table)
    assert len(collected) == 1


@pytest.mark.parametrize("name", JOBS)
def test_every_kind_of_accumulator_works_and_stays_as_it_was(split, table, name):
    job, before = JOBS[name], JOBS[name].accumulator.to_bytes()
    assert job.on(split(2)) == job.expected(table)
    assert job.accumulator.to_bytes() == before


@on_connect
@pytest.mark.parametrize("job", [BINARY, JOBS["windowed"], JOBS["ranking"]], ids=["plain", "windowed", "ranking"])
def test_evaluate_gives_the_result_of_one_process(split, table, job):
    def evaluated(source):
        return se.evaluate(source, job.accumulator, **job.columns, tolerance=math.inf).to_dict()

    assert evaluated(split(2)) == evaluated(table) == se.from_bytes(job.expected(table)).compute().to_dict()


@on_connect
def test_few_states_come_back_though_the_partitions_cannot_be_counted(split, table, collected):
    assert BINARY.on(split(40)) == BINARY.expected(table)
    assert 1 <= len(collected) <= 4


@also_on_connect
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


@also_on_connect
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


@also_on_connect
def test_a_bad_row_is_named_and_sparks_error_is_the_cause(split):
    from pyspark.errors import PythonException

    frame = split(1).selectExpr("score", "label", "if(id = 1206, -3, weight) as weight")
    with pytest.raises(se.InputError, match=r"^partition 0, row 1,207, column 'weight': .*-3") as caught:
        JOBS["regression"].on(frame)
    assert isinstance(caught.value.__cause__, PythonException)


@on_connect
def test_a_message_at_the_end_of_a_long_traceback_arrives_whole(split):
    """A status of gRPC has room for only the start of it, and the client must ask for the rest."""
    message = "bad " * 1000 + "row"

    def refuse(batches):
        raise se.InputError(message)

    frame = split(1)
    with pytest.raises(se.InputError, match=f"^{message}$"):
        BINARY.on(frame.mapInArrow(refuse, frame.schema))


def test_labels_that_clash_only_across_partitions_are_refused(spark):
    frame = spark.range(6, numPartitions=6).selectExpr("0.5d as score", "id % 3 - 1 as label")
    with pytest.raises(se.InputError, match=r"^across partitions: .*label"):
        BINARY.on(frame)


@also_on_connect
def test_sparks_own_errors_pass_through(split):
    from pyspark.errors import PySparkException

    with pytest.raises(PySparkException, match="upstream"):
        BINARY.on(split(1).selectExpr("if(id = 5, raise_error('upstream'), score) as score", "label"))


@also_on_connect
def test_mistakes_are_caught_before_any_task(session, split):
    frame = split(1)
    with pytest.raises(se.InputError, match="Did you mean 'score'"):
        se.accumulate(frame, se.BinaryAccumulator(), prediction="scor", actual="label")
    with pytest.raises(se.InputError, match="foreachBatch"):
        BINARY.on(session.readStream.format("rate").load())
    with pytest.raises(se.InputError, match=r"one of several batches.*union\(\)"):
        BINARY.on([frame, frame])


def test_an_rdd_is_refused(split):
    with pytest.raises(se.InputError, match=r"RDD; pass a pyspark\.sql\.DataFrame"):
        BINARY.on(split(1).rdd)


@pytest.fixture
def in_tokyo(spark):
    """A session zone that is neither UTC nor the calendar's."""
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    yield
    spark.conf.unset("spark.sql.session.timeZone")
    spark.conf.unset("spark.sql.parquet.outputTimestampType")


@pytest.mark.parametrize("stored", ["INT96", "TIMESTAMP_MICROS"])
@pytest.mark.parametrize("year", [2024, 2300])
def test_a_frame_and_its_own_files_have_the_same_times(spark, in_tokyo, tmp_path, stored, year):
    spark.conf.set("spark.sql.parquet.outputTimestampType", stored)
    frame = spark.sql(
        f"""select 0.5d as score, 1 as label, timestamp'{year}-05-02 01:00:00.000001Z' as instant,
        named_struct('at', instant) as event, timestamp_ntz'{year}-05-02 01:00:00' as clock"""
    )
    frame.write.parquet(folder := str(tmp_path / "rows"))
    daily = se.Windowed(se.Sliced(se.BinaryAccumulator()), size="1d", timezone="America/New_York")
    for time, day in {"instant": 1, "event.at": 1, "clock": 2}.items():
        of_files = se.accumulate(folder, daily, **PAIR, time=time, by=time)
        assert [window.start.date().isoformat() for window in of_files.compute().windows] == [f"{year}-05-0{day}"]
        assert of_files.to_bytes() == se.accumulate(frame, daily, **PAIR, time=time, by=time).to_bytes()


def test_csv_as_spark_writes_it(spark, tmp_path):
    keys = ['15" laptop', '"', "C:\\dir\\", "a,b\\", '\\"', "a\\\\b", "a\\b,c", 'two\n"lines"']
    frame = spark.createDataFrame([(key, 0.5, 1) for key in keys], "key string, score double, label int")
    frame.coalesce(1).write.csv(folder := str(tmp_path / "rows"), header=True)
    sliced = se.Sliced(se.BinaryAccumulator())
    with pytest.raises(se.InputError, match="--escape"):
        se.accumulate(folder, sliced, **PAIR, by="key")
    total = se.accumulate(folder, sliced, **PAIR, by="key", escape="\\")
    assert sorted(part.key["key"] for part in total.compute().slices) == sorted(keys)


def test_the_advice_on_a_streaming_jobs_folder_leaves_out_uncommitted_rows(spark, table, tmp_path):
    source, sink = tmp_path / "source", tmp_path / "sink"
    source.mkdir()
    pq.write_table(table.select(["score", "label"]), source / "rows.parquet")
    writer = spark.readStream.schema("score double, label long").parquet(str(source)).writeStream
    writer.trigger(availableNow=True).start(str(sink), checkpointLocation=str(tmp_path / "at")).awaitTermination()
    assert BINARY.on(sink) == BINARY.expected(table)
    shutil.copy(source / "rows.parquet", sink / "part-of-a-failed-task.parquet")
    with pytest.raises(se.InputError, match=r"failed-task.*_spark_metadata.* read the folder with Spark"):
        BINARY.on(sink)
    assert BINARY.on(spark.read.parquet(str(sink))) == BINARY.expected(table)


def test_a_worker_without_streameval_says_so(spark, split, tmp_path):
    """Spark starts other workers for another environment, and in theirs the import fails."""
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['streameval'] = None\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(spark.sparkContext.environment, "PYTHONPATH", str(tmp_path))
        with pytest.raises(ImportError, match=r"^a worker cannot import streameval .* on every worker$"):
            se.accumulate(split(1), se.BinaryAccumulator(), **PAIR)


@also_on_connect
def test_spark_listens_only_on_loopback(session):
    assert session.range(1).count() == 1
    assert listening_hosts() == {"127.0.0.1"}


@also_on_connect
def test_evaluate_reads_a_fallback_score_again(split):
    scores, labels = shapes.rows("spike", 200_000)
    result = se.evaluate(
        split(2, pa.table({"p": scores, "y": labels})), se.BinaryAccumulator(), prediction="p", actual="y"
    )
    low, high = result.auc_bounds
    assert low <= roc_auc_score(labels, scores) <= high < low + 1e-4


@pytest.mark.parametrize(
    ("session", "name"), [*(("classic", name) for name in COMPARISONS), ("connect", "delong")], indirect=["session"]
)
def test_a_comparison_gives_the_result_of_one_process(split, table, name):
    assert compared(split(9), name) == compared(table, name)


@pytest.mark.parametrize("name", SAME_KEYS)
def test_equal_keys_are_one_group(spark, split, name):
    *keys, group = SAME_KEYS[name]
    # Otherwise Spark would put so few rows into one partition, whatever their hashes.
    spark.conf.set("spark.sql.adaptive.enabled", "false")
    spark.conf.set("spark.sql.shuffle.partitions", "2")
    try:
        assert groups_and_mrr(split(2, pa.concat_tables(halves(*keys))), group) == (20, 0.5)
    finally:
        spark.conf.unset("spark.sql.adaptive.enabled")
        spark.conf.unset("spark.sql.shuffle.partitions")


@pytest.fixture
def scored(session):
    from pyspark.ml.linalg import Vectors

    vectors = [Vectors.dense(0.75, 0.25), Vectors.sparse(2, {1: 1}), Vectors.sparse(2, {0: 1}), None]
    rows = zip([*vectors, Vectors.dense(0.5, 0.5)], lists.MATRIX.tolist(), lists.LABELS, strict=True)
    frame = session.createDataFrame(list(rows), ["probability", "scores", "y"])
    return frame.selectExpr("*", "struct(probability, scores) as output")


@pytest.mark.parametrize(
    ("session", "name"),
    [
        *(("classic", name) for name in ("probability", "output.probability", "output.scores")),
        ("connect", "probability"),
    ],
    indirect=["session"],
)
def test_lists_and_vectors(scored, name):
    lists.check(scored, name)


@pytest.mark.parametrize("kind", ["parquet", "json"])
def test_vectors_in_the_files_that_spark_writes(scored, kind, tmp_path):
    scored.drop("scores", "output").write.format(kind).save(str(tmp_path / "out"))
    lists.check(tmp_path / "out", "probability")


def test_a_vector_that_is_too_short_is_named(scored):
    with pytest.raises(se.InputError, match=r"row 1, column 'probability\[2\]': the list's length is 2"):
        se.accumulate(scored, se.BinaryAccumulator(), prediction="probability[2]", actual="y")
