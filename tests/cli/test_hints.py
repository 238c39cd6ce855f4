"""Each hint about scores, labels and bounds is followed as a user would, and must lead to the right number."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import streameval as se
from tests import shapes


@pytest.fixture
def run(cli, tmp_path):
    def on_rows(kind, rows, *flags):
        pd.DataFrame(rows).to_parquet(tmp_path / "rows.parquet")
        return cli(kind, tmp_path / "rows.parquet", "--prediction", "p", "--actual", "y", *flags)

    return on_rows


@pytest.mark.parametrize("higher_is_positive", [True, False])
@pytest.mark.parametrize("given", ["probabilities", "logits", "undeclared logits"])
@pytest.mark.parametrize(
    ("labels", "positive"), [([0, 1], None), (["fraud", "ok"], "fraud"), ([0, 1], 0), (["a", "b"], "b")]
)
def test_two_columns(labels, positive, given, higher_is_positive):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 50)
    logits = rng.normal(size=(50, 2)) + np.eye(2)[truth] + rng.normal(0, 5, (50, 1))
    matrix, actual = softmax(logits, axis=1) if given == "probabilities" else logits, np.array(labels)[truth]
    settings = {"positive": positive, "higher_is_positive": higher_is_positive, "logits": given == "logits"}
    with pytest.raises(se.InputError) as refusal:
        se.BinaryAccumulator(**settings).update(matrix, actual)
    first, *second = map(int, re.findall(r"\[:, (\d)\]", str(refusal.value)))
    scores = matrix[:, first] - sum(matrix[:, at] for at in second)
    settings["logits"] |= "logits=True" in str(refusal.value)
    result = se.BinaryAccumulator(**settings).update(scores, actual).compute()
    assert result.auc == pytest.approx(metrics.roc_auc_score(truth, softmax(logits, axis=1)[:, 1]))
    assert result.log_loss == pytest.approx(metrics.log_loss(truth, softmax(logits, axis=1)))


def test_two_columns_of_a_regression_get_no_hint():
    with pytest.raises(se.InputError, match=r"one value a row is needed$"):
        se.RegressionAccumulator().update([[1, 2], [3, 4]], [1, 2])


def test_logits_are_suggested_for_logits_alone(run):
    logits, labels = np.linspace(-4, 5, 40), np.arange(40) % 3 > 0
    assert "--logits" in run("binary", {"p": logits, "y": labels}).err
    followed = run("binary", {"p": logits, "y": labels}, "--logits", "--json").json
    assert followed["log_loss"] == pytest.approx(metrics.log_loss(labels, expit(logits)))
    for points in 600 + 40 * logits, 100 * expit(logits), 60 * logits:
        outcome = run("binary", {"p": points, "y": labels})
        assert ("outside [0, 1]" in outcome.err, "--logits" in outcome.err) == (True, False)


@pytest.mark.parametrize(
    ("row", "hint"), [([20, 80], "divide them by 100"), ([-1, 2], "logits=True"), ([0.7, 0.7], "every class")]
)
def test_a_matrix_that_is_not_probabilities(row, hint):
    with pytest.raises(se.InputError, match=hint) as refusal:
        se.MulticlassAccumulator(classes=2).update([row], [0])
    assert ("logits" in str(refusal.value)) == (hint == "logits=True")


@pytest.mark.parametrize("weight", [1, 0.01])
def test_a_reversed_score(run, weight):
    rows = {"p": 500 + np.arange(200), "y": (np.arange(200) < 30) | (np.arange(200) % 17 == 0), "w": weight}
    assert "set higher_is_positive=False (--lower-is-positive)" in run("binary", rows, "--weight", "w").err
    followed = run("binary", rows, "--lower-is-positive", "--json")
    assert followed.json["auc"] == pytest.approx(metrics.roc_auc_score(rows["y"], -rows["p"]))
    assert "under 0.5" not in followed.err
    assert "leave out" in run("binary", {**rows, "p": -rows["p"]}, "--lower-is-positive").err


def test_chance_alone_is_not_called_reversed():
    result = se.BinaryAccumulator().update([0.1, 0.2, 0.3, 0.4], [1, 0, 1, 0]).compute()
    assert result.auc == 1 / 4
    assert not any("under 0.5" in note for note in result.notes)


@pytest.mark.parametrize(
    ("baseline", "candidate", "named"),
    [("up", "down", "the candidate is"), ("down", "up", "the baseline is"), ("down", "down too", "both")],
)
def test_a_comparison_says_which_model_is_reversed(baseline, candidate, named):
    scores, labels = shapes.rows("ordinary", 500)
    rows = {"up": scores, "down": 1 - scores, "down too": 1 - scores, "y": labels}
    result = se.compare(rows, se.BinaryAccumulator(), baseline=baseline, candidate=candidate, actual="y")
    assert [named in note for note in result.notes if "--lower-is-positive" in note] == [True]


def followed(outcome):
    """The flags that a failed gate suggests."""
    assert outcome.code == 3
    return re.search(r"to settle that, .* \((.*)\)", outcome.err)[1].split()


@pytest.mark.parametrize("by", [(), ("--by", "shop")])
def test_an_auc_that_the_buckets_leave_open(run, by):
    scores, labels = shapes.rows("cluster", 3_000)
    rows, auc = {"p": scores, "y": labels, "shop": "a"}, metrics.roc_auc_score(labels, scores)
    flags = *by, "--require", f"auc >= {auc - 1e-9}"
    assert run("binary", rows, *flags, *followed(run("binary", rows, *flags, "--max-buckets", 16))).code == 0


def test_a_rate_at_a_threshold_inside_a_bucket(run):
    scores, labels = shapes.rows("ordinary", 3_000)
    rows, recall = {"p": scores, "y": labels}, metrics.recall_score(labels, scores >= 0.31)
    flags = "--max-buckets", 16, "--require", f"recall@0.31 == {recall!r}"
    assert followed(run("binary", rows, *flags)) == ["--threshold", "0.31"]
    assert run("binary", rows, *flags, "--threshold", 0.31).code == 0


def test_a_quantile_inside_a_bucket(run):
    rows, flags = (
        {"p": np.arange(1, 1001), "y": 0},
        ("--quantile", 0.9, "--require", "quantile@0.9 == 900"),
    )
    assert run("regression", rows, *flags, *followed(run("regression", rows, *flags, "--max-buckets", 16))).code == 0


def test_merged_states_need_the_rows_again(run, cli, tmp_path):
    run(
        "regression",
        {"p": np.arange(1, 1001), "y": 0},
        "--quantile",
        0.9,
        "--max-buckets",
        16,
        "--save",
        tmp_path / "state",
    )
    assert "score the rows again with" in cli("merge", tmp_path / "state", "--require", "quantile@0.9 == 900").err
