"""What following many files costs a monitor when none of them changes."""

import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Timed, alone, duration, header, timed, versus
from streameval.monitor.database import Database
from streameval.monitor.logs import Feed, FeedOptions
from streameval.sources.chunks import Need, ReadAs
from streameval.sources.options import ReadOptions

FILES = 10_000
FILES_A_FOLDER = 24
# Long enough to take in the listing of every folder again, which starts after ten seconds.
IDLE_SECONDS = 25
GOAL_SECONDS = 0.1


def write(folder, count):
    for number in range(count):
        path = folder / f"day-{number // FILES_A_FOLDER}" / f"hour-{number % FILES_A_FOLDER}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps({"score": 20 * number + row}) + "\n" for row in range(20)))


def look_at_all(folder):
    return sum(os.stat(os.path.join(parent, name)).st_size for parent, _, names in os.walk(folder) for name in names)  # noqa: PTH116, PTH118


def read_all(feed):
    rows = sum(map(len, feed.read()))
    while not feed.at_end:
        rows += sum(map(len, feed.read()))
    return rows


def idle_polls(feed):
    """The processor time of each. A monitor spaces its polls, so the pause is long enough for every read to be one."""
    times, end = [], time.monotonic() + IDLE_SECONDS
    while time.monotonic() < end:
        time.sleep(1)
        began = time.process_time()
        if read_all(feed):
            raise SystemExit("a file was read twice")
        times.append(time.process_time() - began)
    return times


def run(scale):
    count = int(FILES * scale)
    with tempfile.TemporaryDirectory() as scratch:
        logs = Path(scratch, "logs")
        write(logs, count)
        database = Database(Path(scratch, "state"))
        began = time.perf_counter()
        feed = Feed(
            0, [str(logs)], [Need("score", ReadAs.NUMBER)], FeedOptions(ReadOptions(), None), database, print, print
        )
        if read_all(feed) != 20 * count:
            raise SystemExit("some rows were not read")
        first = time.perf_counter() - began
        feed.record_progress()
        database.commit()
        polls = idle_polls(feed)
        walk = timed(lambda: look_at_all(logs))
        feed.close()
        database.close()
    header()
    alone(f"Reading {count:,} files of 20 lines", duration(first))
    versus("An idle poll of them, the median", Timed(statistics.median(polls), None), "os.walk and os.stat", walk)
    alone("The slowest idle poll", duration(max(polls)), f"under {duration(GOAL_SECONDS)}", max(polls) < GOAL_SECONDS)
