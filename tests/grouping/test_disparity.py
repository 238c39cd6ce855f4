"""Gaps and ratios between slices, against fairlearn: in Python, in gates and in alerts."""

import json
import math
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn.metrics import mean_absolute_error, roc_auc_score

import streameval as se
from streameval.monitor.chat import chat_line

FLAGS = "--prediction", "p", "--actual", "y", "--by", "group"


def approval(actual, declined, sample_weight=None):
    return fair.selection_rate(actual, declined, pos_label=False, sample_weight=sample_weight)


@pytest.fixture(scope="module")
def frame():
    """On the second day, group c is scored far higher. Group d is small."""
    rng, n = np.random.default_rng(0), 1_500
    group, day = rng.choice(list("abcd"), n, p=[0.4, 0.3, 0.28, 0.02]), rng.integers(1, 3, n)
    p = (rng.random(n) ** np.where((group == "c") & (day == 2), 0.3, 1)).round(6)
    columns = {"p": p, "y": rng.random(n) < p, "w": rng.random(n), "sex": rng.choice(["f", "m"], n)}
    return pd.DataFrame({"group": group, "t": [f"2024-05-0{d}" for d in day], **columns}).sort_values("t")


@pytest.fixture
def path(frame, tmp_path):
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    return tmp_path / "rows.jsonl"


def sliced(frame, **settings):
    return se.Sliced(se.BinaryAccumulator(**settings)).update(frame.p, frame.y, by=frame[["group"]]).compute()


def reference(frame, metric=approval, threshold=0.5, keys="group", **more):
    prediction = frame.p if threshold is None else frame.p >= threshold
    return fair.MetricFrame(metrics=metric, y_true=frame.y, y_pred=prediction, sensitive_features=frame[keys], **more)


@pytest.mark.parametrize(
    ("name", "metric", "threshold"),
    [
        ("neg_rate@0.5", approval, 0.5),
        ("recall", fair.true_positive_rate, 0.5),
        ("fpr@0.3", fair.false_positive_rate, 0.3),
        ("auc", roc_auc_score, None),
    ],
)
def test_against_fairlearn_with_weights_and_two_columns(frame, name, metric, threshold):
    keys = ["group", "sex"]
    expected = reference(frame, metric, threshold, keys, sample_params={"sample_weight": frame.w})
    result = se.Sliced(se.BinaryAccumulator()).update(frame.p, frame.y, by=frame[keys], weight=frame.w).compute()
    gap, ratio = result.gap(name), result.ratio(name)
    assert (gap.value, ratio.value) == pytest.approx((expected.difference(), expected.ratio()))
    assert (gap.lowest, gap.highest) == (ratio.lowest, ratio.highest)
    assert expected.by_group[tuple(gap.lowest.key.values())] == pytest.approx(expected.group_min())
    assert expected.by_group[tuple(gap.highest.key.values())] == pytest.approx(expected.group_max())


def test_equalized_odds_is_the_larger_of_two_gaps(frame):
    result = sliced(frame)
    expected = fair.equalized_odds_difference(frame.y, frame.p >= 0.5, sensitive_features=frame.group)
    assert max(result.gap("recall").value, result.gap("fpr").value) == pytest.approx(expected)


def test_in_each_window_of_another_kind(frame):
    daily = se.Windowed(se.Sliced(se.RegressionAccumulator()), size="1d")
    windows = daily.update(frame.p, frame.y, by=frame.group, time=frame.t).compute().windows
    expected = [reference(rows, mean_absolute_error, None).ratio() for _, rows in frame.groupby("t")]
    assert [window.result.ratio("mae").value for window in windows] == pytest.approx(expected)


def test_small_slices_are_left_out_with_a_note(frame):
    result, smallest = sliced(frame), int((frame.group == "d").sum())
    assert result.gap("auc", min_rows=smallest).slices == 4
    gap = result.gap("auc", min_rows=smallest + 1)
    assert gap.value == pytest.approx(reference(frame[frame.group != "d"], roc_auc_score, None).difference())
    assert gap.notes == (f"The gap leaves out 1 of 4 slices, with fewer than {smallest + 1} rows.",)


@pytest.mark.parametrize("name", ["auc", "ks", "neg_rate@0.37", "precision@0.6", "mcc@0.97", "npv@0.2"])
@pytest.mark.parametrize("buckets", [16, 128])
def test_bounds_hold_the_exact_value(frame, name, buckets):
    exact, coarse = sliced(frame, max_buckets=None), sliced(frame, max_buckets=buckets)
    low, high = coarse.gap(name).bounds
    assert low <= exact.gap(name).value <= high
    assert low < high or buckets > 16
    low, high = coarse.ratio(name).bounds
    assert low <= exact.ratio(name).value <= high <= 1


def test_a_slice_that_a_bucket_makes_undefined_still_widens_the_bounds():
    """In slice c, only one row is at 1,000 or more, and it is negative. Its bucket is taken to lie below."""
    scores = [2_000, 2_000, *range(1, 1_001)]
    rows = pd.DataFrame({"p": scores, "y": [1, 1] + [0] * 1_000, "group": ["a", "b"] + ["c"] * 1_000})
    gap = sliced(rows, max_buckets=16).gap("precision@1000")
    assert (gap.value, gap.slices, gap.bounds) == (0, 2, (0, 1))


@pytest.mark.parametrize(
    ("values", "gap", "reason"),
    [([], math.nan, "two slices"), ([3], math.nan, "two slices"), ([0, 0], 0, "not all 0"), ([-1, 2], 3, "0 or more")],
)
def test_an_undefined_ratio_says_why(values, gap, reason):
    result = se.Sliced(se.MeanAccumulator()).update(values, by=list(range(len(values)))).compute()
    assert result.gap("mean").value == pytest.approx(gap, nan_ok=True)
    assert np.isnan([result.ratio("mean").value, *result.ratio("mean").bounds]).all()
    assert reason in result.ratio("mean").notes[0]


def test_a_gate_names_the_two_slices(cli, frame, path):
    expected = reference(frame[frame.group != "d"])
    gate = partial(cli, "binary", path, *FLAGS, "--min-rows", 100, "--require")
    found = gate(f"ratio.neg_rate@0.5 >= {expected.ratio() - 1e-9}", "--json").json["disparities"]["ratio.neg_rate@0.5"]
    assert found["value"] == pytest.approx(expected.ratio())
    failed = gate(f"ratio.neg_rate@0.5 >= {expected.ratio() + 1e-9}")
    assert failed.code == 3
    for text in failed.out, failed.err:
        assert f"for group='{expected.by_group.idxmin()}'" in text
        assert f"for group='{expected.by_group.idxmax()}'" in text


def test_a_gate_holds_in_each_window_unless_it_says_overall(cli, frame, path):
    large = frame[frame.group != "d"]
    limit = reference(large).difference() + 0.01
    assert [reference(rows).difference() < limit for _, rows in large.groupby("t")] == [True, False]
    gate = partial(cli, "binary", path, *FLAGS, "--time", "t", "--window", "1d", "--min-rows", 100, "--require")
    assert gate(f"overall.gap.neg_rate < {limit}").code == 0
    [failure] = [line for line in gate(f"gap.neg_rate < {limit}").err.splitlines() if line.startswith("Failed")]
    assert "is false for window='2024-05-02" in failure


def test_a_key_chooses_the_slices_to_compare(cli, frame, path):
    found = cli("binary", path, *FLAGS, "--by", "sex", "--require", "gap.neg_rate[group=a] < 1", "--json").json
    expected = reference(frame[frame.group == "a"], keys="sex").difference()
    assert found["disparities"]["gap.neg_rate[group=a]"]["value"] == pytest.approx(expected)


def test_a_gate_is_unknown_without_evidence(cli, frame, path):
    gap = reference(frame, roc_auc_score, None).difference()
    coarse = cli("binary", path, *FLAGS, "--max-buckets", 16, "--require", f"gap.auc <= {gap}")
    lonely = cli("binary", path, *FLAGS, "--min-rows", 550, "--require", "gap.auc <= 1")
    assert (coarse.code, lonely.code) == (3, 3)
    assert "is unknown" in coarse.err
    assert "needs two slices" in lonely.err


def test_a_gate_that_passes_without_a_slice_says_so(cli, frame, path):
    frame.assign(y=frame.y & (frame.group != "d")).to_json(path, orient="records", lines=True)
    outcome = cli("binary", path, *FLAGS, "--require", "gap.recall < 1")
    assert outcome.code == 0
    assert "whose recall is undefined, 1 in all" in outcome.err


@pytest.mark.parametrize(
    ("flags", "rule", "problem"),
    [
        (FLAGS[:4], "gap.auc < 1", "no --by"),
        (FLAGS, "ratio.acu < 1", "Did you mean auc"),
        (FLAGS, "gap.group_auc < 1", "no gap"),
    ],
)
def test_a_wrong_rule_is_refused_before_reading(cli, flags, rule, problem):
    outcome = cli("binary", "absent.csv", *flags, "--require", rule)
    assert outcome.code == 2
    assert problem in outcome.err


@pytest.mark.parametrize(
    ("rule", "metric", "threshold"),
    [("ratio.neg_rate@0.5 < 0.7", approval, 0.5), ("ratio.scores.mean < 0.8", fair.mean_prediction, None)],
)
def test_an_alert_fires_for_the_window_and_names_the_slices(cli, frame, path, rule, metric, threshold):
    flags = "--time", "t", "--window", "1d", "--once", "--min-rows", 100, "--alert", rule
    [alert] = map(json.loads, cli("monitor", "binary", path, *FLAGS, *flags).out.splitlines())
    expected = reference(frame[(frame.t == "2024-05-02") & (frame.group != "d")], metric, threshold)
    assert (alert["status"], alert["start"][:10], alert["key"]) == ("firing", "2024-05-02", {})
    assert alert["value"] == pytest.approx(expected.ratio())
    lowest, highest = expected.by_group.idxmin(), expected.by_group.idxmax()
    assert (alert["lowest"]["key"], alert["highest"]["key"]) == ({"group": lowest}, {"group": highest})
    assert chat_line(alert).endswith(f"The lowest is `group={lowest}`, and the highest `group={highest}`.")


def test_an_alert_can_compare_the_slices_changes(cli, frame, path):
    flags = "--time", "t", "--window", "1d", "--once", "--min-rows", 100, "--reference", "1d"
    alerts = "--alert", "gap.change.neg_rate > 0.1", "--alert", "gap.estimated.recall@0.5 > 0.1"
    lines = cli("monitor", "binary", path, *FLAGS, *flags, *alerts).out.splitlines()
    change, estimated = sorted(map(json.loads, lines), key=lambda alert: alert["rule"])
    before, after = (reference(rows).by_group for _, rows in frame[frame.group != "d"].groupby("t"))
    assert change["value"] == pytest.approx(np.ptp(after - before))
    assert change["lowest"]["key"] == estimated["highest"]["key"] == {"group": "c"}


def test_sliding_windows_each_have_their_own(cli, frame, path):
    flags = "--time", "t", "--window", "2d", "--step", "1d", "--require", "gap.neg_rate < 0"
    values = re.findall(r"gap.neg_rate is ([0-9.]+)\.", cli("binary", path, *FLAGS, *flags).err)
    (_, first), (_, second) = frame.groupby("t")
    expected = [reference(rows).difference() for rows in (first, frame, second)]
    assert list(map(float, values)) == pytest.approx(sorted(expected, reverse=True), rel=1e-5)
