"""Rates at the threshold that meets a goal, against a search over every distinct score."""

import numpy as np
import pytest

import streameval as se
from tests.by_name import number, verdict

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


@pytest.mark.mostly_long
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
    for part, exact in zip(result.slices, expected, strict=True):
        for name in RATES:
            metric = f"{name}@{rate}={goal}"
            value = number(part.result, metric)
            if max_buckets is None:
                assert value == pytest.approx(np.nan if exact is None else exact[name], nan_ok=True)
            if not np.isnan(value):
                # A rule is false only if no value within the bounds obeys it, and unknown if they are undefined.
                in_slice = f"{name}[key={part.key['key']}]@{rate}={goal}"
                assert verdict(result, f"{in_slice} >= 0") == "true"
                assert verdict(result, f"{in_slice} >= {exact[name] - 1e-12}") != "false"
                assert verdict(result, f"{in_slice} <= {min(exact[name] + 1e-12, 1)}") != "false"
                compared += 1
    assert compared >= len(RATES)
