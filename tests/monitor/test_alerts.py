"""Alerts speak when a verdict changes. Every `rig.run` is a restart, which must repeat nothing."""

import streameval as se
from tests.monitor.rig import HOUR, append, hourly

RULE = {"alerts": ["auc < 0.7"]}


def pairs(hour, is_good, count=1, **more):
    """Positives scored above their negatives, or below."""
    return [
        {"id": f"{hour} {is_good} {n} {more}", "at": hour * HOUR, "score": 0.75 if n % 2 == is_good else 0.25}
        | {"label": n % 2, **more}
        for n in range(2 * count)
    ]


def said(rig):
    return [(alert["status"], int(alert["start"][11:13]), *alert["key"].values()) for alert in rig.alerts]


def test_a_run_of_bad_windows_fires_once(rig):
    for hour, is_good in enumerate([True, False, False, None, False, True, True]):
        # One class alone has no AUC.
        append(rig.log, *(pairs(hour, True)[:1] if is_good is None else pairs(hour, is_good)))
        rig.run(**RULE)
    assert said(rig) == [("firing", 1), ("resolved", 5)]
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
    assert said(rig) == [("firing", 0), ("resolved", 15)]


def test_slices_with_enough_rows(rig):
    append(rig.log, *pairs(0, True, 20, shop="a"), *pairs(0, False, 2, shop="b"), *pairs(0, False, shop="c"))
    rig.run(hourly(se.Sliced(se.BinaryAccumulator())), by="shop", min_rows=4, **RULE)
    assert said(rig) == [("firing", 0, "b")]


def test_late_labels_reopen_a_window(rig):
    parts = [pairs(0, True) + pairs(1, True), pairs(0, False, 2), pairs(0, True, 20)[2:]]
    rig.predict([record for part in parts for record in part])
    for part in parts:
        rig.label(part)
        rig.run(join=True, **RULE)
    assert said(rig) == [("firing", 0), ("resolved", 0)]
    assert [(alert["latest"], alert["coverage"]) for alert in rig.alerts] == [(False, 6 / 44), (False, 1)]


def test_a_provisional_window_is_silent(rig):
    with rig.monitor(join=True, default_label=0, **RULE) as monitor:
        rig.label(pairs(0, False))
        for hour, expected in [(0, []), (2, []), (3, [("firing", 0)])]:
            rig.predict(pairs(hour, False))
            monitor.run(once=True)
            assert said(rig) == expected
