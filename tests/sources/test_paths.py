import gzip
import os
import threading

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from streameval.sources.source import Source
from tests.sources.reading import (
    COLUMNS,
    CSV,
    JSONL,
    KEY,
    LABEL,
    ROWS,
    SCORE,
    as_number,
    binary,
    expected,
    read,
    refusal,
)


def test_every_way_to_name_several_files(write, tmp_path):
    paths = [write(CSV, "a/1.csv"), write("label;score\n1;9,5\n", "a/b/2.csv")]
    globs = [f"{tmp_path}/**/*.csv", f"{tmp_path}/[a]", f"file://{tmp_path}/a"]
    for source in [paths, tuple(map(str, paths)), set(paths), tmp_path.rglob("*.csv"), tmp_path, *globs]:
        assert read(source) == [*ROWS, (9.5, 1)]


def test_a_folder_as_spark_writes_it(write, tmp_path):
    for marker in ("_SUCCESS", "._SUCCESS.crc", ".part-0.csv.crc", "_temporary/0/part-9.csv"):
        write(CSV, marker)
    write(CSV, "part-0.csv")
    write("", "part-1.csv")
    write("score,label\n", "part-2.csv")
    write(gzip.compress(b""), "part-3.csv.gz")
    pq.write_table(pa.table(COLUMNS).slice(0, 0), tmp_path / "part-4.snappy.parquet")
    for source in (tmp_path, tmp_path / "*", sorted(tmp_path.iterdir())):
        assert binary(source) == expected()


def test_a_pattern_can_ask_for_hidden_names(write, tmp_path):
    write(CSV, "run1/_out/a.csv")
    assert binary(tmp_path / "*/_out/*.csv") == expected()


def test_folders_are_columns(write, tmp_path):
    write("score\n0.5\n", "key=007/label=1/w=2.5/a.csv")
    write('{"score": 1}\n', "key=a%2Fb/label=false/w=__HIVE_DEFAULT_PARTITION__/a.jsonl")
    needs = [SCORE, LABEL, KEY, as_number("W")]
    assert read(tmp_path, needs) == [(0.5, 1, "007", 2.5), (1, 0, "a/b", None)]
    refusal(tmp_path, "a.jsonl", "'key'", "'a/b' is not a number", weight="key")
    refusal(tmp_path, "at least one must be in the file", prediction="w")


def test_a_dataset_that_pyarrow_partitioned(tmp_path):
    pq.write_to_dataset(pa.table(COLUMNS), tmp_path, partition_cols=["label"])
    assert sorted(read(tmp_path)) == sorted(ROWS)
    assert sorted(read(ds.dataset(tmp_path, partitioning="hive"))) == sorted(ROWS)


def test_a_files_own_column_beats_a_folder_of_that_name(write, tmp_path):
    folder = write(CSV, "label=1/a.csv").parent
    write(JSONL, "label=1/a.jsonl")
    pq.write_table(pa.table(COLUMNS), folder / "a.parquet")
    with pa.ipc.new_file(folder / "a.arrow", pa.table(COLUMNS).schema) as writer:
        writer.write_table(pa.table(COLUMNS))
    assert binary(tmp_path) == expected(ROWS * 4)


def test_a_named_pipe(tmp_path):
    (tmp_path / "v1.2").mkdir()
    os.mkfifo(pipe := tmp_path / "v1.2" / "pipe")
    threading.Thread(target=pipe.write_text, args=[CSV], daemon=True).start()
    assert not Source(pipe).is_repeatable
    assert binary(pipe) == expected()


@pytest.mark.parametrize(
    ("name", "part"), [("a.csv", "no such file"), ("*.csv", "matches no file"), ("", "no data in it")]
)
def test_nothing_there(tmp_path, name, part):
    refusal(tmp_path / name, str(tmp_path / name), part)


def test_a_broken_link(tmp_path):
    (tmp_path / "a.csv").symlink_to("gone.csv")
    refusal(tmp_path, "a.csv", "No such file")


def test_a_file_given_twice(write, tmp_path):
    refusal([write(CSV), tmp_path / "*.csv"], "data.csv", "twice")


@pytest.mark.parametrize("name", ["a b.csv", "100%.csv", "why?#é.csv", "me@home:1.csv", "key=a%2Fb/[1].csv"])
def test_a_file_uri_is_percent_decoded(write, name):
    uri = write(CSV, name).as_uri()
    for scheme in ("file://", "FILE://localhost", "file:"):
        assert binary(uri.replace("file://", scheme)) == expected()


def test_a_file_uri_can_be_a_glob_and_names_the_same_file_as_its_path(write, tmp_path):
    path = write(CSV, "a b/1.csv")
    write(CSV, "a b/22.csv")
    assert binary(f"{path.parent.as_uri()}/?.csv") == expected()
    refusal([path, path.as_uri()], "twice")


@pytest.mark.parametrize("uri", ["ftp://me:hunter2@x/a.csv", "FTP://me:hun/t@er2@x/a.csv", "ftp://x/a.csv?key=hunter2"])
def test_another_scheme_is_refused_without_its_secret(uri):
    assert refusal(uri).startswith("ftp://x/a.csv: only local paths")


def test_a_hard_link_is_the_same_file(write, tmp_path):
    (tmp_path / "b.csv").hardlink_to(write(CSV, "a.csv"))
    refusal(tmp_path, "b.csv is given twice, also as", "a.csv")


@pytest.mark.parametrize("other", ["a.csv", "a.csv.zst"])
def test_a_file_beside_its_compressed_copy(write, tmp_path, other):
    write(gzip.compress(CSV.encode()), "a.csv.gz")
    write(CSV, other)
    refusal(tmp_path, "a.csv.gz", "differ only in compression", "glob")
    assert binary(tmp_path / "*.gz") == expected()


def test_files_that_only_share_their_rows_or_their_name(write, tmp_path):
    write(CSV, "a.csv")
    for name in ("b.csv.gz", "old/a.csv.gz"):
        write(gzip.compress(CSV.encode()), name)
    assert binary(tmp_path) == expected(ROWS * 3)
