"""Globs and folders, in every format that a monitor reads."""

import gzip
import json
import os
import shutil
import sqlite3
import time
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.monitor.logs import registry, scanner
from tests.monitor.rig import FLAGS, append, batch, counts, events, hourly, only, text


def csv(records, delimiter=","):
    rows = [records[0], *(record.values() for record in records)]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows).encode()


def parquet(records):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(records), sink, row_group_size=7)
    return sink.getvalue().to_pybytes()


FORMATS = {
    "jsonl": lambda records: text(*records),
    "jsonl.gz": lambda records: gzip.compress(text(*records)),
    "jsonl.zst": lambda records: pa.compress(text(*records), "zstd", asbytes=True),
    "csv": csv,
    "tsv": lambda records: csv(records, "\t"),
    "csv.gz": lambda records: gzip.compress(csv(records)),
    "parquet": parquet,
}


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(FORMATS[path.name.partition(".")[2]](records))


@pytest.fixture
def days(rig, tmp_path):
    """The rig follows this folder."""
    rig.log = tmp_path / "days"
    rig.log.mkdir()
    return rig.log


def test_a_folder_that_gains_files_of_every_format(days, read, caplog):
    (days / "_SUCCESS").write_text("done\n")
    save(days / "_temporary" / "part.csv", events(5, 900))
    for number, ending in enumerate(FORMATS):
        save(days / f"{number % 2}" / f"part-{number}.{ending}", events(20, 20 * number))
        assert read() == batch(events(20 * number + 20))
    assert caplog.messages == []


@pytest.mark.mostly_long
@pytest.mark.parametrize("ending", FORMATS)
def test_a_file_that_arrives_slowly(rig, days, read, ending):
    data = FORMATS[ending](events(40))
    for start in range(0, len(data), step := len(data) // 7):
        with (days / f"day.{ending}").open("ab") as file:
            file.write(data[start : start + step])
        accumulator = read()
    assert accumulator == batch(events(40))
    assert rig.journal("rejects") == []


def test_a_folder_whose_time_does_not_show_a_new_file(days, monkeypatch):
    monkeypatch.setattr(scanner, "RELIST_SECONDS", 0)
    os.utime(days, (0, 0))
    scan = scanner.FolderScan([str(days)], (), pytest.fail)
    assert not scan.is_outdated()
    save(days / "1.csv", events(1))
    os.utime(days, (0, 0))
    assert scan.is_outdated()


def test_a_glob_takes_each_replica_with_its_rotations_and_nothing_else(rig, tmp_path):
    rig.log = tmp_path / "replica-*.jsonl"
    first, second = tmp_path / "replica-1.jsonl", tmp_path / "replica-2.jsonl"
    append(tmp_path / "other.jsonl", *events(5, 900))
    assert rig.run().overall.n == 0
    append(first, *events(5))
    append(second, *events(5, 5))
    rig.run()
    append(first, *events(5, 10))
    first.rename(f"{first}.1")
    append(second, *events(5, 15))
    rig.run()
    assert rig.accumulator == batch(events(20))


@pytest.mark.parametrize("other", ["log-2.jsonl", "log.2.jsonl", "log.2.jsonl.gz", "log2.jsonl", "old/log.jsonl"])
def test_another_replica_is_not_taken_for_a_rotation(rig, read, other):
    append(rig.log, *events(5))
    read()
    path = rig.log.parent / other
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(FORMATS["jsonl.gz" if path.suffix == ".gz" else "jsonl"](events(5, 900)))
    rig.log.rename(f"{rig.log}.1")
    append(rig.log, *events(5, 5))
    assert read() == batch(events(10))


def test_a_link_that_is_pointed_at_each_new_file(rig, tmp_path):
    rig.log = tmp_path / "current"
    for hour in range(3):
        append(target := tmp_path / f"scores-{hour}.jsonl", *events(5, 10 * hour))
        rig.log.unlink(missing_ok=True)
        rig.log.symlink_to(target)
        rig.run()
        assert rig.accumulator == batch(events(10 * hour + 5))
        append(target, *events(5, 10 * hour + 5))


def test_a_log_that_is_deleted_while_the_monitor_runs_is_read_to_its_end(rig):
    append(rig.log, *events(5))
    with rig.monitor() as monitor:
        monitor.run(once=True)
        append(rig.log, *events(5, 5))
        rig.log.unlink()
        monitor.run(once=True)
        assert monitor.accumulator() == batch(events(10))


def test_a_csv_log_whose_writer_does_not_repeat_its_header(rig):
    rig.log = rig.log.with_name("log.csv")
    save(rig.log, events(5))
    rig.run()
    rig.log.rename(f"{rig.log}.1")
    rig.log.write_bytes(csv(events(5, 5)).partition(b"\n")[2])
    rig.run()
    assert rig.accumulator == batch(events(10))


def test_bad_rows_of_csv_are_set_aside(rig, days):
    bad = [b"1,2", b"9,60,high,1", b'9,60,"0.5"x,1']
    lines = csv(events(6)).splitlines()
    append(days / "day.csv", *lines[:3], *bad, *lines[3:])
    rig.run()
    assert rig.accumulator == batch(events(6))
    assert sorted(entry["line"].encode() for entry in rig.journal("rejects")) == sorted(bad)


def test_a_last_row_of_csv_without_its_line_end_waits_until_the_file_is_still(rig, days, caplog):
    (days / "day.csv").write_bytes(csv(events(3))[:-1])
    assert rig.run().overall.n == 2
    assert "lacks its line end" in caplog.text
    os.utime(days / "day.csv", (time.time() - 3600,) * 2)
    rig.run()
    assert rig.accumulator == batch(events(3))


def test_a_bad_row_of_parquet_is_set_aside(rig, days):
    records = [{**record, "score": str(record["score"])} for record in events(20)]
    save(days / "day.parquet", [*records, {**records[0], "score": "high"}])
    assert rig.run().counts.rejected == 1
    assert rig.accumulator == batch(events(20))


def test_equal_files_in_different_partitions_both_count(rig, days):
    for shop in "ab":
        save(days / f"shop={shop}" / "part.parquet", events(5))
    sliced = hourly(se.Sliced(se.BinaryAccumulator()))
    rig.run(sliced, by="shop")
    assert rig.accumulator == batch([{**record, "shop": shop} for shop in "ab" for record in events(5)], sliced, "shop")


def test_a_file_of_another_kind_is_named_and_the_rest_count(rig, days, caplog):
    save(days / "day.csv", events(5))
    (days / "day.xlsx").write_bytes(b"PK\x03\x04")
    (days / "day.json").write_text(json.dumps(events(5, 5), indent=1))
    result = rig.run()
    assert (result.overall.n, result.counts.rejected) == (5, 2)
    assert "day.xlsx is not read" in caplog.text
    assert "day.json is not read: it is a JSON array" in caplog.text
    assert [(alert["rule"], alert["value"]) for alert in rig.doubts][1:] == [("unread_files > 0", 2)]
    assert [entry["reason"].partition(":")[0] for entry in rig.journal("rejects")] == ["the file is not read"] * 2


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl.gz"])
@pytest.mark.parametrize("rows_after", [60, 300])
def test_a_day_that_is_written_again_is_not_counted_again(days, read, caplog, ending, rows_after):
    save(days / f"monday.{ending}", events(200))
    read()
    save(days / f"monday.{ending}", events(20) + events(rows_after, 21))
    save(days / f"tuesday.{ending}", events(10, 200))
    for _ in range(2):
        assert read() == batch(events(210))
    assert set(caplog.messages) == {
        f"{days}/monday.{ending} has changed since it was counted, and is not counted again"
    }


def test_the_nightly_job(cli, days, tmp_path):
    def night():
        return cli("monitor", "binary", days, *FLAGS, "--state-dir", tmp_path / "total", "--once", "--json").json

    save(days / "1.parquet", events(100))
    assert [night()["overall"]["n"] for _ in range(2)] == [100, 100]
    save(days / "2.csv", events(100, 100))
    shutil.copy(days / "1.parquet", days / "1 again.parquet")
    assert night()["overall"]["n"] == 200
    (days / "1.parquet").unlink()
    (days / "2.csv.gz").write_bytes(gzip.compress((days / "2.csv").read_bytes()))
    (days / "2.csv").unlink()
    assert night()["overall"]["n"] == 200
    assert cli("merge", tmp_path / "total", "--save", tmp_path / "all.state").code == 0
    assert se.load(tmp_path / "all.state") == batch(events(200))


def test_a_monitor_does_not_read_its_own_files(rig, days):
    rig.state = days / "state"
    append(days / "day.jsonl", *events(5), b"{")
    for _ in range(2):
        assert counts(rig.run(rejects=days / "bad.jsonl")) == {
            "predictions": 5,
            "labels": 5,
            "matched": 5,
            "rejected": 1,
        }


def test_the_registry_forgets_a_file_that_is_long_gone(rig, days, monkeypatch):
    def remembered():
        rig.run()
        with closing(sqlite3.connect(rig.state / "monitor.sqlite")) as db:
            return [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("files", "contents")]

    save(days / "1.csv", events(5))
    save(days / "2.csv", events(5, 5))
    assert remembered() == [2, 2]
    (days / "1.csv").unlink()
    assert remembered() == [1, 2]
    monkeypatch.setattr(registry, "FORGET_SECONDS", 0)
    assert remembered() == [1, 1]
    assert rig.accumulator == batch(events(10))


def test_labels_in_a_folder_with_another_name_for_the_id(rig, tmp_path):
    rig.predict(events(20))
    labels = [{"order": record["id"], "label": record["label"]} for record in events(20)]
    save(tmp_path / "outcomes" / "1.csv", labels[:10])
    save(tmp_path / "outcomes" / "2.parquet", labels[10:])
    rig.run(join=True, labels=tmp_path / "outcomes", label_id="order")
    assert rig.accumulator == batch(events(20))


def test_labels_among_the_predictions_are_refused(rig, days):
    append(days / "labels.jsonl", *only(events(2), "id", "label"))
    with pytest.raises(se.InputError, match="share files"):
        rig.run(join=True, labels=days / "labels.jsonl")


def test_records_inside_dockers_log(rig):
    lines = [json.dumps(record) for record in events(10)]
    wrapped = [{"log": f"{line}\n", "stream": "stdout"} for line in [*lines[:5], "Listening on port 80", *lines[5:]]]
    append(rig.log, *wrapped, {"log": 7})
    rig.run(unwrap="log")
    assert rig.accumulator == batch(events(10))
    assert len(rig.journal("rejects")) == 2


def test_the_command_reads_records_inside_dockers_log(rig, cli):
    append(rig.log, *({"log": json.dumps(record) + "\n", "stream": "stdout"} for record in events(10)))
    done = cli("monitor", "binary", rig.log, *FLAGS, "--unwrap", "log", "--once", "--json")
    assert done.code == 0
    assert sum(window["n"] for window in done.json["windows"]) == 10


def test_json_lines_in_a_file_called_txt(rig):
    rig.log = rig.log.with_name("scores.txt")
    append(rig.log, b"Listening on port 80", *events(5))
    assert rig.run().counts.rejected == 1
    assert rig.accumulator == batch(events(5))


def test_a_copy_that_goes_its_own_way_adds_only_its_own_lines(days, read):
    save(days / "a.jsonl", events(30))
    shutil.copy(days / "a.jsonl", days / "b.jsonl")
    read()
    append(days / "a.jsonl", *events(5, 30))
    append(days / "b.jsonl", *events(5, 35))
    assert read() == batch(events(40))


def test_a_file_that_is_removed_before_it_is_read_to_its_end(days, read, caplog):
    (days / "1.jsonl").write_bytes(text(*events(3))[:-5])
    read()
    (days / "1.jsonl").unlink()
    assert read() == batch(events(2))
    assert "1.jsonl was removed or cut short before it was read to its end" in caplog.text


def test_a_parquet_file_that_is_renamed_and_then_changed(days, read):
    save(days / "a.parquet", events(10))
    read()
    (days / "a.parquet").rename(days / "b.parquet")
    read()
    save(days / "b.parquet", events(11))
    assert read() == batch(events(10))


def test_a_quoted_cell_that_spans_two_writes(days, read):
    append(days / "day.csv", b"at,score,label,note", b'0,0.25,0,""', b'60,0.5,1,"one')
    read()
    append(days / "day.csv", b'two"')
    assert read() == batch([{"at": 0, "score": 0.25, "label": 0}, {"at": 60, "score": 0.5, "label": 1}])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_in_another_encoding(rig, days, encoding):
    records = [{**record, "shop": "Köln"} for record in events(5)]
    (days / "day.csv").write_bytes(csv(records).decode().encode(encoding))
    sliced = hourly(se.Sliced(se.BinaryAccumulator()))
    rig.run(sliced, by="shop", encoding=encoding)
    assert rig.accumulator == batch(records, sliced, "shop")


def test_csv_from_a_pipe(rig):
    rig.log.unlink()
    os.mkfifo(rig.log)
    with rig.monitor(format="csv") as monitor:
        rig.log.write_bytes(csv(events(5))[:-1])
        monitor.run()
        assert monitor.accumulator() == batch(events(5))
