"""A monitor whose input is wrong, or has stopped, must not look healthy."""

import json
import threading
import time

import numpy as np
import pytest

import streameval as se
from tests.monitor.rig import FLAGS, HOUR, append, counts, events, only, text, told, wait_for
from tests.monitor.test_follow import rotate

STRAY = [{"at": 0, "score": 0.1, "label": "pending"}]
STRAY += [{"at": n, "score": n % 7 / 7, "label": "ok" if n % 10 else "fraud"} for n in range(1000)]


def once(rig, cli, *flags):
    """The exit code, the rules that changed with their status, and standard error."""
    done = cli("monitor", "binary", rig.log, *FLAGS, "--once", "--json", "--state-dir", rig.state, *flags)
    *alerts, _ = map(json.loads, done.out.splitlines())
    return done.code, [(alert["status"], alert["rule"].split()[0]) for alert in alerts], done.err


def joined(rig, *flags):
    return "--labels", rig.labels, "--id", "id", *flags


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
    rig.predict(events(10_000))
    append(rig.labels, *({"id": n, "outcome": 1} for n in range(30)))
    code, alerts, err = once(rig, cli, *joined(rig))
    assert (code, alerts) == (1, [("firing", "rejected_share")])
    assert all(words in err.splitlines()[-1] for words in ("labels.jsonl", "30 of the latest 30", "--actual"))


@pytest.mark.parametrize(("bad", "code"), [(9, 0), (10, 1)])
@pytest.mark.parametrize("fault", ["rejected", "missing", "conflict"])
def test_a_share_counts_from_one_percent(rig, cli, fault, bad, code):
    records = [{**record, "at": 0} for record in events(1000)]
    faults = {"rejected": {"at": "never"}, "missing": {"score": None}, "conflict": {"id": 0}}
    append(rig.log, *records[:-bad], *(record | faults[fault] for record in records[-bad:]))
    found, alerts, err = once(rig, cli, "--id", "id")
    assert (found, alerts, "Error: " in err) == (code, [("firing", f"{fault}_share")] * code, bool(code))


def test_a_single_pass_fails_again_until_it_has_good_lines(rig, cli):
    for lines, code in [(events(100), 0), ([b"{"] * 30, 1), ([], 1), ([*events(5), b"{"], 1), (events(5), 0)]:
        append(rig.log, *lines)
        assert once(rig, cli)[0] == code


def test_a_share_just_under_the_limit_does_not_flap(rig):
    rig.log, is_bad = None, np.random.default_rng(0).random((100, 500)) < 0.006
    with rig.monitor(state_dir=None, actual=None) as monitor:
        monitor.add({"at": np.zeros(1000), "score": np.zeros(1000)})
        for mask in is_bad:
            monitor.add({"at": np.where(mask, np.nan, 0), "score": np.zeros(500)})
    assert is_bad.reshape(-1, 1000).mean(axis=1).max() >= 0.01
    assert rig.doubts == []


@pytest.mark.parametrize("join", [False, True])
def test_an_outage_of_scores_fires_once_and_resolves(rig, caplog, join):
    records = [{**each, "score": None} if 2 * HOUR <= each["at"] < 8 * HOUR else each for each in events(600)]
    append(rig.log, *records)
    rig.run(join=join)
    assert told(rig.doubts) == [("firing", 2), ("resolved", 8)]
    assert rig.doubts[0]["reason"] == "60 of 60 predictions are missing"
    assert rig.doubts[0]["reason"] in caplog.text


def test_an_outage_does_not_wait_for_its_window_to_end(rig):
    daily = se.Windowed(se.BinaryAccumulator(), size="1200mo")
    for count, expected in (19, []), (1, ["firing"]), (50, ["firing"]):
        append(rig.log, *[{"at": time.time(), "score": None, "label": 1}] * count)
        rig.run(daily)
        assert [alert["status"] for alert in rig.doubts] == expected


@pytest.mark.parametrize("rule", ["missing_share > 0.2", "skipped_share > 0.2"])
def test_a_limit_of_ones_own_takes_the_place_of_the_built_in(rig, cli, rule):
    append(rig.log, *({**record, "score": None} if record["id"] % 10 == 0 else record for record in events(300)))
    assert once(rig, cli, "--alert", rule, "--alert", "auc < 0")[:2] == (0, [])


@pytest.mark.parametrize(("flags", "code"), [((), 0), (("--default-label", 0), 1), (("--label-policy", "last"), 1)])
def test_labels_that_come_after_their_time_out(rig, cli, flags, code):
    flags = joined(rig, "--label-timeout", "2h", *flags)
    rig.predict(events(300))
    assert once(rig, cli, *flags)[:2] == (0, [])
    rig.label([{"id": n, "label": 1} for n in range(50)])
    found, alerts, err = once(rig, cli, *flags)
    assert (found, alerts, "--label-timeout" in err) == (code, [("firing", "late_label_share")], True)


def test_labels_that_agree_with_the_default_or_were_never_predicted_are_not_late(rig):
    rig.predict(events(300))
    rig.run(join=True, default_label=0)
    rig.label([{"id": n, "label": 0} for n in range(40)] + [{"id": -n, "label": 1} for n in range(1, 40)])
    assert (rig.run(join=True, default_label=0).counts.late_labels, rig.doubts) == (0, [])


def test_a_reversed_label_is_no_conflict_if_the_last_is_to_stand(rig):
    rig.predict(events(10))
    rig.label([{"id": n, "label": label} for label in (0, 1) for n in range(10)])
    assert (rig.run(join=True, label_policy="last").counts.conflicts, rig.doubts) == (10, [])


def test_a_counted_file_that_changes(rig, cli):
    append(rig.log, *events(1000))
    assert once(rig, cli)[:2] == (0, [])
    rig.log.write_bytes(text(*({**each, "label": 0} if each["id"] == 500 else each for each in events(1000))))
    code, alerts, err = once(rig, cli)
    assert (code, alerts, "has changed" in err) == (1, [("firing", "changed_files")], True)
    assert once(rig, cli)[:2] == (1, [])
    append(rig.log, *events(10, 1000))
    assert once(rig, cli)[:2] == (0, [("resolved", "changed_files")])


def test_lines_that_are_lost(rig, cli, tmp_path):
    (folder := tmp_path / "days").mkdir()
    rig.log = folder
    (folder / "1.jsonl").write_bytes(text(*events(3))[:-5])
    assert once(rig, cli)[:2] == (0, [])
    (folder / "1.jsonl").unlink()
    assert once(rig, cli)[:2] == (1, [("firing", "lost_files")])


def test_a_file_that_cannot_be_read_is_not_hidden_by_many_good_lines(rig, cli, tmp_path):
    (folder := tmp_path / "days").mkdir()
    rig.log = folder
    append(folder / "1.jsonl", *events(1000))
    (folder / "2.csv").write_text("at,points,label\n0,0.5,1\n")
    assert once(rig, cli)[:2] == (1, [("firing", "unread_files")])


@pytest.mark.parametrize("how", ["rename", "copytruncate", "truncate"])
def test_rotation_and_truncation_are_no_changes(rig, cli, how):
    append(rig.log, *events(100))
    once(rig, cli)
    rig.log.write_bytes(b"") if how == "truncate" else rotate(rig.log, how)
    append(rig.log, *events(100, 100))
    assert once(rig, cli)[:2] == (0, [])


@pytest.mark.parametrize("rule", ["waiting > 5", "join.waiting > 5"])
def test_a_rule_on_a_count_of_the_join(rig, rule):
    for write in rig.predict, rig.label:
        write(events(10))
        rig.run(join=True, alerts=[rule])
    assert [(alert["status"], alert["value"]) for alert in rig.alerts] == [("firing", 10), ("resolved", 0)]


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
    rig.label(events(1, 50))
    rig.run(join=True, label_timeout="7d")
    assert [(it["status"], it["rule"]) for it in rig.doubts] == [
        (it, "unmatched_ids >= 100") for it in ("firing", "resolved")
    ]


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


@pytest.mark.parametrize("rule", ["silence@1 > 5", "slices.rejected_share > 0", "gap.join.matched > 0"])
def test_a_rule_on_health_has_no_parts(rig, rule):
    with pytest.raises(se.InputError, match="whole monitor"):
        rig.monitor(alerts=[rule])
