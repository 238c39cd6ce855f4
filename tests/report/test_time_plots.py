"""Slices over time, the marked change, and names that stay apart, against NumPy and scikit-learn."""

import numpy as np
import pytest
from matplotlib import dates
from sklearn import metrics

import streameval as se
from tests.report.test_plots import drawn

N = 18_000
_rng = np.random.default_rng(2)
DAYS = _rng.integers(0, 90, N)
TIMES = np.datetime64("2024-01-08") + DAYS
KEYS = _rng.choice(["_north", "south", "$west$", "tiny"], N, p=[0.4, 0.3, 0.299, 0.001])
LABELS = _rng.random(N) < 0.3
SCORES = _rng.normal(size=N) + LABELS * np.select([(KEYS == "south") & (DAYS >= 49), KEYS == "$west$"], [0, 1.5], 2)
WEAKEST_FIRST = ["south", "$west$", "_north"]


def daily(**windows):
    windowed = se.Windowed(se.Sliced(se.BinaryAccumulator()), **{"size": "1d", **windows})
    return windowed.update(SCORES, LABELS, time=TIMES, by=KEYS).compute()


def auc(rows):
    return metrics.roc_auc_score(LABELS[rows], SCORES[rows])


def test_a_heat_map_has_each_weeks_own_auc_with_the_weakest_slice_first():
    ax = drawn(daily(), "heat_map")
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    for row, key in enumerate(WEAKEST_FIRST):
        expected = [f"{auc((key == KEYS) & (week == DAYS // 7)):.2f}" for week in range(13)]
        assert [cells[week, row] for week in range(13)] == expected
    assert [text for text in cells.values() if text in KEYS] == WEAKEST_FIRST
    darkest = min(ax.patches, key=lambda cell: sum(cell.get_facecolor()))
    assert darkest.get_center()[0] >= 7
    assert darkest.get_center()[1] == pytest.approx(0)


def test_the_weakest_slices_get_lines_under_their_own_names():
    ax = drawn(daily(size="1w"), "weakest")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [*WEAKEST_FIRST, "all slices"]
    for line, rows in zip(ax.lines, [*(key == KEYS for key in WEAKEST_FIRST), True], strict=True):
        np.testing.assert_allclose(line.get_ydata(), [auc(rows & (week == DAYS // 7)) for week in range(13)])


@pytest.mark.parametrize(
    "windows",
    [{"size": "1h"}, {"size": "7d", "step": "1d"}, {"size": "1mo"}, {"size": "2d", "timezone": "America/New_York"}],
)
def test_the_periods_of_a_heat_map_fit_and_hold_each_row_once(windows):
    windowed = se.Windowed(se.Sliced(se.MeanAccumulator()), **windows)
    ax = drawn(windowed.update(np.ones(90), time=np.unique(TIMES), by=["a"] * 90).compute(), "heat_map", metric="sum")
    sums = [float(text.get_text()) for text in ax.texts if text.get_text()[0].isdigit()]
    assert 2 <= len(sums) <= 14
    assert sum(sums) == 90


def test_the_change_is_marked_where_it_was_planted_on_an_axis_of_dates():
    ax = drawn(daily(size="1w"), "time")
    [mark] = [part for part in ax.collections if part.get_label() == "largest change"]
    (x, before), (_, after) = mark.get_segments()[0]
    assert dates.date2num(np.datetime64("2024-02-19")) < x < dates.date2num(np.datetime64("2024-02-26"))
    assert (before, after) == pytest.approx((auc(DAYS < 49), auc(DAYS >= 49)), abs=0.015)
    assert "1 Feb\n2024" in [label.get_text() for label in ax.get_xticklabels()]


def test_no_change_is_marked_in_noise():
    steady = (
        se.Windowed(se.MeanAccumulator(), size="1d")
        .update(np.random.default_rng(0).normal(size=N), time=TIMES)
        .compute()
    )
    assert "largest change" not in drawn(steady, "time").get_legend_handles_labels()[1]


def test_large_ticks_are_written_out():
    outcome = se.Sliced(se.MeanAccumulator()).update([5e5, 2e6], by=["a", "b"]).compute()
    assert {"500,000", "1.5M"} <= {label.get_text() for label in drawn(outcome, "slices").get_xticklabels()}


def test_bands_are_drawn_in_the_order_of_their_table():
    outcome = se.Sliced(se.BinaryAccumulator()).update(SCORES, LABELS, by=se.bands(DAYS, [30, 60])).compute()
    names = [label.get_text().rpartition(" (")[0] for label in drawn(outcome, "slices").get_yticklabels()]
    assert names == ["[-∞, 30)", "[30, 60)", "[60, ∞)"]


def names_in_a_legend(keys):
    windowed = se.Windowed(se.Sliced(se.MeanAccumulator()), size="1d")
    values = np.repeat(np.arange(len(keys)), 30)
    windowed.update(values, time=np.full(len(values), TIMES[0]), by=[keys[value] for value in values])
    return [text.get_text() for text in drawn(windowed.compute(), "weakest").get_legend().get_texts()[: len(keys)]]


def test_short_names_keep_the_word_in_which_they_differ():
    words = "refunds", "returns", "tax"
    names = names_in_a_legend([f"Billing and payments / {word} / escalated to the second line" for word in words])
    assert all(word in name and len(name) <= 23 for word, name in zip(words, names, strict=True))


@pytest.mark.parametrize(
    "texts",
    [
        ["a" * 40, "a" * 41, "a" * 42],
        ["\n", "\\n"],
        ["x", "x ", "x #1"],
        [f"{'北' * 20}{n}{'京' * 20}" for n in (1, 2)],
    ],
)
def test_short_names_always_differ(texts):
    assert len({name.strip() for name in names_in_a_legend(texts)}) == len(texts)


def test_the_most_confused_pairs_are_drawn_beyond_the_size_of_a_matrix():
    actual = np.r_[np.arange(6000), [7] * 3, [4000] * 9]
    predicted = np.r_[np.arange(6000), [5999] * 3, [12] * 9]
    ax = drawn(se.MulticlassAccumulator(auc=False).update(predicted, actual).compute(), "pairs")
    assert [text.get_text() for text in ax.texts[:4]] == ["9 (90.0%)", "3 (75.0%)", "4000 → 12", "7 → 5999"]
