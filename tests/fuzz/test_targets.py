import random

import pytest

from tests.fuzz import targets

pytestmark = pytest.mark.parametrize("name", targets.TARGETS)


def test_the_seeds_reach_the_end_of_their_target(name):
    assert {targets.run(name, seed) for seed in targets.seeds(name)} == {True}


@pytest.mark.long
def test_a_changed_byte_is_accepted_or_refused_with_our_own_error(name):
    rng, seeds = random.Random(0), targets.seeds(name)

    def changed(seed):
        at = rng.randrange(len(seed))
        return seed[:at] + bytes([rng.choice([rng.choice(seed), rng.randrange(256)])]) + seed[at + 1 :]

    # Each try of the registry starts a monitor twice.
    tries = 30 if name == "registry" else 300
    assert {targets.run(name, changed(rng.choice(seeds))) for _ in range(tries)} == {True, False}
