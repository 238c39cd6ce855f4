"""How much of a job's work more cores could share. It needs Linux, and a quiet machine.

Each job runs in a process of its own, and on one thread, so that it never waits: python -m benchmarks.cores ARGUMENT...

Timers give the share that no other thread could help with, which is mostly start-up and printing, and the share under
the state's lock. py-spy gives the share of the rest that holds the GIL. The estimate by Amdahl's law leaves out the
memory's bandwidth, and that the summary of all rows is fed by one thread at a time.
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.harness import alone, command, duration, header, in_turns, versus

CORES = 16
SAMPLES_A_SECOND = 200
# As py-spy names the calls that every thread would make at the same time.
SHARED = "fold (streameval/jobs/fold.py)", "_worker (concurrent/futures/thread.py)"


def timed_job(arguments):
    """Runs the command, or "table" of a file. Prints the seconds in shared work, and of those, under a state's lock."""
    import pyarrow as pa

    import streameval as se
    from streameval.cli import main
    from streameval.jobs import executors
    from streameval.results import group_by
    from streameval.state.store import Store

    seconds = Counter()

    def timing(part, work):
        def call(*given, **named):
            start = time.perf_counter()
            try:
                return work(*given, **named)
            finally:
                seconds[part] += time.perf_counter() - start

        return call

    on_every_core = group_by.on_every_core
    group_by.on_every_core = lambda work, batches: on_every_core(timing("shared", work), batches)
    executors.fold = timing("shared", executors.fold)
    # The kernel starts threads of its own here.
    Store.settle = timing("shared", Store.settle)
    Store._commit = timing("lock", Store._commit)
    pa.set_cpu_count(1)
    try:
        if arguments[0] == "table":
            by_user = se.Sliced(se.BinaryAccumulator(), max_slices=10**9)
            columns = {"prediction": "score", "actual": "label", "by": "key"}
            se.accumulate(arguments[1], by_user, **columns, threads=1).compute().to_table(["auc"])
        else:
            sys.argv[1:] = *arguments, "--threads", "1"
            main()
    finally:
        print(seconds["shared"], seconds["lock"], file=sys.stderr)


def seconds_with_gil(line, folder):
    """Within the shared work."""
    path = Path(folder) / "stacks.txt"
    options = "--gil", "--format=raw", "--nolineno", f"--rate={SAMPLES_A_SECOND}", "-o", path
    path.unlink(missing_ok=True)
    # py-spy can exit with an error after it has written every sample, if the job is reaped first.
    subprocess.run([Path(sys.executable).with_name("py-spy"), "record", *options, "--", *line], capture_output=True)
    stacks = (sample.rpartition(" ") for sample in path.read_text().splitlines())
    return sum(int(count) for stack, _, count in stacks if any(call in stack for call in SHARED)) / SAMPLES_A_SECOND


def serial_share(work, folder, arguments, goal=None):
    line, start = [sys.executable, "-m", __name__, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(line, capture_output=True, check=True)
    total = time.perf_counter() - start
    shared, lock = map(float, done.stderr.split()[-2:])
    parts = {"one thread alone": total - shared, "GIL": seconds_with_gil(line, folder), "lock": lock}
    serial = sum(parts.values()) / total
    listed = ", ".join(f"{name} {seconds / total:.1%}" for name, seconds in parts.items())
    speedup = 1 / (serial + (1 - serial) / CORES)
    figure = f"{serial:.1%} of {duration(total)} is serial ({listed}); by Amdahl's law {speedup:.1f}x on {CORES} cores"
    alone(work, figure, f"{goal:.0%}" if goal else "", serial <= (goal or 1))


def run(scale):
    # A timed job must not pay for these imports.
    from benchmarks import files, groups, job
    from streameval.jobs.fold import thread_count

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
            serial_share(f"{users:,} users, {n // 2:,} rows", folder, ["table", groups.write(path, n // 2, users)])


if __name__ == "__main__":
    timed_job(sys.argv[1:])
