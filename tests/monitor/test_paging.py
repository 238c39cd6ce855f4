"""When a window, or a slice of it, is judged: it pages when it should, and only then."""

import time

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from tests.monitor.rig import HOUR, append, events, hourly, told
from tests.monitor.test_alerts import RULE, pairs

BY_SHOP = {"accumulator": hourly(se.Sliced(se.BinaryAccumulator())), "by": "shop"}


def scores(hour, power=1, rows=600, **more):
    values = np.random.default_rng([hour, rows]).random(rows) ** power
    return [{"at": hour * HOUR, "score": score, "label": 1, **more} for score in values.tolist()]


def test_a_window_is_judged_once_the_wall_clock_has_passed_its_end(rig, monkeypatch):
    hour = int(time.time()) // HOUR + 1
    for minutes, expected in (1, []), (59, []), (61, [("firing", hour)]):
        monkeypatch.setattr(time, "time", lambda now=hour * HOUR + 60 * minutes: now)
        monkeypatch.setattr(time, "time_ns", lambda: int(time.time()) * 10**9)
        append(rig.log, *pairs(hour, False) if minutes == 1 else ())
        rig.run(**RULE)
        assert told(rig.alerts) == expected


def test_a_backlog_is_judged_only_when_it_has_been_read(rig, tmp_path, monkeypatch):
    """Each replica has half of every window, which alone would be too few rows."""
    monkeypatch.setattr("streameval.monitor.logs.parsers.BATCH_BYTES", 2048)
    monkeypatch.setattr("streameval.monitor.monitor._COMMIT_SECONDS", 0)
    rig.log = tmp_path / "replica-*.jsonl"
    rig.run(alerts=["n < 60"])
    for replica in 0, 1:
        append(tmp_path / f"replica-{replica}.jsonl", *events(600)[replica::2])
    assert (rig.run(alerts=["n < 60"]).overall.n, rig.alerts) == (600, [])


@pytest.mark.parametrize(("settings", "labelled"), [({}, 90), ({"min_coverage": 0.5}, 50), ({"default_label": 0}, 90)])
def test_a_rule_that_needs_labels_waits_for_the_coverage(rig, settings, labelled):
    rig.predict(records := pairs(0, False, 50))
    for part, expected in (records[: labelled - 1], []), (records[labelled - 1 : labelled], [("firing", 0)]):
        rig.label(part)
        rig.run(join=True, **settings, **RULE)
        assert told(rig.alerts) == expected
    assert rig.alerts[0]["coverage"] == labelled / 100


@pytest.mark.parametrize(("settings", "labelled"), [({}, 2), ({"default_label": 0}, 2), ({"label_policy": "last"}, 4)])
def test_or_else_for_the_time_out(rig, settings, labelled):
    rig.label(pairs(0, False, 2)[:labelled])
    for hour, expected in [(0, []), (2, []), (3, [("firing", 0)])]:
        rig.predict(pairs(hour, False, 2))
        rig.run(join=True, **settings, **RULE)
        assert told(rig.alerts) == expected


def test_windows_that_mature_out_of_order_fire_and_resolve_once(rig):
    hours = [pairs(hour, is_good) for hour, is_good in enumerate([True, False, False, True, True])]
    rig.predict([record for records in hours for record in records])
    for hour in 0, 2, 1, 4, 3:
        rig.label(hours[hour])
        rig.run(join=True, label_timeout="1d", **RULE)
    assert told(rig.alerts) == [("firing", 2), ("resolved", 4)]


def test_a_window_inside_a_run_of_bad_ones_resolves_nothing(rig):
    """Hour 1 is first judged after hour 2, and late labels then mend hour 0."""
    parts = [pairs(0, False), pairs(2, False), pairs(1, True), pairs(0, True, 20)]
    rig.predict(record for part in parts for record in part)
    for part in parts:
        rig.label(part)
        rig.run(join=True, label_timeout="1d", min_coverage=0.01, **RULE)
    assert told(rig.alerts) == [("firing", 0)]


def test_a_rule_on_coverage(rig):
    rig.predict(events(360))
    rig.label([record for record in events(360) if record["id"] // 60 != 1 or record["id"] % 4 == 0])
    rig.run(join=True, alerts=["coverage < 0.5"], **BY_SHOP)
    assert (told(rig.alerts), rig.alerts[0]["value"]) == ([("firing", 1), ("resolved", 2)], 0.25)
    with pytest.raises(se.InputError, match="as a whole"):
        rig.monitor(join=True, alerts=["slices.coverage < 0.5"], **BY_SHOP)


def test_a_forecast_has_two_coverages(rig):
    forecast = hourly(se.ForecastAccumulator([0.9]))
    with pytest.raises(se.InputError, match="or else label_coverage"):
        rig.monitor(forecast, alerts=["coverage < 0.5"])
    append(rig.log, {"at": 0, "score": 1})
    rig.run(forecast, alerts=["label_coverage < 0.5"])
    assert told(rig.alerts) == [("firing", 0)]


def test_the_estimate_decides_between_the_bounds(rig):
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.5
    values = rng.random(2000) + 0.2 * labels
    append(rig.log, *({"at": 0, "score": p, "label": y} for p, y in zip(values.tolist(), labels.tolist(), strict=True)))
    exact = roc_auc_score(labels, values)
    rig.run(hourly(se.BinaryAccumulator(max_buckets=16)), alerts=[f"auc < {exact + 0.02}", f"auc < {exact - 0.02}"])
    [alert] = rig.alerts
    assert alert["bounds"][0] < exact - 0.02 < alert["value"] < exact + 0.02 < alert["bounds"][1]


@pytest.mark.parametrize(
    ("rule", "positives", "negatives", "is_judged"),
    [
        ("slices.auc < 0.7", 30, 170, True),
        ("slices.auc < 0.7", 29, 500, False),
        ("slices.auc < 0.7", 500, 29, False),
        ("slices.auc < 0.7", 100, 99, False),
        ("overall.auc < 0.7", 1, 1, True),
        ("slices.n < 1000", 1, 0, True),
        ("slices.positives < 1000", 0, 1, True),
        ("slices.scores.n < 1000", 1, 0, True),
        ("slices.scores.mean < 1", 0, 200, True),
        ("slices.scores.mean < 1", 0, 199, False),
        ("slices.psi > 0.25", 0, 500, True),
        ("slices.psi > 0.25", 0, 499, False),
        ("average.auc < 0.7", 29, 500, False),
    ],
)
def test_the_rows_that_a_slice_needs(rig, rule, positives, negatives, is_judged):
    positive, negative = ({"at": 0, "score": 0.75 - label / 2, "label": label, "shop": "a"} for label in (1, 0))
    append(rig.log, *[positive] * positives, *[negative] * negatives)
    rig.run(alerts=[rule], reference=se.ScoreAccumulator().update(np.linspace(0, 1, 1000)), **BY_SHOP)
    assert len(rig.alerts) == is_judged


def test_min_rows_takes_the_place_of_every_minimum_but_spares_counts(rig):
    append(rig.log, *pairs(0, False, 2, shop="a"), *pairs(0, False, shop="b"), *pairs(1, True, shop="a"))
    rig.run(alerts=["auc < 0.7", "overall.n < 3"], min_rows=4, **BY_SHOP)
    assert told(rig.alerts) == [("firing", 0), ("firing", 0, "a"), ("firing", 1)]


@pytest.mark.parametrize("rule", ["scores.n < 1", "n < 1", "predictions < 1"])
def test_a_count_is_judged_in_a_window_that_has_no_line(rig, rule):
    append(rig.log, *pairs(0, True, 2), *pairs(5, True, 2))
    rig.run(alerts=[rule, "auc < 2"])
    assert told([it for it in rig.alerts if it["rule"] == rule]) == [("firing", 1), ("resolved", 5)]
    assert len(rig.alerts) == 3


def test_a_count_is_judged_when_the_lines_stop(rig, monkeypatch):
    append(rig.log, *pairs(0, True, 2))
    began = time.time()
    for hours, expected in (0, []), (2.9, []), (3.1, [("firing", 1)]), (9, [("firing", 1)]):
        monkeypatch.setattr(time, "time", lambda now=began + hours * HOUR: now)
        rig.run(alerts=["scores.n < 1"])
        assert told(rig.alerts) == expected


def test_a_count_of_a_named_slice_is_judged_where_the_slice_is_absent(rig):
    for hour, shops in enumerate(["ab", "a", "a", "ab"]):
        append(rig.log, *(record for shop in shops for record in pairs(hour, True, shop=shop)))
    rig.run(alerts=["scores.n[Shop=b] < 1"], **BY_SHOP)
    assert told(rig.alerts) == [("firing", 1, "b"), ("resolved", 3, "b")]


def test_a_rule_that_cannot_be_judged_three_times_running_says_so_once(rig):
    for hour, has_both in enumerate([0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0]):
        append(rig.log, *pairs(hour, True)[: 1 + has_both])
        rig.run(**RULE)
    assert told(rig.alerts) == [("unknown", 5), ("unknown", 10)]
    assert (rig.alerts[0]["value"], "auc is undefined" in rig.alerts[0]["reason"]) == (None, True)


def test_windows_that_wait_for_labels_or_for_a_first_reference_are_not_unknown(rig):
    rig.predict([{**record, "id": n} for n, record in enumerate(it for hour in range(9) for it in scores(hour))])
    rig.run(join=True, label_timeout="1d", reference="6h", alerts=["auc < 0.7", "psi > 0.25"])
    assert rig.alerts == []


def test_a_rule_on_a_slice_that_has_never_come_says_so(rig):
    append(rig.log, *pairs(0, True, shop="b"), *(record for hour in range(6) for record in pairs(hour, True, shop="a")))
    rig.run(alerts=["auc[shop=B] < 0.7", "auc[shop=b] < 0.7"], min_rows=1, **BY_SHOP)
    assert [(alert["rule"], alert["status"]) for alert in rig.alerts] == [("auc[shop=B] < 0.7", "unknown")]


@pytest.mark.parametrize(
    ("lag", "negatives_labelled", "expected"), [("1h", 50, []), ("1h", 1, [("unknown", 7)]), ("6h", 1, [])]
)
def test_an_estimate_needs_a_mature_reference(rig, lag, negatives_labelled, expected):
    """The positives are labelled first, which makes every score look like a sure one. The precision is 1/2."""
    for hour in range(10):
        records = [{**record, "score": 0.75, "at": record["at"] + 3590} for record in pairs(hour, True, 50)]
        rig.predict(records)
        rig.label(records[1::2] + records[::2][:negatives_labelled])
    rig.run(join=True, label_timeout="6h", default_label=0, reference=lag, alerts=["estimated.precision@0.5 > 0.9"])
    # With a lag of an hour, the first four references have timed out.
    assert told(rig.alerts) == expected
    assert all("waits for labels" in alert["reason"] for alert in rig.alerts)


def test_a_rule_finds_a_small_slice_that_lacks_its_scores(rig):
    unscored = [{**record, "score": None} for record in scores(0, rows=200, shop="b")]
    append(rig.log, *scores(0, rows=25_000, shop="a"), *unscored)
    rig.run(alerts=["slices.scores.skipped_share > 0.5"], **BY_SHOP)
    assert told(rig.alerts) == [("firing", 0, "b")]


def test_a_slice_that_stops_sending_stops_firing(rig):
    for hour in range(4):
        append(rig.log, *pairs(hour, True, 100, shop="a"), *pairs(hour, False, 100 * (hour < 2), shop="b"))
        rig.run(alerts=["slices.auc < 0.7"], **BY_SHOP)
    assert told(rig.alerts) == [("firing", 0, "b"), ("resolved", 2, "b")]
    assert rig.alerts[1]["reason"] == "the slice has stopped sending"


def test_a_slice_that_dwindles_fires_on_for_a_week(rig):
    for hour in 0, 1, 167, 168:
        append(rig.log, *pairs(hour, True, 100, shop="a"), *pairs(hour, False, 1 if hour else 100, shop="b"))
    rig.run(alerts=["slices.auc < 0.7"], **BY_SHOP)
    assert told(rig.alerts) == [("firing", 0, "b"), ("resolved", 168, "b")]


@pytest.mark.parametrize("kind", [se.BinaryAccumulator(), se.MulticlassAccumulator(classes=[0, 1])])
def test_a_slice_whose_labels_are_missing_has_not_stopped(rig, kind):
    for hour in range(2):
        records = [*pairs(hour, True, 20, shop="a"), *pairs(hour, False, shop="b")]
        rig.predict({**record, "score": round(record["score"])} for record in records)
        rig.label(records[: 42 - 2 * hour])
    rule = "slices.auc < 0.7" if isinstance(kind, se.BinaryAccumulator) else "slices.accuracy < 0.7"
    rig.run(hourly(se.Sliced(kind)), by="shop", join=True, alerts=[rule], min_rows=1)
    assert told(rig.alerts) == [("firing", 0, "b")]


@pytest.mark.parametrize("hours_in_a_run", [pytest.param(1, marks=pytest.mark.long), 12, 24])
@pytest.mark.parametrize("keep", [None, "4h"])
def test_lasting_drift_does_not_resolve_itself_and_leaves_no_echo(rig, keep, hours_in_a_run):
    """Only shop b drifts, from hour 5 to hour 15. By then, `keep` has long dropped the window that it fired on."""
    sliced = hourly(se.Sliced(se.BinaryAccumulator()), keep=keep)
    for hour in range(24):
        append(rig.log, *scores(hour, shop="a"), *scores(hour, 9 if 5 <= hour < 15 else 1, 601, shop="b"))
        if (hour + 1) % hours_in_a_run == 0:
            rig.run(sliced, by="shop", reference="3h", alerts=["psi > 0.25"])
    assert told(rig.alerts) == [("firing", 5), ("firing", 5, "b"), ("resolved", 15), ("resolved", 15, "b")]


def test_a_reference_is_kept_although_keep_has_passed_it_before_its_first_commit(rig, monkeypatch):
    monkeypatch.setattr("streameval.monitor.monitor._COMMIT_SECONDS", 1000)
    for hours in range(10), range(10, 14):
        append(rig.log, *(record for hour in hours for record in scores(hour, 9 if 2 <= hour < 12 else 1)))
        rig.run(hourly(keep="3h"), reference="1h", alerts=["psi > 0.25"])
    assert told(rig.alerts) == [("firing", 2), ("resolved", 12)]


def test_a_new_rule_takes_lasting_drift_as_the_new_normal(rig):
    append(rig.log, *(record for hour in range(12) for record in scores(hour, 1 if hour < 4 else 4)))
    for rule in "psi > 0.25", "psi > 0.26":
        rig.run(reference="2h", alerts=[rule])
    assert told(rig.alerts) == [("firing", 4)]


def test_the_few_rows_with_which_a_log_began_are_no_reference(rig):
    append(rig.log, *scores(0, rows=5), *scores(1), *scores(2))
    rig.run(reference="1h", alerts=["psi > 0.25"])
    assert rig.alerts == []
