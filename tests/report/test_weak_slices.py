"""The slices that a report calls clearly worse are the ones that were planted, and chance is seldom marked."""

import re

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import streameval as se
from tests.report.results import flagged, opening, words
from tests.report.test_plots import drawn

COUNTRIES = np.array([f"c{at:02}" for at in range(47)])


def fraud(seed=0, weak=None, rows=200_000, rate=0.005):
    """Rare positives, in countries of very uneven size. Returns scores, labels and countries."""
    rng = np.random.default_rng(seed)
    sizes = np.arange(1, 48) ** -1.2
    countries, labels = rng.choice(COUNTRIES, rows, p=sizes / sizes.sum()), rng.random(rows) < rate
    return rng.normal(size=rows) + labels * np.where(countries == weak, 1.1, 1.8), labels, countries


def by_country(scores, labels, countries):
    return se.Sliced(se.BinaryAccumulator()).update(scores, labels, by={"country": countries})


def compared(old, new, labels, countries, **more):
    rows = pa.table({"old": old, "new": new, "y": labels, "country": countries, **more})
    models = {"candidates": ["new", *more]} if more else {"candidate": "new"}
    return se.compare(rows, se.BinaryAccumulator(), baseline="old", **models, actual="y", by="country")


def marked(printed):
    return re.findall(r"^(\S+) .* clearly worse(?: in \S+)?$", str(printed), re.MULTILINE)


@pytest.fixture(scope="module")
def weak_country():
    scores, labels, countries = rows = fraud(seed=3, weak="c01")
    return by_country(*rows), metrics.roc_auc_score(labels[countries == "c01"], scores[countries == "c01"]), countries


def test_a_large_weak_slice_is_named_and_not_the_tiny_one_that_comes_last(weak_country):
    sliced, auc, countries = weak_country
    page = sliced.compute().to_html()
    first_row = re.search(r'<section id="slices">.*?<td[^>]*>(c\d\d)', page, re.DOTALL)[1]
    assert first_row != "c01"
    assert re.findall(r"country = (\w+)", opening(page)) == flagged(page) == ["c01"]
    assert f"country = c01 ({auc:.4f}, on {np.sum(countries == 'c01'):,} rows)" in opening(page)
    assert "clearly worse than elsewhere in 1 of the" in opening(page)


def test_it_keeps_its_place_in_a_short_table(weak_country, merge):
    assert marked(merge(weak_country[0], "--top", 1)) == ["c01"]


def test_a_metric_without_intervals_does_not_hide_it(weak_country, merge):
    printed = merge(weak_country[0], "--show", "ks")
    assert marked(printed) == ["c01"]
    assert re.search(r"^country +n +ks +auc .*^c01 [^\n]* clearly worse in auc$", printed, re.MULTILINE | re.DOTALL)


def test_a_very_bad_slice_does_not_hide_a_second():
    means = {"awful": 0, "poor": 8, "a": 10, "b": 10, "c": 10}
    sizes = [4000, *[1000] * 4]
    values = np.repeat(list(means.values()), sizes) + np.tile([-1, 1], 4000)
    assert marked(se.Sliced(se.MeanAccumulator()).update(values, by=np.repeat(list(means), sizes)).compute()) == [
        "awful",
        "poor",
    ]


def test_several_labels_are_weak_by_their_auc_and_not_for_being_common():
    rng = np.random.default_rng(0)
    keys = np.repeat(["blind", "common", "a", "b"], 2000)
    labels = rng.random((8000, 2)) < np.where(keys == "common", 0.5, 0.1)[:, None]
    scores = rng.random((8000, 2)) * 0.6 + 0.3 * labels * (keys != "blind")[:, None]
    assert marked(se.Sliced(se.MultilabelAccumulator(labels=["x", "y"])).update(scores, labels, by=keys).compute()) == [
        "blind"
    ]


def test_a_recall_of_none_out_of_one_is_not_clearly_worse(merge):
    labels = np.r_[np.arange(4000) % 2, np.arange(100) == 0]
    scores = np.r_[np.arange(4000) % 10 < 8, np.zeros(100)]
    sliced = se.Sliced(se.BinaryAccumulator()).update(scores, labels, by=np.arange(4100) // 200)
    assert marked(merge(sliced, "--show", "recall@0.5")) == []


def test_rankings_are_compared_by_slice_in_groups():
    rng = np.random.default_rng(0)
    query, grade = np.arange(4000) // 10, rng.random(4000) < 0.3
    device = np.where(query < 150, "app", "web")
    old, new = rng.normal(size=(2, 4000)) + 2 * grade * np.array([device != "", device == "web"])
    rows = {"query": query, "device": device, "old": old, "new": new, "grade": grade}
    columns = {"baseline": "old", "candidate": "new", "actual": "grade", "group": "query", "by": "device"}
    assert re.search(
        r"device = app \([^)]*, on 150 groups\)",
        opening(se.compare(rows, se.RankingAccumulator(), **columns).to_html()),
    )


def test_the_opening_says_so_when_none_is():
    page = by_country(*fraud(rows=20_000, rate=0.05)).compute().to_html()
    assert re.search("In none of the .* is the AUC clearly worse than elsewhere", opening(page))
    assert flagged(page) == []


@pytest.mark.long
def test_chance_is_seldom_marked():
    assert sum(bool(marked(by_country(*fraud(seed, rows=60_000, rate=0.01)).compute())) for seed in range(60)) <= 3


@pytest.mark.long
def test_chance_is_seldom_marked_in_a_comparison():
    def marks(seed):
        scores, labels, countries = fraud(seed, rows=30_000, rate=0.01)
        old, new = scores + np.random.default_rng(seed + 100).normal(size=(2, len(scores))) / 2
        return bool(marked(compared(old, new, labels, countries)))

    assert sum(map(marks, range(40))) <= 2


def test_a_skewed_value_is_seldom_marked_by_chance():
    def marks(seed):
        values = np.random.default_rng(seed).lognormal(0, 1.2, 5000)
        return bool(marked(se.Sliced(se.MeanAccumulator()).update(values, by=fraud(seed, rows=5000)[2]).compute()))

    assert sum(map(marks, range(40))) <= 2


def test_slices_that_are_all_below_a_pooled_auc_are_not_worse_for_that():
    """The second has the rows of the first, mirrored and moved up, and so the same AUC."""
    scores, labels, _ = fraud(rows=20_000, rate=0.1)
    outcome = by_country(np.r_[scores - labels, 9 - scores + labels], np.r_[labels, ~labels], np.repeat([0, 1], 20_000))
    outcome = outcome.compute()
    assert all(it.result.auc_ci[1] < outcome.overall.auc - 0.1 for it in outcome.slices)
    assert marked(outcome) == []


def test_a_store_is_weak_by_its_relative_error_and_not_for_being_large():
    rng = np.random.default_rng(0)
    stores = np.repeat(["huge", "erratic", "small", "usual"], 3000)
    actual = np.repeat([1000, 10, 1, 10], 3000) * rng.gamma(4, 1, 12_000)
    forecast = actual * (1 + rng.normal(size=12_000) * np.where(stores == "erratic", 0.3, 0.1))
    assert marked(se.Sliced(se.RegressionAccumulator()).update(forecast, actual, by=stores).compute()) == ["erratic"]


def test_min_rows_says_in_the_opening_and_the_verdict_how_much_it_hides(weak_country, reported):
    sliced, _, countries = weak_country
    sizes = np.sort(np.unique(countries, return_counts=True)[1])
    page = reported(sliced, "--min-rows", sizes[-3], "--require", "auc > 0.5")
    hidden = f"fewer than {sizes[-3]:,} rows: 44 of the 47 slices, with {sizes[:-3].sum() / 200_000:.2%} of the rows."
    assert opening(page).endswith(hidden)
    assert "Another 44 are not judged" in words(page)


def test_a_coverage_is_weak_by_its_distance_from_its_level(merge):
    hits = {"healthy": 800, "narrow": 500, "wide": 990, "nearly": 790}
    actual = np.concatenate([np.where(np.arange(1000) < count, 0.0, 5.0) for count in hits.values()])
    quantiles = {0.1: np.full(4000, -1.0), 0.9: np.ones(4000)}
    sliced = se.Sliced(se.ForecastAccumulator([0.1, 0.9])).update(quantiles, actual, by=np.repeat(list(hits), 1000))
    printed = merge(sliced, "--sort-by", "interval_coverage@0.8")
    assert re.findall(rf"^({'|'.join(hits)}) ", printed, re.MULTILINE) == ["narrow", "wide", "nearly", "healthy"]
    assert marked(printed) == ["narrow", "wide"]


@pytest.fixture(scope="module")
def models():
    """The new one is better in every country but one."""
    scores, labels, countries = fraud(rows=30_000, rate=0.05)
    noise = np.random.default_rng(1).normal(size=len(scores))
    return scores + 0.7 * noise, scores + 1.5 * noise * (countries == "c02"), labels, countries


def test_a_comparison_says_where_the_candidate_is_worse_and_draws_zero(models):
    (old, new, labels, countries), outcome = models, compared(*models)
    page, is_weak = outcome.to_html(), countries == "c02"
    before, after = (metrics.roc_auc_score(labels[is_weak], scores[is_weak]) for scores in (old, new))
    assert "the candidate is clearly better on AUC" in opening(page)
    assert "The candidate is clearly worse on the AUC in 1 of the " in opening(page)
    assert f"country = c02 ({after:.4f} against {before:.4f}, on {is_weak.sum():,} rows)" in opening(page)
    assert flagged(page) == marked(outcome) == ["c02"]
    [zero] = [line for line in drawn(outcome, "slices").lines if line.get_label() == "no difference"]
    assert list(zero.get_xdata()) == [0, 0]


def test_each_of_several_candidates_gets_its_own_sentence(models):
    text = opening(compared(*models, same=models[0] * 2).to_html())
    assert re.search(r"Candidate new\. .* AUC in 1 of .* c02 .* Candidate same\. ", text)
    assert "c02 (" not in text.partition("Candidate same.")[2]


def test_a_ranking_counts_groups_and_calls_them_so(reported):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(340, 20))
    relevant = scores * np.repeat([0, 2, 2], [200, 120, 20])[:, None] + rng.normal(size=(340, 20)) > 1.5
    devices = np.repeat(["app", "web", "watch"], [200, 120, 20])
    sliced = se.Sliced(se.RankingAccumulator()).update(scores, relevant, by={"device": devices})
    page = reported(sliced)
    assert re.search(r"device = app \([\d.]+, on 200 groups\).* fewer than 30 groups: 1 of the 3", opening(page))
    assert "Rows n Groups groups" in words(page)
    assert " app 4,000 200 " in words(page)
    assert "device (groups)" in page
    for rule in "ndcg@10 > 0", "overall.ndcg@10 > 0":
        assert "nothing has the 341 groups that" in sliced.compute().check(rule, min_rows=341)[0].reason


def test_long_keys_that_differ_in_the_middle_stay_apart(reported):
    keys = [f"{'north/' * 25}{name}{'/checkout' * 15}" for name in ("ada", "bob", "cy")]
    sliced = se.Sliced(se.MeanAccumulator()).update(
        np.tile([0, 1], 150) + np.repeat([0, 5, 5], 100), by=np.repeat(keys, 100)
    )
    for text in str(sliced.compute()), words(reported(sliced).partition('id="slices"')[2]):
        assert re.findall("ada|bob|cy", text) == ["ada", "bob", "cy"]
    assert "ada" in opening(reported(sliced))
