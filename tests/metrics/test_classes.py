"""Names beat positions: of probability columns, and of classes whose texts spell one number."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se

PETS = {"dog": [0.9, 0.2], "cat": [0.1, 0.8]}
CODES = ["250.0", "250.00", "V10"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
@pytest.mark.parametrize("classes", [["cat", "dog"], ["dog", "cat"]])
def test_columns_named_for_the_classes(frame, classes):
    blank = se.MulticlassAccumulator(classes=classes)
    assert blank.empty().update(frame(PETS), ["dog", "cat"]).compute().accuracy == 1
    assert se.Sliced(blank).update(frame(PETS), ["dog", "cat"], by=[1, 1]).compute().overall.accuracy == 1
    rows = frame({**PETS, "y": ["dog", "cat"]})
    assert se.accumulate(rows, blank, prediction=["dog", "cat"], actual="y").compute().accuracy == 1


def test_one_row_named_for_the_classes():
    row = pd.DataFrame(PETS).iloc[0]
    assert se.MulticlassAccumulator(classes=["cat", "dog"]).update(row, "dog").compute().accuracy == 1


@pytest.mark.parametrize(
    ("names", "accuracy"), [(None, 1), (["p", "q"], 1), (["0", "q"], 1), (["0", "1"], 0), ([0, 1], 0)]
)
def test_other_columns_go_by_position(names, accuracy):
    frame = pd.DataFrame([[0.9, 0.1]], columns=names)
    assert se.MulticlassAccumulator(classes=[1, 0]).update(frame, [1]).compute().accuracy == accuracy


def test_a_count_of_classes():
    assert se.MulticlassAccumulator(classes=9) == se.MulticlassAccumulator(classes=[0, 1, 2, 3, 4, 5, 6, 7, 8])
    assert se.MulticlassAccumulator(classes=np.int64(2)) == se.MulticlassAccumulator(classes=[0, 1])


def test_declared_texts_that_spell_one_number_stay_apart():
    acc = se.MulticlassAccumulator(classes=CODES).update(["250.0", "V10", " 250.00"], ["250.00", "V10", "250.00"])
    result = se.from_bytes(acc.to_bytes()).compute()
    assert [entry.label for entry in result.classes] == CODES
    assert result.confusion == ((0, 0, 0), (1, 1, 0), (0, 0, 1))
    with pytest.raises(se.InputError, match="250 is not one of the classes"):
        acc.update([250], ["V10"])


def test_declared_texts_that_spell_different_numbers_are_numbers():
    result = se.MulticlassAccumulator(classes=["1", "2.0"]).update([1, 2], ["1.0", "2"]).compute()
    assert (result.accuracy, [entry.label for entry in result.classes]) == (1, [1, 2])


def test_two_spellings_are_refused_and_declared_classes_settle_it(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("p,y\n250.0,250.00\n250.0,250.0\nV10,V10\nV10,V10\n")
    start = "multiclass", tmp_path / "rows.csv", "--prediction", "p", "--actual", "y", "--json"
    refused = cli(*start)
    assert refused.code == 1
    assert all(text in refused.err for text in ("actual has both '250.0' and '250.00'", "--class"))
    parted = cli(*start, *(part for code in CODES for part in ("--class", code)), "--require", "recall@250.00 == 0")
    assert parted.json["accuracy"] == 3 / 4
    assert cli(*start, "--class", "250", "--class", "V10").json["accuracy"] == 1


def spelt(text):
    return se.MulticlassAccumulator().update([1], [text])


def test_two_spellings_are_noticed_across_chunks_merges_and_joins():
    total = spelt("1")
    with pytest.raises(se.InputError, match=r"'1' and '1\.00'"):
        total.update([2, 1], ["2.00", "1.00"])
    with pytest.raises(se.MergeError, match="'1' and '1e0'"):
        total.merge(spelt("1e0"))
    assert total.update([2], ["2"]).compute().n == 2
    labels = {"id": [1, 2], "y": ["250.0", "250.00"]}
    with pytest.raises(se.InputError, match=r"'250\.0' and '250\.00'"):
        se.accumulate({"id": [1, 2], "p": [1, 1]}, total.empty(), labels=labels, id="id", prediction="p", actual="y")


def test_what_a_columns_type_does_to_a_class_is_no_second_spelling():
    result = sum(map(spelt, ["1", "1.0", "TRUE", "true"])).compute()
    assert (result.n, result.accuracy) == (4, 1)


def test_each_column_may_have_its_own_spelling():
    assert se.MulticlassAccumulator().update(["1.00", "2.00"], ["1", "2"]).compute().accuracy == 1
