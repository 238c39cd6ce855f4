"""A damaged state is refused with the reason, and a state is saved whole or not at all."""

import contextlib
import json
import os
import pickle
import struct
import tracemalloc
from functools import cache
from pathlib import Path

import pytest

import streameval as se
from tests.cases import CASES
from tests.kernel.stored import blocks_in, body_of, cells_in, sealed, version_of

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
ONE_OF_EACH_KIND = {type(case.make()): case for case in reversed(CASES)}.values()
STATES = {f"2-{case.name}": case.filled(4).to_bytes() for case in ONE_OF_EACH_KIND} | {
    f"1-{name}": (FORMAT_1 / f"{name}.state").read_bytes()
    for name in ("binary", "regression-quantiles", "multiclass", "sliced", "windowed")
}


def with_body(state, body, length=None):
    return sealed(body, version_of(state), length)


def parts_of(state):
    """The JSON description that opens the body, and the rest of the body."""
    end = 28 + int.from_bytes(state[24:28], "little")
    return state[28:end], state[end:-4]


def described_as(text, state):
    return with_body(state, struct.pack("<I", len(text)) + text + parts_of(state)[1])


@pytest.fixture(params=STATES)
def state(request):
    return STATES[request.param]


def test_the_envelope(state):
    assert with_body(state, body_of(state)) == state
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
    body = body_of(state)
    for wrong in (*(body[:length] for length in range(len(body))), body + b"\0"):
        with pytest.raises(se.StateError, match="malformed"):
            se.from_bytes(with_body(state, wrong))


@cache
def refused_or_usable(data):
    """Many patches give the same bytes, such as a zero written over a zero, and those need only one trial."""
    try:
        acc = se.from_bytes(data)
    except se.StateError:
        return "refused"
    result = acc.compute()
    assert str(result)
    json.dumps(result.to_dict(), allow_nan=False)
    assert se.from_bytes(acc.copy().to_bytes()) == acc
    return "usable"


@pytest.mark.mostly_long
def test_any_value_of_any_setting_is_refused_or_usable(state):
    known = json.loads(parts_of(state)[0])
    outcomes = {
        refused_or_usable(described_as(json.dumps({**known, "settings": settings}).encode(), state))
        for name in known["settings"]
        for value in (None, -1, 10**30, 0.5, "x", [[]], {}, known, known["settings"][name])
        for settings in [{**known["settings"], name: value}]
    }
    assert outcomes == {"refused", "usable"}


@pytest.mark.long
@pytest.mark.parametrize("patch", [b"\0", b"\x7f", b"\xff", bytes(8), struct.pack("<d", float("nan"))], ids=bytes.hex)
def test_any_body_with_a_valid_checksum_is_refused_or_usable(state, patch):
    body = body_of(state)
    places = range(len(body) - len(patch) + 1)
    outcomes = {refused_or_usable(with_body(state, body[:at] + patch + body[at + len(patch) :])) for at in places}
    assert "refused" in outcomes


def json_field(value):
    text = json.dumps(value).encode()
    return struct.pack("<I", len(text)) + text


def three_mistakes(version, count):
    """Three rows of the class b were predicted as a, and the confusion matrix says that there were `count`."""
    head = json_field({"kind": "multiclass", "settings": {}}) + json_field(["a", "b"])
    if version == 1:
        summary = struct.pack("<QQBd", 3, 0, 2, 0) + bytes(3 * 4) + struct.pack("<QIIdI", 1, 1, 0, count, 0)
        return sealed(head + summary, 1)
    # One cell of three rows and three undefined sums, then one pair with a float for its weight, and no ranks.
    return sealed(head + bytes([1, 3, 0, 0, 1, 1, 1, 1, 1, 0, 1]) + struct.pack("<d", count) + bytes(1), 2)


@pytest.mark.parametrize("count", [4.0, 2.5, 2.0**96])
@pytest.mark.parametrize("version", [1, 2])
def test_a_confusion_cell_must_count_the_rows(version, count):
    assert se.from_bytes(three_mistakes(version, 3)) == se.MulticlassAccumulator().update(["a"] * 3, ["b"] * 3)
    with pytest.raises(se.StateError, match="cells do not hold its rows"):
        se.from_bytes(three_mistakes(version, count))


def one_cell(score=0.5, counts=b"\x01\x00", weight=b"\x02\x88\x01\x01"):
    """A binary summary in format 2. By default it has one negative row, with the score 0.5 and no probability."""
    return counts + b"\x00" + weight + b"\x01" * 3 + b"\x00\x01\x01" + struct.pack("<d", score)


def sliced_by_hand(*cells, unscored=b""):
    prototype = {"kind": "binary", "settings": {}}
    head = json_field({"kind": "sliced", "settings": {"prototype": prototype, "max_slices": 2}})
    return sealed(head + json_field([0]) + json_field(["key"]) + bytes([len(cells)]) + b"".join(cells) + unscored, 2)


def test_a_state_built_by_hand_opens_and_its_absent_settings_take_their_defaults():
    acc = se.from_bytes(sliced_by_hand(b"\x01a" + one_cell(), b"\x01b\x00\x02", unscored=b"\x01"))
    assert repr(acc) == repr(se.Sliced(se.BinaryAccumulator(), max_slices=2))
    parts = [(part.key["key"], part.result.negatives, part.result.skipped) for part in acc.compute().slices]
    assert parts == [("a", 1, 0), ("b", 0, 2)]
    assert acc.compute().overall.unscored == 1


@pytest.mark.parametrize(
    ("cells", "unscored", "reason"),
    [
        ([b"\x01a" + one_cell()] * 2, b"", "stored twice"),
        ([b"\x01" + key + one_cell() for key in (b"a", b"b", b"c")], b"", "more than 2 slices"),
        ([b"\x01a\x00\x00"], b"", "is empty"),
        ([b"\x01a\x00\x02"], b"\x03", "more rows lack a prediction"),
        ([b"\x01a\x00" + b"\xff" * 9 + b"\x01"], b"\x00", "too many rows"),
        ([b"\x01a\x00" + b"\xff" * 10 + b"\x01"], b"\x00", "too long"),
        ([b"\x01\xff" + one_cell()], b"", "not UTF-8"),
        ([b"\x03e\xcc\x81" + one_cell()], b"", "key is invalid"),
        ([b"\x01a" + one_cell(counts=b"\x02\x00")], b"", "does not hold the summary's rows"),
        ([b"\x01a" + one_cell(weight=b"\x03\x88\x01\x01")], b"", "sums and rows differ"),
        ([b"\x01a" + one_cell(weight=b"\x02\xff\x7f\x01")], b"", "sum is too large"),
        ([b"\x01a" + one_cell(score=float("nan"))], b"", "buckets are invalid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_cells_that_no_rows_could_give(cells, unscored, reason):
    with pytest.raises(se.StateError, match=f"malformed.*{reason}"):
        se.from_bytes(sliced_by_hand(*cells, unscored=unscored))


@pytest.mark.long
@pytest.mark.parametrize("size", [2**25, 2**59 + 1, 2**64 - 1])
def test_a_huge_size_allocates_nothing(state, size, tmp_path):
    body, path = body_of(state), tmp_path / "huge.state"
    path.write_bytes(with_body(state, body, length=size))
    se.from_bytes(state)
    tracemalloc.start()
    try:
        with pytest.raises(se.StateError):
            se.load(path)
        for at in range(len(body) - 7):
            with contextlib.suppress(se.StateError):
                se.from_bytes(with_body(state, body[:at] + struct.pack("<Q", size) + body[at + 8 :]))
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


def hourly_shops(**settings):
    return se.Windowed(se.Sliced(se.RegressionAccumulator()), **settings)


def test_a_reader_can_pass_over_panes_and_keys():
    rows = {"by": ["a", "b", "b", "c"], "time": [0, 7300, 7200, None], "time_unit": "s"}
    state = hourly_shops().update([1, 2, 3, 4], [1, 1, 1, 1], **rows).to_bytes()
    found = {pane: cells_in(block, 1) for pane, block in blocks_in(state, True, True).items()}
    assert {pane: list(cells) for pane, cells in found.items()} == {0: [("a",)], 7200: [("b",)], 2**62: [("c",)]}
    alone = se.RegressionAccumulator().update([2, 3], [1, 1]).to_bytes()
    assert found[7200]["b",] == cells_in(blocks_in(alone)[0])[()]


@pytest.mark.parametrize(("keep", "are_equal"), [(None, True), ("1d", False)])
def test_the_newest_time_is_stored_only_with_keep(keep, are_equal):
    early, late = (hourly_shops(keep=keep).update(1, 2, by="a", time=time, time_unit="s") for time in (3600, 7199))
    assert (early.to_bytes() == late.to_bytes()) == are_equal
