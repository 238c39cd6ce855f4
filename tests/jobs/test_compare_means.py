"""Every kind's means are compared by SciPy's paired t test, of values that are worked out here."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import streameval as se

ROWS = 60
RNG = np.random.default_rng(0)
SALES = RNG.poisson(3, ROWS) / 1.0
CLASS = RNG.integers(0, 3, ROWS)
TAGS = RNG.random((ROWS, 2)) < 0.5
IS_POSITIVE = TAGS[:, 0]


def of_binary(p):
    flagged = p <= 0.4
    own = np.where(IS_POSITIVE, 1 - p, p)
    return {
        "log_loss": -np.log(own),
        "mean_prediction": 1 - p,
        "accuracy@0.4": flagged == IS_POSITIVE,
        "recall@0.4": flagged[IS_POSITIVE],
        "fpr@0.4": flagged[~IS_POSITIVE],
    }


def of_regression(p):
    error, sold = p - SALES, SALES != 0
    return {
        "mae": abs(error),
        "mse": error**2,
        "bias": error,
        "mape": 100 * abs(error[sold] / SALES[sold]),
        "smape": 200 * abs(error) / (abs(p) + SALES),
        "huber@1": special.huber(1, error),
    }


def of_logits(logits):
    p = special.softmax(logits, axis=1)
    own = p[np.arange(ROWS), CLASS]
    return {
        "accuracy": p.argmax(axis=1) == CLASS,
        "log_loss": -np.log(own),
        "brier": ((p - np.eye(3)[CLASS]) ** 2).sum(axis=1),
        "top_k_accuracy@2": own > p.min(axis=1),
    }


def of_tags(p):
    is_wrong = (p >= 0.5) != TAGS
    return {
        "hamming_loss": is_wrong.mean(axis=1),
        "subset_accuracy": ~is_wrong.any(axis=1),
        "brier@1": (p[:, 1] - TAGS[:, 1]) ** 2,
    }


def of_quantiles(q):
    low, high = q.T
    return {
        "pinball@0.9": np.maximum(0.9 * (SALES - high), 0.1 * (high - SALES)),
        "coverage@0.1": low >= SALES,
        "interval_coverage@0.8": (low <= SALES) & (high >= SALES),
        "interval_width@0.8": high - low,
    }


CASES = {
    "mean": (se.MeanAccumulator(), lambda: RNG.integers(1, 6, ROWS), None, lambda x: {"mean": x}),
    "scores": (
        se.ScoreAccumulator(thresholds=0.5),
        lambda: RNG.random(ROWS),
        None,
        lambda x: {"share_at_least@0.5": x >= 0.5},
    ),
    "binary": (
        se.BinaryAccumulator(thresholds=0.4, higher_is_positive=False),
        lambda: RNG.random(ROWS),
        IS_POSITIVE,
        of_binary,
    ),
    "regression": (
        se.RegressionAccumulator(extra=["huber@1", "rmsle"]),
        lambda: 6 * RNG.random(ROWS),
        SALES,
        of_regression,
    ),
    "logits": (se.MulticlassAccumulator(classes=3, logits=True), lambda: RNG.normal(size=(ROWS, 3)), CLASS, of_logits),
    "classes": (
        se.MulticlassAccumulator(),
        lambda: RNG.integers(0, 3, ROWS),
        CLASS,
        lambda x: {"accuracy": x == CLASS},
    ),
    "multilabel": (se.MultilabelAccumulator(2), lambda: RNG.random((ROWS, 2)), TAGS, of_tags),
    "forecast": (se.ForecastAccumulator([0.1, 0.9]), lambda: RNG.random((ROWS, 2)) * 3 + [0, 3], SALES, of_quantiles),
}
OUTPUTS = {name: (case[1](), case[1]()) for name, case in CASES.items()}


def compared(kind, **more):
    """The rows come twice, as two slices."""
    rows, named = {}, {}
    for argument, values in zip(("baseline", "candidate", "actual"), (*OUTPUTS[kind], CASES[kind][2]), strict=True):
        if values is not None:
            columns = {f"{argument} {at}": column for at, column in enumerate(values.reshape(ROWS, -1).T)}
            rows, named[argument] = rows | columns, list(columns) if values.ndim > 1 else f"{argument} 0"
    frame = pd.concat([pd.DataFrame(rows).assign(shop=shop, w=2) for shop in "ab"])
    return se.compare(frame, CASES[kind][0], **named, **more)


@pytest.mark.parametrize("kind", CASES)
def test_each_mean_has_the_paired_t_test(kind):
    result = compared(kind, by="shop", confidence=0.9).slices[1].result
    old, new = map(CASES[kind][3], OUTPUTS[kind])
    for name in old:
        entry, test = result.differences[name], stats.ttest_rel(1.0 * new[name], 1.0 * old[name])
        assert (entry.baseline, entry.candidate) == pytest.approx((old[name].mean(), new[name].mean())), name
        expected = test.statistic, test.pvalue, *test.confidence_interval(0.9)
        assert (entry.z, entry.p_value, *entry.ci) == pytest.approx(expected), name
    # Each test needs the rows' values to add up to the models' own figures.
    assert all(np.isfinite(it.p_value) for it in result.differences.values() if np.isfinite(it.difference))
    assert "rmsle" not in result.differences


@pytest.mark.parametrize("kind", CASES)
def test_sampling_weights_leave_no_test(kind):
    result = compared(kind, weight="w")
    assert np.isnan([(it.p_value, *it.ci) for it in result.differences.values()]).all()
    assert "frequency_weights" in str(result.notes)


def test_frequency_weights_repeat_a_rankings_groups():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"q": np.arange(60) // 3, "a": rng.random(60), "b": rng.random(60), "y": np.arange(60) % 2})
    rows["w"] = rows.q % 2 + 1
    models = {"baseline": "a", "candidate": "b", "actual": "y", "group": "q"}
    weighted = se.compare(rows, se.RankingAccumulator(frequency_weights=True), weight="w", **models).mrr
    repeated = se.compare(
        pd.concat([rows, rows[rows.w == 2].eval("q = q + 99")]), se.RankingAccumulator(), **models
    ).mrr
    assert (weighted.p_value, *weighted.ci) == pytest.approx((repeated.p_value, *repeated.ci))


def test_a_mean_over_cells_is_tested_where_some_are_skipped():
    """By the textbook's variance of a ratio of two sums over rows."""
    old, new = OUTPUTS["multilabel"]
    tags = np.where(np.arange(ROWS)[:, None] % 3 == [0, 9], np.nan, TAGS)
    rows = pd.DataFrame(np.hstack([old, new, tags]), columns=list("abcdef"))
    found = se.compare(rows, se.MultilabelAccumulator(2), baseline=["a", "b"], candidate=["c", "d"], actual=["e", "f"])
    more_wrong, cells = (
        np.nansum(abs((new >= 0.5) - tags) - abs((old >= 0.5) - tags), axis=1),
        np.isfinite(tags).sum(axis=1),
    )
    difference = more_wrong.sum() / cells.sum()
    error = stats.sem(more_wrong - difference * cells) / cells.mean()
    assert found.hamming_loss.ci == pytest.approx(stats.t.interval(0.95, ROWS - 1, difference, error))


def test_rows_that_all_differ_alike_prove_nothing():
    result = se.compare({"a": [0, 0], "b": [1, 1]}, se.MeanAccumulator(), baseline="a", candidate="b")
    assert result.mean.difference == 1
    assert np.isnan([*result.mean.ci, result.mean.p_value]).all()
    assert "The difference in mean has no interval" in result.notes[0]


class TestModelsInTwoFiles:
    MODELS = "--baseline", "p", "--candidate", "p", "--actual", "y", "--json"

    @pytest.fixture
    def rows(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        old, new = OUTPUTS["binary"]
        return pd.DataFrame({"id": range(ROWS), "old": old, "new": new, "y": IS_POSITIVE * 1, "shop": CLASS})

    @staticmethod
    def write(rows, name, **columns):
        pd.DataFrame({new: rows[old] for new, old in columns.items()}).to_csv(name, index=False)

    @pytest.mark.parametrize("how", [("--by-position",), ("--id", "id")])
    @pytest.mark.parametrize("actual_in", ["old.csv", "new.csv", "truth.csv"])
    def test_they_give_what_one_file_does(self, cli, rows, how, actual_in):
        for name, own in {"old.csv": {"p": "old"}, "new.csv": {"p": "new", "shop": "shop"}, "truth.csv": {}}.items():
            order = rows.sample(frac=1, random_state=len(own)) if "id" in how else rows
            self.write(order, name, id="id", **own, **({"y": "y"} if name == actual_in else {}))
        labels = ("--labels", "truth.csv") if actual_in == "truth.csv" else ()
        found = cli(
            "compare", "binary", "old.csv", "--candidate-source", "new.csv", *labels, *how, *self.MODELS, "--by", "shop"
        ).json
        found.pop("join", None)
        expected = se.compare(rows, se.BinaryAccumulator(), baseline="old", candidate="new", actual="y", by="shop")
        assert found == expected.to_dict()

    @pytest.mark.parametrize("short", ["old", "new"])
    def test_a_row_that_one_lacks_is_a_missing_prediction(self, cli, rows, short):
        for model in "old", "new":
            self.write(rows[5:] if model == short else rows, f"{model}.csv", id="id", p=model, y="y")
        start = "compare", "binary", "old.csv", "--candidate-source", "new.csv", "--id", "id", *self.MODELS
        outcome = cli(*start, "--require", "auc.difference > -1")
        assert (outcome.code, "is unknown: 5 of 60 rows lack a prediction" in outcome.err) == (3, True)

    def test_the_candidates_file_is_not_overwritten(self, cli, rows):
        for model in "old", "new":
            self.write(rows, f"{model}.csv", p=model, y="y")
        start = "compare", "binary", "old.csv", "--candidate-source", "new.csv", *self.MODELS
        assert [cli(*start, *more).code for more in ((), ("--by-position", "--output", "new.csv"))] == [2, 2]
