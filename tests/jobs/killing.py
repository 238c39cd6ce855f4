"""Kills a nightly job at random moments while its files change. python -m tests.jobs.killing [KILLS]

After each kill, a query must give the last run that ended, or this one. After some, a run goes to its end: it must give
the figures of a plain job, and read no unit whose state the killed runs had finished.
"""

import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streameval as se

OPTIONS = {"prediction": "p", "actual": "y", "by": "country", "time": "t", "window": "1d"}
DAYS, ROWS = 30, 300


def write_day(days, day, rng):
    """As Spark does, under new names each time."""
    folder = days / f"day={day}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for part in range(rng.integers(1, 4)):
        p, times = rng.random(ROWS), np.full(ROWS, np.datetime64("2026-03-01", "s") + 86_400 * day)
        rows = {"p": p, "y": rng.random(ROWS) < p, "country": rng.choice(["BR", "US"], ROWS), "t": times}
        pq.write_table(pa.table(rows), folder / f"part-{part:05}-{uuid.uuid4()}.parquet")


def run_and_kill(days, states, delay):
    """The delay counts from the first new file in the folder. Gives whether the run was still going then."""
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    line = [sys.executable, "-m", "streameval", "binary", days, *flags, "--save-each", states]
    before = set(states.glob("*"))
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        while job.poll() is None and set(states.glob("*")) <= before:
            time.sleep(0.001)
        time.sleep(delay)
        job.kill()
        assert job.wait() in (0, -signal.SIGKILL), job.stderr.read()
        return job.returncode != 0


def main(folder, kills):
    days, states, rng, chance = folder / "days", folder / "states", np.random.default_rng(0), random.Random(0)
    for day in range(DAYS):
        write_day(days, day, rng)
    killed, committed, unread = 0, None, set(range(DAYS))
    while killed < kills:
        for day in chance.sample(range(DAYS), 10):
            write_day(days, day, rng)
            unread.add(day)
        expected, before = se.accumulate(days, se.BinaryAccumulator(), **OPTIONS), set(states.glob("*.state"))
        killed += run_and_kill(days, states, chance.uniform(0, 0.2))
        finished = set(states.glob("*.state")) - before
        unread -= {int(path.name.split("=")[1].split(".")[0]) for path in finished}
        try:
            found = se.query(states, by="country", window="1d")
        except se.StateError as error:
            found = None if "no run has ended" in str(error) else error
        assert found in (committed, expected), found
        committed = found
        if killed == kills or chance.random() < 0.5:
            resumed = se.Job(days, se.BinaryAccumulator(), **OPTIONS, save_each=states).run()
            assert resumed.state == expected
            assert {int(name.rpartition("=")[2]) for name in resumed.scored} == unread
            assert len(list(states.iterdir())) == DAYS + len(["manifest", "lock"])
            committed, unread = expected, set()
    return killed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 200), "kills lost and doubled nothing")
