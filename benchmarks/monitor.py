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
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import streameval as se
from streameval.monitor import Monitor

START_MS = 1_700_000_000_000
PART = 100_000
SHOPS = 50


def ids(numbers):
    """Scattered over the index, as random ids are."""
    return pa.array(numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)).cast(pa.string())


def write(path, numbers, *names, gap_ms=10):
    """Events at even gaps, each with an ISO 8601 time and a score of full precision."""
    with path.open("ab") as log:
        for start in range(0, len(numbers), PART):
            part = numbers[start : start + PART]
            fields = {
                "id": lambda part: ['"', ids(part), '"'],
                "at": lambda part: ['"', pa.array((START_MS + gap_ms * part).astype("M8[ms]")).cast(pa.string()), 'Z"'],
                "score": lambda part: [pa.array(np.random.default_rng(part[0]).random(len(part))).cast(pa.string())],
                "label": lambda part: [pa.array(part % 2).cast(pa.string())],
                "shop": lambda part: [pa.array(part // 2 % SHOPS).cast(pa.string())],
            }
            pieces = [piece for name in names for piece in (", ", f'"{name}": ', *fields[name](part))]
            lines = pc.binary_join_element_wise("{", *pieces[1:], "}\n", "")
            log.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def watch(folder, keep, **joining):
    """Reads the logs to their end, with drift on. Gives the seconds, the counts and the peak memory."""
    reference = se.BinaryAccumulator()
    reference.update(np.random.default_rng(0).random(PART), np.arange(PART) % 2)
    joining |= {"reference": reference, "alerts": ["psi > 0.25", "estimated.auc < 0.3"]}
    accumulator = se.Windowed(se.BinaryAccumulator(), size="1h", keep=keep)
    fields = {"prediction": "score", "actual": "label", "time": "at"}
    with Monitor(folder / "log", accumulator, state_dir=folder / "state", **fields, **joining) as monitor:
        began = clock()
        monitor.run(once=True)
        seconds, peak = clock() - began, peak_megabytes()
        return seconds, monitor.compute().counts.to_dict(), peak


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


def day_after_day(folder, rows_a_day):
    """The README's monitor, by shop and without `keep`, reads each day as it is logged. Gives the peak after each."""
    for log in "log", "labels":
        (folder / log).touch()
    fields = {"prediction": "score", "actual": "label", "time": "at", "by": "shop", "id": "id", "window": "1h"}
    settings = {"reference": "7d", "alerts": ["psi > 0.25", "auc < 0.3"], "on_alert": lambda alert: None}
    with Monitor(
        folder / "log",
        se.BinaryAccumulator(),
        labels=folder / "labels",
        state_dir=folder / "state",
        **fields,
        **settings,
    ) as monitor:
        for day in range(100):
            numbers = np.arange(day * rows_a_day, (day + 1) * rows_a_day)
            write(folder / "log", numbers, "id", "at", "score", "shop", gap_ms=86_400_000 // rows_a_day)
            write(folder / "labels", numbers, "id", "label")
            monitor.run(once=True)
            yield peak_megabytes()


def peaks_of_days(folder, rows_a_day):
    return list(day_after_day(folder, rows_a_day))


def hundred_days(folder, scale):
    rows_a_day = int(100_000 * scale)
    peaks = apart(peaks_of_days, folder, rows_a_day)
    ours = f"{peaks[9]:.0f} MB and {peaks[99]:.0f} MB, {peaks[99] / peaks[9]:.2f}x"
    row(f"Peak memory after 10 and 100 days of {rows_a_day:,} pairs in {SHOPS} slices", ours, "1.2x")


@contextmanager
def served(folder, *flags):
    """Runs the command on the folder's log. Gives its process, and a function that scrapes it."""
    command = [sys.executable, "-m", "streameval", "monitor", "binary", folder / "log", "--state-dir", folder / "state"]
    command += ["--prediction", "score", "--actual", "label", "--time", "at", "--listen", "127.0.0.1:0", *flags]
    opener = build_opener(ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = f"http://{process.stderr.readline().split()[-1]}/metrics"
            yield process, lambda: opener.open(url).read().decode()
        finally:
            process.terminate()


def shown(scrape):
    found = re.search(r"^streameval_predictions_total (.+)", scrape(), re.MULTILINE)
    return float(found[1]) if found else 0


def committed(folder):
    with closing(sqlite3.connect(folder / "state" / "monitor.sqlite")) as db:
        (facts,) = db.execute("SELECT value FROM facts WHERE name = 'scorer'").fetchone()
    return json.loads(facts)["counts"].get("predictions", 0)


def scrapes_until_committed(folder, scrape, count):
    """Each scrape's seconds."""
    waits = []
    while committed(folder) < count:
        began = time.perf_counter()
        scrape()
        waits.append(time.perf_counter() - began)
        time.sleep(0.2)
    return waits


def latency(folder, scale):
    (log := folder / "log").touch()
    delays = []
    with served(folder) as (_, scrape):
        for count, pause in enumerate(np.random.default_rng(0).uniform(0, 0.2, max(5, int(30 * scale))), 1):
            time.sleep(pause)
            with log.open("a") as file:
                print(json.dumps({"at": "2024-05-01T00:00Z", "score": 0.5, "label": 1}), file=file)
            began = time.perf_counter()
            while shown(scrape) < count:
                time.sleep(0.005)
            delays.append(time.perf_counter() - began)
    row(f"Until an event shows in `/metrics`, worst of {len(delays)}", f"{max(delays):.2f} s", "2 s")


def bytes_written(process):
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])


def month_of_slices(folder, scale):
    """Scrapes while a backlog of 30 days is read and judged, and while late rows come for 24 different days."""
    total, fields = int(3e6 * scale), ("at", "score", "label", "shop")
    gap_ms = 30 * 86_400_000 // total
    write(folder / "log", np.arange(total), *fields, gap_ms=gap_ms)
    flags = ["--by", "shop", "--keep", "30d", "--window", "1h", "--step", "15m", "--reference", "7d"]
    with served(folder, *flags, "--alert", "auc < 0", "--alert", "psi > 100") as (process, scrape):
        waits = scrapes_until_committed(folder, scrape, total)
        # The commit of one more line shows that the backlog has been judged.
        write(folder / "log", np.array([total - 1]), *fields, gap_ms=gap_ms)
        waits += scrapes_until_committed(folder, scrape, total + 1)
        before = bytes_written(process)
        write(folder / "log", np.arange(2, 26) * (total // 30), *fields, gap_ms=gap_ms)
        waits += scrapes_until_committed(folder, scrape, total + 25)
        written = bytes_written(process) - before
    row(f"A scrape with {SHOPS} slices and 30 days, worst of {len(waits)}", f"{max(waits):.2f} s", "0.2 s")
    row("Written for 24 late rows there", f"{written / 1e6:.2f} MB", "in proportion")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every number of events")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; leaves out waits for the disk")
    parser.add_argument("--only", help="the name of one measurement's function")
    options = parser.parse_args()
    os.environ["BENCHMARK_CPU_TIME"] = "1" * options.cpu_time
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Work | Ours | Peer | Peer's time | Ratio | Goal |\n|---|---|---|---|---|---|")
    joins = [(pairs, 0, "50,000 a second"), (pairs, 5e6, "15,000 a second")]
    for measure, *more in [(one_log,), *joins, (latency,), (month_of_slices,), (hundred_days,)]:
        if options.only in (None, measure.__name__):
            with tempfile.TemporaryDirectory() as name:
                measure(Path(name), options.scale, *more)
