"""Replays a simulated day on which a model's input breaks at 14:00. Its labels lag by four hours or more.

The drift alert fires within the hour, and the AUC alert only when the labels come. The same with the command:

    streameval monitor binary scores.jsonl --prediction score --time at --reference validation.state \
        --labels outcomes.jsonl --id order --actual fraud --label-timeout 12h \
        --alert 'psi > 0.25' --alert 'auc < 0.7'
"""

import json
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

import streameval as se
from streameval.monitor import Monitor

MIDNIGHT = datetime(2024, 5, 1, tzinfo=UTC)
ROWS_AN_HOUR = 1500


def scored(rng, is_broken):
    """Scores and outcomes. A broken input lowers the scores, and takes most of what they know of fraud."""
    fraud = rng.random(len(is_broken)) < 0.2
    logits = rng.normal(size=len(fraud)) + np.where(is_broken, 0.3 * fraud - 2.6, 1.6 * fraud - 2)
    return 1 / (1 + np.exp(-logits)), fraud


def simulate(rng, hours):
    """Each event with the hour in which it reaches its log."""
    times = np.sort(rng.uniform(0, hours, hours * ROWS_AN_HOUR))
    scores, fraud = scored(rng, times >= 14)
    arrivals = times + 4 + rng.exponential(1, len(times))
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
    rng = np.random.default_rng(0)
    validation = se.BinaryAccumulator().update(*scored(rng, np.zeros(20_000, bool)))
    events = list(simulate(rng, 21))
    with Monitor(
        logs["scores"],
        se.Windowed(se.BinaryAccumulator(), size="1h", keep="1d"),
        prediction="score",
        time="at",
        labels=logs["outcomes"],
        id="order",
        actual="fraud",
        label_timeout="12h",
        state_dir=Path(folder, "state"),
        reference=validation,
        alerts=["psi > 0.25", "auc < 0.7"],
    ) as monitor:
        for hour in range(21):
            for name, path in logs.items():
                append(path, (record for log, when, record in events if log == name and when == hour))
            monitor.run(once=True)
            print(f"{hour + 1:02}:00  {monitor.compute().counts.waiting:,} predictions wait for a label")
        print(f"\n{monitor.compute()}")
