"""After kill -9 at any moment, restarts reach the same bytes and counts as an unbroken run."""

import json
import subprocess
import sys

import pytest

import streameval as se
from tests.monitor.crashing import MODES, RECORDS, SLICED
from tests.monitor.rig import batch

KILLS = 20
GOOD_ROWS = {
    "one log": RECORDS,
    "join": [record for record in RECORDS if record["id"] % 100 >= 10],
    "held": [record if record["id"] % 100 >= 10 else {**record, "label": 0} for record in RECORDS[:-120]],
}


@pytest.mark.parametrize("mode", MODES)
def test_kills_at_random_moments(tmp_path, examples, mode):
    command = [sys.executable, "-m", "tests.monitor.crashing", tmp_path, mode, str(KILLS)]
    done = subprocess.run(command, cwd=examples.parent, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    unbroken = report["unbroken"]
    assert se.from_bytes(bytes.fromhex(unbroken["state"])) == batch(GOOD_ROWS[mode], SLICED, "shop")
    assert unbroken["counts"]["rejected"] == len(unbroken["rejects"]) == (15 if mode == "one log" else 30)
    assert all(outcome == unbroken for outcome in report["outcomes"])
    assert len(report["mid_run"]) >= KILLS
    assert len(set(report["mid_run"])) >= 4
