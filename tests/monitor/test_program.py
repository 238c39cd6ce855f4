"""Rows that a program hands over, with the position that is committed beside them."""

import json
import threading
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se
from streameval.monitor.monitor import state_of
from tests.monitor.rig import append, batch, counts, events, hourly, only, told, wait_for
from tests.monitor.test_alerts import RULE, pairs

FORMS = {
    "dicts": list,
    "texts": lambda records: [json.dumps(record, indent=1) for record in records],
    "bytes": lambda records: tuple(json.dumps(record).encode() + b"\n" for record in records),
    "lists": lambda records: {name: [record[name] for record in records] for name in records[0]},
    "arrays": lambda records: {name: np.array([record[name] for record in records]) for name in records[0]},
    "pandas": lambda records: pd.DataFrame(records).assign(other=object()),
    "pandas with an index": lambda records: pd.DataFrame(records).set_index("at"),
    "polars": pl.DataFrame,
    "arrow": pa.Table.from_pylist,
}


@pytest.fixture(autouse=True)
def without_a_log(rig):
    rig.log = None


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_form_of_a_batch(rig, form):
    with rig.monitor() as monitor:
        monitor.add(form(events(100)))
        assert monitor.accumulator() == se.load(rig.state) == batch(events(100))


@pytest.mark.parametrize("form", ["dicts", "texts", "lists", "pandas"])
def test_a_bad_row_is_set_aside(rig, form):
    with rig.monitor() as monitor:
        monitor.add(FORMS[form]([*events(5), {**events(1)[0], "score": "high"}, {**events(1)[0], "label": 7}]))
        assert (monitor.accumulator(), monitor.compute().counts.rejected) == (batch(events(5)), 2)
    assert [entry["reason"][:5] for entry in rig.journal("rejects")] == ["score", "label"]


@pytest.mark.mostly_long
@pytest.mark.parametrize("form", ["dicts", "lists", "pandas"])
@pytest.mark.parametrize("odd", [[1, 2], {"a": 1}, "\ud800"], ids=["list", "dict", "half a character"])
@pytest.mark.parametrize("field", ["at", "id", "score", "label"])
def test_no_column_closes_the_monitor(rig, form, odd, field):
    records = [{**record, field: odd} for record in events(2)]
    rows = pd.DataFrame(records, dtype=object) if form == "pandas" else FORMS[form](records)
    with rig.monitor(id="id") as monitor:
        for add in monitor.add, monitor.add_labels:
            with suppress(se.InputError):
                add(rows)
        monitor.add(events(5, 2))
        assert monitor.compute().overall.n >= 5


def test_records_may_hold_times_and_numpys_numbers(rig):
    record = {"at": datetime.fromtimestamp(60, UTC), "score": np.float32(0.25), "label": np.True_}
    with rig.monitor(time_unit=None) as monitor:
        monitor.add([record, {**record, "score": float("nan")}])
        monitor.add(record)
        assert monitor.accumulator() == batch([{"at": 60, "score": it, "label": 1} for it in (0.25, None, 0.25)])


@pytest.mark.parametrize(
    ("rows", "position", "words"),
    [
        ({"at": [0], "label": [1]}, 2, "score"),
        ({"at": [0], "label": [1], "score": [0.1, 0.2]}, 2, "same number of rows"),
        ("rows.jsonl", 2, "a batch is"),
        (events(1), object(), "JSON value"),
        (events(1), float("nan"), "JSON value"),
    ],
)
def test_a_batch_that_is_refused_changes_nothing(rig, rows, position, words):
    with rig.monitor() as monitor:
        monitor.add(events(3), 1)
        with pytest.raises(se.InputError, match=words):
            monitor.add(rows, position)
        assert (monitor.position, monitor.accumulator()) == (1, batch(events(3)))


def test_positions_come_back_after_a_restart(rig):
    with rig.monitor(id="id") as monitor:
        assert (monitor.position, monitor.label_position) == (None, None)
        monitor.add(only(events(10), "id", "at", "score"), {0: np.int64(10), "more": [1.5, "x"]})
        monitor.add_labels(only(events(4), "id", "label"), 4)
        monitor.add_labels([])
    with rig.monitor(id="id") as monitor:
        assert (monitor.position, monitor.label_position) == ({"0": 10, "more": [1.5, "x"]}, 4)
        monitor.add_labels(pd.DataFrame(events(6, 4)), 0)
        assert (monitor.label_position, monitor.accumulator()) == (0, batch(events(10)))


def test_a_position_that_could_not_be_committed_is_not_given(rig):
    with rig.monitor() as monitor:
        monitor.add(events(1), 1)
        state_of(monitor)._database.db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(se.StreamevalError, match="full"):
            monitor.add(events(20_000), 2)
        assert monitor.position == 1


def test_labels_may_come_with_their_predictions_or_later(rig):
    with rig.monitor(id="id") as monitor:
        monitor.add([*events(5), *({**record, "label": None} for record in events(5, 5))])
        monitor.add(events(2, 5))
        monitor.add_labels(events(3, 7))
        assert counts(monitor.compute()) == {"predictions": 10, "labels": 10, "matched": 10, "duplicates": 2}
        assert monitor.accumulator() == batch(events(10))


def test_labels_may_come_from_a_log(rig):
    rig.label(events(10))
    with rig.monitor(join=True) as monitor:
        monitor.add(only(events(10), "id", "at", "score"))
        monitor.run(once=True)
        assert monitor.accumulator() == batch(events(10))
        with pytest.raises(se.InputError, match="reads those rows from"):
            monitor.add_labels(events(1))


def test_what_cannot_be_added_is_refused(rig, tmp_path):
    with rig.monitor() as monitor, pytest.raises(se.InputError, match="with id"):
        monitor.add_labels(events(1))
    with pytest.raises(se.StateError, match="closed"):
        monitor.add(events(1))
    with pytest.raises(se.InputError, match="reads no file"):
        rig.monitor(delimiter=";")
    append(log := tmp_path / "log.jsonl")
    rig.log = log
    with rig.monitor() as monitor, pytest.raises(se.InputError, match="reads those rows from"):
        monitor.add(events(1))


def test_a_window_is_judged_when_the_rows_have_passed_it_or_the_program_has_caught_up(rig):
    with rig.monitor(**RULE) as monitor:
        for hour, expected in (0, []), (1, [("firing", 0)]):
            monitor.add(pairs(hour, bool(hour), 2))
            assert told(rig.alerts) == expected
        monitor.run(once=True)
    assert told(rig.alerts) == [("firing", 0), ("resolved", 1)]


def test_nothing_times_out_until_the_program_has_caught_up(rig):
    with rig.monitor(id="id", label_timeout="1h", default_label=0) as monitor:
        monitor.add(only(events(600), "id", "at", "score"))
        monitor.add_labels(events(500))
        assert monitor.compute().counts.timed_out == 0
        monitor.run(once=True)
        assert monitor.accumulator() == batch(events(500) + [{**record, "label": 0} for record in events(40, 500)])


@pytest.fixture
def stopwatch(monkeypatch):
    watch = SimpleNamespace(seconds=0)
    monkeypatch.setattr("streameval.monitor.program.monotonic", lambda: watch.seconds)
    return watch


@pytest.mark.parametrize(("pace", "labels", "has_caught_up"), [(1, 3, True), (3, 3, False), (1, 9, False)])
def test_a_program_that_keeps_pace_has_caught_up_however_far_behind(rig, stopwatch, pace, labels, has_caught_up):
    with rig.monitor(id="id", label_timeout="1m") as monitor:
        for stopwatch.seconds in range(0, 160, 4):
            now = stopwatch.seconds
            monitor.add([{"id": f"{now} {n}", "at": pace * now, "score": 0.5} for n in range(3)])
            monitor.add_labels([{"id": f"other {now} {n}", "label": 1} for n in range(labels)])
        assert bool(monitor.compute().counts.timed_out) == has_caught_up


def test_a_slow_callback_is_no_pause_of_the_program(rig, stopwatch):
    def hear(alert):
        stopwatch.seconds += 100

    with rig.monitor(id="id", label_timeout="1h", alerts=["scores.n > 0"], on_alert=hear) as monitor:
        monitor.add(only(events(600), "id", "at", "score"))
        monitor.add_labels([])
        assert (stopwatch.seconds, monitor.compute().counts.timed_out) == (100, 0)
        stopwatch.seconds += 5
        monitor.add_labels([])
        assert monitor.compute().counts.timed_out == 540


def test_alerts_keep_their_order_across_threads(rig):
    def hear(alert):
        if alert["status"] == "firing":
            other.start()
            other.join(0.3)
        rig.hear(alert)

    with rig.monitor(on_alert=hear, **RULE) as monitor:
        other = threading.Thread(target=monitor.add, args=[pairs(2, True, 2)])
        monitor.add(pairs(0, False, 2) + pairs(1, True, 2))
        other.join()
    assert told(rig.alerts) == [("firing", 0), ("resolved", 1)]


def test_a_callback_that_raises_loses_no_other_alert(rig):
    def hear(alert):
        rig.hear(alert)
        if len(rig.alerts) == 1:
            raise KeyError

    with rig.monitor(on_alert=hear, alerts=["auc < 0.7", "auc < 0.6"]) as monitor:
        with pytest.raises(KeyError):
            monitor.add(pairs(0, False, 2) + pairs(1, False, 2))
        monitor.add([])
    assert [alert["rule"] for alert in rig.alerts] == ["auc < 0.7", "auc < 0.6"]


def test_threads_add_while_the_monitor_runs(rig, monkeypatch):
    monkeypatch.setattr("streameval.monitor.program._IDLE_SECONDS", 0.1)
    records = events(600)
    with rig.monitor(hourly(), id="id", alerts=["n > 0"]) as monitor:
        (running := threading.Thread(target=monitor.run)).start()

        def feed(add, *names):
            for start in range(0, 600, 50):
                add(only(records[start : start + 50], *names), start + 50)

        parts = (monitor.add, "id", "at", "score"), (monitor.add_labels, "id", "label")
        threads = [threading.Thread(target=feed, args=part) for part in parts]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            wait_for(lambda: rig.alerts)
        finally:
            monitor.stop()
            running.join()
        assert (monitor.position, monitor.label_position, monitor.accumulator()) == (600, 600, batch(records))
