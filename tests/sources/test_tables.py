"""Folders in which a log says which rows exist."""

import pytest

from tests.sources.reading import CSV, ROWS, expected, read, refusal, warnings_of

TABLES = {
    "_delta_log/00000000000000000000.json": "Delta",
    ".hoodie/hoodie.properties": "Hudi",
    "metadata/v1.metadata.json": "Iceberg",
    "metadata/00003-8d2c7f0e-5b1a-4c56-9d0e-0a1b2c3d4e5f.gz.metadata.json": "Iceberg",
}
UNREAD_TABLES = [log for log, kind in TABLES.items() if kind != "Delta"]
LOGS = {
    **TABLES,
    "_spark_metadata/0": "_spark_metadata",
    "data/day=1/_committed_42": "_committed_",
    "data/day=1/_started_42": "_started_",
}


@pytest.mark.parametrize(("log", "path"), [*((log, ".") for log in TABLES), *((log, "t") for log in UNREAD_TABLES)])
def test_a_whole_table_is_refused(write, tmp_path, log, path):
    write("{}", f"t/{log}")
    write(CSV, "t/data/part-0.csv")
    assert "--format" not in refusal(tmp_path / path, TABLES[log], "deleted rows")


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("path", ["t/data", "t/**/*.csv", "*/data/day=1", "t/data/day=1/part-0.csv"])
def test_files_under_a_log_are_read_with_a_warning(write, tmp_path, log, path):
    write("{}", f"t/{log}")
    write(CSV, "t/data/day=1/part-0.csv")
    total, [warning] = warnings_of(tmp_path / path)
    assert total == expected()
    assert LOGS[log] in warning
    assert warning.startswith(str(tmp_path / "t"))


def test_a_relative_path_or_a_link_does_not_hide_the_table(write, tmp_path, monkeypatch):
    write("{}", "t/_delta_log/0.json")
    path = write(CSV, "t/day=1/a.csv")
    (tmp_path / "link.csv").symlink_to(path)
    monkeypatch.chdir(path.parent)
    for source in ("a.csv", tmp_path / "link.csv"):
        assert "Delta" in warnings_of(source)[1][0]


def test_many_partitions_give_one_warning_and_markers_are_not_rows(write, tmp_path):
    for day in range(3):
        write(CSV, f"day={day}/_committed_42")
        write(CSV, f"day={day}/part-0.csv")
    for source in (tmp_path, sorted(tmp_path.glob("*/*"))):
        total, [warning] = warnings_of(source)
        assert total.compute().n == 12
        assert "2 more" in warning


@pytest.mark.filterwarnings("error")
def test_folders_that_only_resemble_a_table_or_lie_beside_one(write, tmp_path):
    write("{}", "table/_delta_log/0.json")
    write("{}", "run/metadata/model.metadata.json")
    write(CSV, "run/data/part-0.csv")
    assert read(tmp_path / "run/data") == ROWS
