"""A damaged state is refused with the reason, and a state is saved whole or not at all."""

import contextlib
import json
import os
import pickle
import struct
import tracemalloc
import zlib

import pytest

import streameval as se
from tests.cases import CASES

MAGIC = b"\x89STREVAL"
ONE_OF_EACH_KIND = {type(case.make()): case for case in reversed(CASES)}.values()


def sealed(body, version=1, length=None):
    header = MAGIC + struct.pack("<IQ", version, len(body) if length is None else length)
    return header + struct.pack("<I", zlib.crc32(header)) + body + struct.pack("<I", zlib.crc32(body))


def parts_of(state):
    """The JSON description that opens the body, and the rest of the body."""
    end = 28 + int.from_bytes(state[24:28], "little")
    return state[28:end], state[end:-4]


def described_as(text, state):
    return sealed(struct.pack("<I", len(text)) + text + parts_of(state)[1])


@pytest.fixture(params=ONE_OF_EACH_KIND, ids=lambda case: case.name)
def state(request):
    return request.param.filled(4).to_bytes()


def test_the_envelope(state):
    assert sealed(state[24:-4]) == state
    assert se.__version__.encode() not in state
    assert se.from_bytes(bytearray(state)) == se.from_bytes(memoryview(b"x" + state)[1:]) == se.from_bytes(state)


def test_every_truncation(state):
    for length in range(len(state)):
        with pytest.raises(se.StateError, match="cut off"):
            se.from_bytes(state[:length])


@pytest.mark.parametrize("flip", [0x01, 0xFF])
def test_every_altered_byte(state, flip):
    for at in range(len(state)):
        with pytest.raises(se.StateError, match="altered"):
            se.from_bytes(state[:at] + bytes([state[at] ^ flip]) + state[at + 1 :])


def test_two_states_in_one_file(state, tmp_path):
    (tmp_path / "both.state").write_bytes(state + state)
    with pytest.raises(se.StateError, match=r"both\.state.*altered"):
        se.load(tmp_path / "both.state")


def test_a_newer_version_kind_or_setting(state):
    known = json.loads(parts_of(state)[0])
    unknown = [{**known, "kind": "unheard of"}, {**known, "settings": {**known["settings"], "unheard_of": 1}}]
    for data in (sealed(b"anything", version=2**31), *(described_as(json.dumps(d).encode(), state) for d in unknown)):
        with pytest.raises(se.StateError, match="newer"):
            se.from_bytes(data)


@pytest.mark.parametrize("data", [b"score,label\n0.5,1\n" * 3, pickle.dumps(se.BinaryAccumulator()), "a.state", None])
def test_what_is_no_state(data):
    with pytest.raises(se.StateError, match="not"):
        se.from_bytes(data)


@pytest.mark.parametrize("text", [b"", b"[]", b"{}", b"\xff", b'{"kind":[],"settings":{}}', b"[" * 10**5], ids=len)
def test_a_malformed_description(state, text):
    with pytest.raises(se.StateError, match="malformed"):
        se.from_bytes(described_as(text, state))


def test_a_body_of_the_wrong_length_with_a_valid_checksum(state):
    body = state[24:-4]
    for wrong in (*(body[:length] for length in range(len(body))), body + b"\0"):
        with pytest.raises(se.StateError, match="malformed"):
            se.from_bytes(sealed(wrong))


def refused_or_usable(data):
    try:
        acc = se.from_bytes(data)
    except se.StateError:
        return "refused"
    result = acc.compute()
    assert str(result)
    json.dumps(result.to_dict(), allow_nan=False)
    assert se.from_bytes(acc.copy().to_bytes()) == acc
    return "usable"


def test_any_value_of_any_setting_is_refused_or_usable(state):
    known = json.loads(parts_of(state)[0])
    outcomes = {
        refused_or_usable(described_as(json.dumps({**known, "settings": settings}).encode(), state))
        for name in known["settings"]
        for value in (None, -1, 10**30, 0.5, "x", [[]], {}, known, known["settings"][name])
        for settings in [{**known["settings"], name: value}]
    }
    assert outcomes == {"refused", "usable"}


@pytest.mark.parametrize("patch", [b"\0", b"\x7f", b"\xff", bytes(8), struct.pack("<d", float("nan"))], ids=bytes.hex)
def test_any_body_with_a_valid_checksum_is_refused_or_usable(state, patch):
    body = state[24:-4]
    places = range(len(body) - len(patch) + 1)
    outcomes = {refused_or_usable(sealed(body[:at] + patch + body[at + len(patch) :])) for at in places}
    assert "refused" in outcomes


@pytest.mark.parametrize("count", [4.0, 2.5, 2.0**96])
def test_a_confusion_cell_must_count_the_rows(count):
    body = se.MulticlassAccumulator().update(["a"] * 3, ["b"] * 3).to_bytes()[24:-4]
    with pytest.raises(se.StateError, match="cells do not hold its rows"):
        se.from_bytes(sealed(body.replace(struct.pack("<d", 3), struct.pack("<d", count))))


@pytest.mark.parametrize("size", [2**25, 2**59 + 1, 2**64 - 1])
def test_a_huge_size_allocates_nothing(state, size, tmp_path):
    body, path = state[24:-4], tmp_path / "huge.state"
    path.write_bytes(sealed(body, length=size))
    se.from_bytes(state)
    tracemalloc.start()
    try:
        with pytest.raises(se.StateError):
            se.load(path)
        for at in range(len(body) - 7):
            with contextlib.suppress(se.StateError):
                se.from_bytes(sealed(body[:at] + struct.pack("<Q", size) + body[at + 8 :]))
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, failure):
    path = tmp_path / "total.state"
    path.write_bytes(b"old")

    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        se.BinaryAccumulator().save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
def test_save_replaces_the_file_behind_a_link_and_keeps_its_mode(tmp_path):
    path, link, acc = tmp_path / "total.state", tmp_path / "latest", se.BinaryAccumulator()
    path.write_bytes(b"old")
    path.chmod(0o640)
    link.symlink_to(path)
    with path.open("rb") as earlier_reader:
        acc.save(str(link))
        assert earlier_reader.read() == b"old"
    assert (path.read_bytes(), path.stat().st_mode & 0o777, link.is_symlink()) == (acc.to_bytes(), 0o640, True)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"total\.state"):
        se.BinaryAccumulator().save(tmp_path / "absent" / "total.state")
