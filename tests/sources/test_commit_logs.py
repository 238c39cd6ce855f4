"""Folders in which a log says which rows exist."""

import json

import pytest

from tests.sources.reading import CSV, ROWS, binary, expected, refusal

TABLES = {
    "_delta_log/00000000000000000000.json": "Delta",
    ".hoodie/hoodie.properties": "Hudi",
    "metadata/v1.metadata.json": "Iceberg",
    "metadata/00003-8d2c7f0e-5b1a-4c56-9d0e-0a1b2c3d4e5f.gz.metadata.json": "Iceberg",
}
UNREAD_TABLES = [log for log, kind in TABLES.items() if kind != "Delta"]
PART = "part-0-tid-42-a.csv"


@pytest.mark.parametrize(("log", "path"), [*((log, ".") for log in TABLES), *((log, "t") for log in UNREAD_TABLES)])
def test_a_whole_table_is_refused(write, tmp_path, log, path):
    write("{}", f"t/{log}")
    write(CSV, "t/data/part-0.csv")
    assert "--format" not in refusal(tmp_path / path, TABLES[log], "deleted rows")


@pytest.mark.parametrize("log", TABLES)
@pytest.mark.parametrize("path", ["t/data", "t/**/*.csv", "*/data/day=1", "t/data/day=1/part-0.csv"])
def test_files_inside_a_table(write, tmp_path, log, path):
    write("{}", f"t/{log}")
    write(CSV, "t/data/day=1/part-0.csv")
    refusal(tmp_path / path, "part-0.csv is inside", TABLES[log], "--allow table-files")
    assert binary(tmp_path / path, allow="table-files") == expected()


def test_a_relative_path_or_a_link_does_not_hide_the_table(write, tmp_path, monkeypatch):
    write("{}", "t/_delta_log/0.json")
    path = write(CSV, "t/day=1/a.csv")
    (tmp_path / "link.csv").symlink_to(path)
    monkeypatch.chdir(path.parent)
    for source in ("a.csv", tmp_path / "link.csv"):
        refusal(source, "Delta")


def streamed(*names):
    return "v1\n" + "\n".join(json.dumps({"path": f"file:///elsewhere/{name}", "action": "add"}) for name in names)


def commit(added=(), removed=()):
    return json.dumps({"added": added, "removed": removed})


UNCOMMITTED = {
    "a stream's failed task": {"_spark_metadata/0": streamed("other.csv")},
    "a stream's unfinished batch": {"_spark_metadata/.0.tmp": streamed(PART)},
    "a transaction that only started": {"day=1/_started_42": ""},
    "a failed task of a transaction": {"day=1/_started_42": "", "day=1/_committed_42": commit(["other.csv"])},
    "a commit that is cut off": {"day=1/_started_42": "", "day=1/_committed_42": commit([PART])[:-9]},
    "an overwritten file": {"day=1/_committed_42": commit([PART]), "day=1/_committed_43": commit([], [PART])},
    "a job that is still writing": {"_temporary/0/a": ""},
}
COMMITTED = {
    "a stream": {"_spark_metadata/0": streamed("other.csv"), "_spark_metadata/1": streamed(f"day=1/{PART}")},
    "a compacted stream": {"_spark_metadata/9.compact": streamed(PART), "_spark_metadata/10": streamed()},
    "a transaction": {"day=1/_started_42": "", "day=1/_committed_42": commit([PART])},
    "a later transaction without files": {"day=1/_started_43": "", "day=1/_committed_vacuum7": commit()},
    "a finished job": {"_temporary/0/a": "", "_SUCCESS": ""},
}


@pytest.mark.parametrize("path", ["out", "out/day=1/*", f"out/day=1/{PART}"])
@pytest.mark.parametrize("case", [*UNCOMMITTED, *COMMITTED])
def test_an_engines_output_is_read_only_if_it_is_committed(write, tmp_path, case, path):
    for name, text in {f"day=1/{PART}": CSV, **(UNCOMMITTED | COMMITTED)[case]}.items():
        write(text, f"out/{name}")
    if case in UNCOMMITTED:
        refusal(tmp_path / path, "--allow table-files")
    assert binary(tmp_path / path, allow=["table-files"] * (case in UNCOMMITTED)) == expected()


def test_markers_among_the_paths_are_not_rows(write, tmp_path):
    for day in range(3):
        write(commit([PART]), f"day={day}/_committed_42")
        write(CSV, f"day={day}/{PART}")
    assert binary(sorted(tmp_path.glob("*/*"))) == expected(ROWS * 3)


def test_folders_that_only_resemble_a_table_or_lie_beside_one(write, tmp_path):
    write("{}", "table/_delta_log/0.json")
    write("{}", "run/metadata/model.metadata.json")
    write(CSV, "run/data/part-0.csv")
    assert binary(tmp_path / "run/data") == expected()
