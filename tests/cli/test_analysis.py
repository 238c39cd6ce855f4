"""The command's flags for slices, classes, lending, comparison, gates and output files."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streameval as se
from tests import shapes


@pytest.fixture
def run(cli, tmp_path):
    def on_rows(kind, rows, *flags):
        pd.DataFrame(rows).to_parquet(tmp_path / "rows.parquet")
        return cli(kind, tmp_path / "rows.parquet", "--prediction", "p", "--actual", "y", *flags)

    return on_rows


# By construction the AUC is 1 in "good", 0.75 in "fair", 0 in "poor" and undefined in "lone".
SHOPS = {
    "p": [0.1, 0.9, 0.2, 0.8, 0.1, 0.4, 0.35, 0.8, 0.7, 0.3, 0.5],
    "y": [0, 1, 0, 1, 0, 0, 1, 1, 0, 1, 1],
    "shop": ["good"] * 4 + ["fair"] * 4 + ["poor"] * 2 + ["lone"],
}


def shown(outcome):
    return [word for line in outcome.out.splitlines() for word in line.split()[:1] if word in SHOPS["shop"]]


def test_the_weakest_slices_come_first(run):
    assert shown(run("binary", SHOPS, "--by", "shop")) == ["poor", "fair", "good", "lone"]
    assert shown(run("binary", SHOPS, "--by", "shop", "--sort-by", "log_loss")) == ["poor", "lone", "fair", "good"]
    cut = run("binary", SHOPS, "--by", "shop", "--top", 1, "--min-rows", 3)
    assert shown(cut) == ["fair"]
    assert "3 of 4 slices are left out" in cut.out


@pytest.mark.parametrize("suffix", ["csv", "PARQUET", "json"])
def test_output_has_every_slice(run, tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    assert run("binary", SHOPS, "--by", "shop", "--top", 1, "--output", path).code == 0
    if suffix == "json":
        found = {part["key"]["shop"]: part["auc"] for part in json.loads(path.read_text())["slices"]}
    else:
        frame = (pd.read_csv if suffix == "csv" else pd.read_parquet)(path).replace(np.nan, None)
        found = dict(zip(frame["shop"], frame["auc"], strict=True))
    assert found == {"good": 1, "fair": 0.75, "poor": 0, "lone": None}


@pytest.mark.parametrize("kind", ["binary", "regression", "multiclass"])
def test_output_without_slices_is_one_row(run, tmp_path, kind):
    assert run(kind, {"p": [0, 1, 1], "y": [0, 1, 0]}, "--output", tmp_path / "out.csv").code == 0
    assert pd.read_csv(tmp_path / "out.csv")["n"].tolist() == [3]


def test_keys_stay_text(run, tmp_path):
    formulas, plain = ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", " =1"], ["-5", 'a,"b"', "[red]x", "\x1b[2J", "a\nb"]
    rows = {"p": 1, "y": 2, "=k": formulas + plain}
    outcome = run("regression", rows, "--by", "=k", "--output", tmp_path / "out.csv", "--require", "mae < 1")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert {row["'=k"] for row in csv.DictReader(file)} == {*(f"'{key}" for key in formulas), *plain}
    assert all(text in outcome.out for text in ("[red]x", r"\x1b[2J", r"a\nb"))
    assert "\x1b" not in outcome.out + outcome.err
    run("regression", rows, "--by", "=k", "--output", tmp_path / "out.parquet")
    assert set(pd.read_parquet(tmp_path / "out.parquet")["=k"]) == set(rows["=k"])


def test_too_many_slices(run):
    outcome = run("binary", SHOPS, "--by", "shop", "--max-slices", 3)
    assert outcome.code == 1
    assert all(word in outcome.err for word in ("'shop'", "--max-slices"))


def test_sliced_states_merge_and_meet_rules(run, cli, tmp_path):
    run("binary", SHOPS, "--by", "shop", "--by", "y", "--save", tmp_path / "a")
    run("binary", {**SHOPS, "p": 0.5}, "--by", "y", "--by", "shop", "--save", tmp_path / "b")
    assert (
        len(cli("merge", tmp_path / "a", tmp_path / "b", "--require", "overall.n == 22", "--json").json["slices"]) == 7
    )


@pytest.mark.parametrize(
    ("flags", "failures"),
    [
        (["auc >= 0"], ["unknown for shop='lone'"]),
        (["auc >= 0", "--min-rows", 2], []),
        (["auc > 0.75", "--min-rows", 2], ["false for shop='poor'", "false for shop='fair'"]),
        (["auc >= 0", "--min-rows", 5], ["--min-rows"]),
        (["group_auc == 0.7", "--require", "overall.recall@0.3 >= 1"], []),
        (["overall.n < 11", "--require", "n != 1"], ["n is 11", "shop='lone'"]),
    ],
)
def test_gates_on_slices(run, flags, failures):
    outcome = run("binary", SHOPS, "--by", "shop", "--require", *flags)
    lines = [line for line in outcome.err.splitlines() if line.startswith("Failed")]
    assert outcome.code == (3 if failures else 0)
    assert all(text in line for text, line in zip(failures, lines, strict=True))


def test_bounds_on_both_sides_fail_a_gate_until_the_ranking_is_exact(run):
    scores, labels = shapes.rows("cluster", 3_000)
    rows, auc = {"p": scores, "y": labels}, metrics.roc_auc_score(labels, scores)
    for rule in (f"auc >= {auc - 1e-9}", f"auc < {auc + 1e-9}"):
        unsure = run("binary", rows, "--max-buckets", 16, "--require", rule)
        assert (unsure.code, "is unknown" in unsure.err) == (3, True)
        assert run("binary", rows, "--max-buckets", 16, "--require", rule, "--exact", "--memory", "10kB").code == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--require", "acu >= 0.7"], "auc"),
        (["--require", "acu >= 0.7", "--by", "g"], "auc"),
        (["--require", "recal@0.1 >= 0.7"], "recall"),
        (["--require", "ACURACY >= 0.7"], "Did you mean accuracy?"),
        (["--require", "low > 0"], "such as auc_ci_low"),
        (["--save", "same.json", "--output", "same.json"], "a file of its own"),
        (["--require", "auc = 0.7"], "not a rule"),
        (["--require", "auc >= nan"], "not a number"),
        (["--require", "auc >= 1 - 0.3"], "not a number"),
        (["--require", "abs(auc) > 0"], "not the name"),
        (["--require", "notes > 0"], "no metric"),
        (["--require", "recall > 0", "--threshold", 0.1, "--threshold", 0.2], "which threshold"),
        (["--sort-by", "acu", "--by", "g"], "auc"),
        (["--threshold-for", "recall=80"], "recall=0.8"),
        (["--confidence", 95], "confidence"),
        (["--exact", "--memory", "lots"], "memory"),
        (["--exact", "--by", "g"], "--max-buckets"),
        (["--by", "g", "--max-slices", 0], "max_slices"),
        (["--output", "out.xlsx"], ".parquet"),
    ],
)
def test_bad_usage_is_found_before_the_source_is_opened(cli, tmp_path, flags, message):
    outcome = cli("binary", tmp_path / "absent.csv", "--prediction", "p", "--actual", "y", *flags)
    assert outcome.code == 2
    assert message in outcome.err


def test_output_does_not_replace_the_source(run, tmp_path):
    assert run("binary", SHOPS, "--output", tmp_path / "rows.parquet").code == 2
    assert len(pd.read_parquet(tmp_path / "rows.parquet")) == 11


def test_a_scorecard(run):
    rows = {"p": np.arange(500, 700, 20), "y": [1, 1, 0, 1, 0, 0, 1, 0, 0, 0]}
    goals = [
        part for goal in ("recall=0.75", "neg_rate=0.8", "precision=1", "fpr=0.5") for part in ("--threshold-for", goal)
    ]
    flags = "--lower-is-positive", "--threshold", 540, "--gains", *goals
    found = run("binary", rows, *flags, "--json").json
    assert (found["auc"], found["confusion"][0]["tp"], found["confusion"][0]["fp"]) == (20 / 24, 2, 1)
    assert [entry["threshold"] for entry in found["threshold_for"].values()] == [560, 520, 520, 620]
    assert [group["cumulative_recall"] for group in found["gains"]] == (np.cumsum(rows["y"]) / 4).tolist()
    assert all(text in run("binary", rows, *flags).out for text in ("score <= 540", "cumulative lift"))


def test_confidence_and_frequency_weights(run):
    rows = {**SHOPS, "w": 3}
    assert run("binary", rows, "--weight", "w", "--json").json["auc_ci"] == [None, None]
    found = run("binary", rows, "--weight", "w", "--frequency-weights", "--confidence", 0.5, "--json").json
    expected = se.BinaryAccumulator().update(SHOPS["p"] * 3, SHOPS["y"] * 3).compute(confidence=0.5)
    assert found["auc_ci"] == pytest.approx(expected.auc_ci)


def test_quantiles(run):
    rows, flags = {"p": np.arange(1, 11), "y": 0}, ("--quantile", 0.9, "--quantile", 0.5)
    assert [entry["value"] for entry in run("regression", rows, *flags, "--json").json["quantiles"]] == [5, 9]
    rules = "quantile@0.9 <= 9", "quantile@0.9 < 9", "quantile@0.8 < 9"
    assert [run("regression", rows, *flags, "--require", rule).code for rule in rules] == [0, 3, 2]


def test_multiclass(cli, examples):
    rows, start = pd.read_csv(examples / "wine.csv"), ("multiclass", examples / "wine.csv", "--actual", "cultivar")
    columns = "--probability", "c", "--probability", "a=a", "--probability", "b"
    scored, labelled = cli(*start, *columns, "--json").json, cli(*start, "--prediction", "predicted", "--json").json
    expected = metrics.confusion_matrix(rows["cultivar"], rows["predicted"]).tolist()
    assert scored["confusion"] == labelled["confusion"] == expected
    truth = pd.get_dummies(rows["cultivar"])
    assert scored["macro"]["auc"] == pytest.approx(metrics.roc_auc_score(truth, rows[["a", "b", "c"]]))
    for flags, code in [
        ([*columns, "--require", "top_k_accuracy@3 == 1", "--require", "recall@b > 0.5"], 0),
        ([*columns, "--logits", "--require", "log_loss < 0.5"], 3),
        ([*columns, "--require", "recall@d > 0.5"], 2),
        ([*columns, "--prediction", "predicted"], 2),
        ([], 2),
        (columns[:4], 1),
        (["--prediction", "predicted", "--class", "a", "--class", "b"], 1),
        (["--prediction", "predicted", "--by", "cultivar", "--require", "accuracy > 0.5"], 0),
    ]:
        assert cli(*start, *flags).code == code, flags


@pytest.mark.parametrize(
    ("kind", "file", "candidate", "actual", "name", "reference"),
    [
        ("binary", "breast_cancer.csv", "score", "malignant", "auc", metrics.roc_auc_score),
        ("regression", "diabetes.csv", "predicted", "progression", "mae", metrics.mean_absolute_error),
    ],
)
def test_compare(cli, examples, kind, file, candidate, actual, name, reference):
    rows = pd.read_csv(examples / file)
    start = "compare", kind, examples / file, "--baseline", "baseline", "--candidate", candidate, "--actual", actual
    difference = reference(rows[actual], rows[candidate]) - reference(rows[actual], rows["baseline"])
    assert cli(*start, "--json").json[name]["difference"] == pytest.approx(difference)
    rules = f"{name}.ci_low < {difference}", f"{name}.ci_low > {difference}", f"{name} > 0"
    assert [cli(*start, "--require", rule).code for rule in rules] == [0, 3, 2]
