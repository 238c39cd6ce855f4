"""Schema 1 had one position in each log. A registry goes on from it, wherever its file has gone."""

import gzip
import json
import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from tests.monitor.rig import append, batch, events, hourly
from tests.monitor.test_follow import rotate

FIXTURES = Path(__file__).parents[1] / "fixtures"


def make_schema_1(rig, file):
    """The folder as the first release would have left it at the end of `file`, but without the rows read so far."""
    data = file.read_bytes()
    position = {
        "inode": file.stat().st_ino,
        "offset": len(data),
        "mark": zlib.crc32(data[:1024] + data[-1024:]),
        "inside_overlong": False,
        "copies_after": None if data else 0,
    }
    with closing(sqlite3.connect(rig.state / "monitor.sqlite")) as db:
        (settings,) = db.execute("SELECT value FROM facts WHERE name = 'settings'").fetchone()
    shutil.copyfile(FIXTURES / "monitor-1/state/monitor.sqlite", rig.state / "monitor.sqlite")
    facts = {
        "settings": settings,
        "scorer": json.dumps({"counts": {}, "clock": 0}),
        "accumulator": hourly().to_bytes(),
        "log 0": json.dumps(position),
    }
    with closing(sqlite3.connect(rig.state / "monitor.sqlite")) as db, db:
        for table in ("facts", "panes", "coverage", "verdicts", "waiting"):
            db.execute(f"DELETE FROM {table}")
        db.executemany("INSERT INTO facts VALUES (?, ?)", facts.items())


def compress(path):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.mostly_long
@pytest.mark.parametrize("how", ["rename", "copytruncate"])
@pytest.mark.parametrize(("times", "is_compressed"), [(0, False), (1, False), (2, False), (2, True)])
@pytest.mark.parametrize("rows_read", [0, 50])
def test_the_log_has_rotated_since(rig, caplog, how, times, is_compressed, rows_read):
    append(older := rig.log.with_name("log.jsonl.1"), *events(5, 900))
    os.utime(older, (0, 0))
    append(rig.log, *events(rows_read))
    rig.run()
    make_schema_1(rig, rig.log)
    for turn in range(times):
        append(rig.log, *events(10, rows_read + 10 * turn))
        rotate(rig.log, how)
    if is_compressed:
        compress(rig.log.with_name("log.jsonl.2"))
    append(rig.log, *events(10, rows_read + 10 * times))
    for _ in range(2):
        rig.run()
        assert rig.accumulator == batch(events(10 * times + 10, rows_read))
    assert caplog.messages == []


def test_a_glob_does_not_count_the_older_rotations_again(rig):
    append(rig.log, *events(10))
    rig.run()
    rotate(rig.log, "rename")
    append(rig.log, *events(10, 10))
    rig.run()
    make_schema_1(rig, rig.log)
    append(rig.log, *events(10, 20))
    rig.log = f"{rig.log}*"
    rig.run()
    assert rig.accumulator == batch(events(10, 20))


def test_a_position_that_no_file_holds(rig, caplog):
    append(rig.log, *events(10))
    rig.run()
    make_schema_1(rig, rig.log)
    rig.log.write_bytes(b"")
    append(rig.log, *events(20, 10))
    rig.run()
    assert rig.accumulator == batch(events(20, 10))
    assert "truncated or replaced" in caplog.text


def test_the_log_has_moved_to_an_unusual_name(rig):
    append(rig.log, *events(10))
    rig.run()
    make_schema_1(rig, rig.log)
    append(rig.log, *events(10, 10))
    rig.log.rename(f"{rig.log}.previous")
    append(rig.log, *events(10, 20))
    rig.run()
    assert rig.accumulator == batch(events(20, 10))
