"""Committed states still open, and give the values worked out by hand from the rows in fixtures/write.py."""

import pickle
from functools import reduce
from math import exp, isnan, log, sqrt
from pathlib import Path

import pytest

import streameval as se
from streameval.accumulators.accumulator import STORED_CLASSES
from streameval.state.layout import VERSION
from tests.fixtures.write import states

FOLDERS = [Path(__file__).parent / "fixtures" / f"format-{version}" for version in range(1, VERSION + 1)]
# It left out the item without a score, so the same rows give another state today.
OLD_RANKING = FOLDERS[1] / "ranking.state"
# It has a row without a time, whose key was not kept.
KEYLESS = FOLDERS[1] / "windowed-mean.state"
FILES = sorted({path for folder in FOLDERS for path in folder.glob("*.state")} - {OLD_RANKING})

EXPECTED = {
    "binary": {
        "n": 4,
        "skipped": 1,
        "exact": True,
        "auc": 3 / 4,
        "ks": 1 / 2,
        "average_precision": (1 + 2 / 3) / 2,
        "log_loss": -log(7 / 8 * 1 / 2 * 1 / 4 * 3 / 4) / 4,
        "brier": (1 + 16 + 36 + 4) / 64 / 4,
        "mean_prediction": 13 / 32,
    },
    "binary-empty": {"n": 0, "skipped": 0, "auc": None},
    # The one positive beats 17 negatives, and shares its bucket with the last.
    "binary-coarse": {"n": 19, "exact": False, "auc": 17.5 / 18, "auc_bounds": [17 / 18, 1], "log_loss": None},
    # With the focus it has a bucket of its own, just under the last.
    "binary-focus": {"n": 19, "exact": False, "auc": 17 / 18, "auc_bounds": [17 / 18, 17 / 18]},
    # Of 501 x 517 pairs, 501 x 17 are in order and 500 x 500 tie. Only the 500 with the positive at 3.001 are unknown.
    "binary-repeated": {
        "auc": (17 + 250) / 517,
        "auc_bounds": [(501 * 17 + 125_000) / (501 * 517), (501 * 17 + 125_500) / (501 * 517)],
    },
    "sliced-budget": {"overall.auc_bounds": [0, 0], "slices.0.auc_bounds": [0, 1 / 1024], "slices.1.n": 1025},
    "binary-settings": {
        "n": 4,
        "skipped": 1,
        "positives": 2,
        "negatives": 4,
        "auc": 5 / 8,
        "log_loss": (2 * log(1 + exp(-2)) + 3 * log(2) + log(1 + exp(1))) / 6,
    },
    "regression": {
        "n": 4,
        "skipped": 1,
        "zero_actuals": 1,
        "mape": 100 * (1 / 2 + 1 / 4 + 1 / 6) / 3,
        "wape": 100 * 4 / 12,
        "smape": 200 * (1 + 1 / 5 + 1 / 7 + 1 / 13) / 4,
        "mse": 1,
        "bias": 1 / 2,
        "r2": 1 - 4 / 20,
        "adjusted_r2": 1 - (4 / 2) / (20 / 3),
        "correlation": 18 / sqrt(19 * 20),
    },
    "regression-weighted": {"n": 2, "predictors": 0, "mae": 2.5 / 2, "max_error": 2, "r2": 1 - 3.5 / 24},
    "regression-extra": {"mae": 2, "extra.huber@2": (1 / 2 + 4) / 2, "extra.mase": 1 / 2, "extra.gamma_deviance": None},
    "forecast": {"n": 2, "skipped": 1, "crossed": 1, "weighted_quantile_loss": (2 / 4 + 2 / 4 + 7 / 4 + 27 / 4) / 26},
    "binary-lower": {"auc": 1, "mean_prediction": 1 / 2, "brier": (1 + 4 + 1) / 16 / 3, "confusion.0.fp": 1},
    "regression-quantiles": {"mae": 7 / 3, "quantiles.0.value": 2, "quantiles.1.bounds": [4, 4]},
    "multiclass": {
        "accuracy": 2 / 3,
        "log_loss": -log(1 / 2 * 3 / 4 * 1 / 4) / 3,
        "brier": (24 + 6 + 56) / 64 / 3,
        "macro.auc": (1 + 3 / 4 + 1) / 3,
        "confusion.1": [1, 0, 0],
    },
    "multiclass-learned": {"n": 3, "skipped": 1, "classes.0.label": 2, "confusion.0": [3, 0], "confusion.1": [2, 1]},
    "multilabel": {
        "n": 3,
        "skipped": 1,
        "labels.a.n": 2,
        "labels.b.auc": 1,
        "labels.b.brier": (1 + 1 + 4) / 16 / 3,
        "micro.auc": 5.5 / 6,
        "macro.f1": (2 / 3 + 1) / 2,
        "hamming_loss": 1 / 5,
        "subset_accuracy": 2 / 3,
    },
    "clustered": {"n": 40, "mean": 19.5, "sum": 780},
    "sliced": {
        "overall.auc": 1 / 4,
        "group_auc": 1 / 2,
        "slices.0.key": {"land": "NA", "shop": "7"},
        "slices.0.auc": 1,
        "slices.1.skipped": 1,
        "slices.2.key.shop": "",
    },
    "sliced-multiclass": {"overall.accuracy": 2 / 3, "slices.0.confusion.0": [1, 1, 0], "slices.1.key.key": "b"},
    "windowed": {
        "expired": 1,
        "overall.skipped": 1,
        "windows.0.start": "1969-12-30T00:00:00+09:00",
        "windows.0.mae": 1,
        "windows.1.mae": 5 / 2,
        "windows.2.mae": 4,
    },
    "windowed-sliced": {"overall.overall.auc": 1 / 2, "windows.0.slices.0.auc": 1, "windows.1.slices.0.key.key": "b"},
    "mean": {"n": 3, "skipped": 1, "mean": 2, "sum": 8, "std": sqrt((25 + 2 + 49) / 4), "quantiles.0.value": 1},
    "ranking": {
        "n": 6,
        "groups": 2,
        "ndcg.1": (0 + 3 / 2) / 4,
        "precision.2": 1 / 2,
        "recall.2": (1 + 3 / 2) / 4,
        "mrr": (1 / 2 + 3 * 3 / 4) / 4,
        "mrr_at.1": (0 + 3 / 2) / 4,
        "group_auc": 1 / 2,
    },
    "ranking-ranks": {"n": 2, "skipped": 3, "groups": 1, "groups_without_grades": 1, "mrr": 1 / 2, "map_at.1": 0},
    # Student's t for 3 degrees of freedom, times a standard error of 1/4.
    "mean-halves": {"mean": 1 / 4, "mean_ci": [1 / 4 - 3.182446305284 / 4, 1 / 4 + 3.182446305284 / 4]},
    "scores": {"n": 3, "skipped": 1, "mean": 2, "std": sqrt(76 / 4), "min": -3, "max": 9, "quantiles.2.value": 1},
    "windowed-mean": {"overall.overall.mean": 3, "overall.overall.skipped": 2, "windows.1.slices.1.sum": 5},
}


def step(value, name):
    return value[int(name) if isinstance(value, list) else name]


def test_every_kind_has_a_committed_state():
    latest = list(FOLDERS[-1].glob("*.state"))
    assert {path.stem for path in latest} == set(EXPECTED)
    assert set(STORED_CLASSES.values()) <= {type(se.load(path)) for path in latest}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_same_rows_still_give_the_committed_bytes(name):
    assert states()[name].to_bytes() == (FOLDERS[-1] / f"{name}.state").read_bytes()


def todays(path):
    """A new state of the same rows. In format 1, a skipped row counts as lacking its label."""
    if path in (OLD_RANKING, KEYLESS):
        return se.load(path)
    of_format_1 = {
        "binary": se.BinaryAccumulator().update([0.125, 0.5, 0.25, 0.75, 0.5], [0, 0, 1, 1, None]),
        "multiclass-learned": se.MulticlassAccumulator().update(
            ["a", 2, 2, 2], ["a", "a", 2, None], weight=[1, 2, 3, 1]
        ),
        "sliced": se.Sliced(se.BinaryAccumulator(positive="y")).update(
            [0.25, 0.5, 0.75, 0.125, 0.5], [*"nyny", None], by={"shop": [7, 7, None, None, 8], "land": ["NA"] * 5}
        ),
    }
    return (states() | (of_format_1 if path.parent == FOLDERS[0] else {}))[path.stem]


def assert_like_todays(old, today):
    assert old == today == se.from_bytes(old.to_bytes())
    assert old + today == today + old == today + today


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_committed_pickles(folder):
    pickled = pickle.loads((folder / "accumulators.pickle").read_bytes())
    assert set(pickled) == {path.stem for path in folder.glob("*.state")}
    for name, old in pickled.items():
        assert_like_todays(old, todays(folder / f"{name}.state"))


def test_format_1_does_not_say_why_rows_were_skipped():
    old, new = (se.load(folder / "binary.state") for folder in FOLDERS[:2])
    assert old != new
    assert [acc.compute().unscored for acc in (old, new, old + new)] == [0, 1, 1]


def test_a_ranking_of_format_2_keeps_its_numbers_and_lacks_the_newer_ones():
    old = se.load(OLD_RANKING)
    result = old.compute()
    assert (result.n, result.skipped, result.groups, result.group_auc) == (5, 1, 2, 1 / 2)
    assert (result.ndcg[1], result.precision[2], result.recall[2], result.mrr) == (3 / 8, 1 / 2, 1, 11 / 16)
    for result in old.compute(), se.from_bytes((old + states()["ranking"]).to_bytes()).compute():
        assert all(map(isnan, [result.map_at[1], result.mrr_at[2], result.groups_without_grades]))
        assert "saved in stored format 2" in str(result.notes)


def test_a_row_without_a_time_has_a_slice_only_from_format_3_on():
    old, new = se.load(KEYLESS), states()["windowed-mean"]
    results = [state.compute().overall for state in (old, new, se.from_bytes((old + new).to_bytes()))]
    assert [(it.overall.skipped, it.slices[0].result.skipped) for it in results] == [(2, 1), (2, 2), (4, 3)]


@pytest.mark.parametrize("folder", FOLDERS[:2], ids=lambda folder: folder.name)
def test_an_old_state_has_no_budget_until_it_meets_one(folder):
    old, new = se.load(folder / "sliced.state"), states()["sliced"]
    assert all(b'"bucket_budget":null' in it.to_bytes() for it in (old, old + old, se.from_bytes(old.to_bytes())))
    assert all(b'"bucket_budget":8388608' in it.to_bytes() for it in (old + new, new + old))


def test_a_state_with_both_mase_and_rmsse_still_opens():
    """Its errors are 1 and 7, on a scale of 1."""
    old = se.load(FOLDERS[1] / "retired" / "both-scales.state")
    for state in old, old + old, old.copy(), se.from_bytes(old.to_bytes()), pickle.loads(pickle.dumps(old)):
        assert state.compute().extra == {"mase": 4, "rmsse": 5}


def test_an_old_state_takes_more_rows_and_remembers_its_labels():
    old = se.load(path := FOLDERS[0] / "sliced.state")
    rows = {"prediction": [0.3, 0.6], "by": {"shop": ["7", 9], "land": ["NA", "SE"]}}
    with pytest.raises(se.InputError, match="maybe"):
        old.update(**rows, actual=["maybe", "y"])
    assert old.update(**rows, actual=["n", "y"]) == todays(path).update(**rows, actual=["n", "y"])


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_committed_state(path):
    acc = se.load(path)
    result = acc.compute().to_dict()
    for name, value in EXPECTED[path.stem].items():
        assert reduce(step, name.split("."), result) == (
            value if isinstance(value, str | dict | None) else pytest.approx(value, rel=1e-12)
        ), name
    assert_like_todays(acc, todays(path))
