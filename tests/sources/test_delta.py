"""Delta tables that deltalake writes."""

import json
import struct
import sys
import zlib
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import streameval as se
from streameval.sources.source import Source
from tests.sources.reading import COLUMNS, KEY, LABEL, SCORE, as_number, binary, expected, read, refusal, rows_in

FEATURES = {
    "plain": {},
    "column mapping": {"delta.columnMapping.mode": "name"},
    "deletion vectors": {"delta.enableDeletionVectors": "true"},
}
WITH_A_WRONG_ROW = pa.table({"score": [9.0, *COLUMNS["score"]], "label": [0, *COLUMNS["label"]]})


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "my table"
    write_deltalake(path, WITH_A_WRONG_ROW)
    DeltaTable(path).delete("score = 9")
    return path


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("partition_by", [None, ["label"]])
def test_deleted_rows_are_left_out(tmp_path, feature, partition_by):
    write_deltalake(tmp_path, WITH_A_WRONG_ROW, partition_by=partition_by, configuration=FEATURES[feature])
    DeltaTable(tmp_path).delete("score = 9")
    assert binary(tmp_path, threads=2) == expected()


def test_a_row_that_a_deletion_vector_marks(tmp_path):
    """deltalake rewrites a file in place of marking its rows, so this commit follows the Delta protocol by hand."""
    write_deltalake(tmp_path, WITH_A_WRONG_ROW, configuration=FEATURES["deletion vectors"])
    first_commit = (tmp_path / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    [add] = [action["add"] for action in map(json.loads, first_commit) if "add" in action]
    # One 32-bit Roaring bitmap, with one container, which holds row 0.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 0)
    stored = tmp_path / "deletion_vector.bin"
    stored.write_bytes(struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "p", "pathOrInlineDv": stored.as_uri(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 1}
    actions = [{"remove": {"path": add["path"], "dataChange": True}}, {"add": {**add, "deletionVector": vector}}]
    (tmp_path / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert binary(tmp_path) == expected()


def test_updates_a_checkpoint_and_a_column_added_later(table):
    DeltaTable(table).update({"score": "3.0"}, predicate="score = 0.5")
    DeltaTable(table).create_checkpoint()
    write_deltalake(table, pa.table({"score": [7.0], "label": [1], "key": ["new"]}), mode="append", schema_mode="merge")
    rows = [(-2, 0, None), (0.25, 0, None), (1.75, 1, None), (3, 1, None), (7, 1, "new")]
    assert sorted(read(table, [SCORE, LABEL, KEY])) == rows


def test_partitions_nested_fields_and_times(tmp_path):
    columns = {
        "key": ["a b/c%", "é", None, "é"],
        "day": [date(2024, 3, 1)] * 4,
        "at": [datetime(2024, 3, day, tzinfo=UTC) for day in (1, 1, 2, 2)],
        "Model out": [{"p": score} for score in COLUMNS["score"]],
    }
    write_deltalake(tmp_path, pa.table(columns), partition_by=["key", "day"])

    def fresh():
        return se.Windowed(se.Sliced(se.MeanAccumulator()), size="1d")

    total = se.accumulate(tmp_path, fresh(), value="model out.p", by=["key", "day"], time="at")
    keys = {"key": ["a b/c%", "é", "", "é"], "day": ["2024-03-01"] * 4}
    assert total == fresh().update(COLUMNS["score"], by=keys, time=columns["at"])


def test_progress_covers_the_table_and_it_can_be_read_again(tmp_path):
    write_deltalake(tmp_path, pa.table({"score": range(50_000)}))
    stored = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    source = Source(tmp_path)
    chunks = [chunk for _ in range(2) for piece in source.pieces([SCORE], 1, 20_000) for chunk in piece]
    assert source.is_repeatable
    assert sum(chunk.rows for chunk in chunks) == 100_000
    assert source.size == stored
    assert sum(chunk.size for chunk in chunks) == pytest.approx(2 * stored)


def test_every_pass_reads_the_version_that_the_first_did(table):
    def scores(source):
        return sorted(score for (score,) in rows_in(source, [SCORE]))

    source = Source(table)
    assert scores(source) == sorted(COLUMNS["score"])
    write_deltalake(table, pa.table({"score": [7.0], "label": [1]}), mode="overwrite")
    assert scores(source) == sorted(COLUMNS["score"])
    assert scores(Source(table)) == [7]


@pytest.mark.parametrize("name", ["100%", "my%20table", "run=09%3A30/a%25b"])
def test_a_folder_with_a_percent_sign(table, tmp_path, name):
    write_deltalake(tmp_path / "other", pa.table(COLUMNS), partition_by=["label"])
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / "other").rename(path)
    assert binary(path) == expected()
    assert len(list(path.rglob("*.parquet"))) == 2


def test_a_spark_vector_is_named_as_the_cause(tmp_path):
    """Spark declares the column as a user-defined type, which deltalake cannot write."""
    write_deltalake(tmp_path, pa.table({**COLUMNS, "p": [[1 - score, score] for score in COLUMNS["score"]]}))
    assert binary(tmp_path, prediction="p[1]") == expected()
    commit = tmp_path / "_delta_log" / f"{0:020}.json"
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    [metadata] = [action["metaData"] for action in actions if "metaData" in action]
    schema = json.loads(metadata["schemaString"])
    field = schema["fields"][-1]
    field["type"] = {"type": "udt", "class": "org.apache.spark.ml.linalg.VectorUDT", "sqlType": field["type"]}
    metadata["schemaString"] = json.dumps(schema)
    commit.write_text("\n".join(map(json.dumps, actions)))
    refusal(tmp_path, "Spark ML vectors", "vector_to_array")


def test_a_relative_path_and_a_table_beside_a_file(table, write, monkeypatch):
    monkeypatch.chdir(table)
    assert binary(".") == expected()
    assert binary([f"{table}/", write("score,label\n1,1\n")]).compute().n == 5


def test_no_file_of_the_table_is_overwritten_or_counted_twice(table, cli):
    part = next(table.glob("*.parquet"))
    run = cli("binary", table, "--prediction", "score", "--actual", "label", "--output", part)
    assert run.code == 2
    assert part.read_bytes().startswith(b"PAR1")
    assert binary(table) == expected()
    refusal([table, part], "given twice")
    refusal([table, table], "given twice")


def test_other_ways_into_the_table_point_to_its_root(table):
    refusal(table.parent, "Delta", "the very folder")
    refusal(table / "*.parquet", "Delta", "the very folder")


def test_an_unknown_column(table):
    with pytest.raises(se.InputError, match=r"my table: there is no column 'p'\. The columns are 'score'"):
        binary(table, prediction="p")


def test_a_table_without_rows(table):
    DeltaTable(table).delete()
    refusal(table, "my table", "no usable row")


@pytest.mark.parametrize("pattern", ["*.parquet", "_delta_log/*0.json"])
@pytest.mark.parametrize("is_lost", [True, False])
def test_a_lost_or_damaged_file(table, pattern, is_lost):
    for path in table.glob(pattern):
        path.unlink() if is_lost else path.write_bytes(path.read_bytes()[:-30])
    refusal(table, "my table: the Delta table cannot be read")


def test_a_feature_that_deltalake_lacks(table):
    features = {"readerFeatures": ["fromTheFuture"], "writerFeatures": ["fromTheFuture"]}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    (table / "_delta_log" / f"{2:020}.json").write_text(json.dumps({"protocol": protocol}))
    refusal(table, "cannot be read", "fromTheFuture")


def test_a_missing_extra_gives_the_command(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(se.StreamevalError, match=r"pip install .*\[delta\]"):
        read(table)


def test_an_element_of_a_list_and_the_users_words_for_a_missing_value(tmp_path):
    write_deltalake(tmp_path, pa.table({"p": [[0.0, -999.0], [0.25, 0.75]], "label": ["1", "?"]}))
    assert read(tmp_path, [as_number("p[1]"), LABEL], missing_values=["?", -999]) == [(None, 1), (0.75, None)]


def test_a_table_is_joined_by_id_and_never_by_position(tmp_path, write):
    write_deltalake(tmp_path / "t", pa.table({"id": list("abcd"), "score": COLUMNS["score"]}), partition_by=["id"])
    labels = write("id,label\na,0\nb,1\nc,1\nd,0\n")
    assert binary(tmp_path / "t", labels=labels, id="id") == expected()
    refusal(tmp_path / "t", "no fixed order", "--id", labels=labels, by_position=True)
    refusal(labels, "no fixed order", labels=tmp_path / "t", by_position=True)
