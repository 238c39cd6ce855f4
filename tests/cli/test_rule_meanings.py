"""A rule means what its writer meant, or else is refused or unknown."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_curve

import streameval as se

COLUMNS = "--prediction", "p", "--actual", "y"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    logit = rng.normal(-2, 1.5, 2000)
    p = 1 / (1 + np.exp(-logit))
    rows = pd.DataFrame({"p": p, "logit": logit, "points": (600 - 40 * logit).round(), "land": np.arange(2000) % 2})
    rows = rows.assign(y=(rng.random(2000) < p) * 1, blurred=logit + rng.normal(size=2000))
    rows.assign(y2=rows.y).to_csv("rows.csv", index=False)
    return rows


def codes(cli, *start, rules):
    return [cli(*start, "--require", rule).code for rule in rules]


@pytest.mark.usefixtures("rows")
class TestAThresholdThatNobodyChose:
    POINTS = "binary", "rows.csv", "--prediction", "points", "--actual", "y", "--lower-is-positive"
    LABELS = "multilabel", "rows.csv", "--prediction", "logit", "--actual", "y", "--prediction", "p", "--actual", "y2"
    COMPARED = "compare", "binary", "rows.csv", "--baseline", "blurred", "--candidate", "logit", "--actual", "y"

    @pytest.mark.parametrize(
        ("start", "rule"),
        [
            (POINTS, "accuracy >= 0"),
            (POINTS, "accuracy_ci_low >= 0"),
            (POINTS, "fp >= 0"),
            ((*POINTS, "--by", "land"), "ratio.neg_rate >= 0.8"),
            (LABELS, "macro.recall >= 0"),
            (LABELS, "hamming_loss <= 1"),
            (LABELS, "recall@y >= 0"),
            (COMPARED, "accuracy.difference >= -1"),
        ],
    )
    def test_is_unknown_for_scores_that_are_no_probabilities(self, cli, start, rule):
        outcome = cli(*start, "--require", rule)
        assert (outcome.code, "not probabilities" in outcome.err) == (3, True)
        assert cli(*start, "--threshold", 0.5, "--require", rule).code == 0

    def test_other_ways_to_choose_it(self, cli):
        assert codes(cli, *self.POINTS, rules=["accuracy@0.5 >= 0", "recall@650 > 0.3", "auc > 0.7"]) == [0, 0, 0]
        assert codes(cli, *self.LABELS, rules=["recall@y@0.5 >= 0", "macro.auc > 0.7"]) == [0, 0]
        assert cli(*self.LABELS, "--logits", "--require", "macro.recall >= 0").code == 0
        assert cli("binary", "rows.csv", *COLUMNS, "--require", "accuracy > 0.5").code == 0

    def test_a_chosen_one_outlasts_further_passes(self, cli, rows):
        rows.assign(points=rows.points.where(rows.land == 0, 640)).to_csv("rows.csv")
        assert cli(*self.POINTS, "--max-buckets", 64, "--threshold", 0.5, "--require", "accuracy >= 0").code == 0

    def test_a_state_does_not_show_that_the_default_was_chosen(self, cli):
        for threshold, code in (0.5, 3), (650, 0):
            cli(*self.POINTS, "--threshold", threshold, "--save", "a.state")
            assert codes(cli, "merge", "a.state", rules=["accuracy >= 0", "accuracy@0.5 >= 0"]) == [code, 0]

    @pytest.mark.parametrize(("start", "word"), [(POINTS, "recall"), (LABELS, "Macro F1"), (COMPARED, "recall@0.5")])
    def test_is_not_printed(self, cli, start, word):
        plain = cli(*start)
        assert (word in plain.out, "set thresholds (--threshold)" in plain.err) == (False, True)
        assert word in cli(*start, "--threshold", 0.5).out

    def test_is_not_printed_in_python(self, rows):
        printed = [str(se.BinaryAccumulator(thresholds=at).update(rows.logit, rows.y).compute()) for at in (None, 0.5)]
        assert ["actual positive" in text for text in printed] == [False, True]

    def test_is_refused_beside_a_search_for_one(self, cli):
        start = "binary", "rows.csv", *COLUMNS, "--threshold-for", "recall=0.8"
        assert codes(cli, *start, rules=["precision >= 0", "precision@0.5 >= 0", "auc > 0"]) == [2, 0, 0]
        assert cli(*start, "--threshold", 0.3, "--require", "precision >= 0").code == 0


def test_a_rate_at_a_goal_is_read_in_each_slice_at_its_own_threshold(cli, rows):
    def precision_at_80(part):
        precision, recall, _ = precision_recall_curve(part.y, part.p)
        return precision[recall >= 0.8][-1]

    start, name = ("binary", "rows.csv", *COLUMNS, "--by", "land"), "precision@recall=0.8"
    each = [precision_at_80(part) for _, part in rows.groupby("land")]
    for subject, value in (name, min(each)), (f"{name}[land=1]", each[1]), (f"overall.{name}", precision_at_80(rows)):
        assert codes(cli, *start, rules=[f"{subject} >= {value + step}" for step in (-1e-9, 1e-9)]) == [0, 3]
    assert codes(cli, *start, rules=["recall@f1=0.8 > 0", "recall@fpr=2 > 0"]) == [2, 2]


def test_a_goal_that_no_threshold_meets_is_unknown(cli):
    pd.DataFrame({"p": [0.9, 0.1], "y": [0, 1]}).to_csv("a.csv")
    outcome = cli("binary", "a.csv", *COLUMNS, "--require", "recall@precision=0.9 >= 0")
    assert (outcome.code, "is undefined" in outcome.err) == (3, True)


class TestPercentages:
    START = "regression", "a.csv", *COLUMNS, "--by", "shop"

    @pytest.fixture(autouse=True)
    def _rows(self):
        """The MAPE is 90 in one shop, and 45 in the other."""
        rows = {"p": [19, 38, 14.5, 29], "y": [10, 20, 10, 20], "old": [30, 50, 22, 70], "shop": list("aabb")}
        pd.DataFrame(rows).to_csv("a.csv")

    @pytest.mark.parametrize(
        ("rule", "code"),
        [
            ("mape <= 95%", 0),
            ("mape <= 85 %", 3),
            ("mape <= 95", 0),
            ("mape > 0.5%", 0),
            ("mape > 0", 0),
            ("gap.mape <= 46%", 0),
            ("ratio.mape >= 0.4", 0),
            ("mape_accuracy >= 0.9", 2),
            ("wape <= 1", 2),
            ("average.smape <= 0.2", 2),
            ("bias_percent >= -0.05", 2),
            ("ratio.mape >= 40%", 2),
            ("r2 >= 90%", 2),
            ("skipped_share <= 5%", 2),
        ],
    )
    def test_in_a_gate(self, cli, rule, code):
        assert cli(*self.START, "--require", rule).code == code

    def test_in_a_comparison(self, cli):
        start = "compare", "regression", "a.csv", "--baseline", "old", "--candidate", "p", "--actual", "y"
        rules = (
            "mape.difference < 0.5",
            "mape.ci_high < 0.5",
            "mape.difference < 0.5%",
            "mape.p_value < 0.5",
            "mape.z < 1",
        )
        assert codes(cli, *start, rules=rules) == [2, 2, 0, 0, 0]

    @pytest.mark.parametrize("rule", ["mape > 0.12", "rejected_share > 5%"])
    def test_in_an_alert(self, cli, rule):
        outcome = cli("monitor", "regression", "a.csv", *COLUMNS, "--time", "t", "--once", "--alert", rule)
        assert (outcome.code, "percent" in outcome.err) == (2, True)


def test_ks_is_unknown_for_a_model_that_ranks_backwards(cli, rows):
    start = "binary", "rows.csv", "--prediction", "points", "--actual", "y"
    backwards = cli(*start, "--require", "ks >= 0.3")
    assert (backwards.code, "is unknown: the AUC is clearly under 0.5" in backwards.err) == (3, True)
    assert cli(*start, "--lower-is-positive", "--require", "ks >= 0.3").code == 0

    rows.assign(p=rows.p.where(rows.land == 0, 1 - rows.p), y2=rows.y).to_csv("rows.csv")
    rules = "ks > 0.3", "ks[land=0] > 0.3", "average.ks > 0.3", "ks_bounds_low > 0.3"
    assert codes(cli, "binary", "rows.csv", *COLUMNS, "--by", "land", rules=rules) == [3, 0, 3, 3]
    labels = "--prediction", "points", "--actual", "y", "--prediction", "logit", "--actual", "y2"
    assert codes(cli, "multilabel", "rows.csv", *labels, rules=["ks@y > 0.3", "ks@y2 > 0.3"]) == [3, 0]


@pytest.mark.parametrize(("positives", "negatives"), [(1, 150), (3, 3), (1, 1)])
def test_however_few_rows_a_class_has(cli, positives, negatives):
    y = np.repeat([1, 0], [positives, negatives])
    pd.DataFrame({"p": np.linspace(0, 1, len(y)), "y": y}).to_csv("few.csv", index=False)
    start = "binary", "few.csv", *COLUMNS
    assert codes(cli, *start, rules=["auc == 0", "ks >= 0.99"]) == [0, 3]
    assert codes(cli, *start, "--lower-is-positive", rules=["ks >= 0.99"]) == [0]


@pytest.mark.parametrize(
    ("kind", "metric", "constant"),
    [
        ("binary", "precision", 0),
        ("binary", "precision_ci_low@0.5", 0),
        ("binary", "npv", 1),
        ("binary", "mcc", 0),
        ("multiclass", "precision@1", 0),
        ("multiclass", "mcc", 0),
        ("regression", "correlation", 0),
    ],
)
def test_a_slice_is_not_left_out_because_the_model_predicts_the_same_all_over_it(cli, kind, metric, constant):
    rules = [f"average.{metric} >= 0", f"gap.{metric} <= 1", f"ratio.{metric} >= 0"]

    def verdicts(actual):
        rows = {"p": [0, 1, 0, 1, constant, constant], "y": [0, 1, 0, 1, *actual], "land": list("aabbcc")}
        pd.DataFrame(rows).to_csv("lands.csv", index=False)
        return codes(cli, kind, "lands.csv", *COLUMNS, "--by", "land", rules=rules)

    assert verdicts([0, 1]) == [3, 3, 3]
    # Here the model is right, and no other could define the metric.
    assert verdicts([constant, constant]) == [0, 0, 0]


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        ("binary", "precision.difference"),
        ("binary", "precision.candidate@0.5"),
        ("binary", "mcc.difference"),
        ("multiclass", "precision.difference@1"),
        ("multiclass", "mcc.difference"),
        ("regression", "correlation.difference"),
    ],
)
def test_nor_in_a_comparison(cli, kind, metric):
    rows = pd.DataFrame({"user": range(60), "y": [0, 1] * 30, "land": np.repeat(list("abc"), 20)})
    rows.assign(old=rows.y, good=rows.y, new=rows.y * (rows.land != "c")).to_csv("lands.csv")
    start = "compare", kind, "lands.csv", "--baseline", "old", "--actual", "y", "--by", "land", "--cluster", "user"
    start += ("--class", 0, "--class", 1) if kind == "multiclass" else ()
    good, new = (cli(*start, "--candidate", it, "--require", f"gap.{metric} <= 0.1") for it in ("good", "new"))
    assert (good.code, new.code, "because of what the model predicts" in new.err) == (0, 3, True)


def test_the_remedy_for_an_unnamed_threshold_is_the_users_own_goal(cli, rows):
    outcome = cli("binary", "rows.csv", *COLUMNS, "--threshold-for", "fpr=0.1", "--require", "recall >= 0.1")
    assert (outcome.code, "recall@fpr=0.1" in outcome.err) == (2, True)


def test_an_average_counts_each_slice_once(cli):
    """The series' RMSSEs are 1 and 3, where that of all rows is the root of 3. The third has none."""
    rows = {"id": list("aaabc"), "p": [1, 1, 1, 3, 1], "y": [0] * 5, "s": [1, 1, 1, 1, 0]}
    pd.DataFrame(rows).to_csv("a.csv")
    start = "regression", "a.csv", *COLUMNS, "--extra", "rmsse", "--scale", "s", "--by", "id"
    assert codes(cli, *start, rules=["average.rmsse == 2", "average.rmsse < 2"]) == [0, 3]
    outcome = cli(*start, "--min-rows", 2, "--require", "average.rmsse == 1", "--json")
    assert outcome.json["disparities"]["average.rmsse"]["slices"] == 1
    sliced = se.Sliced(se.RegressionAccumulator(extra=["rmsse"]))
    average = se.evaluate(rows, sliced, prediction="p", actual="y", scale="s", by="id").average("rmsse")
    assert (average.value, average.bounds, average.highest.key) == (2, (2, 2), {"id": "b"})
    assert "leaves out 1 of 3 slices" in average.notes[0]


def test_the_bounds_of_an_average_hold_the_exact_one(rows):
    coarse, exact = (
        se.Sliced(se.BinaryAccumulator(max_buckets=buckets)).update(rows.p, rows.y, by=rows.land).compute()
        for buckets in (16, None)
    )
    low, high = coarse.average("auc").bounds
    assert low < np.mean([part.result.auc for part in exact.slices]) < high


def test_mase_and_rmsse_need_different_scales(cli):
    outcome = cli("regression", "a.csv", *COLUMNS, "--extra", "mase", "--extra", "rmsse", "--scale", "s")
    assert (outcome.code, "cannot share one scale" in outcome.err) == (2, True)
    with pytest.raises(se.InputError, match="cannot share one scale"):
        se.RegressionAccumulator(extra=["RMSSE", "mase"])


@pytest.mark.usefixtures("rows")
@pytest.mark.parametrize(
    ("start", "remedy"),
    [
        (("regression", "--prediction", "y"), "--labels"),
        (("binary", "--prediction", "y"), "--labels"),
        (("multiclass", "--prediction", "y"), "--labels"),
        (("ranking", "--prediction", "y", "--group", "land"), "--labels"),
        (("forecast", "--level", "0.1=p", "--level", "0.9=y"), "--labels"),
        (("compare", "regression", "--baseline", "p", "--candidate", "y"), "--labels"),
        (("compare", "binary", "--baseline", "p", "--candidate", "logit", "--candidate", "p"), "--candidate-source"),
    ],
)
def test_a_column_is_not_held_against_itself(cli, start, remedy):
    outcome = cli(*start, "rows.csv", "--actual", "y")
    assert (outcome.code, "is both the" in outcome.err, remedy in outcome.err) == (2, True, True)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl", "a.xlsx", "frame", "dict"])
def test_nor_under_two_spellings_of_its_name(name):
    def source(columns):
        frame = pd.DataFrame(columns)
        if name == "a.jsonl":
            frame.to_json(name, orient="records", lines=True)
        elif "." in name:
            getattr(frame, {"a.csv": "to_csv", "a.parquet": "to_parquet", "a.xlsx": "to_excel"}[name])(name)
        return {"frame": frame, "dict": columns}.get(name, name)

    with pytest.raises(se.InputError, match="are one column"):
        se.accumulate(source({"y": [1, 2]}), se.RegressionAccumulator(), prediction="Y", actual="y")
    two = source({"Y": [2, 4], "y": [1, 2]})
    assert se.evaluate(two, se.RegressionAccumulator(), prediction="Y", actual="y").mae == 1.5


class TestJoinCounts:
    START = "multiclass", "guess.csv", "--labels", "truth.csv", "--id", "id", *COLUMNS

    @pytest.fixture(autouse=True)
    def _rows(self):
        pd.DataFrame({"id": [1, 2], "p": [1, 0]}).to_csv("guess.csv", index=False)
        pd.DataFrame({"id": range(1, 7), "y": [1, 0] * 3}).to_csv("truth.csv", index=False)

    def test_a_rule_names_them(self, cli):
        rules = "join.unused_labels <= 3", "join.unused_labels <= 4", "join.matched == 2", "overall.join.unlabelled < 1"
        assert codes(cli, *self.START, rules=rules) == [3, 0, 0, 0]
        assert codes(cli, *self.START, "--by", "id", "--min-rows", 9, rules=rules) == [3, 0, 0, 0]
        assert (
            codes(cli, *self.START, rules=["join.unused < 1", "gap.join.matched < 1", "join.matched > 5%"]) == [2] * 3
        )
        assert cli("mean", "guess.csv", "--value", "p", "--require", "join.matched > 0").code == 2

    def test_a_label_without_a_prediction_is_a_missing_value(self, cli):
        outcome = cli(*self.START, "--missing", "error")
        assert (outcome.code, "truth.csv, line 4: a label has no prediction, as 4 do" in outcome.err) == (1, True)
        pd.read_csv("truth.csv")[:2].to_csv("truth.csv", index=False)
        assert json.loads(cli(*self.START, "--missing", "error", "--json").out)["accuracy"] == 1
