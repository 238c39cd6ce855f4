"""How far a feed says that it has read, and batches that come from memory."""

import json
import math
import os
import time
from contextlib import closing

import pyarrow as pa
import pytest

import streameval as se
from streameval.monitor.logs import harvester, parsers, records_as_events, table_as_events
from streameval.sources.chunks import Need, ReadAs
from streameval.sources.options import ReadOptions
from tests.monitor.feeding import NUMBER, Reader, extend, lines

LABEL = Need("label", ReadAs.LABEL)


def test_a_feed_at_its_end_has_read_until_its_listing(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "half.jsonl").write_bytes(lines(range(3))[:-5])
    (logs / "refused.xlsx").write_bytes(b"PK\x03\x04")
    with closing(Reader(tmp_path / "state", logs).open()) as reader:
        assert reader.feed.read_until == -math.inf
        for _ in range(2):
            before = time.time()
            assert reader.read() == [0, 1]
            assert before <= reader.feed.read_until <= time.time()


@pytest.mark.parametrize("rotates", [False, True])
def test_a_feed_that_is_always_behind_advances(tmp_path, monkeypatch, rotates):
    monkeypatch.setattr(parsers, "BATCH_BYTES", 4096)
    monkeypatch.setattr(harvester.FileInput, "_is_poll_due", lambda self: True)
    (logs := tmp_path / "logs").mkdir()
    written, times = [], set()
    with closing(Reader(tmp_path / "state", logs).open()) as reader:
        for turn in range(60):
            for name in "ab":
                extend(path := logs / f"{name}.jsonl", lines(range(len(written), len(written) + 40)))
                written += [time.time()] * 40
                if rotates and turn % 7 == 3:
                    path.rename(f"{path}-202405{turn:02}")
                    path.touch()
            reader.step()
            assert not reader.feed.at_end
            assert {n for n, at in enumerate(written) if at <= reader.feed.read_until} <= set(reader.numbers)
            times.add(reader.feed.read_until)
    assert len(times) > 4


def test_a_pipe_has_been_read_until_it_was_last_empty(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with closing(Reader(tmp_path / "state", pipe).open()) as reader:
        with pipe.open("wb", buffering=0) as writer:
            writer.write(lines(range(3))[:-5])
            before = time.time()
            while reader.feed.read_until < before:
                reader.step()
            assert reader.numbers == [0, 1]
        before = time.time()
        reader.read()
        assert before <= reader.feed.read_until <= time.time()


def as_records(rows, *arguments):
    return records_as_events("\n".join(map(json.dumps, rows)).encode(), *arguments)


def as_table(rows, *arguments):
    names = dict.fromkeys(name for row in rows for name in row)
    return table_as_events(pa.table({name: [row.get(name) for row in rows] for name in names}), *arguments)


def read(read_batch, rows):
    rejects, options = [], ReadOptions(missing_values=("-1",))
    batches = list(read_batch(rows, [NUMBER], [LABEL], options, lambda *reject: rejects.append(reject)))
    assert all(events.origin == "the batch" for events in batches)
    columns = {}
    for events in batches:
        for need, values in events.columns.items():
            columns.setdefault(need.name, []).extend(values.tolist())
    return columns, rejects


@pytest.mark.parametrize("read_batch", [as_records, as_table])
class TestBatches:
    def test_bad_rows_are_rejected_and_missing_words_blanked(self, read_batch):
        columns, rejects = read(read_batch, [{"n": n, "label": y} for n, y in [("1", 0), ("high", 1), ("3", -1)]])
        assert columns == {"n": [1, 3], "label": [0, None]}
        ((origin, reason, line),) = rejects
        assert origin.startswith("the batch")
        assert reason.startswith("n: 'high' is not a number")
        assert json.loads(line) == {"n": "high", "label": 1}

    def test_an_optional_column_is_there_only_if_a_row_has_it(self, read_batch):
        rows = [{"n": n} for n in range(500)]
        assert read(read_batch, rows) == ({"n": [*range(500)]}, [])
        assert read(read_batch, [*rows, {"n": 500, "label": 1}])[0]["label"] == [None] * 500 + [1]

    def test_more_rows_than_a_batch_holds(self, read_batch):
        rows = [{"n": n, "pad": "x" * 50} for n in range(40_000)]
        assert read(read_batch, rows) == ({"n": [*range(40_000)]}, [])


def test_records_that_are_broken_or_too_long():
    rejects, text = [], lines([1]) + b"{\n" + b"x" * (3 << 20) + b"\n" + lines([2])
    batches = records_as_events(text, [NUMBER], [], ReadOptions(), lambda *reject: rejects.append(reject[1]))
    assert [n for events in batches for n in events.columns[NUMBER].tolist()] == [1, 2]
    assert rejects[1:] == ["the line is longer than 1 MB"]


def test_a_table_without_a_needed_column():
    with pytest.raises(se.InputError, match=r"the batch.*'n'"):
        read(as_table, [{"score": 1}])
