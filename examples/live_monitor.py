"""Replays a simulated day in which a model degrades at 14:00 while its labels lag, and shows the alert firing.

The same with the command:

    streameval monitor binary scores.jsonl --prediction score --time at \
        --labels outcomes.jsonl --id order --actual fraud --label-timeout 6h --alert 'auc < 0.7' --min-rows 300
"""

import json
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

import streameval as se
from streameval.monitor import Monitor

MIDNIGHT = datetime(2024, 5, 1, tzinfo=UTC)
ROWS_AN_HOUR = 2000


def simulate(hours):
    """Each event with the hour in which it reaches its log."""
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, hours, hours * ROWS_AN_HOUR))
    fraud = rng.random(len(times)) < 0.2
    scores = 1 / (1 + np.exp(2 - rng.normal(size=len(times)) - np.where(times < 14, 1.6, 0.3) * fraud))
    arrivals = times + 0.5 + rng.exponential(1, len(times))
    for order, (time, score, outcome, arrival) in enumerate(zip(times, scores, fraud, arrivals, strict=True)):
        at = (MIDNIGHT + timedelta(hours=time)).isoformat()
        yield "scores", int(time), {"order": order, "at": at, "score": score}
        yield "outcomes", int(arrival), {"order": order, "fraud": bool(outcome)}


def append(path, records):
    with path.open("a") as log:
        log.writelines(json.dumps(record) + "\n" for record in records)


with tempfile.TemporaryDirectory() as folder:
    logs = {name: Path(folder, f"{name}.jsonl") for name in ("scores", "outcomes")}
    for path in logs.values():
        path.touch()
    events = list(simulate(18))
    with Monitor(
        logs["scores"],
        se.Windowed(se.BinaryAccumulator(), size="1h", keep="1d"),
        prediction="score",
        time="at",
        labels=logs["outcomes"],
        id="order",
        actual="fraud",
        label_timeout="6h",
        state_dir=Path(folder, "state"),
        alerts=["auc < 0.7"],
        min_rows=300,
    ) as monitor:
        for hour in range(18):
            for name, path in logs.items():
                append(path, (record for log, when, record in events if log == name and when == hour))
            monitor.run(once=True)
            print(f"{hour + 1:02}:00  {monitor.compute().counts.waiting:,} predictions wait for a label")
        print(f"\n{monitor.compute()}")
