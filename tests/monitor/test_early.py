"""What a monitor says before any label has come."""

import pickle

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import streameval as se
from streameval.storage.checkpoint import read_folder
from tests.monitor.rig import HOUR, append, hourly, told

RNG = np.random.default_rng(0)


def hour_of(hour, low=0.0, high=1.0, rows=200, **more):
    """The scores are calibrated."""
    scores = np.random.default_rng(hour).uniform(low, high, rows)
    labels = np.random.default_rng(100 + hour).random(rows) < scores
    pairs = enumerate(zip(scores.tolist(), labels.tolist(), strict=True))
    return [{"id": f"{hour} {n} {more}", "at": hour * HOUR + n, "score": p, "label": y, **more} for n, (p, y) in pairs]


def column(records, name):
    return [record[name] for record in records]


VALIDATION = hour_of(99, rows=5000)
REFERENCE = se.BinaryAccumulator().update(column(VALIDATION, "score"), column(VALIDATION, "label"))
DAY = [*hour_of(0), *hour_of(1, 0.4, 0.6), *hour_of(2, 0.4, 0.6, rows=5), *hour_of(3)]


@pytest.mark.parametrize("rule", ["psi > 0.25", "js > .3", "drift.ks > 0.3", "estimated.auc < 0.7", "scores.std < 0.1"])
def test_a_provisional_window_without_labels_is_judged_on_its_predictions(rig, rule):
    for hour in range(4):
        rig.predict([record for record in DAY if record["at"] // HOUR == hour])
        result = rig.run(join=True, label_timeout="1d", default_label=0, reference=REFERENCE, alerts=[rule], min_rows=9)
    assert told(rig.alerts) == [("firing", 1), ("resolved", 3)]
    assert (rig.alerts[0]["n"], rig.alerts[0]["coverage"], result.overall.n) == (200, 0, 0)
    assert all(window.provisional for window in result.windows)


def test_each_window_has_its_scores_without_repeats(rig):
    rig.predict(DAY[:300] + DAY[100:])
    rig.run(join=True, reference=REFERENCE)
    rig.predict(DAY[-50:])
    result = pickle.loads(pickle.dumps(rig.run(join=True, reference=REFERENCE)))
    for hour, (window, entry) in enumerate(zip(result.windows, result.to_dict()["windows"], strict=True)):
        scores = [record["score"] for record in DAY if record["at"] // HOUR == hour]
        assert (window.scores.n, window.scores.max) == (len(scores), max(scores))
        assert entry["scores"]["mean"] == pytest.approx(np.mean(scores))
        assert entry["drift"]["ks"] == pytest.approx(ks_2samp(scores, column(VALIDATION, "score")).statistic)


def test_the_window_some_time_before_as_the_reference(rig):
    hours = [hour_of(0), hour_of(1, 0.4, 0.6), hour_of(2), hour_of(3, 0.4, 0.6), hour_of(4, 0.4, 0.6)]
    append(rig.log, *(record for records in hours for record in records))
    rig.run(reference="2h", alerts=["psi > 1", "change.auc < -0.15", "estimated.auc < 0.7"])
    found = [(alert["rule"][:3], int(alert["start"][11:13])) for alert in rig.alerts]
    assert found == [("est", 3), ("psi", 4), ("cha", 4)]
    aucs = [roc_auc_score(column(records, "label"), column(records, "score")) for records in hours]
    assert rig.alerts[-1]["value"] == pytest.approx(aucs[4] - aucs[2])


def test_each_slice_meets_its_own_reference(rig, tmp_path):
    before = hour_of(0, 0, 0.5, shop="a") + hour_of(1, 0.5, 1, shop="b")
    by_shop = se.Sliced(se.ScoreAccumulator()).update(column(before, "score"), by={"shop": column(before, "shop")})
    by_shop.save(tmp_path / "reference")
    append(rig.log, *hour_of(2, 0, 0.5, shop="a"), *hour_of(2, 0, 0.5, shop="b"))
    settings = {"by": "shop", "reference": tmp_path / "reference", "alerts": ["slices.psi > 1"], "min_rows": 200}
    rig.run(hourly(se.Sliced(se.RegressionAccumulator())), **settings)
    assert told(rig.alerts) == [("firing", 2, "b")]


def test_another_reference_speaks_only_of_the_present(rig):
    append(rig.log, *DAY)
    rig.run(reference=REFERENCE, alerts=["psi > 1"], min_rows=9)
    rig.alerts.clear()
    rig.run(reference=se.ScoreAccumulator().update(RNG.uniform(0.4, 0.6, 999)), alerts=["psi > 1"], min_rows=9)
    assert told(rig.alerts) == [("firing", 3)]


@pytest.mark.parametrize("kind", ["binary", "regression", "scores"])
def test_a_monitor_without_an_actual(rig, cli, tmp_path, kind):
    REFERENCE.save(tmp_path / "reference")
    rig.predict(DAY)
    line = ["monitor", kind, rig.log, "--prediction", "score", "--time", "at", "--time-unit", "s", "--once"]
    line += ["--state-dir", rig.state, "--reference", tmp_path / "reference"]
    done = cli(*line, "--alert", "psi > 0.25", "--min-rows", 9)
    assert (done.code, done.out.count('"status"'), "psi" in done.err) == (0, 2, True)
    assert read_folder(rig.state).compute().overall.mean == pytest.approx(np.mean(column(DAY, "score")))
    assert [window["drift"]["psi"] > 0.25 for window in cli(*line, "--json").json["windows"]] == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alerts": ["psi > 1"]}, "needs a reference"),
        ({"alerts": ["change.auc < 0"]}, "needs a reference"),
        ({"alerts": ["psi > 1"], "reference": se.RegressionAccumulator().update(1, 2)}, "needs a reference"),
        ({"alerts": ["change.auc < 0"], "reference": se.ScoreAccumulator().update(1)}, "in the reference"),
        ({"alerts": ["estimated.auc < 1"], "reference": se.ScoreAccumulator().update(1)}, "labels"),
        ({"alerts": ["estimated.auc < 1"], "reference": "1d", "actual": None}, "labels"),
        ({"alerts": ["scores.meen > 1"]}, "Did you mean mean"),
        ({"alerts": ["psi > 1"], "accumulator": hourly(se.MulticlassAccumulator())}, "one number"),
        ({"reference": "90m"}, "whole number of steps"),
        ({"reference": "1y"}, "reference must be"),
        ({"reference": "7d", "accumulator": hourly(keep="7d")}, "must cover reference"),
        ({"actual": None, "join": True}, "--actual"),
    ],
)
def test_a_rule_that_could_never_speak_is_refused(rig, settings, message):
    with pytest.raises(se.InputError, match=message):
        rig.monitor(**settings)
    assert not rig.state.exists()


def oracle_psi(reference, current):
    """Over the reference's tenths: each cut is the score at which its share so far is nearest a tenth."""
    scores, counts = np.unique(reference, return_counts=True)
    so_far = np.append(0, counts.cumsum())
    cuts = np.append(-np.inf, scores)[[np.abs(10 * so_far - tenth * len(reference)).argmin() for tenth in range(1, 10)]]
    old, new = (np.bincount(cuts.searchsorted(side), minlength=10) / len(side) for side in (reference, current))
    old, new = np.maximum(old, 1e-4), np.maximum(new, 1e-4)
    return ((new - old) * np.log(new / old)).sum()


def with_fallback(seed, rows):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(rows) < 0.15, 0.3, rng.random(rows))


@pytest.mark.parametrize("actual", [None, "label"])
@pytest.mark.parametrize("is_rolling", [False, True])
def test_drift_is_exact_beside_a_fallback_score(rig, actual, is_rolling):
    hours = [with_fallback(hour, 90_000) for hour in range(2)]
    reference = "1h" if is_rolling else se.ScoreAccumulator(max_buckets=None).update(hours[0])
    rig.log = None
    with rig.monitor(hourly(keep="30d"), actual=actual, reference=reference, alerts=["psi > 0"]) as monitor:
        for hour, scores in enumerate(hours):
            for part in np.split(scores, 3):
                monitor.add({"at": np.full(len(part), hour * HOUR), "score": part, "label": part > 0.5})
        monitor.run(once=True)
        drift = monitor.compute().windows[1].drift
    assert drift.psi == rig.alerts[0]["value"] == pytest.approx(oracle_psi(*hours), rel=1e-9)
    assert (drift.psi_bounds, drift.js_bounds) == ((drift.psi,) * 2, (drift.js,) * 2)
