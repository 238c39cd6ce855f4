"""The manual's Kafka loop, killed again and again, against librdkafka's mock cluster on loopback."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import streameval as se
from streameval.monitor import Monitor
from tests.monitor.rig import batch, events, running, wait_for

pytestmark = pytest.mark.long

MANUAL = Path(__file__).parents[2] / "docs/monitoring.md"


def rows_in(folder):
    with suppress(se.StateError, FileNotFoundError):
        return se.load(folder).compute().overall.n
    return 0


def test_every_event_counts_once_across_kills(tmp_path):
    kafka = pytest.importorskip("confluent_kafka")
    producer = kafka.Producer({"test.mock.num.brokers": 1, "enable.metrics.push": False})
    [broker] = producer.list_topics(timeout=30).brokers.values()
    assert broker.host == "127.0.0.1"
    [loop] = re.findall(r"^```py\n(.*?)^```", MANUAL.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    loop = loop.replace('"localhost:9092"', f'"127.0.0.1:{broker.port}", "enable.metrics.push": False')
    records = events(4000)

    def produce(part):
        for record in part:
            time = f"1970-01-{1 + record['at'] // 86400:02}T{record['at'] // 3600 % 24:02}:30Z"
            producer.produce("scores", json.dumps({"order": record["id"], "at": time, "score": record["score"]}))
            producer.produce("outcomes", json.dumps({"order": record["id"], "fraud": record["label"]}))
        assert producer.flush(30) == 0

    for end in range(1000, 4001, 1000):
        produce(records[end - 1000 : end - 500])
        with running(sys.executable, "-c", loop, cwd=tmp_path) as process:
            wait_for(lambda end=end: rows_in(tmp_path / "state") >= end - 500 or process.poll())
            assert process.poll() is None, process.stderr.read().decode()
            # It is killed as these arrive, except in the last round.
            produce(records[end - 500 : end])
            wait_for(lambda end=end: end < 4000 or rows_in(tmp_path / "state") == end)
    assert se.load(tmp_path / "state") == batch(records)
    fields = {"prediction": "score", "actual": "fraud", "id": "order", "time": "at", "window": "1h"}
    with Monitor(None, se.BinaryAccumulator(), state_dir=tmp_path / "state", **fields) as monitor:
        # The ids would hide a message that was read twice, but for this count.
        assert monitor.compute().counts.duplicates == 0
        assert [sum(it.values()) for it in (monitor.position, monitor.label_position)] == [4000, 4000]
