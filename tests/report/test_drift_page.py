"""A drift's report holds each figure against the reference's, and names the slices that matter."""

import re

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

import streameval as se
from tests.report.results import flagged, opening, words
from tests.report.test_plots import drawn


def rows(seed, last_region, north):
    """The north is small. `north` has the mean and spread of its logits."""
    rng = np.random.default_rng(seed)
    regions = rng.choice(["east", "west", "north", last_region], 30_000, p=[0.45, 0.45, 0.05, 0.05])
    mean, spread = np.where(regions == "north", np.array(north)[:, None], [[-0.8], [1]])
    scores = expit(rng.normal(mean, spread))
    return scores, rng.random(30_000) < scores, regions


THEN, NOW = rows(0, "isles", (-1, 2.1)), rows(1, "overseas", (-2.2, 1.2))


@pytest.fixture(scope="module")
def outcome():
    reference = se.Sliced(se.BinaryAccumulator()).update(*THEN[:2], by={"region": THEN[2]})
    return se.drift(reference, se.Sliced(se.ScoreAccumulator()).update(NOW[0], by={"region": NOW[2]}))


@pytest.fixture(scope="module")
def page(outcome):
    return outcome.to_html()


def test_the_opening_says_how_a_slice_has_moved(page):
    was, now = THEN[2] == "north", NOW[2] == "north"
    auc = metrics.roc_auc_score(THEN[1][was], THEN[0][was])
    means = f"the mean score fell from {THEN[0][was].mean():.6g} to {NOW[0][now].mean():.6g}"
    assert "taken together have shifted little" in opening(page)
    assert re.search(
        rf"For region = north, .*: {means}, and the AUC is estimated to fall from {auc:.4f} to 0\.7", opening(page)
    )
    assert flagged(page) == ["north"]


def test_each_slice_and_the_whole_stand_beside_their_reference(outcome, page):
    for name, is_in in ("", np.full(30_000, True)), ("east", THEN[2] == "east"), ("north", THEN[2] == "north"):
        scores, labels = THEN[0][is_in], THEN[1][is_in]
        beside = rf"{name} .*from {scores.mean():.6g}.* from {metrics.roc_auc_score(labels, scores):.4f}"
        assert re.search(beside, words(page))
        assert re.search(beside, str(outcome), re.DOTALL)
    assert f" from {metrics.recall_score(THEN[1], THEN[0] >= 0.5):.2%} " in words(page)


def test_the_bins_of_the_worst_slice_are_drawn(outcome, page):
    cuts = np.quantile(THEN[0][THEN[2] == "north"], np.arange(1, 10) / 10)
    now = NOW[0][NOW[2] == "north"]
    _, current = drawn(outcome, "worst_bins").containers
    shares = np.bincount(cuts.searchsorted(now), minlength=10) / len(now)
    assert [bar.get_width() for bar in current] == pytest.approx(shares, abs=0.01)
    assert 'aria-label="Scores of the worst slice"' in page


def test_slices_that_have_vanished_or_are_new_are_named(outcome, page):
    assert opening(page).endswith(
        "Vanished since the reference: region = isles. New since the reference: region = overseas."
    )
    assert re.search(rf"region = isles +Vanished since the reference +{np.sum(THEN[2] == 'isles'):,}", str(outcome))


def test_small_slices_of_the_same_scores_have_not_shifted_and_a_whole_reference_lacks_none():
    sliced = se.Sliced(se.ScoreAccumulator()).update(THEN[0][:4000], by=np.arange(4000) % 100)
    outcome = se.drift(se.ScoreAccumulator().update(THEN[0]), sliced)
    assert outcome.to_table(["psi"])["psi"].to_numpy().max() > 0.25
    assert opening(outcome.to_html()).endswith("In none of the 100 slices have the scores clearly shifted.")


def test_no_slice_is_called_shifted_or_steady_without_a_test():
    weights = np.where(np.arange(30_000) % 19 == 0, 50, 1)
    past, current = (
        se.Sliced(se.ScoreAccumulator()).update(THEN[0][half], weight=weights[half], by=np.arange(15_000) % 20)
        for half in (slice(15_000), slice(15_000, None))
    )
    page = se.drift(past, current).to_html()
    assert (flagged(page), "cannot be told from chance" in opening(page)) == ([], True)
    renamed = se.Sliced(se.ScoreAccumulator()).update(NOW[0], by=NOW[2])
    assert "No slice can be held against the reference." in opening(se.drift(past, renamed).to_html())


@pytest.mark.parametrize("higher_is_positive", [True, False])
def test_the_mean_scores_are_on_the_users_scale_and_within_their_bounds(higher_is_positive):
    settings = {"max_buckets": 256, "higher_is_positive": higher_is_positive}
    past, current = (se.BinaryAccumulator(**settings).update(100 * it[0], it[1]) for it in (THEN, NOW))
    outcome = se.drift(past, current)
    for scores, (low, high) in (THEN[0], outcome.reference_mean_score_bounds), (NOW[0], outcome.mean_score_bounds):
        assert low <= 100 * scores.mean() <= high < low + 3
