"""The change that a report marks is the one that was planted, and noise is not marked."""

from datetime import UTC, datetime

import numpy as np
import pytest

import streameval as se
from streameval.report.change import can_judge_change, largest_change
from streameval.results.readings import Measure

MEAN = Measure("mean")
DAYS = np.arange(60 * 100) // 100


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=len(DAYS))


def survey_of(values, days=DAYS, size="1d", **windows):
    times = np.datetime64("2024-01-01") + days
    return se.Windowed(se.MeanAccumulator(), size=size, **windows).update(values, time=times).compute().survey


def test_a_step_too_small_for_two_windows_is_found_at_its_day():
    values = noise() - 0.35 * (DAYS >= 40)
    change = largest_change(survey_of(values), MEAN)
    assert change.after.start == datetime(2024, 2, 10, tzinfo=UTC)
    assert not change.is_rise
    for period in change:
        assert period.value == pytest.approx(values[(period.first <= DAYS) & (period.last >= DAYS)].mean())


def test_a_dip_of_one_window_is_found():
    change = largest_change(survey_of(noise() - 2 * (DAYS == 17)), MEAN)
    assert (17, 17) in [(period.first, period.last) for period in change]


@pytest.mark.parametrize("windows", [{}, {"size": "7d", "step": "1d"}])
def test_noise_is_seldom_a_change(windows):
    assert sum(largest_change(survey_of(noise(seed), **windows), MEAN) is not None for seed in range(40)) <= 2


def test_windows_with_a_few_positives_each_seldom_show_a_change_in_auc():
    def changes(seed):
        labels = np.random.default_rng(seed + 100).random(len(DAYS)) < 0.04
        daily = se.Windowed(se.BinaryAccumulator(), size="1d")
        daily.update(noise(seed) + 1.5 * labels, labels, time=np.datetime64("2024-01-01") + DAYS)
        return largest_change(daily.compute().survey, Measure("auc")) is not None

    assert sum(map(changes, range(40))) <= 2


def test_a_few_rows_support_no_change():
    assert largest_change(survey_of([0, 0, 1, 1], np.array([0, 0, 1, 1])), MEAN) is None


def test_without_intervals_nothing_can_be_said():
    survey = survey_of(noise() + DAYS)
    assert can_judge_change(survey, MEAN)
    assert not can_judge_change(survey, Measure("std"))
    assert largest_change(survey, Measure("std")) is None
