"""Measures the monitor on one core, with checkpoints on. From the top folder: python benchmarks/monitor.py

Each measurement has a process of its own, so that its peak memory is its own. Needs Linux and the monitor extra.
"""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import streameval as se
from streameval.monitor import Monitor

START_MS = 1_700_000_000_000
PART = 100_000


def ids(numbers):
    """Scattered over the index, as random ids are."""
    return pa.array(numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)).cast(pa.string())


def write(path, numbers, *names):
    """One event every 10 ms, with an ISO 8601 time and a score of full precision."""
    with path.open("ab") as log:
        for start in range(0, len(numbers), PART):
            part = numbers[start : start + PART]
            fields = {
                "id": lambda part: ['"', ids(part), '"'],
                "at": lambda part: ['"', pa.array((START_MS + 10 * part).astype("M8[ms]")).cast(pa.string()), 'Z"'],
                "score": lambda part: [pa.array(np.random.default_rng(part[0]).random(len(part))).cast(pa.string())],
                "label": lambda part: [pa.array(part % 2).cast(pa.string())],
            }
            pieces = [piece for name in names for piece in (", ", f'"{name}": ', *fields[name](part))]
            lines = pc.binary_join_element_wise("{", *pieces[1:], "}\n", "")
            log.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def watch(folder, keep, **joining):
    """Reads the logs to their end. Gives the seconds, the counts and the peak memory."""
    accumulator = se.Windowed(se.BinaryAccumulator(), size="1h", keep=keep)
    fields = {"prediction": "score", "actual": "label", "time": "at"}
    with Monitor(folder / "log", accumulator, state_dir=folder / "state", **fields, **joining) as monitor:
        began = clock()
        monitor.run(once=True)
        return clock() - began, monitor.compute().counts.to_dict(), peak_megabytes()


def join(folder):
    return watch(folder, "7d", labels=folder / "labels", id="id")


def bare_sqlite(folder, predicted, labelled):
    """Only the storage: ready-made rows are inserted, and then each label finds and marks its row."""
    db = sqlite3.connect(folder / "bare.sqlite")
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -160000;"
        "CREATE TABLE IF NOT EXISTS waiting (id TEXT UNIQUE, time INTEGER, score REAL, label INTEGER);"
        "CREATE INDEX IF NOT EXISTS by_time ON waiting (time);"
    )
    seconds = 0
    for start in range(0, len(predicted), PART):
        new, old = predicted[start : start + PART], ids(labelled[start : start + PART]).to_pylist()
        rows = list(zip(ids(new).to_pylist(), new.tolist(), strict=True))
        began = clock()
        db.executemany("INSERT INTO waiting VALUES (?, ?, 0.5, NULL)", rows)
        for id in old:
            db.execute("UPDATE waiting SET label = 1 WHERE id = ? RETURNING time, score", [id]).fetchall()
        db.commit()
        seconds += clock() - began
    db.close()
    return seconds


def clock():
    return time.process_time() if os.environ.get("BENCHMARK_CPU_TIME") else time.perf_counter()


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def row(work, ours, goal, peer="", theirs="", ratio=""):
    print(f"| {work} | {ours} | {peer} | {theirs} | {ratio} | {goal} |", flush=True)


def one_log(folder, scale):
    total, peaks = int(20e6 * scale), []
    for numbers in np.split(np.arange(total), [total // 5]):
        write(folder / "log", numbers, "at", "score", "label")
        shutil.rmtree(folder / "state", ignore_errors=True)
        seconds, counts, peak = apart(watch, folder, "3h")
        peaks.append(peak)
    assert counts["matched"] == total
    row(f"{total:,} events from one log", f"{seconds:.1f} s, {total / seconds:,.0f} a second", "500,000 a second")
    row(f"Peak memory after {total // 5:,} and {total:,} events", "{:.0f} MB and {:.0f} MB".format(*peaks), "flat")


def pairs(folder, scale, waiting, goal):
    """Each pair is a new prediction, and a label for it or, if any wait, for a random one of those."""
    count, waiting = int((200_000 if waiting else 500_000) * scale), int(waiting * scale)
    (folder / "labels").touch()
    before, predicted, peaks = np.arange(waiting), np.arange(waiting, waiting + count), []
    labelled = np.random.default_rng(0).permutation(waiting)[:count] if waiting else predicted
    if waiting:
        write(folder / "log", before, "id", "at", "score")
        peaks.append(apart(join, folder)[2])
        fill_bare(folder)
    write(folder / "log", predicted, "id", "at", "score")
    write(folder / "labels", labelled, "id", "label")
    seconds, counts, peak = apart(join, folder)
    assert (counts["matched"], counts["waiting"]) == (count, waiting)
    theirs = apart(bare_sqlite, folder, predicted, labelled)
    ours, peer = (f"{each:.1f} s, {count / each:,.0f} a second" for each in (seconds, theirs))
    row(f"{count:,} joined pairs, {waiting:,} waiting", ours, goal, "bare SQLite", peer, f"{theirs / seconds:.2f}x")
    if waiting:
        row(f"Peak memory with {waiting:,} waiting", f"{max(peak, *peaks):.0f} MB", "under 500 MB")


def fill_bare(folder):
    """Copies the waiting rows in bulk, since this part is not timed."""
    db = sqlite3.connect(folder / "bare.sqlite")
    db.execute("ATTACH ? AS ours", [str(folder / "state" / "monitor.sqlite")])
    db.executescript(
        "PRAGMA main.journal_mode = OFF; PRAGMA cache_size = -400000;"
        "CREATE TABLE main.waiting (id TEXT UNIQUE, time INTEGER, score REAL, label INTEGER);"
        "INSERT INTO main.waiting SELECT id, rowid, 0.5, NULL FROM ours.waiting;"
    )
    db.close()


def latency(folder, scale):
    (log := folder / "log").touch()
    command = [sys.executable, "-m", "streameval", "monitor", "binary", log, "--state-dir", folder / "state"]
    command += ["--prediction", "score", "--actual", "label", "--time", "at", "--listen", "127.0.0.1:0"]
    delays, opener = [], build_opener(ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://{process.stderr.readline().split()[-1]}/metrics"
            for count, pause in enumerate(np.random.default_rng(0).uniform(0, 0.2, max(5, int(30 * scale))), 1):
                time.sleep(pause)
                with log.open("a") as file:
                    print(json.dumps({"at": "2024-05-01T00:00Z", "score": 0.5, "label": 1}), file=file)
                began = time.perf_counter()
                while f"\nstreameval_predictions_total {count}.0" not in opener.open(url).read().decode():
                    time.sleep(0.005)
                delays.append(time.perf_counter() - began)
        finally:
            process.terminate()
    row(f"Until an event shows in `/metrics`, worst of {len(delays)}", f"{max(delays):.2f} s", "2 s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every number of events")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; leaves out waits for the disk")
    options = parser.parse_args()
    os.environ["BENCHMARK_CPU_TIME"] = "1" * options.cpu_time
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Work | Ours | Peer | Peer's time | Ratio | Goal |\n|---|---|---|---|---|---|")
    for measure, *more in [(one_log,), (pairs, 0, "50,000 a second"), (pairs, 5e6, "15,000 a second"), (latency,)]:
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), options.scale, *more)
