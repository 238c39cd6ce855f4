"""Differences under clusters, against scikit-learn's metrics with each cluster left out in turn."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics

import streameval as se
from streameval.accumulators.accumulator import store_of

CLASSES = ["cat", "dog", "owl"]


def users_in_groups_of_their_own(count):
    """Leaving out a group is then leaving out a user. A state has a cell for each group that has rows."""
    users, user = [], 0
    while len(users) < count:
        trial = [*users, user]
        state = se.Clustered(se.MeanAccumulator()).update([1] * len(trial), cluster=trial)
        users = trial if store_of(state).size == len(trial) else users
        user += 1
    return users


@pytest.fixture(scope="module")
def rows():
    rng, n = np.random.default_rng(0), 480
    table = {
        "user": np.repeat(users_in_groups_of_their_own(12), 40),
        "w": rng.uniform(0.5, 2, n),
        "half": np.arange(n) % 2,
    }
    table |= {"y": rng.integers(0, 2, n), "species": rng.choice(CLASSES, n)}
    for model, skill in ("a", 1), ("b", 1.5):
        table[model] = expit(skill * (table["y"] - 0.5) + rng.normal(size=n))
        logits = skill * (table["species"][:, None] == CLASSES) + rng.normal(size=(n, 3))
        table |= dict(zip((f"{model}_{label}" for label in CLASSES), softmax(logits, axis=1).T, strict=True))
        table[f"{model}_guess"] = np.array(CLASSES)[logits.argmax(axis=1)]
    return pd.DataFrame(table)


def assert_jackknife(found, rows, metric):
    """`metric` takes some rows and a model's letter."""

    def difference(some):
        return metric(some, "b") - metric(some, "a")

    without = [difference(rows[rows.user != user]) for user in rows.user.unique()]
    freedom, value = len(without) - 1, difference(rows)
    error = np.sqrt(freedom * np.var(without))
    assert (found.baseline, found.difference, found.z) == pytest.approx((metric(rows, "a"), value, value / error))
    assert found.ci == pytest.approx(stats.t.interval(0.95, freedom, value, error))
    assert found.p_value == pytest.approx(2 * stats.t.sf(abs(value / error), freedom), rel=1e-7, abs=0)


def scored(function, actual, output=lambda rows, model: rows[model]):
    return lambda rows, model: function(rows[actual], output(rows, model), sample_weight=rows.w)


def guesses(rows, model):
    return rows[f"{model}_guess"]


def probabilities(rows, model):
    return rows[[f"{model}_{label}" for label in CLASSES]].to_numpy()


SCORES = {"baseline": "a", "candidate": "b", "actual": "y"}
GUESSES = {"baseline": "a_guess", "candidate": "b_guess", "actual": "species"}
MATRICES = {"baseline": [f"a_{x}" for x in CLASSES], "candidate": {x: f"b_{x}" for x in CLASSES}, "actual": "species"}
MACRO_F1 = scored(partial(metrics.f1_score, average="macro"), "species", guesses)
CASES = {
    "binary": (
        se.BinaryAccumulator(),
        SCORES,
        {
            "auc": scored(metrics.roc_auc_score, "y"),
            "average_precision": scored(metrics.average_precision_score, "y"),
            "f1@0.5": scored(metrics.f1_score, "y", lambda rows, model: rows[model] >= 0.5),
        },
    ),
    "regression": (se.RegressionAccumulator(), SCORES, {"r2": scored(metrics.r2_score, "y")}),
    "labels": (se.MulticlassAccumulator(), GUESSES, {"macro.f1": MACRO_F1}),
    "probabilities": (
        se.MulticlassAccumulator(classes=CLASSES),
        MATRICES,
        {
            "log_loss": scored(metrics.log_loss, "species", probabilities),
            "recall@owl": scored(partial(metrics.recall_score, labels=["owl"], average="macro"), "species", guesses),
        },
    ),
    "mean": (
        se.MeanAccumulator(),
        {"baseline": "a", "candidate": "b"},
        {"mean": lambda rows, model: np.average(rows[model], weights=rows.w)},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_kind_in_one_pass_with_sampling_weights(rows, case):
    prototype, columns, references = CASES[case]
    result = se.compare(iter([rows]), prototype, **columns, weight="w", cluster="user")
    for name, metric in references.items():
        assert_jackknife(result.differences[name], rows, metric)
    # Two models cannot differ in the base rate, or in the share of rows whose class is among the top three of three.
    tested = [it for name, it in result.differences.items() if name not in ("base_rate", "top_k_accuracy@3")]
    defined = [entry.ci for entry in tested if np.isfinite(entry.difference)]
    assert len(defined) >= len(references)
    assert np.isfinite(defined).all()
    assert pickle.loads(pickle.dumps(result)) == result


def test_slices(rows):
    result = se.compare(rows, se.MulticlassAccumulator(), **GUESSES, weight="w", cluster="user", by="half")
    assert_jackknife(result.overall.macro.f1, rows, MACRO_F1)
    assert_jackknife(result.slices[1].result.macro.f1, rows[rows.half == 1], MACRO_F1)
    assert result.to_table()["macro.f1.z"].to_pylist() == [part.result.macro.f1.z for part in result.slices]


@pytest.mark.parametrize("shift", [0.01, 0.3, 1, 1000])
@pytest.mark.parametrize("users", [3, 12])
def test_small_p_values_keep_their_digits(rows, shift, users):
    rows = rows[: 40 * users].assign(b=rows.b + shift)
    result = se.compare(rows, se.MeanAccumulator(), baseline="a", candidate="b", cluster="user")
    assert_jackknife(result.mean, rows, lambda some, model: some[model].mean())


def test_a_missing_label_skips_the_row_for_both(rows):
    lacking = rows.assign(b_guess=rows.b_guess.where(rows.index >= 7))
    result = se.compare(lacking, se.MulticlassAccumulator(), **GUESSES, weight="w", cluster="user")
    assert (result.n, result.skipped) == (473, 7)
    assert_jackknife(result.macro.f1, rows[7:], MACRO_F1)


def test_too_few_groups(rows):
    result = se.compare(rows[:80], se.BinaryAccumulator(), **SCORES, cluster="user")
    assert np.isfinite(result.auc.difference)
    assert np.isnan([*result.auc.ci, result.auc.p_value]).all()
    assert ["2 of 32 groups" in note for note in result.notes] == [True]


def test_a_note_says_which_model_it_is_about(rows):
    result = se.compare(rows.assign(b=100 * rows.b), se.BinaryAccumulator(), **SCORES, cluster="user")
    assert np.isnan(result.log_loss.difference)
    assert any(note.startswith("Of the candidate: Some scores lie outside") for note in result.notes)
    result = se.compare(rows.assign(a=1 - rows.a), se.BinaryAccumulator(), **SCORES, cluster="user")
    assert [note[:24] for note in result.notes] == ["To turn only one model r", "Of the baseline: The AUC"]


def test_the_command_takes_columns_of_probabilities(cli, rows, tmp_path):
    rows.to_parquet(tmp_path / "rows.parquet")
    start = "compare", "multiclass", tmp_path / "rows.parquet", "--baseline", "a_{class}", "--candidate", "b_{class}"
    start += "--actual", "species", "--cluster", "user"
    assert cli(*start).code == 2
    start += tuple(f"--class={label}" for label in reversed(CLASSES))
    found = cli(*start, "--json").json
    area = [metrics.roc_auc_score(rows.species, probabilities(rows, model), multi_class="ovr") for model in "ab"]
    assert found["macro"]["auc"]["difference"] == pytest.approx(area[1] - area[0])
    rules = "macro.f1.ci_low > 0", "log_loss.ci_low > 0", "recall.ci_high@owl > 0", "recall.ci_high@eel > 0"
    assert [cli(*start, "--require", rule).code for rule in rules] == [0, 3, 0, 2]


@pytest.mark.parametrize(
    ("old", "new", "verdict"), [(2, 1, "candidate"), (-2, -1, "candidate"), (-1, -2, "baseline"), (-1, 1, "neither")]
)
def test_a_bias_is_better_nearer_zero(rows, old, new, verdict):
    shifted = rows.assign(a=rows.a + old, b=rows.b + new)
    lines = str(se.compare(shifted, se.RegressionAccumulator(), **SCORES, cluster="user")).splitlines()
    assert [line.split()[-1] for line in lines if line.startswith("bias ")] == [verdict]


@pytest.mark.long
def test_intervals_cover_where_those_for_independent_rows_do_not():
    """Each user has a label and an error under each model, which the 10 rows share."""
    runs, covered, users = 150, np.zeros(3), np.arange(2000) // 10
    auc = stats.norm.cdf(1.3 / 2**0.5) - stats.norm.cdf(1 / 2**0.5)
    accuracy = stats.norm.cdf(1.3 / 2) - stats.norm.cdf(1 / 2)
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        rows = {"user": users + 1000 * seed, "y": (rng.random(200) < 0.5)[users]}
        for model, skill in ("a", 1), ("b", 1.3):
            rows[model] = skill * (rows["y"] - 0.5) + 0.8 * rng.normal(size=200)[users] + 0.6 * rng.normal(size=2000)
        compare = partial(se.compare, rows, se.BinaryAccumulator(logits=True), **SCORES, threads=1)
        clustered = compare(cluster="user")
        found = (clustered.auc, auc), (clustered.differences["accuracy@0.0"], accuracy), (compare().auc, auc)
        covered += [entry.ci[0] <= truth <= entry.ci[1] for entry, truth in found]
    # A little over two standard errors of a share of 150 runs.
    assert covered[:2] / runs == pytest.approx(0.95, abs=0.04)
    assert covered[2] / runs < 0.7
