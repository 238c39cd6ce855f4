"""`result.check` is the gate in Python, and says what the command says."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import streameval as se

COLUMNS, KEYWORDS = ("--prediction", "p", "--actual", "y"), {"prediction": "p", "actual": "y"}


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """`gappy` lacks a tenth of land a's predictions, and a fifth of b's. `points` are no probabilities."""
    monkeypatch.chdir(tmp_path)
    rng, row = np.random.default_rng(0), np.arange(1200)
    p = rng.random(1200)
    rows = pd.DataFrame({"p": p, "y": (rng.random(1200) < p) * 1, "land": np.array(list("abc"))[row % 3]})
    is_missing = (row % 30 == 0) | (row % 15 == 1)
    rows = rows.assign(gappy=rows.p.mask(is_missing), points=600 - 100 * p, blurred=(p + rng.random(1200)) / 2)
    rows = rows.assign(t=np.where(row < 600, "2026-01-01", "2026-01-02"))
    rows.to_parquet("rows.parquet")
    return rows


def scored(prediction="p", **settings):
    return se.evaluate("rows.parquet", se.BinaryAccumulator(**settings), prediction=prediction, actual="y")


def verdicts(checked):
    return [verdict.verdict for verdict in checked]


def test_it_is_true_only_if_every_rule_holds():
    result = se.BinaryAccumulator().update([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1]).compute()
    checked = result.check("auc >= 0.7", "recall > 0.5", "precision@0.9 > 0")
    assert checked.to_dict() == {
        "passed": False,
        "requirements": [
            {"rule": "auc >= 0.7", "verdict": "true", "reason": "It is true: auc is 0.75."},
            {"rule": "recall > 0.5", "verdict": "false", "reason": "It is false: recall is 0.5."},
            {"rule": "precision@0.9 > 0", "verdict": "unknown", "reason": "It is unknown: precision@0.9 is undefined."},
        ],
    }
    assert [bool(it) for it in (checked, *checked, result.check("auc >= 0.7"))] == [False, True, False, False, True]
    assert not result.check("auc >= 0.7", "precision@0.9 > 0")
    assert str(checked).splitlines()[:2] == [
        "Passed: auc >= 0.7 is true: auc is 0.75",
        "Failed: recall > 0.5 is false: recall is 0.5",
    ]
    assert (type(checked), type(checked[0]), len(checked)) == (se.Verdicts, se.Verdict, 3)
    assert pickle.loads(pickle.dumps(checked)) == checked


@pytest.mark.parametrize(
    ("rules", "keywords", "message"),
    [
        ((), {}, "at least one rule"),
        ((["auc > 0"],), {}, "is not a rule"),
        (("acu > 0",), {}, "Did you mean auc"),
        (("auc > 70%",), {}, "not in percent"),
        (("auc > 0",), {"min_rows": -1}, "min_rows"),
        (("join.matched > 0",), {}, "--labels"),
    ],
)
def test_what_cannot_be_judged_on_any_rows_is_refused(rules, keywords, message):
    with pytest.raises(se.InputError, match=message):
        scored().check(*rules, **keywords)


SHAPES = {
    "plain": ((), {}, []),
    "sliced": (("--by", "land"), {"by": "land"}, ["gap.auc < 0.5", "auc[land=c] > 0.5", "auc[land=z] > 0"]),
    "both": (
        ("--by", "land", "--time", "t", "--window", "1d"),
        {"by": "land", "time": "t", "window": "1d"},
        ["windows.auc > 0.5", "slices.n[land=c] > 500", "ratio.recall > 0.1", "group_auc > 0.5", "expired < 1"],
    ),
}


@pytest.mark.parametrize(("flags", "keywords", "own_rules"), SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(
    ("prediction", "min_rows", "expected"),
    [
        ("p", 1, ["true", "false", "true", "true"]),
        ("p", 5000, ["unknown"] * 4),
        ("gappy", 1, ["unknown"] * 4),
        ("points", 1, ["false", "false", "unknown", "unknown"]),
    ],
)
def test_the_command_agrees(cli, flags, keywords, own_rules, prediction, min_rows, expected):
    rules = ["auc > 0.5", "overall.auc > 0.99", "ks > 0.1", "accuracy > 0.1", *own_rules]
    flags = *flags, "--prediction", prediction, "--actual", "y", "--min-rows", min_rows, "--output", "out.json"
    outcome = cli("binary", "rows.parquet", *flags, "--json", *(word for it in rules for word in ("--require", it)))
    result = se.evaluate("rows.parquet", se.BinaryAccumulator(), prediction=prediction, actual="y", **keywords)
    checked = result.check(*rules, min_rows=min_rows)
    assert verdicts(checked)[:4] == expected
    for document in outcome.out, Path("out.json").read_text(encoding="utf-8"):
        assert json.loads(document)["requirements"] == checked.to_dict()["requirements"]
    printed = [[line for line in it.splitlines() if line.startswith("Failed")] for it in (outcome.err, str(checked))]
    assert (outcome.code, printed[0]) == (3, printed[1])


def test_a_passing_gate_prints_one_line(cli):
    start = "binary", "rows.parquet", *COLUMNS, "--by", "land"
    outcome = cli(*start, "--require", "auc > 0.5", "--require", "n > 0")
    assert (outcome.code, outcome.out, outcome.err) == (0, cli(*start).out, "Passed: auc > 0.5; n > 0\n")
    assert "requirements" not in cli(*start, "--json").json


def test_each_candidate_has_its_own_verdicts(cli):
    rule, models = "auc.ci_low > 0", {"baseline": "blurred", "candidates": ["p", "points"], "actual": "y"}
    checked = se.compare("rows.parquet", se.BinaryAccumulator(), **models).check(rule)
    assert [(it.candidate, it.verdict) for it in checked] == [("p", "true"), ("points", "false")]
    flags = "--baseline", "blurred", "--candidate", "p", "--candidate", "points", "--actual", "y", "--json"
    outcome = cli("compare", "binary", "rows.parquet", *flags, "--require", rule)
    requirements = json.loads(outcome.out)["requirements"]
    assert (requirements, requirements[1]["candidate"]) == (checked.to_dict()["requirements"], "points")


def test_a_drift_and_a_comparison(rows):
    reference = se.ScoreAccumulator().update(rows.p)
    drifts = (se.drift(reference, se.ScoreAccumulator().update(it)) for it in (rows.p, rows.blurred, rows.gappy))
    assert [verdicts(drift.check("psi < 0.1")) for drift in drifts] == [["true"], ["false"], ["unknown"]]
    pairs = ({"baseline": "blurred", "candidate": name, "actual": "y"} for name in ("p", "gappy"))
    compared = (se.compare("rows.parquet", se.BinaryAccumulator(), **pair) for pair in pairs)
    assert [verdicts(it.check("auc.difference > 0")) for it in compared] == [["true"], ["unknown"]]


def test_one_slice_or_window_is_judged_by_its_own_rows():
    keywords = {"prediction": "gappy", "actual": "y", "by": "land", "time": "t", "window": "1d"}
    result = se.evaluate("rows.parquet", se.BinaryAccumulator(), **keywords)
    rules = "auc > 0.5", "skipped_share <= 0.15"
    each = [verdicts(part.result.check(*rules)) for part in result.overall.slices]
    assert each == [["true", "true"], ["unknown", "false"], ["true", "true"]]
    window = result.windows[1].result
    assert verdicts(window.check("n[land=c] == 200", "gap.auc < 1", "auc[land=a] > 0")) == ["true", *["unknown"] * 2]
    assert window.check("gap.n == 40", "skipped <= 40")


def test_one_label_is_judged_by_its_own_cells(rows):
    scores, actual = rows[["p", "gappy", "points"]].to_numpy(), np.column_stack([rows.y] * 3)
    accumulator = se.Sliced(se.MultilabelAccumulator(["a", "b", "c"])).update(scores, actual, by=rows.t)
    for result in accumulator.compute().overall, accumulator.compute().slices[1].result:
        good, gappy, backwards = result.labels.values()
        assert good.check("auc > 0.5", "ks > 0.1", "recall > 0.1", "recall@0.3 > 0.1")
        assert verdicts(backwards.check("auc < 0.5", "ks > 0.1", "recall >= 0")) == ["true", "unknown", "unknown"]
        assert "lack a prediction" in gappy.doubt("auc")
        assert gappy.check("auc > 0.5", *re.findall("--require '(.*)'", gappy.check("auc > 0.5")[0].reason))


def test_a_join_gives_its_counts():
    labels = {"id": [1, 2, 3], "y": [0, 1, 1]}
    found = se.Job({"id": [1, 2], "p": [0.2, 0.7]}, se.BinaryAccumulator(), labels=labels, id="id", **KEYWORDS).run()
    assert verdicts(found.result.check("join.matched == 2", "join.unused_labels < 1", join=found.join)) == [
        "true",
        "false",
    ]


class TestEachRemedyWorksInPython:
    def test_for_wide_bounds(self, rows):
        rule = f"auc >= {roc_auc_score(rows.y, rows.p) - 1e-9}"
        assert "max_buckets=None" in scored(max_buckets=16).check(rule)[0].reason
        assert scored(max_buckets=None).check(rule)

    def test_for_a_threshold_inside_a_bucket(self, rows):
        rule = f"recall@0.31 == {recall_score(rows.y, rows.p >= 0.31)!r}"
        assert "thresholds=[0.31]" in scored(max_buckets=16).check(rule)[0].reason
        assert scored(max_buckets=16, thresholds=[0.31]).check(rule)

    def test_for_the_default_threshold(self):
        assert "set thresholds (--threshold)" in scored("points").check("recall >= 0")[0].reason
        assert scored("points", thresholds=[550]).check("recall >= 0")

    @pytest.mark.parametrize("rule", ["auc > 0", "auc[land=a] > 0", "gap.auc < 1", "overall.auc > 0"])
    def test_for_missing_predictions_in_slices_that_lack_different_shares(self, rule):
        result = se.evaluate("rows.parquet", se.BinaryAccumulator(), prediction="gappy", actual="y", by="land")
        [remedy, *_] = re.findall("--require '(.*?)'", result.check(rule)[0].reason)
        assert result.check(rule, remedy)


@pytest.mark.parametrize(
    ("allowance", "passes"),
    [("skipped <= 98", True), ("skipped == 98", True), ("skipped > 5", False), ("skipped_share != 0.5", False)],
)
def test_only_a_ceiling_allows_missing_predictions(allowance, passes):
    result = se.BinaryAccumulator().update([0.9, 0.1] + [None] * 98, [1, 0] * 50).compute()
    assert result.check(allowance)
    assert bool(result.check("auc >= 0.7", allowance)) is passes


@pytest.mark.parametrize("rule", ["skipped_share <= 5", "fpr@0.5 < 5", "overall.brier <= 10"])
def test_a_ceiling_above_any_share_is_refused(rule):
    with pytest.raises(se.InputError, match="could never fail"):
        se.BinaryAccumulator().update([0.9, 0.1], [1, 0]).compute().check(rule)
