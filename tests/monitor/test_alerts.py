"""Alerts speak when a verdict changes. Every `rig.run` is a restart, which must repeat nothing."""

import pytest

import streameval as se
from streameval.storage.checkpoint import read_folder
from tests.monitor.rig import HOUR, append, batch, hourly, told

RULE = {"alerts": ["auc < 0.7"]}


def pairs(hour, is_good, count=1, **more):
    """Positives scored above their negatives, or below."""
    return [
        {"id": f"{hour} {is_good} {n} {more}", "at": hour * HOUR, "score": 0.75 if n % 2 == is_good else 0.25}
        | {"label": n % 2, **more}
        for n in range(2 * count)
    ]


def test_a_run_of_bad_windows_fires_once(rig):
    for hour, is_good in enumerate([True, False, False, None, False, True, True]):
        # One class alone has no AUC.
        append(rig.log, *(pairs(hour, True)[:1] if is_good is None else pairs(hour, is_good)))
        rig.run(**RULE)
    assert told(rig.alerts) == [("firing", 1), ("resolved", 5)]
    assert rig.journal("alerts") == rig.alerts
    assert rig.alerts[0] == {
        "status": "firing",
        "rule": "auc < 0.7",
        "start": "1970-01-01T01:00:00+00:00",
        "end": "1970-01-01T02:00:00+00:00",
        "key": {},
        "value": 0,
        "n": 2,
        "coverage": 1,
        "latest": True,
    }


def test_the_verdict_outlives_its_window(rig):
    for hour, is_good in [(0, False), (5, False), (10, False), (15, True)]:
        append(rig.log, *pairs(hour, is_good))
        rig.run(hourly(keep="1h"), **RULE)
    assert told(rig.alerts) == [("firing", 0), ("resolved", 15)]


def test_slices_with_enough_rows(rig):
    append(rig.log, *pairs(0, True, 20, shop="a"), *pairs(0, False, 2, shop="b"), *pairs(0, False, shop="c"))
    rig.run(hourly(se.Sliced(se.BinaryAccumulator())), by="shop", min_rows=4, **RULE)
    assert told(rig.alerts) == [("firing", 0, "b")]


def test_late_labels_reopen_a_window(rig):
    parts = [pairs(0, True) + pairs(1, True), pairs(0, False, 2), pairs(0, True, 20)[2:]]
    rig.predict([record for part in parts for record in part])
    for part in parts:
        rig.label(part)
        rig.run(join=True, min_coverage=0, **RULE)
    assert told(rig.alerts) == [("firing", 0), ("resolved", 0)]
    assert [(alert["latest"], alert["coverage"]) for alert in rig.alerts] == [(False, 6 / 44), (False, 1)]


def test_each_scope_of_a_rule(rig):
    append(rig.log, *pairs(0, False, shop="a"), *pairs(0, False, shop="b"))
    rules = ["auc < 1", "overall.auc < 1", "windows.auc < 1", "slices.auc < 1", "auc[shop=b] < 1", "auc[shop=c] < 1"]
    rig.run(hourly(se.Sliced(se.BinaryAccumulator())), by="shop", alerts=rules, min_rows=1)
    keys = [[alert["key"].get("shop") for alert in rig.alerts if alert["rule"] == rule] for rule in rules]
    assert keys == [[None, "a", "b"], [None], [None], ["a", "b"], ["b"], []]


@pytest.mark.parametrize(
    ("scored_pairs", "more", "hour"), [(98, [], 2), (99, [], 1), (98, ["skipped_share > 0.05"], 1)]
)
def test_a_window_that_lacks_over_one_percent_of_its_predictions_resolves_nothing(rig, scored_pairs, more, hour):
    unscored = [{**record, "score": None} for record in pairs(1, True)]
    append(rig.log, *pairs(0, False), *pairs(1, True, scored_pairs), *unscored, *pairs(2, True))
    rig.run(alerts=[*RULE["alerts"], *more])
    assert told(rig.alerts) == [("firing", 0), ("resolved", hour)]


def test_a_restart_remembers_which_rows_lacked_a_prediction(rig):
    append(rig.log, *pairs(0, False), *({**record, "score": None} for record in pairs(1, True, 2)))
    rig.run(**RULE)
    append(rig.log, *pairs(1, True))
    result = rig.run(**RULE)
    assert told(rig.alerts) == [("firing", 0)]
    assert any("4 lack a prediction" in note for note in result.windows[1].result.notes)


def test_alerts_come_by_window_then_rule_then_slice(rig, monkeypatch):
    monkeypatch.setattr("streameval.monitor.alerts._WINDOWS_AT_ONCE", 2)
    for hour, is_good in [(9, False), (4, True), (0, False)]:
        append(rig.log, *pairs(hour, is_good, shop="10"), *pairs(hour, is_good, shop="2"))
    rules = ["auc < 0.7", "brier > 0.5"]
    rig.run(hourly(se.Sliced(se.BinaryAccumulator())), by="shop", alerts=rules, min_rows=1)
    found = [(int(alert["start"][11:13]), alert["rule"], alert["key"].get("shop")) for alert in rig.alerts]
    assert found == [(hour, rule, shop) for hour in (0, 4, 9) for rule in rules for shop in (None, "2", "10")]


def test_sliding_windows_far_apart_each_get_their_own_rows(rig):
    append(rig.log, *pairs(1, True), *pairs(2, True, 2), *pairs(8, True, 4))
    rig.run(se.Windowed(se.BinaryAccumulator(), size="2h", step="1h"), alerts=["n == 2", "n == 6", "n == 4", "n == 8"])
    fired = [(int(alert["start"][11:13]), alert["n"]) for alert in rig.alerts if alert["status"] == "firing"]
    assert fired == [(0, 2), (1, 6), (2, 4), (7, 8)]


def test_a_rule_on_expired_rows_is_refused(rig):
    with pytest.raises(se.InputError, match="belong to no window"):
        rig.monitor(hourly(keep="1h"), alerts=["expired > 0"])


def test_only_the_last_alert_of_a_backlog_is_the_latest(rig):
    for hour in range(4):
        append(rig.log, *pairs(hour, hour % 2 == 1))
    rig.run(**RULE)
    assert [alert["latest"] for alert in rig.alerts] == [False, False, False, True]


@pytest.mark.parametrize(("hours", "expected"), [(6, []), (7, [("firing", 6)])])
def test_a_rule_that_is_added_later_speaks_only_of_the_present(rig, hours, expected):
    for hour in range(hours):
        append(rig.log, *pairs(hour, hour % 2 == 1))
    rig.run()
    for _ in range(2):
        rig.run(**RULE)
        assert told(rig.alerts) == expected
    append(rig.log, *pairs(7, True), *pairs(8, False))
    rig.run(**RULE)
    assert told(rig.alerts) == [*expected, *[("resolved", 7)] * bool(expected), ("firing", 8)]


def test_a_rule_that_was_left_out_for_a_run_does_not_fire_again(rig):
    append(rig.log, *pairs(0, False))
    rig.run(**RULE)
    append(rig.log, *pairs(1, True), *pairs(2, False))
    rig.run()
    rig.run(**RULE)
    assert told(rig.alerts) == [("firing", 0)]


@pytest.mark.parametrize("step", ["1h", "15m"])
@pytest.mark.parametrize("hours_in_a_run", [1, 12])
def test_a_provisional_window_is_judged_before_it_goes(rig, caplog, step, hours_in_a_run):
    """Only hour 3 is bad, and keep is no longer than the time-out."""
    accumulator, records = hourly(step=step, keep="2h"), []
    for hour in range(12):
        records += (new := pairs(hour, hour != 3, 2))
        rig.predict(new)
        rig.label([record for record in new if record["label"]])
        if (hour + 1) % hours_in_a_run == 0:
            result = rig.run(accumulator, join=True, default_label=0, **RULE)
    assert [alert["status"] for alert in rig.alerts] == ["firing", "resolved"]
    assert rig.alerts[0]["start"] <= "1970-01-01T03:00:00+00:00" < rig.alerts[0]["end"]
    assert "keep (--keep), 2h, drops it" in caplog.text
    scored = [record for record in records if record["label"] or record["at"] <= 9 * HOUR]
    assert rig.accumulator == read_folder(rig.state) == batch(scored, accumulator)
    assert result.windows[0].start.hour == 9
