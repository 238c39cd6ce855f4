"""Several candidates, slices, opposite scales and crowded scores."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

import streameval as se
from tests.jobs.test_compare import assert_paired, assert_test
from tests.references import delong

MODELS = {"baseline": "a", "actual": "y"}
FLAGS = "--baseline", "a", "--actual", "y"
KINDS = [se.BinaryAccumulator, se.RegressionAccumulator]


@pytest.fixture
def rows():
    rng, n = np.random.default_rng(0), 600
    labels, shared = rng.random(n) < 0.4, rng.normal(size=n)
    scores = {
        name: expit(skill * labels + shared + rng.normal(size=n))
        for name, skill in zip("abc", (1, 2, 0.2), strict=True)
    }
    keys = {"shop": rng.choice(["north", "süd", ""], n), "size": rng.integers(9, 11, n)}
    return pd.DataFrame(scores | keys | {"y": labels * 1}).round(2)


@pytest.fixture
def file(rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def assert_binary(result, labels, baseline, candidate):
    labels, models = np.array(labels, bool), (np.array(baseline), np.array(candidate))
    aucs, covariance = delong(labels, *models)
    assert_test(result.auc, *aucs, np.sqrt([1, -1] @ covariance @ [1, -1]))
    assert_paired(result.brier, *((scores - labels) ** 2 for scores in models))


def test_candidates_share_the_rows_that_all_scored(rows):
    rows.loc[:29, "c"] = np.nan
    result = se.compare(rows, se.BinaryAccumulator(), candidates=["b", "c"], **MODELS)
    assert [(entry.name, entry.n, entry.skipped) for entry in result.candidates] == [("b", 570, 30), ("c", 570, 30)]
    for entry in result.candidates:
        assert_binary(entry, rows.y[30:], rows.a[30:], rows[entry.name][30:])
    assert len(result.notes) == 1
    assert "not adjusted" in str(result)
    assert result.to_table()["candidate"].to_pylist() == ["b", "c"]
    assert result.to_dict(flat=True)["c.auc.z"] == result.candidates[1].auc.z
    assert pickle.loads(pickle.dumps(result)) == result


def test_candidates_are_read_together(rows):
    result = se.compare(iter([rows]), se.RegressionAccumulator(), candidates={"new": "b", "odd": "c"}, **MODELS)
    assert [entry.name for entry in result.candidates] == ["new", "odd"]
    assert_paired(result.candidates[1].mae, abs(rows.a - rows.y), abs(rows.c - rows.y))


@pytest.mark.parametrize("kind", KINDS)
def test_a_list_of_one_is_a_single_comparison(rows, kind):
    assert se.compare(rows, kind(), candidates=["b"], **MODELS) == se.compare(rows, kind(), candidate="b", **MODELS)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (se.BinaryAccumulator(), {}, "either candidate or candidates"),
        (se.BinaryAccumulator(), {"candidate": "b", "candidates": ["c"]}, "either candidate or candidates"),
        (se.BinaryAccumulator(), {"candidates": []}, "one or more different"),
        (se.BinaryAccumulator(), {"candidates": ["b", "b"]}, "one or more different"),
        (se.BinaryAccumulator(), {"candidates": ["b", "shop"]}, "'shop'"),
        (se.BinaryAccumulator(), {"candidate": "b", "lower_is_positive": "c"}, "names 'c'"),
        (se.RegressionAccumulator(), {"candidate": "b", "lower_is_positive": "b"}, "binary models"),
        (se.MulticlassAccumulator(), {"candidate": "b"}, "not a class"),
        (se.Windowed(se.BinaryAccumulator(), size="1d"), {"candidate": "b"}, "without rows or windows"),
        (se.Sliced(se.BinaryAccumulator(), max_slices=2), {"candidate": "b", "by": "shop"}, "more than 2 slices"),
    ],
)
def test_mistakes(rows, kind, arguments, message):
    with pytest.raises(se.InputError, match=message):
        se.compare(rows, kind, **MODELS, **arguments)


@pytest.mark.parametrize("by", [["shop"], ["size"], ["size", "shop"]])
def test_each_slice_has_the_tests_of_its_own_rows(rows, by):
    batches = [rows[at : at + 130] for at in range(0, len(rows), 130)]
    result = se.compare(batches, se.BinaryAccumulator(), candidates=["b", "c"], by=by, **MODELS)
    for entry in result.candidates:
        assert_binary(entry.overall, rows.y, rows.a, rows[entry.name])
        assert len(entry.slices) == rows.groupby(by).ngroups
        for part in entry.slices:
            own = rows[(rows[by].astype(str) == pd.Series(part.key)[by]).all(axis=1)]
            assert_binary(part.result, own.y, own.a, own[entry.name])


@pytest.mark.parametrize("kind", KINDS)
def test_slices_that_are_skipped_masked_or_of_one_class_leave_the_others_alone(rows, kind):
    rows["w"] = np.arange(len(rows)) % 3
    rows.loc[:9, ["shop", "b"]] = "lacking", np.nan
    rows.loc[10:19, ["shop", "w"]] = "masked", 0
    rows.loc[20:29, ["shop", "y"]] = "negative", 0
    arguments = {"candidate": "b", "weight": "w", **MODELS}
    result = se.compare(rows, kind(frequency_weights=True), by="shop", **arguments)
    assert [part.key["shop"] for part in result.slices] == ["", "lacking", "negative", "north", "süd"]
    for part in result.slices:
        assert part.result == se.compare(rows[rows.shop == part.key["shop"]], kind(frequency_weights=True), **arguments)
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_slice_that_only_the_second_pass_meets_is_an_error(rows):
    class Changing:
        passes = 0

        def __iter__(self):
            self.passes += 1
            yield rows if self.passes == 1 else rows.assign(shop=rows.shop.where(rows.index > 0, "new"))

    with pytest.raises(se.InputError, match="changed between"):
        se.compare(Changing(), se.BinaryAccumulator(), candidate="b", by="shop", **MODELS)


@pytest.mark.parametrize("turned", [["a"], ["b"], ["a", "b"]])
def test_each_model_runs_its_own_way(rows, turned):
    given = rows.assign(**{name: 1 - rows[name] for name in turned})
    result = se.compare(given, se.BinaryAccumulator(), candidate="b", lower_is_positive=turned, by="size", **MODELS)
    assert_binary(result.overall, rows.y, rows.a, rows.b)
    own = rows[rows["size"] == 9]
    assert_binary(result.slices[0].result, own.y, own.a, own.b)


@pytest.fixture(scope="module")
def crowded():
    rng, n = np.random.default_rng(0), 200_000
    new = np.where(rng.random(n) < 0.4, 0.3, rng.random(n))
    old = np.where(new == 0.3, 0.31, np.clip(new + 0.08 * rng.normal(size=n), 0, 1))
    old, new = (scores + rng.integers(100, size=n) / 1e12 for scores in (old, new))
    return pd.DataFrame({"a": old, "b": new, "y": rng.random(n) < new, "user": np.arange(n) // 10})


@pytest.mark.parametrize("cluster", [None, "user"])
def test_crowded_scores_do_not_hide_the_winner(crowded, cluster):
    result = se.compare(crowded, se.BinaryAccumulator(), candidate="b", cluster=cluster, **MODELS)
    low, high = result.auc.difference_bounds
    exact = metrics.roc_auc_score(crowded.y, crowded.b) - metrics.roc_auc_score(crowded.y, crowded.a)
    assert low <= exact <= high < low + 2e-4
    assert result.auc.ci[0] > 0
    assert not any("no clear winner" in note for note in result.notes)


@pytest.mark.parametrize("flags", [(), ("--cluster", "user")])
def test_a_verdict_against_its_p_value_says_why(cli, crowded, tmp_path, flags):
    crowded.to_parquet(tmp_path / "rows.parquet")
    outcome = cli("compare", "binary", tmp_path / "rows.parquet", *FLAGS, "--candidate", "b", "--one-pass", *flags)
    auc = next(line for line in outcome.out.splitlines() if line.startswith("auc"))
    assert auc.endswith("unclear (see note)")
    z, p_value = auc.split()[-5:-3]
    assert abs(float(z)) > 6.2
    assert p_value == "<0.0001"
    assert "no clear winner although p_value is small" in outcome.err


def test_narrow_bounds_that_tip_the_verdict_are_explained_too():
    rng = np.random.default_rng(1)
    rows = {"y": rng.random(20_000) < 0.5}
    rows["a"] = rows["y"] + rng.normal(size=20_000)
    rows["b"] = rows["a"] + 0.0003 * rows["y"]
    result = se.compare(rows, se.BinaryAccumulator(max_buckets=8192), candidate="b", tolerance=math.inf, **MODELS)
    low, high = result.auc.difference_bounds
    assert high - low < 0.001
    assert result.auc.p_value < 0.05
    assert result.auc.ci[0] < 0
    assert any("no clear winner" in note for note in result.notes)


class TestCommand:
    def test_json_has_each_candidates_own_fields(self, cli, file):
        start = "compare", "binary", file, *FLAGS, "--json"
        both = cli(*start, "--candidate", "b", "--candidate", "c").json
        assert both["candidates"] == [{"name": name} | cli(*start, "--candidate", name).json for name in "bc"]

    def test_a_rule_must_hold_for_every_candidate(self, cli, file):
        start = "compare", "binary", file, *FLAGS, "--candidate", "b", "--candidate", "c", "--require"
        outcome = cli(*start, "auc.ci_low > 0")
        assert outcome.code == 3
        assert [line[:21] for line in outcome.err.splitlines()] == ["Failed: candidate c: "]
        assert [cli(*start, rule).code for rule in ("auc.p_value < 0.05", "auk.z > 0")] == [0, 2]

    def test_slices(self, cli, file, rows, tmp_path):
        start = "compare", "regression", file, *FLAGS, "--candidate", "b", "--by", "size"
        outcome = cli(*start, "--output", tmp_path / "out.csv", "--require", "mae.difference[size=9] > 0")
        assert outcome.code == 3
        assert "size='9'" in outcome.err
        expected = (abs(rows.b - rows.y) - abs(rows.a - rows.y)).groupby(rows["size"])
        assert pd.read_csv(tmp_path / "out.csv")["mae.difference"].tolist() == pytest.approx(expected.mean().tolist())
        worst = outcome.out.splitlines()[-2].split()
        assert int(worst[0]) == expected.mean().idxmax()
        low, high = stats.ttest_1samp(expected.get_group(int(worst[0])), 0).confidence_interval()
        assert (float(worst[3]), float(worst[5])) == pytest.approx((low, high), abs=1e-4)

    def test_one_model_is_a_scorecard(self, cli, rows, tmp_path):
        rows.assign(a=800 - 500 * rows.a).to_csv(tmp_path / "rows.csv", index=False)
        start = "compare", "binary", tmp_path / "rows.csv", *FLAGS, "--candidate", "b", "--json"
        assert "--lower-is-positive-for" in cli(*start).err
        found = cli(*start, "--lower-is-positive-for", "a").json
        assert found["auc"]["baseline"] == pytest.approx(metrics.roc_auc_score(rows.y, rows.a))
        assert found["log_loss"]["difference"] is None

    @pytest.mark.parametrize("more", [(), ("--by", "shop"), ("--cluster", "a", "--by", "size")])
    def test_the_page_keeps_a_candidates_name_as_text(self, cli, rows, tmp_path, more):
        name = "<b>$x^$"
        rows.rename(columns={"c": name}).to_csv(tmp_path / "rows.csv", index=False)
        flags = "--candidate", "b", "--candidate", name, "--html", tmp_path / "page.html", *more
        assert cli("compare", "binary", tmp_path / "rows.csv", *FLAGS, *flags).code == 0
        page = (tmp_path / "page.html").read_text(encoding="utf-8")
        assert "<b>" not in page
        assert all(text in page for text in ("AUC of &lt;b&gt;$x^$: candidate is worse", "not adjusted", "<svg"))
