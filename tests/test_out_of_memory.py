"""When memory runs out, `update` and `merge` leave all of the rows or none, in a state that saves and loads."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

PROGRAM = """
import resource, sys
import numpy as np
import streameval as se

name, way = sys.argv[1:]

def rows(n, seed):
    rng = np.random.default_rng(seed)
    scores = {"prediction": rng.random(n), "actual": rng.random(n) < 0.3}
    if name == "plain":
        return scores
    if name == "sliced":
        return {**scores, "by": rng.geometric(0.001, n) * rng.integers(0, 3, n)}
    if name == "budget":
        return {**scores, "by": rng.integers(0, 12, n)}
    labels = {"prediction": rng.integers(0, n // 1000, n), "actual": rng.integers(0, 9, n)}
    return {**labels, "by": rng.integers(0, 300, n), "time": rng.integers(0, 40, n).astype("datetime64[h]") + n // 1000}

def make():
    if name == "plain":
        return se.BinaryAccumulator(max_buckets=None)
    if name == "sliced":
        return se.Sliced(se.BinaryAccumulator(max_buckets=64))
    if name == "budget":
        return se.Sliced(se.BinaryAccumulator(bucket_budget=40_000))
    return se.Windowed(se.Sliced(se.MulticlassAccumulator()), keep="70h")

known, new = rows(20_000, 0), rows(60_000, 1)
change = (lambda acc, other: acc.update(**new)) if way == "update" else (lambda acc, other: acc.merge(other))
before, theirs = make().update(**known).to_bytes(), make().update(**new).to_bytes()
after = make().update(**known).update(**new).to_bytes()
unlimited = resource.getrlimit(resource.RLIMIT_AS)

for step in range(22):
    acc, other = make().update(**known), make().update(**new)
    with open("/proc/self/statm") as statm:
        in_use = int(statm.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + int(30_000 * 1.4**step), unlimited[1]))
    try:
        change(acc, other)
        failed = False
    except MemoryError:
        failed = True
    finally:
        resource.setrlimit(resource.RLIMIT_AS, unlimited)
    state = acc.to_bytes()
    assert state == after or (failed and state == before), step
    assert state == after or change(acc, other).to_bytes() == after, step
    assert other.to_bytes() == theirs, step
    print("failed" if failed else "added")
assert all(se.from_bytes(state).to_bytes() == state for state in (before, after))
"""


@pytest.mark.long
@pytest.mark.parametrize("way", ["update", "merge"])
@pytest.mark.parametrize("name", ["plain", "sliced", "budget", "windowed"])
def test_at_each_of_many_limits(name, way):
    # The allocator must ask the system for every large block, or it would serve them from memory that was freed.
    settings = {"MALLOC_MMAP_THRESHOLD_": "16384", "MALLOC_TRIM_THRESHOLD_": "0", "MALLOC_TOP_PAD_": "0"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, name, way], env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == {"failed", "added"}
