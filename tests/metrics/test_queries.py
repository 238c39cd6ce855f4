"""RankingAccumulator against scikit-learn, trec_eval, and every order of tied items."""

import itertools
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import pytrec_eval
from scipy import stats
from sklearn import metrics

import streameval as se

KS = [1, 3, 10]


def close(value):
    return pytest.approx(value, rel=1e-12, abs=1e-15)


def ragged(rng, groups=60, longest=25):
    """Shuffled columns without ties. Some groups have nothing relevant, and some nothing else."""
    group = rng.permutation(np.repeat(np.arange(groups), rng.integers(1, longest, groups)))
    relevance = rng.choice([0, 1, 2, 3], len(group), p=[0.6, 0.2, 0.1, 0.1]) * (group % 7 > 0)
    return rng.permutation(len(group)).astype(float), relevance, group


def trec_eval(score, relevance, group):
    """Each metric's value in each group, under our names."""
    judged, run = {}, {}
    for at, key in enumerate(group.tolist()):
        judged.setdefault(str(key), {})[str(at)] = int(relevance[at])
        run.setdefault(str(key), {})[str(at)] = float(score[at])
    by_k = {"ndcg": "ndcg_cut", "precision": "P", "recall": "recall", "hit_rate": "success"}
    asked = {"map", "recip_rank", *(f"{name}.{','.join(map(str, KS))}" for name in by_k.values())}
    found = pytrec_eval.RelevanceEvaluator(judged, asked).evaluate(run)
    names = {"map": "map", "mrr": "recip_rank"} | {f"{a}@{k}": f"{b}_{k}" for a, b in by_k.items() for k in KS}
    return {ours: np.array([found[key][theirs] for key in sorted(found, key=int)]) for ours, theirs in names.items()}


@pytest.mark.parametrize("longest", [25, 400])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_metric_is_trec_evals_and_each_auc_scikit_learns(longest, is_weighted):
    rng = np.random.default_rng(longest)
    score, relevance, group = ragged(rng, longest=longest)
    weights = rng.uniform(0.1, 5, 60) if is_weighted else np.ones(60)
    result = se.RankingAccumulator(KS).update(score, relevance, group=group, weight=weights[group]).compute()
    flat = result.to_dict(flat=True)
    for name, values in trec_eval(score, relevance, group).items():
        assert flat[name] == close(np.average(values, weights=weights)), name

    mixed = [key for key in range(60) if len(set(relevance[group == key] > 0)) == 2]
    aucs = [metrics.roc_auc_score(relevance[group == key] > 0, score[group == key]) for key in mixed]
    assert result.mean_group_auc == close(np.average(aucs, weights=weights[mixed]))
    assert result.group_auc == close(np.average(aucs, weights=(weights * np.bincount(group))[mixed]))
    assert (result.n, result.groups, result.groups_without_auc) == (len(group), 60, 60 - len(mixed))
    assert result.groups_without_relevant == (np.bincount(group, relevance) == 0).sum()
    assert math.isnan(result.map_ci[0]) == is_weighted


@pytest.mark.parametrize("items", [8, 300])
@pytest.mark.parametrize(("gain", "gain_of"), [("linear", lambda x: x), ("exponential", lambda x: 2**x - 1)])
def test_ndcg_and_auc_with_ties_are_scikit_learns(gain, gain_of, items):
    rng = np.random.default_rng(0)
    score, relevance = rng.integers(0, 6, (40, items)), rng.choice([0, 0, 0.25, 1, 3.5], (40, items))
    relevance[:, :2] = 0, 1
    result = se.RankingAccumulator(KS, gain=gain).update(score, relevance).compute()
    assert result.ndcg == {k: close(metrics.ndcg_score(gain_of(relevance), score, k=k)) for k in KS}
    assert result.group_auc == close(np.mean(list(map(metrics.roc_auc_score, relevance > 0, score))))


@pytest.mark.parametrize("seed", range(12))
def test_ties_give_the_mean_over_their_orders(seed):
    rng = np.random.default_rng(seed)
    score, relevance = rng.integers(0, 1 + seed % 3, 5), rng.choice([0, 0, 1, 2], 5)
    tie_breaks = np.array(list(itertools.permutations(range(5))))
    orders = trec_eval((10 * score + tie_breaks).ravel(), np.tile(relevance, 120), np.arange(120).repeat(5))
    flat = se.RankingAccumulator(KS).update([score], [relevance]).compute().to_dict(flat=True)
    assert {name: flat[name] for name in orders} == {name: close(values.mean()) for name, values in orders.items()}


def test_intervals_are_those_of_a_mean_over_groups():
    score, relevance, group = ragged(np.random.default_rng(1))
    result = se.RankingAccumulator(KS).update(score, relevance, group=group).compute(confidence=0.9)
    values = trec_eval(score, relevance, group)
    for interval, each in (result.ndcg_ci[3], values["ndcg@3"]), (result.mrr_ci, values["mrr"]):
        assert interval == close(stats.t.interval(0.9, len(each) - 1, each.mean(), stats.sem(each)))


def test_frequency_weights_repeat_whole_groups():
    score, relevance, repeats = np.array([[3, 2, 1]] * 3), np.eye(3), [4, 2, 7]
    weighted = se.RankingAccumulator(frequency_weights=True).update(score, relevance, weight=repeats).compute()
    repeated = se.RankingAccumulator().update(score.repeat(repeats, 0), relevance.repeat(repeats, 0)).compute()
    assert weighted.ndcg_ci[10] == close(repeated.ndcg_ci[10])


def test_matrices_and_columns_in_any_order_give_the_same_bytes():
    rng = np.random.default_rng(2)
    score, relevance = rng.choice([0, -0.0, 1, 2, np.nan], (50, 7)), rng.choice([0, 0.1, 0.3, 0.7, np.nan], (50, 7))
    weight, shop = rng.choice([0, 0.3, 1, np.nan], 50), rng.choice(["a", "b"], 50)
    time = rng.choice(np.array(["2024-05-01", "2024-05-02", "NaT"], "datetime64[D]"), 50)
    blank = se.Windowed(se.Sliced(se.Clustered(se.RankingAccumulator(KS))), size="1d")
    each = {"weight": weight, "by": shop, "time": time, "cluster": np.arange(50) // 2}
    expected = blank.copy().update(score, relevance, **each)
    for cells in np.arange(350), rng.permutation(350):
        columns = {name: values[cells // 7] for name, values in each.items()}
        found = blank.copy().update(score.ravel()[cells], relevance.ravel()[cells], group=cells // 7, **columns)
        assert found.to_bytes() == expected.to_bytes()
    is_scored = (weight > 0) & ~np.isnat(time) & ~np.isnan(relevance).all(axis=1)
    is_used = ~(np.isnan(score) & np.isnan(relevance)) & is_scored[:, None]
    overall = expected.compute().overall.overall
    assert (overall.n, overall.groups) == (is_used.sum(), is_used.any(axis=1).sum())
    assert overall.n + overall.skipped == 7 * (weight != 0).sum()


@pytest.mark.parametrize(
    "group",
    [
        [7, "7", None, 8.0, "8"],
        pa.array(["é", "e\u0301", "", "b", "b"]),
        pd.Series([1, 1, None, 2, 2], dtype="Int64"),
        pd.Categorical(["a", "a", None, "b", "b"]),
        {"user": [1, 1, 1, 1, 1], "day": ["mon", "mon", None, "tue", "tue"]},
    ],
)
def test_groups_are_told_apart_as_keys_are_and_a_row_without_one_is_skipped(group):
    result = se.RankingAccumulator().update([2, 1, 9, 2, 1], [1, 0, 1, 0, 1], group=group).compute()
    assert (result.groups, result.n, result.skipped, result.unscored, result.mrr) == (2, 4, 1, 0, 0.75)


def test_the_notes_say_how_groups_of_one_class_count():
    result = se.RankingAccumulator().update([[2, 1], [2, 1]], [[0, 0], [1, 1]]).compute()
    assert (result.map, result.groups_without_relevant, result.groups_without_auc) == (0.5, 1, 2)
    assert math.isnan(result.group_auc)
    for words in "Nothing is relevant in 1 of 2", "In 1 of 2 groups, the items with both", "no group has both":
        assert words in str(result.notes)


def test_the_least_relevance_has_an_exponential_gain():
    assert se.RankingAccumulator(1, gain="exponential").update([[2, 1]], [[1e-300, 0]]).compute().ndcg == {1: 1}


@pytest.mark.parametrize(
    ("wrap", "more", "words"),
    [
        (lambda kind: kind, {"weight": [1, 1, 2]}, "differ in weight; a weight is that of a whole group"),
        (se.Sliced, {"by": {"shop": [1, 1, 2]}}, "differ in their slice of 'shop'; .* add that column to group"),
        (se.Clustered, {"cluster": pa.array(["x", "x", "y"])}, "differ in their cluster"),
        (se.Windowed, {"time": ["2024-05-01T09:59"] * 2 + ["2024-05-01T10:00"]}, "differ in their window of time"),
    ],
)
def test_a_group_whose_rows_disagree_is_refused(wrap, more, words):
    accumulator = wrap(se.RankingAccumulator())
    with pytest.raises(se.InputError, match=rf"group\[2\]: the rows of the group 'b' {words}"):
        accumulator.update([1, 2, 3], [0, 1, 0], group=["a", "b", "b"], **more)
    assert accumulator == accumulator.empty()


def test_times_may_differ_inside_a_pane_and_items_that_lack_a_value_may_differ_in_anything():
    times = ["2024-05-01T09:00", "2024-05-01T09:59", "2024-05-01T11:00", None]
    hourly = se.Windowed(se.RankingAccumulator())
    hourly.update([1, 2, None, 3], [1, 0, 1, None], group=[5] * 4, time=times, weight=[1, 1, 2, None])
    assert [(w.result.groups, w.result.n, w.result.map) for w in hourly.compute().windows] == [(1, 4, close(1 / 6))]


@pytest.mark.parametrize(
    ("settings", "rows", "words"),
    [
        ({}, ([1, 2], [0, 1], None), "prediction is one column, .* pass columns with group="),
        ({}, ([[1, 2]], [[0, 1]], [1]), r"prediction has shape \(1, 2\); pass columns"),
        ({}, ([[1, 2]], [[0, 1, 0]], None), r"actual has shape \(1, 3\), but needs that of prediction"),
        ({}, ([1, 2], [0, 1], [1]), "group has 1"),
        ({}, ([1, 2, 3], [0, 1, 1e70], [2, 1, 1]), r"actual\[2\]: the relevance 1e\+70 .* scale"),
        ({}, ([[None, None], [1, 2]], [[0, 0], [np.inf, 0]], None), r"actual\[1\]: the relevance inf"),
        ({"gain": "exponential"}, ([[1, 2]], [[0, 5000]], None), r"actual\[0\]: .*--gain linear"),
        ({"missing": "error"}, ([[1, 2], [1, 2]], [[0, 1], [0, None]], None), r"actual\[1\]: the value is missing"),
        ({"missing": "error"}, ([1, 2], [0, 1], ["a", None]), r"group\[1\]: the value is missing"),
    ],
)
def test_bad_rows_are_named(settings, rows, words):
    with pytest.raises(se.InputError, match=words):
        se.RankingAccumulator(**settings).update(rows[0], rows[1], group=rows[2])


@pytest.mark.parametrize("settings", [{"k": []}, {"k": [0]}, {"k": 2.5}, {"k": range(1, 200)}, {"gain": "log"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(se.InputError, match=f"^{next(iter(settings))} "):
        se.RankingAccumulator(**settings)
