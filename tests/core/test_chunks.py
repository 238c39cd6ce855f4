"""A chunk's rows find their cells by a table or by a hash, and wait in a backlog that copies share."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import streameval as se
from tests import shapes

LOWEST, HIGHEST = -(2**63), 2**63 - 1
INTEGERS = {
    "dense": np.arange(-20, 500),
    "stepped": 4096 * np.arange(-20, 500) + 7,
    "sparse": np.random.default_rng(0).integers(LOWEST, HIGHEST, 9_000),
    "the two ends": np.array([LOWEST, 0]),
    "about the ends": np.array(
        [end + step for end in (LOWEST + 2, LOWEST + 2**32, -(10**18), 10**18, HIGHEST - 2) for step in range(-2, 3)]
    ),
}


def rows_by_key(accumulator):
    table = accumulator.compute().to_table(["n"])
    return {tuple(row)[:-1]: tuple(row)[-1] for row in map(dict.values, table.to_pylist())}


@pytest.mark.mostly_long
@pytest.mark.parametrize("second", INTEGERS)
@pytest.mark.parametrize("first", INTEGERS)
def test_integer_keys_are_counted_under_their_texts(first, second):
    random = np.random.default_rng(1)
    keys = {"a": random.choice(INTEGERS[first], 20_000), "b": random.choice(INTEGERS[second], 20_000)}
    texts = {name: list(map(str, column.tolist())) for name, column in keys.items()}
    accumulator = se.Sliced(se.MeanAccumulator(), max_slices=20_000).update(np.ones(20_000), by=keys)
    accumulator.update(np.ones(20_000), by={name: pa.array(column) for name, column in texts.items()})
    assert rows_by_key(accumulator) == Counter(2 * list(zip(*texts.values(), strict=True)))


def test_two_codes_of_one_text_make_one_slice():
    keys = pa.DictionaryArray.from_arrays([0, 1, 2, 2], ["x", "y", "x"])
    accumulator = se.Sliced(se.MeanAccumulator(), max_slices=2).update([1, 2, 3, 4], by=keys)
    assert rows_by_key(accumulator) == {("x",): 3, ("y",): 1}


def test_keys_that_begin_alike_are_in_order():
    random = np.random.default_rng(2)
    starts = ["", "0", "-", "9223372036854775", "1" * 18, "user-00", "user-000", "a\0", "é" * 9, "x" * 300]
    ends = ["", "\0", *(str(number).zfill(width) for number in random.integers(2_000, size=60) for width in (1, 4))]
    keys = [(start + end, other) for start in starts for end in ends for other in "abcdef"]
    first, second = zip(*(keys[at] for at in random.permutation(len(keys))), strict=True)
    by = {"a": pa.array(first), "b": pa.array(second)}
    accumulator = se.Sliced(se.MeanAccumulator()).update(np.ones(len(keys)), by=by)

    def digits_by_length_and_then_text(key):
        return (0, len(key[0]), key) if key[0].isdigit() else (1, 0, key)

    assert list(rows_by_key(accumulator)) == sorted(set(keys), key=digits_by_length_and_then_text)


def test_each_step_of_a_sum_keeps_its_own_rows():
    """The budget binds on the way, when many segments are still waiting."""

    def make():
        return se.Sliced(se.BinaryAccumulator(max_buckets=4_096, bucket_budget=10_000))

    scores, labels = shapes.rows("ordinary", 30_000)
    keys, totals = np.arange(30_000) % 7, [make()]
    for start in range(0, 30_000, 500):
        rows = slice(start, start + 500)
        totals.append(totals[-1] + make().update(scores[rows], labels[rows], by=keys[rows]))
    for step in 60, 1, 33, 19, 21, 59:
        rows = slice(500 * step)
        assert totals[step].to_bytes() == make().update(scores[rows], labels[rows], by=keys[rows]).to_bytes()


CHANGING_KEYS = """
import threading
import numpy as np
import streameval as se

keys = np.zeros(200_000, np.int64)

def keep_changing():
    while True:
        for key in 2**40 + 1, 0:
            keys[:] = key

threading.Thread(target=keep_changing, daemon=True).start()
for _ in range(200):
    accumulator = se.Sliced(se.MeanAccumulator())
    try:
        accumulator.update(np.ones(len(keys)), by=keys)
    except RuntimeError as error:
        assert "changed by another thread" in str(error)
        assert accumulator == accumulator.empty()
    assert {each.key["key"] for each in accumulator.compute().slices} <= {"0", str(2**40 + 1)}
"""

EXPIRING_ROWS = """
import re
import numpy as np
import streameval as se

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

scores, peaks = np.random.default_rng(0).random(200_000), []
accumulator = se.Windowed(se.BinaryAccumulator(max_buckets=None), size="1h", keep="1h")
for hour in range(60):
    accumulator.update(scores, scores > 0.5, time=np.full(len(scores), np.datetime64("2024-01-01T00") + hour)).copy()
    peaks.append(peak())
# The raw rows of those 50 hours take 90 MB.
assert peaks[-1] - peaks[9] < 20_000, peaks
"""


@pytest.mark.long
def test_keys_that_another_thread_changes_are_counted_or_refused():
    subprocess.run([sys.executable, "-c", CHANGING_KEYS], check=True, timeout=120)


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_shard_that_gets_no_new_rows_frees_its_expired_ones():
    subprocess.run([sys.executable, "-c", EXPIRING_ROWS], check=True, timeout=120)
