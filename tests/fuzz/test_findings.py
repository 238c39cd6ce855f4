from pathlib import Path

import pytest

from tests.fuzz import targets

FINDINGS = sorted(Path(__file__).with_name("findings").glob("*-*"))


@pytest.mark.parametrize("name", targets.TARGETS)
def test_the_seeds_reach_the_end_of_their_target(name):
    assert {targets.run(name, seed) for seed in targets.seeds(name)} == {True}


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.name)
def test_an_input_that_once_broke_a_parser_raises_only_our_errors(path):
    targets.run(path.name.partition("-")[0], path.read_bytes())
