"""What a page's opening and its verdicts say of ties, windows, failures and mixed-up classes."""

import re

import numpy as np
import pytest

import streameval as se
from tests.report.results import opening, words
from tests.report.test_plots import drawn

THURSDAY = np.datetime64("2026-01-01")


@pytest.mark.parametrize("settings", [{}, {"higher_is_positive": False}])
def test_a_tie_is_shown_with_its_cost_and_its_jump(settings):
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.3
    ranks = np.where(np.arange(2000) < 600, 0.25, rng.normal(size=2000) + 1.5 * labels)
    sign = -1 if settings else 1
    outcome = se.BinaryAccumulator(**settings).update(sign * ranks, labels).compute()
    page, pairs = outcome.to_html(), np.subtract.outer(ranks[labels], ranks[~labels])
    above, tied = np.mean(pairs > 0), np.mean(pairs == 0)
    assert f"above a negative one {above:.2%} of the time and ties them {tied:.2%} of the time" in opening(page)
    assert f"Ties cost up to {tied / 2:.4f} of AUC: 30.0% of the rows share the score {sign * 0.25}," in opening(page)
    recall, fpr = ((np.mean(side > 0.25), np.mean(side >= 0.25)) for side in (ranks[labels], ranks[~labels]))
    jump = "jump there: recall from {:.2%} to {:.2%}, and false alarms from {:.2%} to {:.2%}.".format(*recall, *fpr)
    assert jump in words(page)
    [stretch] = [line for line in drawn(outcome, "roc").lines if line.get_label() == "30% of rows tie"]
    np.testing.assert_allclose(stretch.get_data(), [fpr, recall])


def test_distinct_scores_get_no_word_on_ties():
    page = se.BinaryAccumulator().update(np.arange(12) / 12, np.arange(12) % 2).compute().to_html()
    assert not re.search(r"\bties|jump|share the score", words(page), re.IGNORECASE)


def weekly(days, values, size="1w", **settings):
    return se.Windowed(se.MeanAccumulator(), size=size, **settings).update(values, time=THURSDAY + days)


@pytest.fixture(scope="module")
def step_on_31_march():
    """From Thursday 1 January to Tuesday 30 June."""
    days = np.repeat(np.arange(181), 100)
    return weekly(days, np.arange(len(days)) % 2 + 3 * (THURSDAY + days >= np.datetime64("2026-03-31")))


@pytest.mark.parametrize("flags", [[], ["--show", "std,mean"], ["--sort-by", "std"], ["--sort-by", "n"]])
def test_a_change_is_given_its_window_whatever_comes_first(step_on_31_march, reported, flags):
    page = reported(step_on_31_march, *flags)
    assert re.search(
        "The mean rose [^:]*: the change most likely came in the window of 30 Mar to 5 Apr 2026", opening(page)
    )
    assert "largest change" in page


def test_a_change_in_sliding_windows_lies_between_two_that_share_no_row():
    days = np.repeat(np.arange(56), 100)
    windowed = weekly(days, np.arange(len(days)) % 2 + 3 * (days >= 27), step="1d")
    assert "came between the window of 21 Jan to 27 Jan 2026 and the window of 28 Jan to 3 Feb 2026" in opening(
        windowed.compute().to_html()
    )


def test_a_metric_without_intervals_gets_the_window_of_its_largest_step():
    days = np.repeat(np.arange(6), 10)
    scores = se.Windowed(se.ScoreAccumulator(), size="1d").update(
        0.25 + 0.5 * (days == 3) + 0.125 * (days > 3), time=THURSDAY + days
    )
    assert "step, from 0.25 to 0.75, came in the window of 4 Jan 2026" in opening(scores.compute().to_html())


def test_a_coverage_that_collapses_is_found_though_the_median_stays_right():
    days = np.repeat(np.arange(8), 200)
    reach = np.where(days < 5, 0.8, 0.3)
    forecast = se.Windowed(se.ForecastAccumulator([0.1, 0.5, 0.9]), size="1d")
    forecast.update(np.outer(reach, [-1, 0, 1]), np.tile(np.linspace(-1, 1, 200), 8), time=THURSDAY + days)
    assert "coverage at 0.8 fell from 80.00% to 30.00%: the change most likely came in the window of 6 Jan" in opening(
        forecast.compute().to_html()
    )


def partial(windowed):
    return re.findall(r"^(\S+) .* partial$", str(windowed.compute()), re.MULTILINE)


def test_partial_windows_are_marked_and_left_out_of_a_trend(reported):
    days = np.repeat(np.arange(34), 100)
    windowed = weekly(days, days * 0.0 + 1)
    assert partial(windowed) == ["2025-12-29", "2026-02-02"]
    assert "of the 4 whole windows to the last, the sum went from 700 to 700" in opening(
        reported(windowed, "--sort-by", "sum")
    )
    [hollow] = [
        line for line in drawn(windowed.compute(), "time", metric="n").lines if line.get_label() == "probably partial"
    ]
    assert list(hollow.get_ydata()) == [400, 200]


def test_sliding_windows_are_partial_until_they_lie_within_the_rows():
    windowed = weekly(np.arange(5), np.ones(5), size="3d", step="1d")
    assert partial(windowed) == ["2025-12-30", "2025-12-31", "2026-01-04", "2026-01-05"]


def test_a_quiet_sunday_is_no_partial_day():
    days = np.repeat(np.arange(18), np.where(np.arange(18) % 7 == 3, 400, 1000))
    assert partial(weekly(days, np.ones(len(days)), size="1d")) == []


@pytest.mark.parametrize(
    ("accumulator", "prediction", "sentence"),
    [
        (se.RegressionAccumulator(), np.arange(400) + 2.0, "Their bias, prediction minus actual, is 2,"),
        (se.ForecastAccumulator([0.1, 0.9]), [[0, 99]] * 400, "should hold 80% of the actuals holds 25.00%."),
    ],
)
def test_slices_and_windows_drop_no_sentence(accumulator, prediction, sentence):
    rows = np.arange(400)
    windowed = se.Windowed(se.Sliced(accumulator), size="1d")
    text = opening(windowed.update(prediction, rows, time=THURSDAY + rows // 200, by=rows % 2).compute().to_html())
    assert sentence in text
    assert "slices" in text
    assert "window" in text


@pytest.fixture
def thirty_shops():
    """Shops a0 to a4 have no AUC. Shop b24 has the lowest, 0.25, and b00 has 0.49."""
    scores, labels, shops = [0.5] * 5, [0] * 5, [f"a{at}" for at in range(5)]
    for at in range(25):
        scores += [*range(100), 48.5 - at]
        labels += [0] * 100 + [1]
        shops += [f"b{at:02}"] * 101
    return se.Sliced(se.BinaryAccumulator()).update(scores, labels, by={"shop": shops})


def test_a_failed_rule_lists_the_worst_first(thirty_shops, cli, tmp_path):
    thirty_shops.save(tmp_path / "shops.state")
    outcome = cli("merge", tmp_path / "shops.state", "--require", "auc >= 0.7", "--html", tmp_path / "page.html")
    assert re.findall(r"is false for shop='(\w+)'", outcome.err) == [f"b{at:02}" for at in range(24, 4, -1)]
    assert outcome.err.endswith("auc >= 0.7 is also false for 5 more and unknown for 5 more\n")
    why = r"Failed It is false for shop='b24'.*'b23'.*'b22'.* also false for 22 more and unknown for 5 more"
    assert re.search(why, words((tmp_path / "page.html").read_text(encoding="utf-8")))


def test_a_gap_is_called_a_gap(thirty_shops, reported):
    text = words(reported(thirty_shops, "--require", "gap.auc < 0.5"))
    assert "It is true: the gap for AUC is 0.24." in text
    assert not re.search("gap[^.]{0,12}average", text)


def test_rare_classes_that_are_taken_for_each_other_are_drawn_and_named():
    common = np.repeat(np.arange(18), 1000)
    actual = np.r_[common, [18, 19] * 20]
    predicted = np.r_[(common + (np.arange(18_000) % 20 == 0)) % 18, [18, 19, 19, 18] * 10]
    outcome = se.MulticlassAccumulator().update(predicted, actual).compute()
    assert [label.get_text() for label in drawn(outcome, "confusion").get_yticklabels()][-2:] == ["18", "19"]
    assert "It takes 18 for 19 more readily still: for 50.00% of that class." in opening(outcome.to_html())
