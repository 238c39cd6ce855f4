"""Pins the shape and wording of every output: text, notes, dictionary, table and page.

The expected files were written by this library, so they show what changed, and not what is right. Other tests check
the values against outside references. After a change that you mean, run `python -m tests.golden.write`.
"""

import difflib
import math
import re

import pytest

from tests.golden.outputs import FOLDER, outputs, page, read
from tests.golden.results import results

NAMES = sorted(path.stem for path in FOLDER.glob("*.txt"))
FLOAT = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?|-?\d+e[-+]\d+)")
UNROUNDED = ("to_dict", "to_table")


@pytest.fixture(scope="module")
def computed():
    return results()


def agree(expected, found):
    """Whether two lines differ only in the last digits of floats, which depend on the processor."""
    left, right = FLOAT.split(expected), FLOAT.split(found)
    return left[::2] == right[::2] and all(
        math.isclose(float(a), float(b), rel_tol=1e-12, abs_tol=1e-15)
        for a, b in zip(left[1::2], right[1::2], strict=True)
    )


def without_rounding_noise(expected, found):
    """The lines that were found, each spelt as the expected line that it agrees with."""
    shapes = ([FLOAT.sub("", line) for line in lines] for lines in (expected, found))
    lines = list(found)
    for old, new, size in difflib.SequenceMatcher(None, *shapes, autojunk=False).get_matching_blocks():
        for at in range(size):
            if agree(expected[old + at], found[new + at]):
                lines[new + at] = expected[old + at]
    return lines


def assert_unchanged(expected, sections):
    diff = []
    for heading, found in sections.items():
        lines = without_rounding_noise(expected[heading], found) if heading in UNROUNDED else found
        diff += difflib.unified_diff(expected[heading], lines, f"{heading}, expected", "found", n=2, lineterm="")
    if diff:
        pytest.fail("\n".join(diff), pytrace=False)


def test_every_result_has_a_file(computed):
    assert sorted(computed) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_text_and_numbers_are_unchanged(computed, name):
    assert_unchanged(read(name), outputs(computed[name]))


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_page_is_unchanged(computed, name):
    assert_unchanged(read(name), {"to_html": page(computed[name])})
