"""NumPy's .npy files."""

import os
from datetime import datetime

import numpy as np
import pytest

import streameval as se
from streameval.sources.formats import npy
from tests.sources.reading import (
    COLUMNS,
    KEY,
    LABEL,
    ROWS,
    SCORE,
    as_key,
    as_number,
    binary,
    expected,
    piped,
    read,
    refusal,
)

MATRIX = np.array([[0.75, 0.125, 0.125], [0.25, 0.5, 0.25], [0.0, 0.25, 0.75], [0.5, 0.25, 0.25]])
RECORDS = np.array(ROWS, [("score", ">f4"), ("label", "u1")])


@pytest.fixture
def save(tmp_path):
    def save(array, name="score.npy"):
        with (tmp_path / name).open("wb") as file:
            np.save(file, array)
        return tmp_path / name

    return save


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", "<f2", ">f2", np.longdouble, "<U8", ">U8", "S8"])
@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_scores_of_any_type(save, dtype, shape):
    path = save(np.array(COLUMNS["score"]).astype(dtype).reshape(shape))
    assert read(path, [SCORE]) == [(score,) for score in COLUMNS["score"]]


@pytest.mark.parametrize("dtype", [bool, "i1", ">i4", "u8", "f4", "U1", "S1"])
def test_labels_of_any_type(save, dtype):
    assert read(save(np.array([0, 1, 1]).astype(dtype), "label.npy"), [LABEL]) == [(0,), (1,), (1,)]


def test_text_and_times(save):
    assert read(save(np.array(["café", "b"]), "label.npy"), [LABEL]) == [("café",), ("b",)]
    for unit in ("D", "h", "ns"):
        [(time,), (missing,)] = read(save(np.array(["2024-03-01", "NaT"], f">M8[{unit}]"), "key.npy"), [KEY])
        assert str(time).startswith("2024-03-01")
        assert missing is None


@pytest.mark.parametrize(
    ("unit", "ticks", "time"),
    [
        ("10s", 7, datetime(1970, 1, 1, 0, 1, 10)),
        ("15m", 5, datetime(1970, 1, 1, 1, 15)),
        ("2D", 3, datetime(1970, 1, 7)),
        ("250ms", 6, datetime(1970, 1, 1, 0, 0, 1, 500_000)),
        ("100ns", 146_097 * 86_400 * 10**7, datetime(2370, 1, 1)),
    ],
)
def test_times_whose_unit_has_a_multiple(save, unit, ticks, time):
    assert read(save(np.array([ticks, "NaT"], f"M8[{unit}]"), "key.npy"), [KEY]) == [(time,), (None,)]


def test_only_the_fields_that_are_used_must_be_readable(save):
    unused = [("z", "c16"), ("image", "u1", (2, 2)), ("took", "m8[s]"), ("inner", [("a", "f4")]), ("digest", "S2")]
    rows = np.zeros(4, [*RECORDS.dtype.descr, *unused, *((f"feature_{at}", "f4") for at in range(1000))])
    rows["score"], rows["label"], rows["digest"] = COLUMNS["score"], COLUMNS["label"], b"\xff\xfe"
    assert binary(save(rows)) == expected()
    refusal(save(rows), "column 'z'", "complex128", prediction="z")


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2"])
def test_a_matrix_in_several_chunks(save, monkeypatch, order, dtype):
    monkeypatch.setattr(npy, "_CHUNK_VALUES", 9)
    path = save(np.array(MATRIX, dtype, order=order), "p.npy")
    assert read(path, [as_key("p")]) == [(row,) for row in MATRIX.tolist()]


def test_the_fields_of_a_structured_array_are_columns(save):
    assert binary(save(RECORDS)) == expected()
    rows = np.array(list(zip(MATRIX, "abcb", strict=True)), [("p", "f8", 3), ("y", "U1")])
    total = se.accumulate(save(rows), se.MulticlassAccumulator(classes=list("abc")), prediction="p", actual="y")
    assert total.compute().accuracy == 0.75


def test_the_column_is_named_after_the_file(save):
    path = save(np.ones(2), "Model.v2.NPY")
    assert se.accumulate(path, se.MeanAccumulator(), value="model.v2").compute().n == 2
    with pytest.raises(se.InputError, match=r"The columns are 'Model\.v2'"):
        read(path, [SCORE])


def test_an_error_names_the_row(save, monkeypatch):
    monkeypatch.setattr(npy, "_CHUNK_VALUES", 2)
    with pytest.raises(se.InputError, match=r"score\.npy, row 4, column 'score': 'high'"):
        read(save(np.array(["1", "2", "3", "high"])), [SCORE])


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_objects_are_never_unpickled(save, tmp_path):
    refusal(save(np.array([MakesFolder(tmp_path / "loaded")])), "score.npy", "pickled", "astype")
    refusal(save(np.zeros(2, [("score", "f8"), ("label", "O")])), "pickled")
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize(
    ("array", "part"),
    [
        (np.float64(1), "shape is ()"),
        (np.zeros((2, 3, 4)), "shape is (2, 3, 4)"),
        (np.zeros((2, 0)), "shape is (2, 0)"),
        (np.zeros(2, complex), "complex128"),
        (RECORDS[:0], "no usable row"),
    ],
)
def test_arrays_that_are_not_rows(save, array, part):
    refusal(save(array), "score.npy", part, actual="label" if array.dtype.names else "score[0]")


def test_a_file_that_is_cut_off_anywhere(save, write):
    content = save(RECORDS).read_bytes()
    for end in range(6, len(content), 5):
        refusal(write(content[:end], "cut.npy"), "cut.npy", "cut off")


def test_a_second_array_in_the_file_is_refused(save, write):
    refusal(write(save(RECORDS).read_bytes() * 2, "twice.npy"), "more follows the array", "np.concatenate")
    assert binary(save(np.concatenate([RECORDS, RECORDS]))) == expected(ROWS * 2)


def test_an_archive_of_arrays(tmp_path):
    np.savez(path := tmp_path / "a.npz", score=np.ones(2))
    refusal(path, "unzip it", format="npy")


def test_another_name_or_a_pipe(save, tmp_path):
    path = save(RECORDS, "a.bin")
    refusal(path, "--format", "npy")
    assert binary(path, format="npy") == expected()
    refusal(piped(tmp_path / "second.npy", path.read_bytes()), "local file")


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_index_picks_a_column_of_a_matrix(save, order):
    path = save(np.array(MATRIX, order=order))
    assert read(path, [as_number("score[1]")]) == [(0.125,), (0.5,), (0.25,), (0.25,)]
    with pytest.raises(se.InputError, match=r"score\[1\]"):
        read(path, [SCORE])
    with pytest.raises(se.InputError, match="no element 3"):
        read(path, [as_number("score[3]")])


def test_the_users_words_for_a_missing_value(save):
    for scores in (np.float32([-999.9, 1]), np.array(["?", "1"])):
        assert read(save(scores), [SCORE], missing_values=["?", "-999.9"]) == [(None,), (1,)]
