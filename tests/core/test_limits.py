"""A limit on slices is no part of a state."""

import pickle

import pytest

import streameval as se

WRAPPERS = {"sliced": (lambda sliced: sliced, {}), "windowed": (se.Windowed, {"time": "2024-01-01"})}


@pytest.fixture(params=WRAPPERS.values(), ids=WRAPPERS)
def state(request):
    wrap, time = request.param

    def filled(max_slices, keys, start=None):
        accumulator = wrap(se.Sliced(se.MeanAccumulator(), max_slices=max_slices)) if start is None else start
        for key in keys:
            accumulator.update(1.0, by=key, **time)
        return accumulator

    return filled


@pytest.mark.parametrize("small_keys", ["", "a"])
@pytest.mark.parametrize("large_keys", ["", "bc"])
def test_a_merge_has_the_larger_limit(state, small_keys, large_keys):
    small, large, expected = state(1, small_keys), state(4, large_keys), state(4, small_keys + large_keys)
    loaded = se.from_bytes(small.to_bytes())
    for merged in small + large, large + small, sum([small, large]), loaded.merge(large), small.copy().merge(large):
        for twin in merged, pickle.loads(pickle.dumps(merged)):
            assert twin.to_bytes() == expected.to_bytes()
        assert merged.empty().to_bytes() == state(4, "").to_bytes()
        assert repr(merged) == repr(expected)
        state(None, "abcd", merged)
        with pytest.raises(se.InputError, match="more than 4 slices"):
            state(None, "e", merged)
    assert small.to_bytes() == state(1, small_keys).to_bytes()


def test_a_refused_merge_keeps_the_limit(state):
    small = state(1, "a")
    with pytest.raises(se.MergeError, match="more than 2 slices"):
        small.merge(state(2, "bc"))
    assert small.to_bytes() == state(1, "a").to_bytes()


def test_equality_leaves_the_limit_out(state):
    assert state(2, "ab") == state(9, "ab") != state(9, "ac")


def test_a_part_of_the_time_has_the_larger_limit():
    small, large = (se.Windowed(se.Sliced(se.MeanAccumulator(), max_slices=most)) for most in (1, 2))
    small.update(1.0, by="a", time="2024-01-01").merge(large.update(2.0, by="b", time="2024-01-01"))
    assert len(small.between().compute().slices) == 2
