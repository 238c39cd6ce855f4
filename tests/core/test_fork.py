"""A child that is forked in the middle of other threads' updates and compactions gets a whole state, and can use it."""

import os
import subprocess
import sys

import pytest

FORKING = """
import os, signal, threading
import numpy as np
import streameval as se

scores = np.random.default_rng(0).random(300_000)
plain, sliced = se.BinaryAccumulator(), se.Sliced(se.BinaryAccumulator())

def keep_updating():
    while True:
        plain.update(scores, scores > 0.5)
        sliced.update(scores, scores > 0.5, by=(scores * 1000).astype(int) % 20)

for _ in range(3):
    threading.Thread(target=keep_updating, daemon=True).start()
for _ in range(10):
    if not (child := os.fork()):
        signal.alarm(30)
        results = se.from_bytes(plain.to_bytes()).compute(), se.from_bytes(sliced.to_bytes()).compute().overall
        # The first comes from the counts, and the second from the buckets.
        os._exit(any(it.n % len(scores) or it.positives + it.negatives != it.n for it in results))
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""


@pytest.mark.long
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_during_an_update():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=120)
