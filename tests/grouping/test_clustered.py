"""Clustered intervals against a jackknife of scikit-learn's metrics, and against the truth of simulations."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats
from sklearn import metrics

import streameval as se
from tests.cases import PLAIN_CASES


def group_of(key):
    """The hash as docs/format.md gives it."""
    text, mask = str(key), 2**64 - 1
    if text.lstrip("-").isdigit() and str(int(text)) == text and abs(int(text)) < 10**18:
        bits = int(text) & mask
    else:
        bits = 0xCBF29CE484222325
        for byte in text.encode():
            bits = (bits ^ byte) * 0x100000001B3 & mask
    bits = bits + 0x9E3779B97F4A7C15 & mask
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & mask
    return ((bits ^ bits >> 27) * 0x94D049BB133111EB & mask) >> 59


def jackknife(metric, users, confidence=0.95):
    """`metric` takes a mask of rows."""
    groups = np.array([group_of(user) for user in users])
    values = [metric(groups != group) for group in np.unique(groups)]
    reach = stats.t.ppf((1 + confidence) / 2, len(values) - 1) * np.sqrt((len(values) - 1) * np.var(values))
    whole = metric(groups >= 0)
    return pytest.approx((whole - reach, whole + reach), rel=1e-9)


def users_rows(rng, users=300, each=8):
    """Users differ in their outcomes and in how well they are predicted."""
    user = np.repeat(rng.integers(0, 10**9, users), each)
    level, skill = np.repeat(rng.normal(size=(2, users)), each, axis=1)
    signal = level + rng.normal(size=len(user))
    return user, signal, signal * (1 + 0.5 * skill) + rng.normal(size=len(user))


@pytest.mark.mostly_long
@pytest.mark.parametrize(("users", "confidence"), [(300, 0.95), (14, 0.8), (15, 0.8), (20, 0.5)])
def test_binary_intervals_are_the_jackknife_of_the_weighted_metric(users, confidence):
    rng = np.random.default_rng(users)
    user, signal, outcome = users_rows(rng, users, 30)
    p, y, w = 1 / (1 + np.exp(-signal)), outcome > 0, rng.uniform(0.1, 3, len(user))
    result = se.Clustered(se.BinaryAccumulator()).update(p, y, cluster=user, weight=w).compute(confidence=confidence)
    for interval, metric, prediction in [
        (result.auc_ci, metrics.roc_auc_score, p),
        (result.average_precision_ci, metrics.average_precision_score, p),
        (result.log_loss_ci, metrics.log_loss, p),
        (result.confusion[0].f1_ci, metrics.f1_score, p >= 0.5),
        (result.at(0.5).recall_ci, metrics.recall_score, p >= 0.5),
        (result.at(0.5).sensitivity_ci, metrics.recall_score, p >= 0.5),
    ]:
        value = lambda kept, metric=metric, x=prediction: metric(y[kept], x[kept], sample_weight=w[kept])  # noqa: E731
        assert interval == jackknife(value, user, confidence)
    assert result.notes == ()
    assert np.isnan(result.at(0.123).recall_ci).all()


def test_regression_and_multiclass_intervals_are_the_jackknife():
    user, p, y = users_rows(np.random.default_rng(0))
    user = [f"user-{each}" for each in user]
    result = se.Clustered(se.RegressionAccumulator(quantiles=[0.5])).update(p + 9, y + 9, cluster=user).compute()
    percent = metrics.mean_absolute_percentage_error
    assert result.mape_ci == jackknife(lambda kept: 100 * percent(y[kept] + 9, p[kept] + 9), user)
    assert result.r2_ci == jackknife(lambda kept: metrics.r2_score(y[kept], p[kept]), user)
    assert result.bias_ci == jackknife(lambda kept: np.mean(p[kept] - y[kept]), user)
    assert [name for name in result.to_dict(flat=True) if "_ci" in name and name.startswith(("max", "quan"))] == []

    logits, classes = np.column_stack([-p, 0 * p + 0.3, p]), np.digitize(y, [-0.5, 0.5])
    accumulator = se.Clustered(se.MulticlassAccumulator(classes=range(3), logits=True))
    result, best = accumulator.update(logits, classes, cluster=pa.array(user)).compute(), logits.argmax(axis=1)
    assert result.macro.f1_ci == jackknife(lambda k: metrics.f1_score(classes[k], best[k], average="macro"), user)
    assert result.classes[2].recall_ci == jackknife(lambda k: np.mean(best[k][classes[k] == 2] == 2), user)
    is_in_top_two = logits.argmin(axis=1) != classes
    assert result.top_k_accuracy_ci[2] == jackknife(lambda kept: is_in_top_two[kept].mean(), user)
    assert result.to_table()["top_k_accuracy_ci_low@2"].to_pylist() == [result.top_k_accuracy_ci[2][0]]


@pytest.mark.mostly_long
@pytest.mark.parametrize("case", PLAIN_CASES, ids=lambda case: case.name)
def test_the_result_is_the_prototypes_with_the_same_estimates(case):
    rows = case.sample(600)
    plain = case.make().update(**rows).compute()
    result = se.Clustered(case.make()).update(**rows, cluster=np.arange(600) // 3).compute()
    assert type(result) is type(plain)
    theirs = {name: value for name, value in plain.to_dict(flat=True).items() if "_ci" not in name}
    assert theirs.items() <= result.to_dict(flat=True).items()
    assert pickle.loads(pickle.dumps(result)).to_dict() == json.loads(json.dumps(result.to_dict()))


def test_each_slice_of_each_sliding_window_has_the_interval_of_its_own_rows():
    rng = np.random.default_rng(0)
    user, p, y = users_rows(rng)
    shop, day = rng.choice(["a", "b"], len(user)), rng.integers(400, 404, len(user))
    windows = se.Windowed(se.Sliced(se.Clustered(se.RegressionAccumulator())), size="2d", step="1d")
    result = windows.update(p, y, cluster=user, by=shop, time=day * 86_400, time_unit="s").compute()
    for window in result.windows:
        first = window.start.timestamp() // 86_400
        for part in window.result.slices:
            own = (shop == part.key["key"]) & (day >= first) & (day < first + 2)
            assert part.result.mae_ci == jackknife(lambda kept, own=own: abs(p - y)[own][kept].mean(), user[own])
    assert len(result.windows) == 5
    assert windows.between() == se.Sliced(se.Clustered(se.RegressionAccumulator())).update(p, y, cluster=user, by=shop)


def test_a_key_has_one_group_in_any_container():
    keys, values = [7, -12, 10**18, 2**63 - 1, 0], range(5)
    texts = list(map(str, keys))
    forms = [np.array(keys), texts, pa.array(["x", *texts])[1:], pa.array(texts).dictionary_encode()]
    assert len({se.Clustered(se.MeanAccumulator()).update(values, cluster=form).to_bytes() for form in forms}) == 1


def test_with_few_groups_or_no_spread_there_is_no_interval_but_a_note():
    few = se.Clustered(se.MeanAccumulator()).update(range(90), cluster=np.arange(90) % 2).compute()
    assert np.isnan(few.mean_ci).all()
    assert "only 2 of 32 groups" in few.notes[0]
    flat = se.Clustered(se.MeanAccumulator()).update([0.1] * 90, cluster=range(90)).compute()
    assert np.isnan(flat.mean_ci).all()
    assert "the same without each" in flat.notes[0]


def test_three_groups_give_students_interval_of_their_means():
    assert len(set(map(group_of, "abc"))) == 3
    result = se.Clustered(se.MeanAccumulator()).update([0, 2, 3, 5, 9, 11], cluster=list("aabbcc")).compute()
    assert result.mean_ci == pytest.approx(tuple(stats.ttest_1samp([1, 4, 10], 0).confidence_interval()))


def test_completion_lists_the_intervals_that_only_clusters_give():
    assert "r2_ci" in dir(se.Clustered(se.RegressionAccumulator()).compute())
    assert "r2_ci" not in dir(se.RegressionAccumulator().compute())


def test_misuse_is_named():
    with pytest.raises(se.InputError, match="goes innermost"):
        se.Clustered(se.Sliced(se.MeanAccumulator()))
    with pytest.raises(se.InputError, match="`cluster` and Clustered go together"):
        se.Sliced(se.Clustered(se.MeanAccumulator())).update(1, by="a")
    with pytest.raises(se.InputError, match="cluster"):
        se.accumulate({"v": [1]}, se.Clustered(se.MeanAccumulator()), value="v")
    with pytest.raises(se.InputError, match="cluster"):
        se.Clustered(se.MeanAccumulator()).update([1, 2], cluster=[1])


def test_the_command_gates_on_a_clustered_interval_also_with_exact(cli, tmp_path):
    user, signal, outcome = users_rows(np.random.default_rng(0))
    pq.write_table(pa.table({"user": user, "p": signal, "y": outcome > 0}), path := tmp_path / "rows.parquet")
    expected = jackknife(lambda kept: metrics.roc_auc_score(outcome[kept] > 0, signal[kept]), user)
    command = "binary", path, "--prediction", "p", "--actual", "y", "--cluster", "user", "--json"
    result = json.loads(cli(*command, "--require", "average_precision_ci_low > 0.5").out)
    assert tuple(result["auc_ci"]) == expected
    exact = json.loads(cli(*command, "--exact", "--max-buckets", "1000").out)
    assert exact["exact"]
    assert exact["auc_ci"] == pytest.approx(result["auc_ci"], abs=1e-3)


def _binary(signal, outcome):
    return se.BinaryAccumulator(max_buckets=2048), (1 / (1 + np.exp(-signal)), outcome > 0)


def _multiclass(signal, outcome):
    logits = np.column_stack([-signal, 0 * signal + 0.3, signal])
    return se.MulticlassAccumulator(classes=range(3), logits=True), (logits, np.digitize(outcome, [-0.5, 0.5]))


SIMULATED = {
    _binary: ["auc", "average_precision", "log_loss", "f1@0.5"],
    _multiclass: ["accuracy", "macro.f1", "macro.auc"],
    lambda signal, outcome: (se.RegressionAccumulator(), (signal + 20, outcome + 20)): ["mape", "wape", "r2", "bias"],
    lambda signal, outcome: (se.MeanAccumulator(), (outcome,)): ["mean"],
    lambda signal, outcome: (se.ScoreAccumulator(max_buckets=16), (outcome,)): ["mean", "std"],
}


@pytest.mark.long
@pytest.mark.parametrize("design", ["clusters", "sampling weights", "neither"])
@pytest.mark.parametrize("kind", SIMULATED, ids=["binary", "multiclass", "regression", "mean", "scores"])
def test_the_interval_holds_the_truth_about_95_times_in_100(kind, design):
    """Each trial is a slice. The truth is the metric of all trials' rows, which are 2,000 times those of one."""
    rng, trials = np.random.default_rng(1), 2000
    users, each = {"clusters": (150, 4), "sampling weights": (1400, 1), "neither": (600, 1)}[design]
    user, signal, outcome = users_rows(rng, trials * users, each)
    trial = np.arange(len(user)) // (users * each)
    prototype, inputs = kind(signal, outcome)
    truth = prototype.copy().update(*inputs).compute().to_dict(flat=True)
    weight = None
    if design == "sampling weights":
        chance = np.where(outcome > 0, 1, 0.4)
        weight = (rng.random(len(user)) < chance) / chance
    table = (
        se.Sliced(se.Clustered(prototype)).update(*inputs, by=trial, cluster=user, weight=weight).compute().to_table()
    )
    for name in SIMULATED[kind]:
        stem, sign, at = name.partition("@")
        low, high = (table[f"{stem}_ci_{end}{sign}{at}"].to_numpy() for end in ("low", "high"))
        assert 0.92 <= np.mean((low <= truth[name]) & (truth[name] <= high)) <= 0.97, name


def test_clusters_do_not_move_the_bins_of_a_calibration_curve():
    scores, labels = np.arange(1, 8) / 8, [0, 1, 0, 0, 1, 1, 1]
    result = se.Clustered(se.BinaryAccumulator()).update(scores, labels, cluster=range(7)).compute()
    expected = np.bincount(np.percentile(scores, [20, 40, 60, 80]).searchsorted(scores))
    assert result.calibration_curve(5, strategy="quantile").weight.tolist() == expected.tolist()
