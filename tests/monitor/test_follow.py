"""Every line of a log counts once, however the file is written, rotated or cut."""

import os
import shutil

import pytest

from streameval.monitor.logs.parsers import BATCH_BYTES
from tests.monitor.rig import append, batch, events, text


def rotate(log, how):
    for number in (3, 2, 1):
        if (older := log.with_name(f"{log.name}.{number}")).exists():
            older.rename(log.with_name(f"{log.name}.{number + 1}"))
    (shutil.copy if how == "copytruncate" else os.rename)(log, f"{log}.1")
    log.write_bytes(b"")


@pytest.mark.parametrize("how", ["rename", "copytruncate"])
@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize("read_before", [0, 10])
def test_rotation(rig, read, how, times, read_before):
    rig.log.with_name("log.jsonl.1").write_bytes(text(*events(5, 900)))
    os.utime(rig.log.with_name("log.jsonl.1"), (0, 0))
    append(rig.log, *events(read_before))
    read()
    for turn in range(times):
        append(rig.log, *events(30, read_before + 30 * turn))
        rotate(rig.log, how)
    # Longer than what was read, so that the size alone would not show a truncation.
    append(rig.log, *events(50, read_before + 30 * times))
    assert read() == batch(events(read_before + 30 * times + 50))


def test_a_writer_that_still_holds_the_renamed_file(rig, read):
    append(rig.log, *events(5))
    read()
    rig.log.rename(old := rig.log.with_name("log.jsonl-20240501"))
    read()
    append(old, *events(5, 5))
    rig.log.touch()
    read()
    append(old, *events(5, 10))
    append(rig.log, *events(5, 15))
    assert read() == batch(events(20))


@pytest.mark.parametrize("after", [3, 40])
def test_truncation_without_a_copy_is_reported(rig, read, caplog, after):
    append(rig.log, *events(10))
    read()
    rig.log.write_bytes(text(*events(after, 10)))
    assert read() == batch(events(10 + after))
    assert "truncated or replaced" in caplog.text


def test_a_line_written_in_pieces(rig, read):
    whole = text(*events(3))
    for start in range(0, len(whole), 17):
        with rig.log.open("ab") as file:
            file.write(whole[start : start + 17])
        accumulator = read()
    assert accumulator == batch(events(3))
    assert rig.journal("rejects") == []


def test_a_last_line_without_its_end_counts_once(rig, read):
    rig.log.write_bytes(text(*events(2))[:-1])
    assert read() == batch(events(2))
    append(rig.log, b"", *events(1, 2))
    assert read() == batch(events(3))


def test_half_a_line_in_a_rotated_file_is_a_bad_line(rig, read):
    rig.log.write_bytes(text(*events(2)) + b'{"at": 1, "sc')
    read()
    rotate(rig.log, "rename")
    append(rig.log, *events(2, 2))
    assert read() == batch(events(4))
    assert [entry["line"] for entry in rig.journal("rejects")] == ['{"at": 1, "sc']


def test_an_overlong_line_is_rejected_once(rig, read):
    rig.log.write_bytes(text(*events(2)) + b'{"note": "' + b"x" * (2 * BATCH_BYTES + 5))
    read()
    append(rig.log, b'x"}', *events(2, 2))
    assert read() == batch(events(4))
    assert [entry["reason"] for entry in rig.journal("rejects")] == ["the line is longer than 1 MB"]


@pytest.mark.long
def test_several_batches_with_a_byte_order_mark_and_windows_line_ends(rig):
    records = events(40_000)
    rig.log.write_bytes(b"\xef\xbb\xbf" + text(*records).replace(b"\n", b"\r\n"))
    assert rig.log.stat().st_size > 2 * BATCH_BYTES
    assert rig.run().counts.rejected == 0
    assert rig.accumulator == batch(records)


def test_lines_that_end_in_a_carriage_return(rig):
    rig.log.write_bytes(text(*events(3), b"x" * 1_500_000, *events(3, 3)).replace(b"\n", b"\r"))
    assert rig.run().counts.rejected == 1
    assert rig.accumulator == batch(events(6))
