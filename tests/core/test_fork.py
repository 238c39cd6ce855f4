"""A child that is forked in the middle of another thread's update gets a whole state, and can use it."""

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
        sliced.update(scores, scores > 0.5, by=scores > 0.3)

threading.Thread(target=keep_updating, daemon=True).start()
for _ in range(10):
    if not (child := os.fork()):
        signal.alarm(30)
        counts = se.from_bytes(plain.to_bytes()).compute().n, se.from_bytes(sliced.to_bytes()).compute().overall.n
        os._exit(any(count % len(scores) for count in counts))
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""


@pytest.mark.long
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_during_an_update():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=120)
