"""How much of a command's work more cores could share. It needs Linux, and a quiet machine."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import files, groups, job
from benchmarks.harness import alone, command, header, in_turns, versus
from streameval.jobs.fold import thread_count
from streameval.state.store import Store

CORES = 16
# Every thread runs these at the same time: the reading of the rows, and the batches of a read-out.
SHARED = "fold (streameval/jobs/fold.py)", "_worker (concurrent/futures/thread.py)"
# The kernel starts threads of its own in these.
THREADED = f"{Store.settle.__qualname__} (", f"{Store.encoded.__qualname__} ("
# The one call of the kernel that a thread makes under a shared state's lock.
COMMIT = f"{Store._commit.__qualname__} ("


def sampled_stacks(folder, arguments, *options):
    """How often py-spy finds the command in each stack of calls. It has one thread, so it never waits for a lock."""
    path = Path(folder) / "stacks.txt"
    program = Path(sys.executable).with_name("py-spy")
    spy = [program, "record", "--format=raw", "--nolineno", "--rate=500", "-o", path, *options]
    line = [sys.executable, "-m", "streameval", *arguments, "--threads", "1"]
    path.unlink(missing_ok=True)
    # py-spy can exit with an error after it has written every sample, if the command is reaped first.
    subprocess.run([*spy, "--", *line], capture_output=True, check=False)
    return {stack: int(count) for stack, _, count in (line.rpartition(" ") for line in path.read_text().splitlines())}


def samples_in(stacks, *calls):
    return sum(count for stack, count in stacks.items() if any(call in stack for call in calls))


def serial_share(work, folder, arguments, goal=None):
    """Two runs are sampled, one at all times and one only while the GIL is held."""
    every, with_gil = sampled_stacks(folder, arguments), sampled_stacks(folder, arguments, "--gil")
    if "--by" in arguments and not all(samples_in(every, call) for call in (*SHARED, THREADED[0])):
        raise SystemExit("no sample is in one of the calls that are looked for; has it been renamed?")
    total = sum(every.values())
    shares = {
        "one thread alone": 1 - samples_in(every, *SHARED, *THREADED) / total,
        "GIL": (samples_in(with_gil, *SHARED, *THREADED) - samples_in(with_gil, COMMIT)) / total,
        "lock": samples_in(every, COMMIT) / total,
    }
    serial = sum(shares.values())
    parts = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
    speedup = 1 / (serial + (1 - serial) / CORES)
    figure = f"{serial:.1%} serial ({parts}); by Amdahl's law at most {speedup:.1f}x on {CORES} cores"
    alone(work, figure, f"{goal:.0%}" if goal else "", serial <= (goal or 1))


def run(scale):
    n, cores = int(100_000_000 * scale), thread_count(None)
    header()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        line = ["binary", job.write_rows(path, n), *job.COLUMNS, *job.GROUPING]
        counts = sorted({1, 2, min(4, cores), cores})
        one, *others = in_turns(*(partial(command, *line, "--threads", count) for count in counts))
        for count, ours in zip(counts[1:], others, strict=True):
            goal = {2: 1.85, CORES: 10}.get(count)
            versus(f"the whole job on {count} threads", ours, "ours on one", one, faster=goal)
        serial_share("the whole job", folder, [*line, "--json"], 0.05)
        serial_share("binary from Parquet", folder, ["binary", files.write_parquet(path, n), *files.COLUMNS])
        for users in n // 1000, n // 100:
            by_user = "--by", "key", "--max-slices", str(users)
            line = ["binary", groups.write(path, n // 20, users), *files.COLUMNS, *by_user]
            serial_share(f"{users:,} users, {n // 20:,} rows", folder, line)
