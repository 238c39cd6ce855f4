"""Logs to feed a monitor with, and the command as a process."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime

import numpy as np

import streameval as se
from streameval.monitor import Monitor

HOUR = 3600
FIELDS = {"prediction": "score", "actual": "label", "time": "at", "time_unit": "s"}
FLAGS = ["--prediction", "score", "--actual", "label", "--time", "at", "--time-unit", "s"]
BUILT_IN = [f"{share}_share >= 0.01" for share in ("missing", "rejected", "conflict", "late_label")]
BUILT_IN += ["unmatched_ids >= 100", "changed_files > 0", "lost_files > 0", "unread_files > 0"]


def events(count, first=0):
    """A minute apart, with scores that tell them from each other."""
    numbers = range(first, first + count)
    return [{"id": n, "at": 60 * n, "score": n * 7919 % 100_003 / 100_003, "label": n * n % 3} for n in numbers]


def text(*records):
    return b"".join((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in records)


def append(path, *records):
    with path.open("ab") as file:
        file.write(text(*records))


def only(records, *names):
    return [{name: record[name] for name in names} for record in records]


def hourly(prototype=None, **settings):
    return se.Windowed(se.BinaryAccumulator() if prototype is None else prototype, size="1h", **settings)


def batch(records, accumulator=None, by=None):
    """What a monitor must hold after these rows."""
    columns = {name: np.array([record[name] for record in records], object) for name in records[0]}
    more = {"by": {by: columns[by]}} if by else {}
    accumulator = hourly() if accumulator is None else accumulator.empty()
    return accumulator.update(columns["score"], columns["label"], time=columns["at"], time_unit="s", **more)


class Rig:
    """Two logs and a state folder."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.log, self.labels, self.state = folder / "log.jsonl", folder / "labels.jsonl", folder / "state"
        self.log.touch()
        self.labels.touch()
        # Those of the built-in rules are kept apart.
        self.alerts, self.doubts = [], []

    def hear(self, alert):
        (self.doubts if alert["rule"] in BUILT_IN else self.alerts).append(alert)

    def monitor(self, accumulator=None, join=False, **settings):
        joining = {"labels": self.labels, "id": "id", "label_timeout": "2h"} if join else {}
        settings = {**FIELDS, "state_dir": self.state, "on_alert": self.hear, **joining, **settings}
        return Monitor(self.log, hourly() if accumulator is None else accumulator, **settings)

    def run(self, accumulator=None, **settings):
        """Start, read to the end and stop."""
        with self.monitor(accumulator, **settings) as monitor:
            monitor.run(once=True)
            self.accumulator = monitor.accumulator()
            return monitor.compute()

    def predict(self, records):
        append(self.log, *({name: value for name, value in each.items() if name != "label"} for each in records))

    def label(self, records):
        append(self.labels, *only(records, "id", "label"))

    def journal(self, name):
        return [json.loads(line) for line in (self.state / f"{name}.jsonl").read_text().splitlines()]


def told(alerts):
    """The status of each, the hour since 1970 in which its window starts, and its key."""
    hours = (int(datetime.fromisoformat(alert["start"]).timestamp()) // HOUR for alert in alerts)
    return [(alert["status"], hour, *alert["key"].values()) for alert, hour in zip(alerts, hours, strict=True)]


def counts(result):
    """Those that are not zero."""
    return {name: count for name, count in result.counts.to_dict().items() if count}


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


@contextmanager
def running(*command, **options):
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "160"}
    with subprocess.Popen(list(map(str, command)), env=environment, **streams | options) as process:
        try:
            yield process
        finally:
            process.kill()


def command(log, *flags, **options):
    return running(sys.executable, "-m", "streameval", "monitor", "binary", log, *FLAGS, *flags, **options)
