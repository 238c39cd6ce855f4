"""The monitor as an operator meets it: its folder, signals, pipes, a full disk and the terminal."""

import json
import os
import pty
import resource
import runpy
import select
import signal
import socket
import sqlite3
import threading
from contextlib import closing
from functools import partial

import pytest

import streameval as se
from streameval.storage.checkpoint import read_folder
from tests.monitor.rig import FLAGS, HOUR, append, batch, command, events, hourly, text, wait_for

pytestmark = pytest.mark.long


def committed(rig):
    try:
        return read_folder(rig.state).compute().overall.n
    except se.StateError:
        return None


def test_a_running_monitor_can_be_read_but_not_doubled_and_stops_on_sigterm(rig, cli):
    append(rig.log, *events(50))
    with command(rig.log, "--state-dir", rig.state, "--json") as process:
        wait_for(lambda: committed(rig) == 50)
        assert cli("merge", rig.state, "--json").json == batch(events(50)).compute().to_dict()
        second = cli("monitor", "binary", rig.log, *FLAGS, "--state-dir", rig.state, "--once")
        assert (second.code, "in use by another monitor" in second.err) == (1, True)
        append(rig.log, *events(50, 50))
        process.send_signal(signal.SIGTERM)
        out, err = process.communicate(timeout=90)
    assert (process.returncode, err) == (0, b"")
    assert json.loads(out)["overall"]["n"] == committed(rig)
    rig.run()
    assert rig.accumulator == batch(events(100))


def test_stop_commits_what_was_read(rig, monkeypatch):
    monkeypatch.setattr("streameval.monitor.monitor._COMMIT_SECONDS", 1e6)
    append(rig.log, *events(5))
    with rig.monitor() as monitor:
        (thread := threading.Thread(target=monitor.run)).start()
        try:
            wait_for(lambda: committed(rig) == 5)
            append(rig.log, *events(5, 5))
            wait_for(lambda: monitor.compute().overall.n == 10)
            assert committed(rig) == 5
        finally:
            monitor.stop()
            thread.join()
    assert committed(rig) == 10


def test_standard_input_with_alerts_alone_on_standard_output(rig):
    with command("-", "--state-dir", rig.state, "--alert", "n > 2") as process:
        process.stdin.write(text(*events(3)) + b'{"at": 0, "sco')
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["status"] == "firing"
        out, err = process.communicate(b're": 0.5, "label": 1}\n{"cut', timeout=90)
    assert (process.returncode, json.loads(out)["rule"]) == (0, "rejected_share >= 0.01")
    assert b"standard input: a line is rejected" in err
    assert read_folder(rig.state) == batch([*events(3), {"id": 3, "at": 0, "score": 0.5, "label": 1}])


def test_a_named_pipe_whose_writer_comes_later(rig):
    rig.log.unlink()
    os.mkfifo(rig.log)
    with rig.monitor() as monitor:
        monitor.stop()
        monitor.run()
        append(rig.log, *events(3))
        monitor.run()
        assert monitor.accumulator() == batch(events(3))


@pytest.mark.parametrize("join", [False, True])
def test_a_full_disk_leaves_the_last_commit(rig, join):
    def grow(records):
        append(rig.log, *records)
        rig.label(records)

    grow(events(10))
    rig.run(join=join)
    grow(events(20_000, 10))
    flags = ["--labels", rig.labels, "--id", "id", "--label-timeout", "2h"] * join
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (150_000, 150_000))
    with command(rig.log, "--state-dir", rig.state, "--once", *flags, preexec_fn=limit_file_size) as process:
        _, err = process.communicate(timeout=90)
    assert (process.returncode, err.removeprefix(b"").count(b"\n")) == (1, 1)
    assert b"the last commit is intact" in err
    assert read_folder(rig.state) == batch(events(10))
    rig.run(join=join)
    assert rig.accumulator == batch(events(20_010))


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"accumulator": hourly(step="15m")}, "step"),
        ({"accumulator": hourly(se.BinaryAccumulator(negative=0))}, "negative"),
        ({"accumulator": hourly(se.RegressionAccumulator())}, "kind"),
        ({"accumulator": hourly(se.BinaryAccumulator(thresholds=[0.1]))}, "thresholds"),
        ({"prediction": "other"}, "prediction"),
        ({"time_unit": "ms"}, "time_unit"),
        ({"join": True}, "id"),
    ],
)
def test_changed_settings_are_refused(rig, change, name):
    rig.run()
    with pytest.raises(se.StateError, match=f"other settings: {name} was.* replay the logs"):
        rig.monitor(**change)
    rig.run(alerts=["auc < 0.5"], max_future="1h")


def test_a_newer_schema_or_a_foreign_file_is_refused(rig, cli):
    rig.run()
    commands = [["merge", rig.state], ["monitor", "binary", rig.log, *FLAGS, "--state-dir", rig.state, "--once"]]
    with closing(sqlite3.connect(rig.state / "monitor.sqlite")) as db:
        db.execute("PRAGMA user_version = 4")
    assert [(done.code, "schema 4" in done.err) for done in (cli(*each) for each in commands)] == [(1, True)] * 2
    (rig.state / "monitor.sqlite").write_bytes(b"x" * 9999)
    assert [(done.code, "not a database" in done.err) for done in (cli(*each) for each in commands)] == [(1, True)] * 2


def test_the_live_table(rig):
    append(rig.log, *events(61))
    reader, writer = pty.openpty()
    shown = bytearray()

    def shows(words):
        while select.select([reader], [], [], 0)[0]:
            shown.extend(os.read(reader, 1 << 16))
        return words in shown

    with command(rig.log, stderr=writer) as process:
        wait_for(lambda: shows(b"1970-01-01 01:00"))
        append(rig.log, *events(1, 300))
        wait_for(lambda: shows(b"1970-01-01 05:00"))
        process.send_signal(signal.SIGINT)
        wait_for(lambda: shows(b"\x1b[?25h"))
        assert process.wait(90) == 0
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(("kind", "metric", "value"), [("regression", "mae", 1.5), ("multiclass", "accuracy", 0.5)])
def test_the_other_commands(rig, cli, kind, metric, value):
    append(rig.log, {"at": 0, "score": 1, "label": 1}, {"at": 1, "score": 2, "label": 5})
    assert cli("monitor", kind, rig.log, *FLAGS, "--once", "--json").json["windows"][0][metric] == value
    assert "1970-01-01 00:00" in cli("monitor", kind, rig.log, *FLAGS, "--once").out


@pytest.mark.parametrize(
    ("misspelt", "words"), [({"score": "scor"}, "5 lack a value"), ({"at": "id2"}, "5 lines were rejected")]
)
def test_a_single_pass_that_can_use_no_row_fails(rig, cli, misspelt, words):
    line = ["monitor", "binary", rig.log, *(misspelt.get(word, word) for word in FLAGS), "--once"]
    assert cli(*line).code == 0
    append(rig.log, *events(5))
    done = cli(*line)
    assert (done.code, words in done.err) == (1, True)


def test_a_single_pass_may_leave_every_row_waiting(rig, cli):
    rig.predict(events(101))
    append(rig.log, b"broken")
    assert cli("monitor", "binary", rig.log, *FLAGS, "--once", "--labels", rig.labels, "--id", "id").code == 0


def test_the_last_table_has_the_slices_of_the_latest_window(rig, cli):
    append(rig.log, *({**event, "shop": "early" if event["at"] < HOUR else "late"} for event in events(70)))
    shown = cli("monitor", "binary", rig.log, *FLAGS, "--once", "--by", "shop").out
    assert ("late " in shown, "early" in shown) == (True, False)


@pytest.mark.parametrize("source", ["", "monitor.sqlite"])
@pytest.mark.parametrize("target", ["monitor.sqlite", "lock"])
def test_merge_does_not_save_over_a_file_of_the_monitor(rig, cli, source, target):
    append(rig.log, *events(5))
    rig.run()
    assert cli("merge", rig.state / source, "--save", rig.state / target).code == 2
    assert committed(rig) == 5


def test_mistakes_on_the_command_line(rig, cli):
    def failure(log, *flags):
        done = cli("monitor", "binary", log, *FLAGS, "--once", *flags)
        return done.code, done.err.splitlines()[-1]

    with socket.create_server(("127.0.0.1", 0)) as taken:
        for log, flags, code, words in [
            (rig.log.with_name("absent"), [], 1, "no such file"),
            (rig.log, ["--state-dir", rig.labels], 1, "labels.jsonl"),
            (rig.log, ["--rejects", rig.log], 2, "different files"),
            (rig.log, ["--labels", rig.labels], 2, "--id"),
            (rig.log, ["--alert", "auc"], 2, "not a rule"),
            (rig.log, ["--listen", "port"], 2, "HOST:PORT"),
            (rig.log, ["--listen", f"127.0.0.1:{taken.getsockname()[1]}"], 1, "in use"),
        ]:
            found, message = failure(log, *flags)
            assert (found, words in message) == (code, True), message


def test_the_example_fires_for_the_hour_in_which_the_model_degrades(examples, capsys):
    runpy.run_path(examples / "live_monitor.py")
    lines = capsys.readouterr().out.splitlines()
    alerts = [json.loads(line) for line in lines if line.startswith("{")]
    assert [(alert["status"], alert["rule"], alert["start"][11:16]) for alert in alerts] == [
        ("firing", "psi > 0.25", "14:00"),
        ("firing", "auc < 0.7", "14:00"),
    ]
    # Each alert is printed before the line of the hour in which it fired.
    hours = [int(lines[at + 1][:2]) for at, line in enumerate(lines) if line.startswith("{")]
    assert hours[1] - hours[0] >= 3
