"""A monitor keeps its budget, its summary of all rows and its repeated scores across restarts."""

import numpy as np
import pytest

import streameval as se
from tests.monitor.rig import append, batch, hourly


def busy_hours(count, first=0, fallback=0.0):
    """With 3,000 events in each."""
    rng, numbers = np.random.default_rng(first), range(3000 * first, 3000 * (first + count))
    scores = np.where(rng.random(len(numbers)) < fallback, 0.11, rng.random(len(numbers))).tolist()
    return [
        {"at": n * 6 // 5, "score": it, "label": int(rng.random() < it)} for n, it in zip(numbers, scores, strict=True)
    ]


def on_a_budget(budget, **settings):
    return hourly(se.BinaryAccumulator(bucket_budget=budget), **settings)


@pytest.mark.mostly_long
@pytest.mark.parametrize("keep", [None, "2h"])
def test_restarts_give_the_bytes_of_one_batch(rig, keep):
    records, blank = [], on_a_budget(7000, keep=keep)
    for first in 0, 2, 4:
        records += (new := busy_hours(2, first))
        append(rig.log, *new)
        rig.run(blank)
        assert rig.accumulator.to_bytes() == se.load(rig.state).to_bytes() == batch(records, blank).to_bytes()
    assert rig.accumulator != batch(records, on_a_budget(None, keep=keep))


def test_the_budget_and_keep_may_change_between_runs(rig):
    append(rig.log, *busy_hours(2))
    assert [window.result.exact for window in rig.run(on_a_budget(1)).windows] == [False, False]
    append(rig.log, *busy_hours(1, 2))
    result = rig.run(on_a_budget(None))
    assert [window.result.exact for window in result.windows] == [False, False, True]
    low, high = result.overall.auc_bounds
    assert low <= batch(busy_hours(2) + busy_hours(1, 2), on_a_budget(None)).compute().overall.auc <= high
    append(rig.log, *busy_hours(1, 3))
    assert (
        rig.run(on_a_budget(None, keep="1h"), drop_history=True).overall.n
        == se.load(rig.state).compute().overall.n
        == 6000
    )
    append(rig.log, *busy_hours(1, 4))
    assert rig.run(on_a_budget(1)).overall.n == se.load(rig.state).compute().overall.n == 9000


def test_a_fallback_score_leaves_each_window_narrow(rig):
    for first in 0, 1:
        append(rig.log, *busy_hours(1, first, fallback=0.3))
        rig.run(on_a_budget(1))
    assert all(0 < np.ptp(window.result.auc_bounds) < 0.003 for window in se.load(rig.state).compute().windows)
