"""Kills monitors at random moments, and prints what became of each state. It forks, so it needs its own process."""

import json
import logging
import os
import random
import signal
import sqlite3
import sys
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path

import streameval as se
from streameval.monitor import follow, logs, monitor, waiting
from tests.monitor.rig import Rig, append, counts, events, hourly, only

SLICED = hourly(se.Sliced(se.BinaryAccumulator(max_buckets=16)), keep="12h")
RECORDS = [{**event, "shop": event["id"] % 2} for event in events(1500)]
MODES = {"one log": {}, "join": {"join": True}, "held": {"join": True, "label_policy": "last", "default_label": 0}}


def write(rig):
    for start in range(0, len(RECORDS), 100):
        part = RECORDS[start : start + 100]
        append(rig.log, *part, b"{broken")
        append(rig.labels, *only([*part[:9:-1], part[50]], "id", "label"), {"id": start, "label": 7})


def start(rig, settings):
    if pid := os.fork():
        return pid
    try:
        rig.run(SLICED, by="shop", **settings)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def outcome(rig, settings):
    result = rig.run(SLICED, by="shop", **settings)
    return {
        "state": rig.accumulator.to_bytes().hex(),
        "counts": counts(result),
        "coverage": [(window.predictions, window.coverage) for window in result.windows],
        "rejects": rig.journal("rejects"),
    }


def progress(rig):
    """The sum of the committed counts, which grows until the run is over."""
    uri = f"{(rig.state / 'monitor.sqlite').as_uri()}?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(uri, uri=True)) as db:
        for (facts,) in db.execute("SELECT value FROM facts WHERE name = 'scorer'").fetchall():
            return sum(json.loads(facts)["counts"].values())
    return 0


def main(folder, mode, wanted):
    logging.disable()
    logs.BATCH_BYTES = follow.BATCH_BYTES = 2048
    monitor._COMMIT_SECONDS, waiting._EXPIRY_ROWS = 0, 50
    rig, settings, rng = Rig(folder), MODES[mode], random.Random(mode)
    write(rig)
    unbroken, rig.state = outcome(rig, settings), folder / "timed"
    began = time.monotonic()
    os.waitpid(start(rig, settings), 0)
    longest, total = (time.monotonic() - began) / 4, progress(rig)

    outcomes, mid_run = [], []
    while len(mid_run) < wanted:
        rig.state, status = folder / f"broken-{len(outcomes)}", None
        while status != 0:
            pid = start(rig, settings)
            time.sleep(rng.uniform(0, longest))
            os.kill(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            assert status in (0, -signal.SIGKILL)
            if status and 0 < (done := progress(rig)) < total:
                mid_run.append(done)
            # A machine that has got slower must still reach the end.
            longest *= 1.02
        outcomes.append(outcome(rig, settings))
        longest *= 0.8
    print(json.dumps({"unbroken": unbroken, "outcomes": outcomes, "mid_run": mid_run}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
