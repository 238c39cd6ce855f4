"""Rates at the threshold that meets a goal, against a search over every distinct score."""

import numpy as np
import pytest

import streameval as se
from streameval.results.readings import Measure

GOALS = [("recall", 0.8), ("precision", 0.7), ("precision", 0.98), ("fpr", 0.1), ("neg_rate", 0.6)]
RATES = "recall", "precision", "fpr", "neg_rate"


def searched(scores, labels, rate, goal):
    """The rates at the threshold for the goal, or None."""
    entries = []
    for threshold in [np.inf, *np.unique(scores)[::-1]]:
        flagged = scores >= threshold
        precision = labels[flagged].mean() if flagged.any() else np.nan
        values = flagged[labels].mean(), precision, flagged[~labels].mean(), (~flagged).mean()
        entries.append(dict(zip(RATES, values, strict=True)))
    met = [entry for entry in entries if (entry[rate] <= goal if rate == "fpr" else entry[rate] >= goal)]
    return max(met, key=lambda entry: rate != "recall" and entry["recall"], default=None)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("max_buckets", [None, 16, 64])
@pytest.mark.parametrize(("rate", "goal"), GOALS)
def test_each_slice_has_its_own_threshold_and_its_bounds_hold_the_exact_rate(rate, goal, max_buckets, sign):
    rng = np.random.default_rng(0)
    scores, shop = rng.random(1200).round(3), np.arange(1200) % 6
    labels = rng.random(1200) < scores
    blank = se.Sliced(se.BinaryAccumulator(max_buckets=max_buckets, higher_is_positive=sign > 0))
    result = blank.update(sign * scores, labels, by=shop).compute()
    expected = [searched(scores[shop == key], labels[shop == key], rate, goal) for key in range(6)]
    compared = 0
    for name in RATES:
        reading = result.survey.slices.readout.read(Measure(name, f"{rate}={goal}"))
        for value, low, high, exact in zip(reading.value, *reading.bounds, expected, strict=True):
            if max_buckets is None:
                assert value == pytest.approx(np.nan if exact is None else exact[name], nan_ok=True)
            if not np.isnan(value):
                assert low - 1e-12 <= exact[name] <= high + 1e-12
                compared += 1
    assert compared
