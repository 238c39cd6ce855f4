"""The change that a report marks is the one that was planted, and noise is not marked."""

import re

import numpy as np
import pytest
from matplotlib import dates

import streameval as se
from tests.report.test_plots import drawn

START = np.datetime64("2024-01-01")
DAYS = np.arange(60 * 100) // 100


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=len(DAYS))


def daily(values, days=DAYS, size="1d", **windows):
    return se.Windowed(se.MeanAccumulator(), size=size, **windows).update(values, time=START + days)


def marked(windowed, **options):
    """The days on either side of the change that the plot marks, each with its level. Empty if it marks none."""
    parts = drawn(windowed.compute(), "time", **options).collections
    labels = [part.get_label() for part in parts]
    if "largest change" not in labels:
        return []
    periods = []
    # The levels are drawn just before the step, and meet it halfway between two days.
    for (left, level), (right, _) in parts[labels.index("largest change") - 1].get_segments():
        first, last = np.array([left, right]) - dates.date2num(START)
        periods.append((range(int(np.ceil(first)), int(last) + 1), level))
    return periods


def test_a_step_too_small_for_two_windows_is_found_at_its_day():
    values = noise() - 0.35 * (DAYS >= 40)
    (before, high), (after, low) = marked(daily(values))
    assert before.stop == after.start == 40
    assert high > low
    assert (high, low) == pytest.approx([values[np.isin(DAYS, days)].mean() for days in (before, after)])


def test_a_dip_of_one_window_is_found():
    assert range(17, 18) in [days for days, _ in marked(daily(noise() - 2 * (DAYS == 17)))]


@pytest.mark.parametrize("windows", [{}, {"size": "7d", "step": "1d"}])
def test_noise_is_seldom_a_change(windows):
    assert sum(bool(marked(daily(noise(seed), **windows))) for seed in range(40)) <= 2
    assert marked(daily(noise() + (DAYS >= 30), **windows))


def test_windows_with_a_few_positives_each_seldom_show_a_change_in_auc():
    def changes(seed, separation=1.5):
        labels = np.random.default_rng(seed + 100).random(len(DAYS)) < 0.04
        windowed = se.Windowed(se.BinaryAccumulator(), size="1d")
        return bool(marked(windowed.update(noise(seed) + separation * labels, labels, time=START + DAYS), metric="auc"))

    assert sum(map(changes, range(40))) <= 2
    assert changes(0, separation=1.5 * (DAYS < 30))


def test_a_few_rows_support_no_change():
    assert not marked(daily([0, 0, 1, 1], np.array([0, 0, 1, 1])))


def test_without_intervals_nothing_can_be_said(merge, tmp_path):
    windowed = daily(noise() * (1 + DAYS) + 9 * DAYS)
    assert marked(windowed)
    assert not marked(windowed, metric="std")
    merge(windowed, "--sort-by", "std", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.search("standard deviation went from .* there are no intervals to tell that from chance", page)
