"""What a commit writes, and that the folders of every release go on."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import streameval as se
from streameval.storage.checkpoint import read_folder
from tests.fixtures import write_monitor
from tests.monitor.rig import HOUR, Rig, append, batch, counts, events, hourly, told

FOLDERS = ["monitor-1", "monitor-2", "monitor-3"]
BY_SHOP = hourly(se.Sliced(se.BinaryAccumulator()))
# The rows that those folders have matched.
MATCHED = [{"at": 0, "score": 0.25, "label": 1, "shop": "x"}, {"at": 0, "score": 0.75, "label": 0, "shop": "x"}]


def copy_of(name, tmp_path):
    return Rig(shutil.copytree(Path(write_monitor.__file__).parent / name, tmp_path / name))


def execute(rig, statement, *values):
    with closing(sqlite3.connect(rig.state / "monitor.sqlite")) as db, db:
        return db.execute(statement, values).fetchall()


def in_shops(records, shops):
    return [{**record, "shop": f"shop {record['id'] % shops}"} for record in records]


@pytest.mark.parametrize("name", FOLDERS)
def test_a_committed_folder_goes_on(tmp_path, name):
    rig = copy_of(name, tmp_path)
    assert read_folder(rig.state) == batch(MATCHED, BY_SHOP, "shop")
    rig.label([{"id": "c", "label": 1}, {"id": "a", "label": 0}])
    rig.predict([{"id": "d", "at": 3, "score": 0.5, "shop": "x"}])
    result = rig.run(**write_monitor.SETTINGS)
    assert counts(result) == {"predictions": 4, "labels": 4, "matched": 4, "conflicts": 1, "rejected": 1}
    assert (result.overall.overall.auc, result.windows[0].coverage) == (1 / 4, 1)
    assert (rig.alerts, [it["rule"] for it in rig.journal("alerts")].count("auc < 0.7")) == ([], 2)
    assert execute(rig, "PRAGMA user_version") == [(3,)]
    rig.predict(late := [{"id": n, "at": HOUR, "score": n, "label": n, "shop": "x"} for n in (0, 1)])
    rig.label(late)
    rig.run(**write_monitor.SETTINGS)
    assert told(rig.alerts) == [("resolved", 1), ("resolved", 1, "x")]


def test_a_released_monitor_of_scores_keeps_its_reference_and_its_unsent_alert(tmp_path):
    rig = copy_of("monitor-2-scores", tmp_path)
    append(rig.log, *write_monitor.scores_of(3, 0), *write_monitor.scores_of(4, 0))
    result = rig.run(**write_monitor.OF_SCORES)
    assert [(window.result.overall.n, window.predictions) for window in result.windows] == [(20, 20)] * 5
    assert [window.drift.overall.psi > 1 for window in result.windows[2:]] == [True, False, True]
    assert told(rig.alerts) == [("resolved", 3)]
    [(receiver, body)] = execute(rig, "SELECT receiver, body FROM outbox")
    assert (receiver, json.loads(body)["status"]) == ("webhook", "firing")


@pytest.mark.parametrize("name", FOLDERS[:2])
def test_an_upgrade_makes_the_folder_private_and_fixes_how_it_reads(tmp_path, name):
    rig = copy_of(name, tmp_path)
    rig.run(**write_monitor.SETTINGS, missing_values=["?"])
    assert [path.stat().st_mode & 0o077 for path in (rig.state, *rig.state.iterdir())] == [0] * 5
    with pytest.raises(se.StateError, match="missing_values was"):
        rig.run(**write_monitor.SETTINGS)


def test_an_upgrade_that_is_refused_leaves_the_folder_as_it_was(tmp_path):
    rig = copy_of("monitor-2", tmp_path)
    with pytest.raises(se.StateError, match="other settings"):
        rig.run(**write_monitor.SETTINGS, weight="w")
    assert execute(rig, "PRAGMA user_version") == [(2,)]
    assert read_folder(rig.state) == batch(MATCHED, BY_SHOP, "shop")


def test_an_old_pane_gains_a_slice(tmp_path):
    rig, record = copy_of("monitor-1", tmp_path), {"id": "e", "at": 5, "score": 0.5, "label": 1, "shop": "é"}
    rig.predict([record])
    rig.label([record])
    rig.run(**write_monitor.SETTINGS)
    assert read_folder(rig.state) == batch([*MATCHED, MATCHED[0] | record], BY_SHOP, "shop")


def test_folders_of_every_schema_merge(tmp_path, cli):
    states = [copy_of(name, tmp_path).state for name in FOLDERS]
    assert cli("merge", *states, "--allow", "copies", "--save", tmp_path / "all.state").code == 0
    assert se.load(tmp_path / "all.state") == batch(MATCHED * 3, BY_SHOP, "shop")


def test_a_commit_writes_only_the_new_rows(rig):
    append(rig.log, *in_shops(events(600), 3))
    rig.run(BY_SHOP, by="shop")
    execute(rig, "CREATE TABLE seen (start, rows)")
    execute(rig, "CREATE TRIGGER t AFTER INSERT ON segments BEGIN INSERT INTO seen VALUES (new.start, new.rows); END")
    append(rig.log, *in_shops(events(1, 130), 3))
    rig.run(BY_SHOP, by="shop")
    # Of the metrics, and of the scores.
    assert execute(rig, "SELECT * FROM seen") == [(2 * HOUR, 1)] * 2


def test_a_pane_that_gains_rows_in_many_commits_keeps_few_segments(rig):
    rig.log, records = None, [{**record, "at": 0} for record in events(2000)]
    with rig.monitor() as monitor:
        for start in range(0, 2000, 20):
            monitor.add(records[start : start + 20])
    assert execute(rig, "SELECT count(*) FROM segments WHERE series = 'metrics'")[0][0] <= 7
    assert read_folder(rig.state).to_bytes() == batch(records).to_bytes()


@pytest.mark.long
def test_the_folder_keeps_up_while_many_cells_expire(rig):
    accumulator, records = hourly(se.Sliced(se.BinaryAccumulator()), keep="3h"), in_shops(events(3000), 59)
    with rig.monitor(accumulator, by="shop") as monitor:
        for end in range(50, len(records) + 1, 50):
            append(rig.log, *records[end - 50 : end])
            monitor.run(once=True)
            assert read_folder(rig.state) == batch(records[:end], accumulator, "shop")


def test_cells_that_were_stored_before_a_class_was_learned(rig):
    accumulator = hourly(se.MulticlassAccumulator())
    records = [{"at": hour * HOUR, "score": name, "label": "m"} for hour, name in enumerate("zma")]
    for record in records:
        append(rig.log, record)
        rig.run(accumulator)
    assert read_folder(rig.state) == batch(records, accumulator)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("state", se.RegressionAccumulator().update(1, 2).to_bytes()),
        ("state", se.BinaryAccumulator().update(0.5, -1).to_bytes()),
        ("state", se.BinaryAccumulator().to_bytes()),
        ("state", b"cut"),
        ("key", '["x", "y"]'),
        ("key", "[7]"),
        ("key", "{"),
        ("start", 1),
        ("start", "noon"),
    ],
    ids=["kind", "label", "no rows", "bytes", "long key", "number key", "broken key", "inside a pane", "no time"],
)
def test_a_cell_that_does_not_fit_is_refused(tmp_path, column, value):
    rig = copy_of("monitor-2", tmp_path)
    execute(rig, f"UPDATE panes SET {column} = ?", value)
    with pytest.raises(se.StateError):
        read_folder(rig.state)


def test_keep_may_change(rig):
    records = events(600)
    append(rig.log, *records[:300])
    rig.run(hourly(keep="1d"))
    assert [window.start.hour for window in rig.run(hourly(keep="2h"), drop_history=True).windows] == [2, 3, 4]
    assert rig.accumulator == read_folder(rig.state) == batch(records[:300], hourly(keep="2h"))
    append(rig.log, *records[300:360])
    rig.run(hourly(keep="2h"))
    # The hours that were dropped do not come back for one late row.
    append(rig.log, *records[360:], records[0])
    for _ in range(2):
        result = rig.run(hourly())
        assert ([window.start.hour for window in result.windows], result.expired) == ([3, 4, 5, 6, 7, 8, 9], 181)
    assert read_folder(rig.state).between() == batch(records[180:]).between()


def test_the_time_out_may_change(rig):
    rig.predict(events(300))
    assert rig.run(join=True, label_timeout="1d").counts.timed_out == 0
    assert rig.run(join=True, label_timeout="1h").counts.timed_out == 240


def test_a_folder_of_schema_1_with_one_log_gets_its_coverage(tmp_path):
    rig = copy_of("monitor-1", tmp_path)
    execute(rig, "UPDATE facts SET value = json_set(value, '$.id', NULL) WHERE name = 'settings'")
    for statement in "DELETE FROM coverage", "DELETE FROM waiting", "DELETE FROM facts WHERE name = 'log 1'":
        execute(rig, statement)
    for _ in range(2):
        result = rig.run(BY_SHOP, by="shop")
        assert [(window.predictions, window.coverage) for window in result.windows] == [(2, 1)]


def damages():
    for name in ["settings", "scorer", "accumulator", "scores", "horizon", "health", "rules", "rejects", "alerts"]:
        for value in ["'{'", "'[1]'", "'\"x\"'", "x'ff00'"]:
            yield f"UPDATE facts SET value = {value} WHERE name = '{name}'"
    for name in ["settings", "scorer", "accumulator", "scores"]:
        yield f"DELETE FROM facts WHERE name = '{name}'"
    for path in ["counts", "counts.matched", "clock", "settled", "labels"]:
        yield f"UPDATE facts SET value = json_set(value, '$.{path}', 1.5) WHERE name = 'scorer'"
    for change in ["numbers = x'00'", "numbers = 7", "words = '{'", "words = '[1, 2]'", "time = 'noon'"]:
        yield f"UPDATE waiting SET {change} WHERE id = 'c'"
    yield "UPDATE waiting SET label = '{' WHERE id = 'd'"
    yield "UPDATE coverage SET labelled = 'x'"
    yield "UPDATE score_panes SET state = 7"
    yield "DELETE FROM contents"
    yield "UPDATE contents SET facts = json_set(facts, '$.offset', 'x')"
    yield "UPDATE files SET facts = '[1]'"
    layout = {"names": ["score"], "dialect": [",", '"', "\0"], "decimal": ".", "start": 6, "line": 2}
    layouts = [{"names": ["score"]}, {**layout, "dialect": [","]}, {**layout, "line": None}]
    wrong_fields = {
        "contents": [("offset", -1), ("offset", 2**64), ("gone_since", "x"), *(("layout", each) for each in layouts)],
        "files": [("stamp", [1]), ("shared", []), ("live_as", 7), ("path", "a\0b")],
    }
    for table, fields in wrong_fields.items():
        for name, value in fields:
            yield f"UPDATE {table} SET facts = json_set(facts, '$.{name}', json('{json.dumps(value)}'))"
    yield "UPDATE facts SET value = '[1]' WHERE name = 'files 0'"
    for table in ["facts", "panes", "score_panes", "waiting", "coverage", "verdicts", "contents", "files"]:
        yield f"DROP TABLE {table}"


@pytest.mark.mostly_long
@pytest.mark.parametrize("damage", list(damages()))
def test_a_damaged_folder_gives_a_state_error(tmp_path, damage):
    rig = copy_of("monitor-2", tmp_path)
    execute(rig, damage)
    rig.label([{"id": "c", "label": 1}])
    rig.predict([{"id": "d", "at": 3, "score": 0.5, "shop": "x"}])
    with pytest.raises(se.StateError):
        rig.run(**write_monitor.SETTINGS)


def present_damages():
    for name in ["settings", "scorer", "accumulator", "horizon", "rows", "health", "rules", "read until"]:
        for value in ["'{'", "'[1]'", "'\"x\"'"]:
            yield f"UPDATE facts SET value = {value} WHERE name = '{name}'"
    for change in ["data = 7", "data = substr(data, 2)", "rows = rows + 1", "start = 1"]:
        yield f"UPDATE segments SET {change} WHERE series = 'metrics'"
    for change in ["slice = '[]'", "slice = '{'", "words = '[1]'", "numbers = 7"]:
        yield f"UPDATE waiting SET {change} WHERE id = 'c'"
    yield "UPDATE slices SET key = '{'"
    for table in ["facts", "segments", "waiting", "coverage", "contents", "files"]:
        yield f"DELETE FROM {table}"
    for table in ["segments", "slices", "waiting", "timed_out", "due", "verdicts"]:
        yield f"DROP TABLE {table}"


@pytest.mark.parametrize("damage", list(present_damages()))
def test_damage_to_the_present_schema_gives_a_state_error(tmp_path, damage):
    rig = copy_of("monitor-3", tmp_path)
    execute(rig, damage)
    rig.label([{"id": "c", "label": 1}])
    with pytest.raises(se.StateError):
        rig.run(**write_monitor.SETTINGS)


@pytest.mark.parametrize("name", FOLDERS)
@pytest.mark.parametrize("how", ["emptied", "deleted"])
def test_a_database_that_is_emptied_or_gone_is_damage(tmp_path, name, how):
    rig = copy_of(name, tmp_path)
    database = rig.state / "monitor.sqlite"
    database.write_bytes(b"") if how == "emptied" else database.unlink()
    for _ in range(2):
        with pytest.raises(se.StateError, match="damaged"):
            rig.run(**write_monitor.SETTINGS)
    with pytest.raises(se.StateError):
        se.load(rig.state)
