"""The bounds of a bucket with a known tie hold for every order of its other rows: before the tie, after it or on it."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest

from streameval.metrics.auc import ranks_of
from streameval.metrics.binary.gains import gains
from streameval.metrics.binary.goals import Goal
from streameval.metrics.binary.ranked_buckets import RankedBuckets
from streameval.metrics.binary.scale import Scale
from streameval.metrics.confusion import Confusion, rate_of
from streameval.state.histogram import Histograms
from tests.metrics.test_bounds import NAMES, by_fractions

# The bucket runs from -3 to 3, with its tie at 0. Each of these is a pair of weights: negative, and then positive.
TIES = [(5, 2), (1, 6), (4, 0), (0, 3), (0.5, 0.25)]
NEIGHBOURS = [((0, 0), (0, 0)), ((3, 1), (1, 2)), ((0, 4), (5, 0)), ((9, 0), (0, 1))]
GOALS = [Goal(rate, value) for rate in ("recall", "precision", "fpr", "neg_rate") for value in (0.1, 0.3, 0.55, 0.8)]
SCALE = Scale(1, inclusive=True, logits=False)


def rows_at(score, weights):
    return [(score, label, weight) for label, weight in enumerate(weights) if weight]


def histogram(rows, tie=None):
    """With a `tie`, the scores from -3 to 3 share a bucket."""
    buckets = {}
    for score, label, weight in sorted(rows):
        buckets.setdefault((-3, 3) if tie and abs(score) <= 3 else (score, score), [0, 0])[label] += weight
    table = np.array([[*ends, *weights] for ends, weights in buckets.items()], float)
    return Histograms(
        table, np.array([0, len(table)]), tie and Histograms(np.array([[0.0, 0, *tie]]), np.array([0, 1]))
    )


def every_order(count):
    """Scores for that many rows, around the tie's 0. Scores with a gap between them would repeat an order."""
    for scores in product(range(-count, count + 1), repeat=count):
        taken = {0, *scores}
        if max(taken) - min(taken) < len(taken):
            yield scores


def cases(tie, neighbours, most_rows):
    """For each mix of other rows: the coarse histogram, and the rows in every order. Equal scores are an order too."""
    known = rows_at(0, tie) + rows_at(-9, neighbours[0]) + rows_at(9, neighbours[1])
    for count in range(1, most_rows + 1):
        for rest in combinations_with_replacement([(0, 1), (1, 1), (1, 2.5)], count):
            places = every_order(count)
            orders = [known + [(score, *row) for score, row in zip(scores, rest, strict=True)] for scores in places]
            if {label for _, label, _ in orders[0]} == {0, 1}:
                yield histogram(orders[0], tie), orders


def test_no_order_is_left_out():
    """The rows and the tie have as many orders as Fubini's numbers say."""
    assert [len(set(every_order(count))) for count in (1, 2, 3)] == [3, 13, 75]


@pytest.mark.parametrize("most_rows", [2, pytest.param(3, marks=pytest.mark.long)])
@pytest.mark.parametrize("neighbours", NEIGHBOURS, ids=str)
@pytest.mark.parametrize("tie", TIES, ids=str)
def test_auc_average_precision_and_ks(tie, neighbours, most_rows):
    for coarse, orders in cases(tie, neighbours, most_rows):
        ranks = ranks_of(coarse, lambda: np.zeros(1))
        exact = dict(zip(NAMES, zip(*map(by_fractions, orders), strict=True), strict=True))
        for name, values in exact.items():
            value, low, high = (end.item() for end in getattr(ranks, name)[:3])
            assert low <= min(*values, value) <= max(*values, value) <= high, name
        # These ends are reached.
        assert ranks.ks.high.item() == pytest.approx(float(max(exact["ks"])))
        assert [*np.ravel(ranks.auc.bounds)] == pytest.approx([float(min(exact["auc"])), float(max(exact["auc"]))])


def read_outs(buckets):
    """The bounds of each other number that depends on the order."""
    ranked = RankedBuckets(buckets, SCALE, 0)
    found = {("partial_auc", most): ranked.partial_auc(most).bounds for most in (0.15, 0.5, 0.9)}
    found |= {("gains", each.share): each.cumulative_recall_bounds for each in gains(ranked, 5, True)}
    found["f1"] = ranked.optimum(lambda counts: rate_of(Confusion.f1, counts), 1)[1].bounds
    for goal in GOALS:
        counts = np.array([corner[:2] for corner in SCALE.cut_for_goal(buckets, goal).corners()])[..., 0]
        found |= {(goal, name): (min(ends), max(ends)) for name, ends in zip(("tp", "fp"), counts.T, strict=True)}
    return found


@pytest.mark.long
@pytest.mark.parametrize("neighbours", NEIGHBOURS, ids=str)
@pytest.mark.parametrize("tie", TIES, ids=str)
def test_partial_auc_gains_and_thresholds(tie, neighbours):
    for coarse, orders in cases(tie, neighbours, 2):
        bounds = read_outs(coarse)
        for rows in orders:
            for name, (value, _) in read_outs(histogram(rows)).items():
                # A goal that no edge meets has no counts.
                low, high = bounds[name]
                assert np.isnan(low) or low - 1e-12 <= value <= high + 1e-12, (name, rows)
