"""Which files are copies, which are corrections, and which are new."""

import gzip
import hashlib
import json
import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se
from streameval.monitor.logs import log_file, tracker
from tests.fixtures import write_monitor
from tests.monitor.feeding import Reader, extend, lines, rows
from tests.monitor.rig import Rig
from tests.monitor.test_file_sets import FORMATS

BANNER = b"".join(b"Loading layer %d\n" % layer for layer in range(20))
ROWS = [*range(3000)]


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    return folder


@pytest.fixture(params=["running", "restarted"])
def follow(request, tmp_path):
    readers = []

    def follow(source):
        readers.append(Reader(tmp_path / "state", source, restarts=request.param == "restarted"))
        return readers[-1]

    yield follow
    for reader in readers:
        reader.close()


@cache
def encoded(ending, numbers):
    return FORMATS[ending](rows(numbers))


def save(path, numbers):
    if path.suffix == ".parquet":
        # The ends are the same whatever the middle holds.
        table = pa.table({"head": np.zeros(len(numbers) * 10).reshape(-1, 10).tolist(), "n": numbers})
        table = table.append_column("tail", table["head"])
        pq.write_table(table, path, compression="none", use_dictionary=False, write_statistics=False)
    else:
        path.write_bytes(encoded(path.name.partition(".")[2], tuple(numbers)))


def corrected(at):
    return [*ROWS[:at], 9999, *ROWS[at + 1 :]]


@pytest.mark.mostly_long
@pytest.mark.parametrize("ending", ["jsonl", "csv", "jsonl.gz", "parquet"])
@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("after", [corrected(0), corrected(1500), corrected(2999), [n + 5000 for n in ROWS]])
def test_a_rewrite_at_the_same_length(logs, follow, caplog, ending, is_named, after):
    save(path := logs / f"day.{ending}", ROWS)
    reader = follow(path if is_named else logs)
    reader.read()
    save(path, after)
    for _ in range(2):
        assert (reader.read(), reader.faults) == (ROWS, ["changed"])
        path.touch()
    assert caplog.messages == reader.messages == [f"{path} has changed since it was counted, and is not counted again"]


@pytest.mark.mostly_long
@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("how", ["in place", "by a rename", "with a backup", "after a pause", "after a removal"])
@pytest.mark.parametrize(
    "after", [ROWS[:2500] + ROWS[2501:], ROWS[1:], ROWS[:2500], [*ROWS[:99], 9999, *ROWS[99:]], corrected(1500)]
)
def test_a_correction_of_any_length(logs, follow, is_named, how, after):
    save(path := logs / "day.jsonl", ROWS)
    reader = follow(path if is_named else logs)
    reader.read()
    if how == "with a backup":
        path.rename(f"{path}.bak")
    elif how != "in place":
        path.write_bytes(b"") if how == "after a pause" else path.unlink()
    if how.startswith("after"):
        reader.read()
    save(path, after)
    assert (reader.read(), reader.faults) == (ROWS, ["changed"])
    extend(path, lines([3000]))
    assert (reader.read(), reader.faults) == ([*ROWS, 3000], ["changed"])


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_a_name_that_is_used_again_after_a_rename(logs, follow, ending):
    reader = follow(logs)
    for turn in range(3):
        save(path := logs / f"current.{ending}", ROWS[100 * turn : 100 * turn + 100])
        assert (reader.read(), reader.faults) == (ROWS[: 100 * turn + 100], [])
        path.rename(logs / f"part-{turn}.{ending}")


def test_a_correction_in_a_short_log(logs, follow):
    save(path := logs / "log.jsonl", range(8))
    reader = follow(path)
    reader.read()
    save(path, [0, 1, 2, 3, 99, 98, 5, 6, 7])
    assert (reader.read(), reader.faults) == ([*range(8)], ["changed"])


@pytest.mark.parametrize("ending", ["jsonl", "jsonl.gz", "parquet"])
def test_the_same_bytes_again_are_no_change(logs, follow, caplog, ending):
    save(path := logs / f"day.{ending}", ROWS)
    reader = follow(path)
    reader.read()
    for change in (path.touch, lambda: save(path, ROWS), lambda: Path(shutil.copy(path, logs / "x")).rename(path)):
        change()
        assert (reader.read(), reader.faults, caplog.messages) == (ROWS, [], [])


def test_a_writer_that_always_starts_with_a_banner(logs, follow, caplog):
    (path := logs / "log.jsonl").write_bytes(BANNER + lines(range(50)))
    reader = follow(path)
    reader.read()
    path.write_bytes(BANNER)
    reader.read()
    extend(path, lines(range(50, 60)))
    reader.read()
    path.write_bytes(BANNER + lines(range(60, 200)))
    assert (reader.read(), reader.faults) == ([*range(200)], [])
    assert caplog.text.count("truncated or replaced") == 2


@pytest.mark.parametrize("move", [os.rename, shutil.copy])
@pytest.mark.parametrize("rotated", ["log.jsonl.1", "old/log.jsonl"])
def test_a_rotation_at_the_same_length_is_no_change(logs, follow, caplog, move, rotated):
    (logs / "old").mkdir()
    (path := logs / "log.jsonl").write_bytes(BANNER + lines(range(50)))
    reader = follow(path)
    reader.read()
    move(path, logs / rotated)
    path.write_bytes(BANNER + lines(range(50, 100)))
    assert (reader.read(), reader.faults, caplog.messages) == ([*range(100)], [], [])


@pytest.mark.parametrize(("after", "faults"), [(ROWS, []), (corrected(1500), ["changed"])])
def test_a_rewrite_that_is_seen_half_way(logs, follow, monkeypatch, after, faults):
    monkeypatch.setattr(tracker, "SETTLE_SECONDS", 3600)
    save(path := logs / "log.jsonl", ROWS)
    reader = follow(path)
    reader.read(once=False)
    path.write_bytes(b"")
    for start in (0, 1000, 2000):
        assert (reader.read(once=False), reader.faults) == (ROWS, [])
        extend(path, lines(after[start : start + 1000]))
    assert (reader.read(once=False), reader.faults) == (ROWS, faults)


def test_appends_do_not_read_the_log_again_until_it_has_doubled(logs, tmp_path, monkeypatch):
    save(path := logs / "log.jsonl", ROWS)
    sizes, read = [], log_file.LogText._move_plain
    monkeypatch.setattr(log_file.LogText, "_move_plain", lambda *span: (sizes.append(span[2] - span[1]), read(*span)))
    with closing(Reader(tmp_path / "state", path)) as reader:
        reader.read()
        sizes.clear()
        for number in range(3000, 3010):
            extend(path, lines([number]))
            assert reader.read() == [*range(number + 1)]
        assert sum(sizes) < path.stat().st_size
        save(path, [*corrected(1500), *range(3000, 3020)])
        assert (reader.read(), reader.faults) == ([*range(3020)], [])
        extend(path, lines(range(3020, 6100)))
        assert (reader.read(), reader.faults) == ([*range(6100)], ["changed"])


def test_a_start_finds_a_correction_that_came_with_an_append(logs, tmp_path):
    save(path := logs / "log.jsonl", ROWS)
    with closing(Reader(tmp_path / "state", path, restarts=True)) as reader:
        reader.read()
        save(path, [*corrected(1500), 3000])
        assert (reader.read(), reader.faults) == ([*ROWS, 3000], ["changed"])


ALIKE = {
    "another middle": ("jsonl", ROWS, corrected(1500)),
    "another middle, compressed": ("jsonl.gz", ROWS, corrected(1500)),
    "another middle of Parquet": ("parquet", ROWS, corrected(1500)),
    "another end": ("jsonl", ROWS[:24], [*ROWS[:20], 9999]),
    "another end beyond a checksum": ("csv", ROWS, [*ROWS[:2900], 9999]),
    "a prefix": ("jsonl", ROWS[:100], ROWS[:2]),
    "a longer prefix": ("csv", ROWS[:12], ROWS[:8]),
    "one equal line": ("jsonl", [7], [7]),
    "two equal rows": ("csv", [7, 8], [7, 8]),
    "two equal rows of Parquet": ("parquet", [7, 8], [7, 8]),
}


@pytest.mark.mostly_long
@pytest.mark.parametrize(("ending", "one", "other"), ALIKE.values(), ids=ALIKE)
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("is_read_between", [True, False])
def test_files_that_look_alike_all_count(logs, follow, caplog, ending, one, other, order, is_read_between):
    reader = follow(logs / f"*.{ending}")
    for hour, numbers in enumerate([one, other][::order]):
        save(logs / f"part-2024-05-01-0{hour}.{ending}", numbers)
        if is_read_between:
            reader.read()
    for _ in range(2):
        assert (reader.read(), reader.faults, caplog.messages) == (sorted(one + other), [], [])
        for path in logs.iterdir():
            path.touch()


def test_a_shorter_lookalike_is_not_taken_on_trust_while_the_other_is_renamed(logs, follow):
    save(logs / "a.jsonl", range(20_000))
    save(logs / "b.jsonl", [*range(20), 99_999])
    reader = follow(logs).open()
    reader.step()
    (logs / "a.jsonl").rename(logs / "c.jsonl")
    for name in "bc":
        (logs / f"{name}.jsonl").touch()
    assert (reader.read(), reader.faults) == (sorted([*range(20_000), *range(20), 99_999]), [])


def test_a_line_that_comes_again_after_its_file_was_cleared_away(logs, follow):
    save(logs / "1.jsonl", [7])
    reader = follow(logs)
    reader.read()
    (logs / "1.jsonl").unlink()
    reader.read()
    save(logs / "2.jsonl", [7])
    assert reader.read() == [7, 7]


@pytest.mark.parametrize("name", ["a.jsonl.bak", "a.jsonl~", "a.jsonl.1", "a.jsonl.gz", "a-2024-05-01.jsonl"])
def test_a_backup_of_one_line_is_a_copy(logs, follow, name):
    save(logs / "a.jsonl", [1, 2])
    reader = follow(logs)
    reader.read()
    (logs / name).write_bytes(gzip.compress(lines([1])) if name.endswith("gz") else lines([1]))
    assert reader.read() == [1, 2]


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_one_line_that_is_moved_by_copying(logs, follow, ending):
    save(path := logs / f"a.{ending}", [1])
    reader = follow(logs)
    reader.read()
    shutil.copy(path, logs / f"b.{ending}")
    path.unlink()
    assert reader.read() == [1]


@pytest.mark.parametrize("cuts", [[3], [20, 1000, 2999, 3000]])
def test_a_copy_under_any_name_adds_nothing_even_while_it_is_made(logs, follow, cuts):
    save(logs / "a.jsonl", ROWS[: cuts[-1]])
    reader = follow(logs)
    for start, end in zip([0, *cuts], cuts, strict=False):
        extend(logs / "b.jsonl", lines(ROWS[start:end]))
        assert (reader.read(), reader.faults) == (ROWS[: cuts[-1]], [])


@pytest.mark.parametrize("count", [5, 30])
def test_a_copy_that_gains_fewer_lines_than_its_original(logs, follow, count):
    for name in "ab":
        save(logs / f"{name}.jsonl", range(count))
    reader = follow(logs)
    reader.read()
    extend(logs / "a.jsonl", lines(range(count, count + 5)))
    extend(logs / "b.jsonl", lines([count + 5]))
    assert (reader.read(), reader.faults) == ([*range(count + 6)], [])


@pytest.mark.parametrize("how", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["removed", "truncated"])
def test_lines_that_were_seen_but_not_read_are_lost_once(logs, follow, how):
    save(path := logs / "1.jsonl", range(20_000))
    reader = follow(logs).open()
    reader.step()
    how(path)
    for _ in range(2):
        assert len(reader.read()) < 20_000
        assert reader.faults == ["lost"]


def test_a_folder_of_schema_2_gains_the_checksums_that_show_a_correction(logs, follow):
    save(path := logs / "log.jsonl", ROWS)
    reader = follow(path)
    reader.read()
    data = path.read_bytes()
    mark = zlib.crc32(data[:1024] + data[-1024:])
    opening = "".join(hashlib.blake2b(line, digest_size=8).hexdigest() for line in data.splitlines()[:16])
    content = {"id": 2, "opening": opening, "log": str(path), "counts_once": False, "offset": len(data), "mark": mark}
    content |= {"milestones": [1, 2], "is_skipping": False, "rejected_end": 0, "layout": None, "gone_since": None}
    file = {"path": str(path), "stamp": [path.stat().st_ino, len(data), path.stat().st_mtime_ns], "content": 2}
    file |= {"length": len(data), "shared": [len(data), mark], "live_as": str(path)}
    file |= {"is_done": True, "is_doubtful": False, "is_refused": False}
    reader.database.db.execute("UPDATE contents SET key = 2, facts = ?", [json.dumps(content)])
    reader.database.db.execute("UPDATE files SET facts = ?", [json.dumps(file)])
    reader.database.put("files 0", {"since": 0, "forms": []})
    reader.database.commit()
    assert (reader.open().read(), reader.faults) == (ROWS, [])
    save(path, corrected(1500))
    assert (reader.read(), reader.faults) == (ROWS, ["changed"])


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM contents; DELETE FROM files",
        "DELETE FROM files",
        "DELETE FROM contents",
        "DELETE FROM facts WHERE name = 'files 0'",
    ],
)
@pytest.mark.parametrize("is_old", [False, True])
def test_an_emptied_registry_is_damage(tmp_path, damage, is_old):
    rig = Rig(shutil.copytree(Path(write_monitor.__file__).with_name("monitor-2"), tmp_path / "copy"))
    if not is_old:
        rig.run(**write_monitor.SETTINGS)
    with closing(sqlite3.connect(rig.state / "monitor.sqlite")) as db:
        db.executescript(damage)
    with pytest.raises(se.StateError, match="is damaged: its registry of files"):
        rig.run(**write_monitor.SETTINGS)
