"""Once scores share buckets, the bounds hold the exact value, and on everyday scores they are tight."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import streameval as se
from tests import shapes

NAMES = ("auc", "average_precision", "ks")


def by_sorting(scores, labels):
    """AUC, average precision and KS of unweighted rows, from the rank of each positive in both classes."""
    positives, negatives = np.sort(scores[labels]), np.sort(scores[~labels])
    p, n = len(positives), len(negatives)
    under, up_to = negatives.searchsorted(positives, "left"), negatives.searchsorted(positives, "right")
    own_under, own_up_to = positives.searchsorted(positives, "left"), positives.searchsorted(positives, "right")
    gap = max((under * p - own_under * n).max(), (own_up_to * n - up_to * p).max())
    precision = (p - own_under) / (p - own_under + n - under)
    return int((under + up_to).sum()) / (2 * p * n), precision.mean(), int(gap) / (p * n)


def by_fractions(rows):
    """The same three, of (score, label, weight) rows, with no rounding."""
    steps = {}
    for score, label, weight in sorted(rows, reverse=True):
        steps.setdefault(score, [0, 0])[label] += Fraction(weight)
    negatives, positives = map(sum, zip(*steps.values(), strict=True))
    tp = fp = area = precision = gap = Fraction()
    for n, p in steps.values():
        area += n * (tp + Fraction(p) / 2)
        tp, fp = tp + p, fp + n
        precision += p * tp / (tp + fp)
        gap = max(gap, abs(tp / positives - fp / negatives))
    return area / (positives * negatives), precision / positives, gap


def assert_bounds_hold(result, expected):
    for name, value in zip(NAMES, expected, strict=True):
        low, high = getattr(result, f"{name}_bounds")
        assert 0 <= low <= getattr(result, name) <= high <= 1, name
        if result.exact:
            assert low == high == pytest.approx(float(value), abs=1e-12), name
        else:
            assert low <= value <= high, name


def test_the_references_agree_with_scikit_learn():
    scores, labels = shapes.rows("rounded", 2_000)
    fpr, tpr, _ = metrics.roc_curve(labels, scores)
    expected = metrics.auc(fpr, tpr), metrics.average_precision_score(labels, scores), np.abs(tpr - fpr).max()
    assert by_sorting(scores, labels) == pytest.approx(expected, abs=1e-12)
    rows = zip(scores.tolist(), labels.tolist(), [1] * 2_000, strict=True)
    assert list(map(float, by_fractions(rows))) == pytest.approx(expected, abs=1e-12)


@pytest.mark.long
@pytest.mark.parametrize("shape", shapes.EVERYDAY + shapes.HARD)
def test_two_million_rows(shape):
    scores, labels = shapes.rows(shape, 2_000_000)
    result, expected = se.BinaryAccumulator().update(scores, labels).compute(), by_sorting(scores, labels)
    assert_bounds_hold(result, expected)
    assert result.exact == (shape == "rounded")
    low, high = result.auc_bounds
    if shape in shapes.EVERYDAY:
        assert abs(result.auc - expected[0]) <= (1e-5 if shape == "spike" else 1e-6)
        assert high - low <= 1e-4
    else:
        assert high - low > 0.001
        assert any("max_buckets" in note for note in result.notes)
    positive = scores.astype(np.float64) >= 0.5
    assert (result.at(0.5).tp, result.at(0.5).fp) == ((positive & labels).sum(), (positive & ~labels).sum())


any_score = st.floats(allow_nan=False) | st.floats(0, 1) | st.integers(0, 30).map(lambda k: 0.3 + k * 1e-9)
WEIGHTS = {"none": st.just(1), "whole": st.integers(1, 10**6), "any": st.floats(1e-30, 1e30) | st.floats(0.01, 1)}


@pytest.mark.long
@pytest.mark.parametrize("has_focus", [False, True])
@pytest.mark.parametrize("weights", WEIGHTS)
@settings(max_examples=80)
@given(data=st.data())
def test_sixteen_buckets(weights, has_focus, data):
    rows = data.draw(st.lists(st.tuples(any_score, st.booleans(), WEIGHTS[weights]), min_size=25, max_size=60))
    rows += [(rows[0][0], True, 1), (rows[1][0], False, 1)]
    scores, labels, weight = zip(*rows, strict=True)
    focus = shapes.focus_on(scores, np.random.default_rng(data.draw(st.integers(0, 10**6)))) if has_focus else []
    acc = se.BinaryAccumulator(max_buckets=16, focus=focus).update(scores, labels, weight=weight)
    assert_bounds_hold(acc.compute(), by_fractions(rows))


@pytest.mark.parametrize("weight", [1, 0.1, 1e-30, 1e30])
@pytest.mark.parametrize("inside", ["0" * 20 + "1" * 20, "1" * 20 + "0" * 20, "01" * 20, "1" * 40, "0" + "1" * 39])
@pytest.mark.parametrize("tied", [False, True])
def test_the_best_and_worst_order_inside_a_bucket(inside, tied, weight):
    first = inside.count(inside[0])
    crowd = [(0.3 + 1e-12 * (at >= first if tied else at), int(label), weight) for at, label in enumerate(inside)]
    rows = crowd + [(2.0**-power, power % 2, 1) for power in range(3, 40)]
    scores, labels, weights = zip(*rows, strict=True)
    result = se.BinaryAccumulator(max_buckets=16).update(scores, labels, weight=weights).compute()
    assert not result.exact
    assert_bounds_hold(result, by_fractions(rows))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(12))
def test_any_focus_on_more_scores_than_its_buckets(seed, sign):
    scores, labels = shapes.rows((shapes.EVERYDAY + shapes.HARD)[seed], 3_000, seed)
    scores = scores.astype(np.float64)
    focus = shapes.focus_on(scores, np.random.default_rng(seed))
    acc = se.BinaryAccumulator(max_buckets=16, focus=focus, higher_is_positive=sign > 0).update(scores, labels)
    assert_bounds_hold(acc.compute(), by_sorting(sign * scores, labels))


def test_scores_saturated_at_the_ends_widen_no_bound():
    scores, labels = shapes.rows("ordinary", 200_000)
    scores[:50_000], scores[50_000:100_000] = 0, 1
    low, high = se.BinaryAccumulator(max_buckets=4_096).update(scores, labels).compute().auc_bounds
    assert 0 < high - low < 1e-3


def test_wide_bounds_name_the_crowd_and_are_printed_first():
    crowd = np.linspace(0.3001, 0.3002, 1_000)
    scores = np.append(crowd, 2.0 ** -np.arange(8, 48))
    result = se.BinaryAccumulator(max_buckets=16).update(scores, np.arange(1_040) % 2).compute()
    [note] = [note for note in result.notes if "max_buckets" in note]
    assert all(word in note for word in ("0.3001", "0.3002", "edges"))
    line = next(line for line in str(result).splitlines() if line.startswith("AUC"))
    assert float(line.split()[1]) == pytest.approx(result.auc_bounds[0], abs=1e-4)
