"""Columns of exact numbers against fractions."""

import doctest
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streameval.state import exact
from streameval.state.exact import Exact

floats = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-4, 4) | st.integers(-9, 9).map(float)


def nearest(number: Fraction) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def test_the_example():
    assert doctest.testmod(exact) == (0, 2)


@settings(max_examples=200)
@given(st.lists(st.tuples(floats, floats, floats, floats), min_size=1, max_size=6))
@example(
    [(1.0, 1.0, 2.0**-53, 1.0), (1 + 2.0**-52, 1.0, 2.0**-53, 1.0), (5e-324, 1.5, 0.0, 1.0), (5e-324, 1.0, 0.0, 2.0)]
)
def test_a_quotient_is_rounded_once(rows):
    a, b, c, d = map(Exact.of, np.array(rows).T)
    fractions = [tuple(map(Fraction, row)) for row in rows]
    expected = [nearest((a * b + c) / d) if d else math.nan for a, b, c, d in fractions]
    np.testing.assert_array_equal((a * b + c) / d, expected)
    differences = [a * a - b * c - d for a, b, c, d in fractions]
    np.testing.assert_array_equal((a.squared() - b * c - d).rounded(), list(map(nearest, differences)))
    np.testing.assert_array_equal((a.squared() - b * c - d).signs(), [(x > 0) - (x < 0) for x in differences])


@settings(max_examples=200)
@given(st.floats(1e-150, 1e150), st.floats(1e-150, 1e150), st.floats(1e-150, 1e150))
def test_a_root_is_the_nearest_float(a, b, c):
    [root] = (Exact.of(np.array([a])) * np.array([b])).root_over(np.array([c]))
    below, above = ((Fraction(root) + Fraction(math.nextafter(root, end))) / 2 for end in (0, math.inf))
    assert below**2 <= Fraction(a) * Fraction(b) / Fraction(c) <= above**2


@pytest.mark.parametrize("count", [0, 2**53 - 1, 2**53 + 1, 2**63 + 1, 2**64 - 1])
def test_counts_and_constants_keep_their_lowest_bit(count):
    column = Exact.of(np.array([count, count], np.uint64))
    assert (column + 1 - count).rounded().tolist() == [1, 1]
    assert (column * 3**90 + 1 - count * 3**90).rounded().tolist() == [1, 1]


def test_what_is_undefined_gives_nan_in_its_own_row_only():
    column = Exact.of(np.array([4.0, np.nan, 0.0]))
    np.testing.assert_array_equal((column * 0 + 1).rounded(), [1, np.nan, 1])
    np.testing.assert_array_equal(Exact.of(1) / column, [0.25, np.nan, np.nan])
    np.testing.assert_array_equal(column.root_over(1), [2, np.nan, 0])
    np.testing.assert_array_equal(column.signs(), [1, np.nan, 0])


def test_an_array_on_the_left_and_a_column_without_rows():
    assert (np.array([2.0, 3.0]) * Exact.of(5)).rounded().tolist() == [10, 15]
    assert ((Exact.of(np.empty(0)) + 1) / 3).tolist() == []
