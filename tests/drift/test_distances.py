"""PSI, Jensen-Shannon distance, KS and the bins, against NumPy and SciPy on the raw rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streameval as se
from tests import shapes
from tests.drift import oracle

# For the oracle's own rounding, which SciPy's root magnifies near a distance of 0.
ROUNDING = {"psi": 1e-12, "js": 2e-8, "ks": 1e-14}


def scores(values, weight=None, **options):
    return se.ScoreAccumulator(**options).update(values, weight=weight)


def assert_held(result, old, new, old_weight=None, new_weight=None):
    cuts = oracle.cuts_of(result)
    for name, expected in oracle.distances(old, new, cuts, old_weight, new_weight).items():
        low, high = getattr(result, f"{name}_bounds")
        assert low - ROUNDING[name] <= expected <= high + ROUNDING[name], name
        assert low <= getattr(result, name) <= high
        assert low == high or not result.exact
    assert [entry.reference for entry in result.bins] == pytest.approx(oracle.shares(old, cuts, old_weight))
    for entry, share in zip(result.bins, oracle.shares(new, cuts, new_weight), strict=True):
        assert entry.current_bounds[0] - 1e-14 <= share <= entry.current_bounds[1] + 1e-14
    assert sum(entry.psi for entry in result.bins) == pytest.approx(result.psi)


@pytest.mark.mostly_long
@pytest.mark.parametrize("limits", [(None, None), (16, 16), (256, None), (None, 64), (2048, 512)])
@pytest.mark.parametrize("shape", shapes.EVERYDAY + shapes.HARD)
def test_the_bounds_hold_on_every_shape(shape, limits):
    old, _ = shapes.rows(shape, 4_000, seed=1)
    new, labels = shapes.rows(shape, 4_000, seed=2)
    for current in (new, new[labels | (np.arange(4_000) % 3 == 0)]):
        result = se.drift(scores(old, max_buckets=limits[0]), scores(current, max_buckets=limits[1]))
        assert_held(result, old, current)
        assert result.exact or limits != (None, None)


awkward = st.sampled_from([-np.inf, np.inf, 0.0, -0.0, 5e-324, 1e-70, 0.5, 1.0, -1.7e308, 1.7e308])
samples = st.lists(st.tuples(awkward | st.floats(-4, 4), st.integers(1, 9)), min_size=1, max_size=60)


@pytest.mark.long
@settings(max_examples=200)
@given(old=samples, new=samples, copies=st.tuples(st.booleans(), st.booleans()), is_lower=st.booleans())
def test_the_bounds_hold_for_any_scores_and_weights(old, new, copies, is_lower):
    # Further rows make a histogram of 16 buckets coarse.
    filler = [(score, 1) for score in np.linspace(-3, 3, 25)]
    (old, old_weight), (new, new_weight) = (
        np.array(x + filler * more).T for x, more in zip((old, new), copies, strict=True)
    )
    reference = se.BinaryAccumulator(max_buckets=16, higher_is_positive=not is_lower)
    reference.update(old, np.arange(len(old)) % 2, weight=old_weight)
    result = se.drift(reference, scores(new, new_weight, max_buckets=16))
    assert_held(result, old, new, old_weight, new_weight)
    # The further rows have both classes among them, so with those on both sides there is an estimate.
    if all(copies) or not np.isnan(result.estimated.auc):
        assert 0.5 - 1e-12 <= result.estimated.auc <= 1


def test_no_cut_divides_a_bucket_that_starts_at_minus_infinity():
    old = np.array([*[-np.inf] * 7, -1.7e308, 1e-70, 1.7e308, np.inf, 0.125, 4, *np.linspace(-3, 3, 25)])
    new = np.array([-np.inf])
    reference = se.BinaryAccumulator(max_buckets=16).update(old, np.arange(len(old)) % 2)
    assert_held(se.drift(reference, scores(new)), old, new)


def test_the_bins_are_the_references_tenths():
    old = np.random.default_rng(0).normal(size=5_000)
    result = se.drift(scores(old), scores(old + 0.3))
    assert oracle.cuts_of(result).tolist() == np.sort(old)[499:-1:500].tolist()
    assert (result.bins[0].low, result.bins[-1].high) == (-np.inf, np.inf)
    assert result.bins.to_table()["reference"].to_pylist() == pytest.approx([0.1] * 10)


@pytest.mark.parametrize("shape", shapes.EVERYDAY)
def test_the_default_buckets_give_narrow_bounds(shape):
    old, new = (shapes.rows(shape, 100_000, seed)[0] for seed in (1, 2))
    result = se.drift(scores(old), scores(new))
    assert max(np.ptp(result.psi_bounds), np.ptp(result.js_bounds), np.ptp(result.ks_bounds)) < 0.002


def test_a_state_has_not_drifted_from_itself():
    state = scores(shapes.rows("ordinary", 3_000)[0], max_buckets=100)
    result = se.drift(state, state)
    assert (result.psi_bounds, result.js_bounds, result.ks) == ((0, 0), (0, 0), 0)


def test_thresholds_at_the_cuts_make_psi_and_js_exact():
    old, new = (shapes.rows("ordinary", 3_000, seed)[0] for seed in (1, 2))
    reference = scores(old, max_buckets=200)
    rough = se.drift(reference, scores(new, max_buckets=16))
    result = se.drift(reference, scores(new, max_buckets=16, thresholds=oracle.cuts_of(rough)))
    assert_held(result, old, new)
    assert np.ptp(result.psi_bounds) == np.ptp(result.js_bounds) == 0 < np.ptp(rough.psi_bounds)
    assert "bounds are wide" in " ".join(rough.notes)


def test_a_collapse_meets_the_floor():
    result = se.drift(scores(np.arange(1_000)), scores(np.full(500, 5_000)))
    assert result.psi == pytest.approx(9 * (0.1 - 1e-4) * np.log(1_000) + 0.9 * np.log(10))
    assert (result.ks, result.bins[0].current) == (1, 0)


@pytest.mark.parametrize("moved", [0.05, 0.6])
@pytest.mark.parametrize("old", [[0.5] * 300, [0.1] * 10 + [0.5] * 290, [0.5] * 290 + [0.9] * 10])
def test_a_much_repeated_score_shows_a_move_either_way(old, moved):
    result = se.drift(scores(old), scores([moved] * 300))
    assert result.ks > 0.9
    assert "fewer than 5 bins" in " ".join(result.notes)
    assert result.psi > 5


def test_only_ks_sees_a_move_inside_a_bin():
    result = se.drift(scores([0.1, 0.5] * 200), scores([0.1, 0.4] * 200))
    assert (result.psi, result.js, result.ks) == (0, 0, 0.5)
    assert "cannot see a move inside a bin" in " ".join(result.notes)


def test_each_of_a_few_scores_has_its_bin():
    result = se.drift(scores([1] * 50 + [2] * 30 + [3] * 20), scores([1] * 20 + [2] * 30 + [3] * 50))
    assert [(b.high, b.reference, b.current) for b in result.bins if b.reference] == [
        pytest.approx(row) for row in [(1, 0.5, 0.2), (2, 0.3, 0.3), (np.inf, 0.2, 0.5)]
    ]
    assert result.psi == pytest.approx(0.6 * np.log(2.5))
    assert "chance alone" in " ".join(result.notes)


@pytest.mark.parametrize("is_lower", [False, True])
def test_a_binary_state_on_either_side_counts_as_its_scores(is_lower):
    (old, old_labels), (new, new_labels) = (shapes.rows("rounded", 900, seed) for seed in (1, 2))
    binary = se.BinaryAccumulator(higher_is_positive=not is_lower)
    expected = se.drift(scores(old), scores(new))
    result = se.drift(binary.empty().update(old, old_labels), binary.empty().update(new, new_labels))
    assert (result.psi, result.js, result.ks, result.bins) == (expected.psi, expected.js, expected.ks, expected.bins)


@pytest.mark.parametrize(("old", "new", "cause"), [([], [1], "reference has no rows"), ([1], [], "No rows were used")])
def test_an_empty_side_leaves_everything_undefined(old, new, cause):
    result = se.drift(se.BinaryAccumulator().update(old, [1] * len(old)), scores(new))
    assert np.isnan([result.psi, result.js, result.ks, *result.ks_bounds, result.estimated.auc]).all()
    assert result.bins == ()
    assert cause in result.notes[0]


@pytest.mark.parametrize("wrong", [[0.1, 0.2], se.RegressionAccumulator(), se.Sliced(se.MeanAccumulator())])
def test_only_scores_and_binary_states_are_taken(wrong):
    with pytest.raises(se.InputError, match="reference must be a ScoreAccumulator"):
        se.drift(wrong, scores([1]))
    with pytest.raises(se.InputError, match="current must be a ScoreAccumulator"):
        se.drift(scores([1]), wrong)


def test_the_reference_may_be_a_path(tmp_path):
    scores([1, 2, 3]).save(tmp_path / "old.state")
    assert se.drift(tmp_path / "old.state", scores([2, 9])) == se.drift(scores([1, 2, 3]), scores([2, 9]))


@pytest.mark.parametrize("reference_buckets", [None, 4096, 1024])
@pytest.mark.parametrize("fallback", [0.3, 0.25, 0.5123])
def test_a_fallback_score_beside_an_edge_counts_on_its_own_side(reference_buckets, fallback):
    rng = np.random.default_rng(0)
    old, new = (np.where(rng.random(50_000) < 0.2, fallback, rng.random(50_000)) for _ in range(2))
    result = se.drift(scores(old, max_buckets=reference_buckets), scores(new, max_buckets=512))
    assert_held(result, old, new)
    assert result.psi == pytest.approx(oracle.distances(old, new, oracle.cuts_of(result))["psi"], abs=0.001)
    assert result.psi_bounds[1] < 0.1
