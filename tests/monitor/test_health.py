"""A monitor whose input is wrong, or has stopped, must not look healthy."""

import threading
import time

import pytest

import streameval as se
from tests.monitor.rig import FLAGS, append, counts, events, only, wait_for

STRAY = [{"at": 0, "score": 0.1, "label": "pending"}]
STRAY += [{"at": n, "score": n % 7 / 7, "label": "ok" if n % 10 else "fraud"} for n in range(1000)]


def test_a_stray_first_label_fails_a_single_pass_and_names_the_flag(rig, cli):
    append(rig.log, *STRAY)
    line = ["monitor", "binary", rig.log, *FLAGS, "--positive", "fraud", "--once", "--json"]
    done = cli(*line)
    assert done.code == 1
    for start in ("Warning", "Error"):
        (message,) = (said for said in done.err.splitlines() if said.startswith(start) and "1,001 lines" in said)
        assert all(words in message for words in ("log.jsonl", "900 of", "--negative"))
    result = cli(*line, "--negative", "ok").json
    assert (result["overall"]["n"], result["counts"]["rejected"]) == (1000, 1)


def test_bad_labels_are_not_hidden_by_many_good_predictions(rig, cli):
    rig.predict(events(1000))
    append(rig.labels, *({"id": n, "outcome": 1} for n in range(30)))
    done = cli("monitor", "binary", rig.log, *FLAGS, "--labels", rig.labels, "--id", "id", "--once")
    assert done.code == 1
    assert all(words in done.err.splitlines()[-1] for words in ("labels.jsonl", "30 of its 30", "--actual"))


def test_a_single_pass_answers_for_its_own_lines(rig, cli):
    line = ["monitor", "binary", rig.log, *FLAGS, "--once", "--state-dir", rig.state]
    for lines, code in [(events(100), 0), ([b"{"] * 30, 1), ([], 0), ([*events(5), b"{"], 0)]:
        append(rig.log, *lines)
        assert cli(*line).code == code


def test_a_rule_on_the_share_of_recent_lines_that_are_rejected(rig):
    for lines in [events(900), [b"{"] * 50, [b"{"] * 250, [], events(1000)]:
        append(rig.log, *lines)
        rig.run(alerts=["rejected_share > 0.1"])
    assert [(alert["status"], alert["value"]) for alert in rig.alerts] == [("firing", 0.25), ("resolved", 0)]


def test_silence_counts_from_the_last_prediction_across_restarts(rig, monkeypatch):
    start = time.time()
    for seconds, lines in [(0, events(1)), (590, []), (610, [b"{"]), (700, []), (800, events(1))]:
        monkeypatch.setattr(time, "time", lambda now=start + seconds: now)
        append(rig.log, *lines)
        rig.run(alerts=["silence > 600"])
    assert [(alert["status"], round(alert["value"])) for alert in rig.alerts] == [("firing", 610), ("resolved", 0)]


def test_silence_is_noticed_while_nothing_is_read(rig):
    with rig.monitor(alerts=["silence > 0.3"]) as monitor:
        (thread := threading.Thread(target=monitor.run)).start()
        try:
            wait_for(lambda: rig.alerts)
        finally:
            monitor.stop()
            thread.join()
    assert [alert["status"] for alert in rig.journal("alerts")] == ["firing"]


@pytest.mark.parametrize("earlier_matches", [0, 50])
def test_ids_that_never_meet(rig, caplog, earlier_matches):
    rig.predict(events(earlier_matches))
    rig.label(events(earlier_matches))
    rig.run(join=True, label_timeout="7d")
    assert "--id" not in caplog.text
    rig.predict(events(200, 50))
    rig.label([{**record, "id": f"order-{record['id']}"} for record in events(200, 50)])
    rig.run(join=True, label_timeout="7d")
    assert all(words in caplog.text for words in ("log.jsonl", "labels.jsonl", "'249' and 'order-249'", "--id"))


def test_labels_may_name_their_id_otherwise(rig, caplog):
    rig.predict(events(200))
    append(rig.labels, *({"order": record["id"], "label": record["label"]} for record in events(200)))
    assert rig.run(join=True, label_id="order").counts.matched == 200
    assert "--id" not in caplog.text


def test_coverage_with_one_log(rig):
    append(rig.log, *events(1), *only(events(3, 1), "at", "score"), {"at": 0, "label": 1})
    result = rig.run()
    assert (result.windows[0].predictions, result.windows[0].coverage) == (5, 0.4)
    assert counts(result) == {"predictions": 5, "labels": 2, "matched": 2, "unlabelled": 3}


@pytest.mark.parametrize("rule", ["silence@1 > 5", "slices.rejected_share > 0"])
def test_a_rule_on_health_has_no_parts(rig, rule):
    with pytest.raises(se.InputError, match="whole monitor"):
        rig.monitor(alerts=[rule])
