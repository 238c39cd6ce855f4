"""Timing, checking and printing."""

import json
import math
import subprocess
import sys
import time
from typing import Any, NamedTuple

CHUNK = 65_536

# The command, which then reports its own peak: a child's rusage would include the memory of this process.
_MEASURED_COMMAND = """
import atexit, re, sys
from streameval.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
main()
"""


class Timed(NamedTuple):
    seconds: float
    answer: Any


def timed(work):
    """The best of the runs that fill three seconds. Slow work gets two, or one if that took ten seconds."""
    return in_turns(work)[0]


def in_turns(*works):
    """As `timed` for each, but they take turns, so that a slow spell of the machine falls on all of them.

    The next turn goes to the one that has run for the least time, so a quick work is not held to a slow one's count.
    """
    times, answers = [[] for _ in works], [None] * len(works)
    while waiting := [at for at, own in enumerate(times) if sum(own) < (10 if len(own) < 2 else 3)]:
        at = min(waiting, key=lambda at: sum(times[at]))
        start = time.perf_counter()
        answers[at] = works[at]()
        times[at].append(time.perf_counter() - start)
    return [Timed(min(own), answer) for own, answer in zip(times, answers, strict=True)]


def command(*arguments, as_json=True):
    """The command's time with its start-up, its JSON, and its peak memory in MB. Needs Linux."""
    start = time.perf_counter()
    line = [sys.executable, "-c", _MEASURED_COMMAND, *map(str, arguments), *["--json"] * as_json]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    return Timed(time.perf_counter() - start, as_json and json.loads(done.stdout)), int(
        done.stderr.split()[-1]
    ) * 1024 / 1e6


def streamed(accumulator, *columns, chunk=CHUNK):
    for start in range(0, len(columns[0]), chunk):
        accumulator.update(*(column[start : start + chunk] for column in columns))
    return accumulator


def require_close(ours, theirs, tolerance):
    if not math.isclose(ours, float(theirs), rel_tol=tolerance):
        raise SystemExit(f"the answers differ: {ours} against {theirs}")


def header(*names):
    names = names or ("Work", "Ours", "Peer", "Peer's time", "Ratio", "Goal")
    line(*names)
    line(*["---"] * len(names))


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def duration(seconds):
    unit, name = next((pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / unit:.3g} {name}"


def versus(work, ours, peer, theirs, per=1, *, faster=None, within=None):
    """One row of times, divided by `per`. The goal is to be `faster` times faster, or `within` that times slower."""
    speedup = theirs.seconds / ours.seconds
    if within:
        ratio, goal = f"{1 / speedup:.2f}x its time", verdict(f"within {within}x", 1 / speedup <= within)
    else:
        ratio, goal = (
            f"{speedup:.{1 if speedup > 3 else 2}f}x faster",
            verdict(f"{faster}x", speedup >= faster) if faster else "",
        )
    line(work, duration(ours.seconds / per), peer, duration(theirs.seconds / per), ratio, goal)


def alone(work, figure, goal="", is_met=True):
    line(work, figure, "", "", "", goal and verdict(goal, is_met))


def verdict(goal, is_met):
    return f"{goal}: {'met' if is_met else '**missed**'}"
