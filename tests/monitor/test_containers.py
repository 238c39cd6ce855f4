"""Records that Docker and Kubernetes have split into pieces."""

import gzip
import itertools
import json
import os
import random
from contextlib import closing

import pytest

from streameval.monitor.logs import parsers
from tests.monitor.feeding import Reader, extend

PIECE = 16 << 10
TIMES = (f"2024-05-01T12:00:00.{tick:09}Z" for tick in itertools.count())


def record(number, size=0):
    return json.dumps({"n": number, "prompt": "{}" * (size // 2)})


def wrapped(unwrap, text, stream="stdout"):
    """The lines that the runtime writes for one line of output."""
    pieces = [text[start : start + PIECE] for start in range(0, len(text), PIECE)]
    if unwrap == "cri":
        tags = "P" * (len(pieces) - 1) + "F"
        return [f"{next(TIMES)} {stream} {tag} {p}\n".encode() for tag, p in zip(tags, pieces, strict=True)]
    pieces[-1] += "\n"
    return [json.dumps({"log": piece, "stream": stream, "time": next(TIMES)}).encode() + b"\n" for piece in pieces]


@pytest.fixture(params=["log", "cri"])
def unwrap(request):
    return request.param


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "0.log").touch()
    return path


@pytest.fixture
def reader(tmp_path, log, unwrap):
    with closing(Reader(tmp_path / "state", log, restarts=True, unwrap=unwrap)) as reader:
        reader.read()
        yield reader


@pytest.mark.mostly_long
@pytest.mark.parametrize("seed", range(3))
def test_pieces_of_two_streams_across_batches_restarts_and_rotations(reader, log, unwrap, monkeypatch, seed):
    monkeypatch.setattr(parsers, "BATCH_BYTES", 4 * PIECE)
    rng, streams = random.Random(seed), {"stdout": [], "stderr": []}
    for number in range(40):
        stream = rng.choice([*streams])
        streams[stream] += wrapped(unwrap, record(number, rng.choice([0, 20_000, 50_000])), stream)
    for turn in range(100, 100 + sum(map(len, streams.values()))):
        extend(log, rng.choice([lines for lines in streams.values() if lines]).pop(0))
        if rng.random() < 0.15:
            # Compressing gives an older file a newer time.
            for older in log.parent.glob("0.log.*[0-9]"):
                rotated = older.with_name(f"{older.name}.gz")
                rotated.write_bytes(gzip.compress(older.read_bytes()))
                os.utime(rotated, (2**32, 2**32))
                older.unlink()
            log.rename(f"{log}.20240501-120{turn}")
            log.touch()
        if rng.random() < 0.1:
            reader.read()
    assert (reader.read(), reader.rejects, reader.faults) == ([*range(40)], [], [])


def test_a_restart_after_every_piece(reader, log, unwrap):
    for line in wrapped(unwrap, record(1, 50_000)):
        assert reader.read() == []
        extend(log, line)
    assert (reader.read(), reader.rejects) == ([1], [])


def test_the_limit_on_a_line_applies_to_the_joined_record(reader, log, unwrap):
    for number, size in enumerate([1_000_000, 2_500_000, 0]):
        extend(log, b"".join(wrapped(unwrap, record(number, size))))
    assert (reader.read(), reader.rejects) == ([0, 2], ["the line is longer than 1 MB"])


def test_a_container_that_dies_in_the_middle_of_a_record(reader, log, unwrap):
    extend(log, wrapped(unwrap, record(1, 20_000))[0] + wrapped(unwrap, record(2))[0])
    assert (reader.read(), reader.rejects) == ([2], ["the record lacks its last piece"])


def test_a_piece_whose_log_is_removed(tmp_path, log, unwrap):
    extend(log, wrapped(unwrap, record(1, 20_000))[0])
    with closing(Reader(tmp_path / "state", tmp_path / "*.log", restarts=True, unwrap=unwrap)) as reader:
        reader.read()
        log.unlink()
        for _ in range(2):
            assert (reader.read(), reader.rejects) == ([], ["the record lacks its last piece"])


@pytest.mark.parametrize("unwrap", ["log"])
def test_whole_records_without_a_line_feed_or_a_stream(reader, log):
    texts = [record(0), record(1, 20_000), "Listening", record(2) + " ", json.dumps({"n": 3, "note": "}"})]
    extend(log, b"".join(json.dumps({"log": text}).encode() + b"\n" for text in texts))
    assert (reader.read(), len(reader.rejects)) == ([0, 1, 2, 3], 1)


@pytest.mark.parametrize("unwrap", ["cri"])
def test_odd_lines_of_cri(reader, log):
    extend(log, b'T stdout P {"n": 1, "city": "K\xc3\n')
    reader.read()
    extend(log, b'T stderr F\nno tag\nT stdout P \xb6ln"}\nT stdout F \nT stderr F oops\r\nT stdout F {"n": 2}')
    assert reader.read() == [1, 2]
    assert len(reader.rejects) == 2
    assert reader.rejects[0].startswith("it is not a line of a CRI log")


def test_a_pipe(tmp_path, unwrap):
    os.mkfifo(pipe := tmp_path / "pipe")
    first, second = wrapped(unwrap, record(1, 20_000))
    with closing(Reader(tmp_path / "state", pipe, unwrap=unwrap).open()) as reader:
        with pipe.open("wb", buffering=0) as writer:
            for line in (first, *wrapped(unwrap, record(2), "stderr"), second, first):
                writer.write(line)
                reader.step()
        assert (reader.read(), reader.rejects) == ([1, 2], ["the record lacks its last piece"])
