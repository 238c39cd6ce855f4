"""After kill -9 at any moment of a rotation, restarts reach a batch run's bytes and an unbroken run's counts.

For 1,000 kills in all: STREAMEVAL_KILLS=334 pytest tests/monitor/test_crash.py
"""

import json
import os
import subprocess
import sys

import pytest

from tests.monitor.crashing import MODES

KILLS = int(os.environ.get("STREAMEVAL_KILLS", 20))


@pytest.mark.long
@pytest.mark.parametrize("mode", MODES)
def test_kills_at_random_moments(tmp_path, examples, mode):
    command = [sys.executable, "-m", "tests.monitor.crashing", tmp_path, mode, str(KILLS)]
    done = subprocess.run(command, cwd=examples.parent, capture_output=True, text=True, timeout=30 * KILLS)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    unbroken = report["unbroken"]
    assert unbroken["state"] == report["batch"]
    assert unbroken["counts"]["rejected"] == len(unbroken["rejects"]) == (15 if mode == "one log" else 30)
    assert all(outcome == unbroken for outcome in report["outcomes"])
    assert len(report["mid_run"]) >= KILLS
    assert len(set(report["mid_run"])) >= 4
