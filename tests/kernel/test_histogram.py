"""The kernel's score histogram against its twin."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streameval as se
from streameval.accumulators.accumulator import snapshot_of
from tests import shapes
from tests.kernel import twin
from tests.kernel.stored import summary_in

LANDMARKS = [-math.inf, -1.0, -5e-324, -0.0, 0.0, 5e-324, 2.0**-1022, 0.25, 0.5, 0.75, 1.0, 2.0, math.inf]


def stepped(score, steps):
    for _ in range(abs(steps)):
        score = math.nextafter(score, math.copysign(math.inf, steps))
    return score


near_landmarks = st.builds(stepped, st.sampled_from(LANDMARKS), st.integers(-12, 12))
any_score = st.floats(allow_nan=False) | st.floats(0, 1) | near_landmarks


def histogram_of(acc):
    """As it is stored, which must also be what the formulas see."""
    [(level, buckets)] = summary_in(acc).histograms
    assert list(map(tuple, snapshot_of(acc).group_by().summaries().histograms.table.tolist())) == buckets
    return level, buckets


def assert_like_twin(scores, max_buckets, cuts=()):
    scores, rng = np.asarray(scores), np.random.default_rng(0)
    labels, weights = rng.integers(0, 2, len(scores)), rng.integers(1, 5, len(scores))
    acc = se.BinaryAccumulator(thresholds=cuts, max_buckets=max_buckets).update(scores, labels, weight=weights)
    expected = twin.histogram(scores.tolist(), labels.tolist(), weights.tolist(), max_buckets, list(map(float, cuts)))
    assert histogram_of(acc) == expected
    assert histogram_of(se.from_bytes(acc.to_bytes())) == expected
    return expected


@settings(max_examples=120)
@given(st.lists(any_score, min_size=17, max_size=80), st.sampled_from([16, 17, 32, None]), st.data())
def test_any_scores_and_cuts(scores, max_buckets, data):
    assert_like_twin(scores, max_buckets, data.draw(st.lists(st.sampled_from(scores) | any_score, max_size=4)))


def assert_layers_like_twin(scores, max_buckets, focus, weights=None):
    labels = np.random.default_rng(0).integers(0, 2, len(scores))
    acc = se.BinaryAccumulator(max_buckets=max_buckets, focus=focus).update(scores, labels, weight=weights)
    expected = twin.layers(scores, labels.tolist(), weights or [1] * len(scores), max_buckets, [0.5], focus)
    for state in acc, se.from_bytes(acc.to_bytes()):
        assert summary_in(state, len(expected)).histograms == expected
        joined = snapshot_of(state).group_by().summaries().histograms.table
        assert list(map(tuple, joined.tolist())) == sorted(bucket for _, buckets in expected for bucket in buckets)
        assert (joined[1:, 0] > joined[:-1, 1]).all()


@pytest.mark.long
@settings(max_examples=120)
@given(st.lists(any_score, min_size=40, max_size=120), st.integers(0, 10**6), st.booleans())
def test_any_scores_and_focus(scores, seed, is_weighted):
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 5, len(scores)).tolist() if is_weighted else None
    assert_layers_like_twin(scores, 16, shapes.focus_on(scores, rng), weights)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    "focus", [[(0.137, 0.137)], [(0.136, 0.138)], [(0.1, 0.6), (0.137, 0.137), (0.2, 0.5), (0.3, 0.4), (0.7, 0.8)]]
)
@pytest.mark.long
def test_a_focus_on_many_rows(focus):
    assert_layers_like_twin(shapes.rows("spike", 4_001)[0].tolist(), 64, focus)


@pytest.mark.mostly_long
@pytest.mark.parametrize("shape", shapes.EVERYDAY + shapes.HARD)
def test_each_shape(shape):
    scores, _ = shapes.rows(shape, 3_001)
    level, _ = assert_like_twin(scores, 200, scores[:3])
    assert level > 0


@pytest.mark.long
@pytest.mark.parametrize(("max_buckets", "digits"), [(300, 17), (300, 2), (None, 3)])
def test_single_rows_among_chunks_small_merges_and_copies(max_buckets, digits):
    rng = np.random.default_rng(0)
    sizes = rng.choice([1, 1, 1, 2, 7, 15, 16, 60], 2_000)
    scores = rng.random(sizes.sum()).round(digits)
    labels, weights = rng.integers(0, 2, len(scores)), rng.integers(1, 5, len(scores))
    acc = se.BinaryAccumulator(thresholds=[0.3, 0.5], max_buckets=max_buckets)
    for rows, way in zip(np.split(np.arange(len(scores)), sizes.cumsum()[:-1]), rng.random(len(sizes)), strict=True):
        target = acc.empty() if way < 0.2 else acc
        target.update(scores[rows], labels[rows], weight=weights[rows])
        acc = acc.merge(target) if way < 0.2 else acc.copy() if way < 0.22 else acc
    expected = twin.histogram(scores.tolist(), labels.tolist(), weights.tolist(), max_buckets, [0.3, 0.5])
    assert histogram_of(acc) == expected


@pytest.mark.long
@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("max_buckets", [16, 1_000, None])
def test_every_exponent_at_once(max_buckets):
    powers = np.ldexp(1.0, np.arange(-1074, 1024))
    scores = np.concatenate([powers, -powers, 1 - powers[1000:1074], LANDMARKS])
    assert_like_twin(np.random.default_rng(0).permutation(scores), max_buckets, [0, 1])


@pytest.mark.parametrize("centre", LANDMARKS)
@pytest.mark.parametrize("max_buckets", [16, 40, 80])
def test_neighbouring_floats(centre, max_buckets):
    scores = [stepped(centre, steps) for steps in range(-40, 41)]
    assert_like_twin(np.random.default_rng(0).choice(scores, 1_500), max_buckets, [centre])


def test_keys_that_differ_only_in_their_high_bits():
    """They collide in any index made of a key's low bits."""
    rng = np.random.default_rng(0)
    crowd = 3 + rng.integers(0, 400, 8_000) * 2.0**-51
    spread = np.ldexp(1.0, rng.integers(2, 300, 8_000))
    level, _ = assert_like_twin(rng.permutation(np.concatenate([crowd, spread])), 512)
    assert level == 1


@pytest.mark.parametrize(("distinct", "exact"), [(65_536, True), (65_537, False)])
def test_the_default_is_exact_up_to_its_number_of_buckets(distinct, exact):
    scores = np.tile(np.random.default_rng(0).permutation(distinct) / 2**17, 3)
    assert se.BinaryAccumulator().update(scores, np.arange(len(scores)) % 2).compute().exact is exact


def test_pieces_do_not_count_toward_the_limit():
    scores = np.linspace(0.01, 0.99, 500)
    level, buckets = assert_like_twin(scores, 16, scores[::10])
    assert len(buckets) >= 100
    assert level == assert_like_twin(scores, 16)[0]


def test_many_distinct_scores_come_out_sorted():
    scores = np.random.default_rng(0).standard_cauchy(400_000) ** 5
    acc = se.BinaryAccumulator(max_buckets=None).update(scores, scores > 1)
    np.testing.assert_array_equal(acc.compute().pr_curve().thresholds, np.unique(scores))


def test_the_state_does_not_grow_with_rows():
    acc = se.BinaryAccumulator(max_buckets=256)
    for seed in range(20):
        acc.update(*shapes.rows("ordinary", 10_000, seed))
    assert len(acc.to_bytes()) < 256 * 32 + 1_000
