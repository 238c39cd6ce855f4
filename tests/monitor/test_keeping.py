"""A monitor keeps what it has: through repeats, stray times, limits and changes of its options."""

import os
import sqlite3
from contextlib import closing
from dataclasses import fields

import pytest

import streameval as se
from streameval.monitor.monitor import state_of
from streameval.options.monitor import MonitorOptions
from tests.monitor.rig import FLAGS, HOUR, append, batch, counts, events, hourly, told
from tests.monitor.test_file_sets import csv

SLICED = hourly(se.Sliced(se.BinaryAccumulator()))
YEAR = 365 * 24 * HOUR


@pytest.mark.parametrize("order", ["v1 v2 labels", "v1 labels v2", "labels v1 v2"])
@pytest.mark.parametrize("policy", ["first", "last"])
def test_two_versions_that_score_one_id_both_count(rig, order, policy):
    versions = {
        name: [{**it, "v": name, "score": it["score"] / n} for it in events(20)] for n, name in [(1, "v1"), (2, "v2")]
    }
    for name in order.split() * 2:
        rig.label(events(20)) if name == "labels" else rig.predict(versions[name])
        result = rig.run(SLICED, by="v", join=True, label_policy=policy)
    assert counts(result) == {"predictions": 40, "labels": 20, "matched": 40, "duplicates": 60}
    rig.predict([{**record, "v": "v1"} for record in events(3, 1000)])
    rig.run(SLICED, by="v", join=True, label_policy=policy)
    assert (rig.accumulator, rig.doubts) == (batch(versions["v1"] + versions["v2"], SLICED, "v"), [])


@pytest.mark.parametrize("by", ["label", se.bands("label", [0.5])])
def test_a_label_that_comes_later_cannot_be_a_slice(rig, by):
    with pytest.raises(se.InputError, match="cannot be the actual"):
        rig.monitor(hourly(se.Sliced(se.RegressionAccumulator())), by=by, join=True)


def test_an_id_alone_drops_events_that_are_delivered_again(rig):
    unlabelled = {"id": "u", "at": 0, "score": 0.5, "label": None}
    for part in events(300), [*events(300, 200), unlabelled, unlabelled], [{**events(1, 499)[0], "label": 0}]:
        append(rig.log, *part)
        result = rig.run(id="id")
    expected = {"predictions": 501, "labels": 500, "matched": 500, "unlabelled": 1, "duplicates": 101, "conflicts": 1}
    assert (counts(result), rig.accumulator) == (expected, batch([*events(500), unlabelled]))


def test_an_id_alone_is_remembered_until_its_time_out(rig):
    for part in events(300), [*events(1), *events(1, 299)]:
        append(rig.log, *part)
        result = rig.run(id="id", label_timeout="1h")
    assert counts(result) == {"predictions": 301, "labels": 301, "matched": 301, "duplicates": 1}


@pytest.mark.parametrize(
    "command",
    [
        ["mean", "--value", "score"],
        ["binary", "--prediction", "score"],
        ["regression", "--prediction", "score", "--actual", "label"],
        ["multiclass", "--prediction", "label", "--actual", "label2"],
        ["multiclass", "--prediction", "both", "--class", "0", "--class", "1", "--actual", "label"],
        ["multilabel", "--prediction", "score", "--actual", "label", "--prediction", "at2", "--actual", "label2"],
    ],
    ids=" ".join,
)
def test_an_id_alone_serves_every_kind(rig, cli, command):
    records = [{**it, "label2": 1, "at2": 0.5, "both": [it["score"], 1 - it["score"]]} for it in events(10)]
    append(rig.log, *records, *records[:4])
    flags = "--time", "at", "--time-unit", "s", "--id", "id", "--once", "--json"
    result = cli("monitor", command[0], rig.log, *command[1:], *flags).json
    assert (result["overall"]["n"], result["counts"]["duplicates"]) == (10, 4)


@pytest.mark.parametrize("place", [0, 1, 150, 300])
def test_one_stray_time_moves_neither_expiry_nor_time_outs(rig, place):
    records, settings = events(400), {"join": True, "default_label": 0, "label_timeout": "8h", "alerts": ["n > 0"]}
    stray = {"id": "stray", "at": YEAR, "score": 0.5, "label": 1}
    for part in [*records[:place], stray], records[place:]:
        rig.predict(part)
        rig.label([stray])
        rig.run(hourly(keep="9h"), **settings)
    rig.label(records)
    result = rig.run(hourly(keep="9h"), **settings)
    assert (result.overall.n, result.expired, result.counts.timed_out) == (401, 0, 0)
    assert se.load(rig.state).between() == batch([*records, stray]).between()


def test_a_time_that_strays_by_hours_times_nothing_out(rig):
    rig.predict([*events(7 * 24 * 60)[::10], {"id": "stray", "at": (7 * 24 + 14) * 3600, "score": 0.5}])
    assert rig.run(join=True, label_timeout="7d").counts.timed_out == 0


@pytest.mark.parametrize("stray", [YEAR, -YEAR])
def test_the_window_of_a_stray_time_is_not_judged(rig, stray):
    append(rig.log, *events(60), {"at": stray, "score": 0.5, "label": 1}, *events(60, 60))
    rig.run(alerts=["n < 60"])
    assert rig.alerts == []


def test_rows_that_agree_move_the_clock(rig):
    append(rig.log, *events(60), *({**record, "at": YEAR + record["at"]} for record in events(3)))
    assert rig.run(hourly(keep="1d")).expired == 60


@pytest.mark.parametrize(("size", "keep"), [("1d", "3m"), ("1h", "59m"), ("1mo", "30d")])
def test_a_keep_shorter_than_the_window_is_refused(rig, size, keep):
    with pytest.raises(se.InputError, match="shorter than a window"):
        rig.monitor(se.Windowed(se.BinaryAccumulator(), size=size, keep=keep))


@pytest.mark.parametrize("first", [[], ["--keep", "3mo"]])
def test_a_keep_that_would_delete_history_needs_a_flag(rig, cli, first):
    line = ["monitor", "binary", rig.log, *FLAGS, "--state-dir", rig.state, "--once", "--json"]
    append(rig.log, *events(600))
    assert cli(*line, *first).json["overall"]["n"] == 600
    refused = cli(*line, "--keep", "3h")
    assert (refused.code, "6 panes" in refused.err, "--drop-history" in refused.err) == (1, True, True)
    assert cli(*line, "--keep", "10h").json["overall"]["n"] == 600
    assert cli(*line, "--keep", "3h", "--drop-history").json["overall"]["n"] == 240
    assert cli(*line, "--keep", "3h").json["expired"] == 360


def test_keep_deletes_panes_and_verdicts_from_the_folder(rig):
    for day in range(5):
        append(rig.log, *events(1440, 1440 * day))
        rig.run(hourly(keep="3h"), alerts=["n > 0"])
    with closing(sqlite3.connect(rig.state / "monitor.sqlite")) as db:
        rows = [
            db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("segments", "coverage", "verdicts")
        ]
    # Four panes of two series. Two rules have a verdict for each, and one also the ends of its run before them.
    assert rows == [8, 4, 10]
    with rig.monitor(hourly(keep="3h"), alerts=["n > 0"]) as monitor:
        alerts = state_of(monitor).alerts
        assert [firing.since for firing in alerts.firing(alerts.rules[0]).values()] == [0]


def test_old_panes_live_only_in_the_folder_and_still_take_late_rows(rig):
    with rig.monitor(alerts=["n > 60"]) as monitor:
        for part in events(3000), events(1, 70):
            append(rig.log, *part)
            monitor.run(once=True)
            assert [series._new.size for series in state_of(monitor).scorer.series] == [0, 0]
        assert monitor.accumulator() == se.load(rig.state) == batch([*events(3000), *events(1, 70)])
    assert told(rig.alerts) == [("firing", 1)]
    assert se.query(rig.state, start="1970-01-01T01:00", end="1970-01-01T02:00").compute().n == 61


@pytest.mark.parametrize("join", [False, True])
def test_rows_past_the_limit_on_slices_count_in_the_whole_until_it_is_raised(rig, caplog, join):
    records = [{**record, "shop": "abcd"[record["id"] % 4]} for record in events(80)]
    for part, limit in (records[:20], 2), (records[20:40], 2), (records[40:], 4):
        append(rig.log, *part)
        rig.label(part)
        result = rig.run(se.BinaryAccumulator(), window="1h", by="shop", max_slices=limit, join=join)
    assert counts(result) == {"predictions": 80, "labels": 80, "matched": 80}
    expected = [{**it, "shop": "(other)"} if it["id"] < 40 and it["shop"] in "cd" else it for it in records]
    assert rig.accumulator == se.load(rig.state) == batch(expected, SLICED, "shop")
    assert caplog.text.count("raise max_slices (--max-slices)") == 2


def test_a_slice_that_has_expired_makes_room(rig):
    capped = hourly(se.Sliced(se.BinaryAccumulator(), max_slices=2), keep="1h")
    for hour, shop in enumerate("abbbbbc"):
        append(rig.log, *({**record, "shop": shop} for record in events(60, 60 * hour)))
        result = rig.run(capped, by="shop")
    assert [part.key["shop"] for part in result.overall.slices] == ["b", "c"]


@pytest.mark.parametrize("is_there", [False, True])
def test_the_folder_and_the_rejected_lines_are_for_their_owner_alone(rig, tmp_path, is_there):
    append(rig.log, b"{")
    if is_there:
        rig.state.mkdir(0o755)
    umask = os.umask(0o022)
    try:
        for rejects in None, tmp_path / "bad.jsonl":
            with rig.monitor(rejects=rejects) as monitor:
                monitor.run(once=True)
                paths = [rig.state, *rig.state.iterdir(), *filter(None, [rejects])]
                assert [path for path in paths if path.stat().st_mode & 0o077] == []
    finally:
        os.umask(umask)


def test_a_folder_that_holds_other_files_keeps_its_mode(rig):
    rig.state = rig.log.parent
    rig.state.chmod(0o755)
    rig.run()
    assert [path.stat().st_mode & 0o777 for path in (rig.state, rig.state / "monitor.sqlite")] == [0o755, 0o600]


FIRST = {"window": "1h", "by": "shop", "id": "id"}
FREE = {
    "alerts": ["auc < 0.5"],
    "confidence": 0.9,
    "drop_history": True,
    "keep": "30d",
    "label_timeout": "1d",
    "max_future": "1h",
    "max_slices": 5,
    "min_coverage": 0.5,
    "min_rows": 7,
    "notify": "json://127.0.0.1:1/",
    "on_alert": print,
    "reference": "1d",
    "rejects": "elsewhere.jsonl",
    "webhook": "http://127.0.0.1:1/",
    "labels": ["labels.csv", "more-*.csv"],
}
FIXED = {
    "by": "id",
    "cluster": "shop",
    "decimal": ",",
    "default_label": 0,
    "delimiter": ";",
    "encoding": "cp1252",
    "escape": "\\",
    "format": "csv",
    "header": False,
    "id": "shop",
    "label_id": "shop",
    "label_policy": "last",
    "missing_values": ["?"],
    "naive_timezone": "Asia/Tokyo",
    "quote": "'",
    "step": "30m",
    "time": "id",
    "time_format": "%Y",
    "time_unit": "ms",
    "timezone": "Asia/Tokyo",
    "unwrap": "log",
    "weight": "score",
    "window": "2h",
}


def test_every_option_is_either_free_or_fixed():
    assert {*FREE, *FIXED, "state_dir"} == {field.name for field in fields(MonitorOptions)}


@pytest.mark.parametrize("name", [*FREE, *FIXED])
def test_a_change_of_an_option_between_runs(rig, monkeypatch, name):
    monkeypatch.chdir(rig.log.parent)
    records = [{**record, "shop": "a"} for record in events(10)]
    rig.log, rig.labels = rig.log.with_suffix(".csv"), rig.labels.with_suffix(".csv")
    for path in rig.log, rig.labels:
        path.write_bytes(csv(records))
    first = FIRST | {"labels": rig.labels}
    rig.run(se.BinaryAccumulator(), **first)
    if name in FREE:
        result = rig.run(se.BinaryAccumulator(), **first | {name: FREE[name], "min_rows": 11})
        assert (result.counts.matched, rig.accumulator.between()) == (10, batch(records, SLICED, "shop").between())
    else:
        change = {"time_unit": None} if name in ("time_format", "naive_timezone") else {}
        with pytest.raises(se.StateError, match="other settings"):
            rig.run(se.BinaryAccumulator(), **first | change | {name: FIXED[name]})


def test_labels_cannot_move_between_the_log_and_a_log_of_their_own(rig):
    rig.run(id="id")
    with pytest.raises(se.StateError, match="labels was False and is now True"):
        rig.run(join=True)
