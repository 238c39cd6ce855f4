"""A bad line is counted and kept with its reason, and the good lines round it still count."""

import json
import time

import pytest

import streameval as se
from tests.monitor.rig import append, batch, counts, events, hourly, only, text

GOOD = [{**event, "shop": "ab"[event["id"] % 2]} for event in events(12)]
SLICED = hourly(se.Sliced(se.BinaryAccumulator()))


def line(**changes):
    return json.dumps({"id": 99, "at": 5, "score": 0.5, "label": 1, "shop": "a"} | changes).encode()


ANY_LOG = {
    "broken": (b'{"at": 5, "score"', "JSON"),
    "array": (b"[1, 2]", "not an object"),
    "null": (b"null", "not an object"),
    "two objects": (line() + line(), "JSON"),
    "two objects and a tab": (line() + b"\t" + line(at=None), "JSON"),
    "latin-1": (line().replace(b'"a"', b'"\xe9"'), "UTF-8"),
    "nul bytes": (b"\0" * 40, "NUL"),
    "deep": (b'{"a":' * 50_000, "JSON"),
    "5,000 digits": (line(id=7777, score=7777, label=7777).replace(b"7777", b"9" * 5000), "JSON"),
}
PREDICTIONS = {
    "no time": (line(at=None), "at: there is no time"),
    "word for a time": (line(at="noon"), "at: 'noon'"),
    "true for a time": (line(at=True), "at: True"),
    "huge time": (line(at=10**40), "at: "),
    "infinite time": (line(at=float("inf")), "at: "),
    "surrogate time": (line(at="\ud800"), "at: "),
    "future": (line(at=time.time() + 10 * 86_400), "in the future"),
    "word for a score": (line(score="high"), "score: 'high' is not a number"),
    "list for a score": (line(score=[0.5]), "score: [0.5] is not a single value"),
    "huge score": (line(score=10**400), "score: "),
    "object for a key": (line(shop={"a": 1}), "shop: "),
}
LABELS = {
    "third label": (line(label=2), "label: "),
    "word for a label": (line(label="maybe"), "label: "),
    "fraction": (line(label=0.25), "label: "),
    "huge label": (line(label=10**400), "label: "),
    "infinite label": (line(label=float("inf")), "label: "),
    "surrogate label": (line(label="\udfff"), "label: "),
    "nul label": (line(label="1\0"), "label: "),
}
IDS = {
    "no id": (line(id=None), "id: there is no id"),
    "list for an id": (line(id=[1]), "id: "),
}


def each(table):
    return pytest.mark.parametrize(("bad", "reason"), table.values(), ids=table)


def with_bad(records, bad):
    """On the first line, which the fast parser takes its types from, and in the middle."""
    return [bad, *records[:5], bad, *records[5:]]


def check(rig, result, bad, reason):
    assert rig.accumulator == batch(GOOD, SLICED, "shop")
    assert counts(result) == {"predictions": 12, "labels": 12, "matched": 12, "rejected": 2}
    rejects = rig.journal("rejects")
    assert [entry["line"][:999] for entry in rejects] == [bad.decode(errors="backslashreplace")[:999]] * 2
    assert all(reason in entry["reason"] for entry in rejects), rejects[0]["reason"]


@each(ANY_LOG | PREDICTIONS | LABELS)
def test_in_one_log(rig, bad, reason):
    append(rig.log, *with_bad(GOOD, bad))
    check(rig, rig.run(SLICED, by="shop"), bad, reason)


@each(PREDICTIONS | IDS)
def test_among_predictions_that_wait(rig, bad, reason):
    append(rig.log, *with_bad(only(GOOD, "id", "at", "score", "shop"), bad))
    rig.label(GOOD)
    check(rig, rig.run(SLICED, by="shop", join=True), bad, reason)


@each(ANY_LOG | LABELS | IDS | {"no label": (line(label=None), "label: there is no label")})
def test_among_labels(rig, bad, reason):
    rig.predict(GOOD)
    append(rig.labels, *with_bad(only(GOOD, "id", "label"), bad))
    check(rig, rig.run(SLICED, by="shop", join=True), bad, reason)


@pytest.mark.parametrize("join", [False, True])
def test_odd_lines_that_are_good(rig, join):
    odd = [{"id": "a\0b", "shop": "a\0b"}, {"id": "a\0c", "shop": "é"}, {"id": 10**30}, {"id": 10**30 + 1}]
    odd += [{"id": 0.5, "shop": 0.5}, {"label": True}, {"label": "1"}, {"score": None}, {"score": float("nan")}]
    lone = {"id": "\ud800", "shop": "\ud800"}
    records = [record | change for record, change in zip(GOOD, [*odd, {"shop": None}, {"at": 1.5}, lone], strict=True)]
    append(rig.log, b"", b"  ", *({**record, "unused": "\ud800"} for record in records))
    rig.label(records)
    result = rig.run(SLICED, by="shop", join=join)
    assert counts(result) == {"predictions": 12, "labels": 12, "matched": 12}
    assert rig.accumulator == batch(records, SLICED, "shop")
    assert result.overall.overall.skipped == 2


@pytest.mark.parametrize("join", [False, True])
def test_a_flood(rig, join):
    records = events(1000)
    faults = [lambda n: b"{", lambda n: line(label=n + 2), lambda n: line(label=f"w{n}"), lambda n: line(label=n + 0.5)]
    lines = [each for n, record in enumerate(records) for each in (faults[n % 4](n), record)]
    append(rig.log, *(records if join else lines))
    append(rig.labels, *lines)
    assert rig.run(join=join).counts.rejected == 1000
    assert rig.accumulator == batch(records)


@pytest.mark.parametrize("join", [False, True])
@pytest.mark.parametrize("odd", ["\ud800", "a\0", 10**400, "x" * 100_000], ids=["surrogate", "nul", "huge", "long"])
def test_an_odd_class_does_not_stop_a_restart(rig, join, odd):
    records = [{"id": n, "at": 0, "score": label, "label": label} for n, label in enumerate(["a", odd, "b"])]
    append(rig.log, *records)
    rig.label(records)
    for _ in range(2):
        assert rig.run(hourly(se.MulticlassAccumulator()), join=join).overall.n == 3


def test_one_bad_line_in_a_large_batch(rig):
    records = events(9000)
    append(rig.log, *records[:4000], b"{", *records[4000:8000], line(label=7), *records[8000:])
    assert rig.run().counts.rejected == 2
    assert rig.accumulator == batch(records)
    assert [entry["line"] for entry in rig.journal("rejects")] == ["{", line(label=7).decode()]


def test_the_reject_file_stops_at_its_cap_and_the_count_goes_on(rig, monkeypatch, caplog):
    monkeypatch.setattr("streameval.monitor.monitor_state.MAX_REJECTS_BYTES", 2000)
    append(rig.log, *[b"{"] * 500)
    assert rig.run().counts.rejected == 500
    assert 1500 < (rig.state / "rejects.jsonl").stat().st_size <= 2000
    assert len([record for record in caplog.records if record.funcName == "add"]) == 6
    (rig.state / "rejects.jsonl").unlink()
    append(rig.log, b"[")
    assert rig.run().counts.rejected == 501
    assert [entry["line"] for entry in rig.journal("rejects")] == ["["]


def test_another_reject_file_of_the_same_name_is_not_cut(rig):
    rig.run()
    (other := rig.log.with_name("rejects.jsonl")).write_bytes(text({"mine": 1}))
    rig.run(rejects=other)
    assert other.read_bytes() == text({"mine": 1})


def test_a_time_far_ahead_expires_nothing(rig):
    append(rig.log, *GOOD, line(at=time.time() + 86_400))
    result = rig.run(hourly(keep="1d"))
    assert (result.overall.n, result.expired, result.counts.rejected) == (12, 0, 1)


def test_a_misspelt_field_is_pointed_out(rig, caplog):
    append(rig.log, *GOOD)
    assert rig.run(prediction="scor").overall.skipped == 12
    assert "no field 'scor'" in caplog.text
