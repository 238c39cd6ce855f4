"""Kills monitors at random moments while their logs rotate, and prints what became of each state.

It forks, so it needs its own process: python -m tests.monitor.crashing FOLDER MODE KILLS
"""

import gzip
import itertools
import json
import logging
import os
import random
import shutil
import signal
import sqlite3
import sys
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path

import streameval as se
from streameval.monitor import join, monitor
from streameval.monitor.logs import harvester, parsers
from tests.monitor.rig import Rig, append, batch, counts, events, hourly, only

SLICED = hourly(se.Sliced(se.BinaryAccumulator(max_buckets=16)), keep="12h")
RECORDS = [{**event, "shop": event["id"] % 2} for event in events(1500)]
MODES = {"one log": {}, "join": {"join": True}, "held": {"join": True, "label_policy": "last", "default_label": 0}}


GOOD_ROWS = {
    "one log": RECORDS,
    "join": [record for record in RECORDS if record["id"] % 100 >= 10],
    "held": [record if record["id"] % 100 >= 10 else {**record, "label": 0} for record in RECORDS[:-120]],
}


def prepared(folder, settings):
    """A backlog in several files of each log. The first start comes before them, or it would pass them over."""
    rig = Rig(folder)
    rig.run(SLICED, by="shop", **settings)
    for start in range(0, len(RECORDS), 100):
        part = RECORDS[start : start + 100]
        append(rig.log, *part, b"{broken")
        append(rig.labels, *only([*part[:9:-1], part[50]], "id", "label"), {"id": start, "label": 7})
        if start in (300, 700):
            for log in (rig.log, rig.labels):
                log.rename(f"{log}.{1 + (start == 300)}")
    return rig


def rotate(log, rng):
    """As logrotate would. Each pause is a moment at which the monitor may look, or be killed."""
    rotated = sorted(log.parent.glob(f"{log.name}.*"), key=lambda path: -int(path.name.split(".")[2]))
    how = rng.choice(["rename", "copytruncate", "compress"])
    if how == "compress":
        for path in [path for path in rotated if path.suffix != ".gz"][:1]:
            compressed = Path(f"{path}.gz")
            compressed.write_bytes(gzip.compress(path.read_bytes()))
            shutil.copystat(path, compressed)
            yield
            path.unlink()
    elif log.stat().st_size:
        for number, path in zip(range(len(rotated) + 1, 1, -1), rotated, strict=True):
            path.rename(f"{log}.{number}{'.gz' * (path.suffix == '.gz')}")
            yield
        (os.rename if how == "rename" else shutil.copy2)(log, f"{log}.1")
        yield
        log.write_bytes(b"")
    yield


def rotations(rig, rng):
    while True:
        yield from rotate(rng.choice([rig.log, rig.labels]), rng)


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
        "rejects": sorted((entry["line"], entry["reason"]) for entry in rig.journal("rejects")),
    }


def progress(rig):
    """The sum of the committed counts, which grows until the run is over."""
    uri = f"{(rig.state / 'monitor.sqlite').as_uri()}?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(uri, uri=True)) as db:
        for (facts,) in db.execute("SELECT value FROM facts WHERE name = 'scorer'").fetchall():
            return sum(count for name, count in json.loads(facts)["counts"].items() if name != "waiting_labels")
    return 0


def main(folder, mode, wanted):
    logging.disable()
    parsers.BATCH_BYTES = 2048
    monitor._COMMIT_SECONDS, join._EXPIRY_ROWS = 0, 50
    harvester._BACKLOG_POLL_SECONDS = 0
    settings, rng = MODES[mode], random.Random(mode)
    unbroken = outcome(prepared(folder / "unbroken", settings), settings)
    rig = prepared(folder / "timed", settings)
    began = time.monotonic()
    os.waitpid(start(rig, settings), 0)
    longest, total = (time.monotonic() - began) / 4, progress(rig)

    outcomes, mid_run = [], []
    while len(mid_run) < wanted:
        rig, status = prepared(folder / f"broken-{len(outcomes)}", settings), None
        rotating = rotations(rig, rng)
        while status != 0:
            pid = start(rig, settings)
            pauses = rng.randint(1, 2)
            for _ in itertools.islice(rotating, pauses):
                time.sleep(rng.uniform(0, longest / pauses))
            os.kill(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            assert status in (0, -signal.SIGKILL)
            if status and 0 < (done := progress(rig)) < total:
                mid_run.append(done)
            # A machine that has got slower must still reach the end.
            longest *= 1.02
        outcomes.append(outcome(rig, settings))
        longest *= 0.8
    expected = batch(GOOD_ROWS[mode], SLICED, "shop").to_bytes().hex()
    print(json.dumps({"batch": expected, "unbroken": unbroken, "outcomes": outcomes, "mid_run": mid_run}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
