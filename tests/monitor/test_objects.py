"""A log in a bucket, against moto's server on loopback."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import streameval as se
from streameval.monitor.logs import scanner
from tests.monitor.feeding import Reader, lines
from tests.monitor.rig import batch, events, text, wait_for
from tests.monitor.test_file_sets import FORMATS
from tests.sources.s3_server import SECRET, serving

pytestmark = pytest.mark.s3


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


@pytest.fixture
def put(server, rig, tmp_path):
    """Writes an object in a folder that the rig follows."""
    rig.log = server.uri(f"bucket/{tmp_path.name}/")
    return lambda name, body: server.client.put_object(Bucket="bucket", Key=f"{tmp_path.name}/{name}", Body=body)


def test_each_object_counts_once(put, read, rig):
    for number, ending in enumerate(["jsonl", "csv.gz", "parquet"]):
        put(f"hour={number}/part.{ending}", FORMATS[ending](events(20, 20 * number)))
        assert read() == batch(events(20 * number + 20))
    put("copy.jsonl", text(*events(20)))
    assert read() == batch(events(60))
    assert not any(SECRET[:6].encode() in path.read_bytes() for path in rig.state.iterdir())


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
@pytest.mark.parametrize("after", [events(30), events(20, 50)], ids=["longer", "other"])
def test_an_object_that_changes_is_not_counted_again(put, read, caplog, ending, after):
    put(f"day.{ending}", FORMATS[ending](events(20)))
    read()
    put(f"day.{ending}", FORMATS[ending](after))
    assert read() == batch(events(20))
    assert f"day.{ending} has changed since it was counted" in caplog.text


def test_a_running_monitor_lists_the_bucket_again(put, rig, monkeypatch):
    monkeypatch.setattr(scanner, "BUCKET_SECONDS", 0)
    put("1.csv", FORMATS["csv"](events(20))[:-1])
    with rig.monitor() as monitor, ThreadPoolExecutor() as pool:
        running = pool.submit(monitor.run)
        try:
            wait_for(lambda: monitor.accumulator() == batch(events(20)), 20)
            put("2.csv", FORMATS["csv"](events(20, 20)))
            wait_for(lambda: monitor.accumulator() == batch(events(40)), 20)
        finally:
            monitor.stop()
    running.result()


def test_an_object_that_is_not_there(server, rig):
    rig.log = server.uri("bucket/absent.jsonl")
    with pytest.raises(se.InputError, match=r"s3://bucket/absent\.jsonl: there is no such object"):
        rig.run()


def test_an_object_that_is_corrected_in_its_middle_is_reported_once(put, rig):
    put("day.jsonl", lines(range(200)))
    with closing(Reader(rig.state, rig.log, restarts=True)) as reader:
        reader.read()
        # A store gives times only to the second.
        time.sleep(1.1)
        put("day.jsonl", lines([*range(100), 999, *range(101, 200)]))
        for _ in range(2):
            assert (reader.read(), reader.faults) == ([*range(200)], ["changed"])


def test_an_object_that_is_removed_before_its_turn_is_lost(put, rig, server, tmp_path):
    put("1.jsonl", lines(range(20_000)))
    put("2.jsonl", lines([20_000]))
    with closing(Reader(rig.state, rig.log).open()) as reader:
        reader.step()
        server.client.delete_object(Bucket="bucket", Key=f"{tmp_path.name}/2.jsonl")
        assert (reader.read(), reader.faults) == ([*range(20_000)], ["lost"])


def test_a_bucket_has_been_read_until_its_last_listing(put, rig, monkeypatch):
    monkeypatch.setattr(scanner, "BUCKET_SECONDS", 3600)
    put("1.jsonl", lines([1]))
    before = time.time()
    with closing(Reader(rig.state, rig.log).open()) as reader:
        listed = time.time()
        assert reader.read(once=False) == [1]
        assert before <= reader.feed.read_until <= listed
