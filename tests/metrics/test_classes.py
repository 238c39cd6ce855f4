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


def test_two_spellings_get_a_warning_whose_hint_parts_them(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("p,y\n250.0,250.00\n250.0,250.0\nV10,V10\nV10,V10\n")
    start = "multiclass", tmp_path / "rows.csv", "--prediction", "p", "--actual", "y", "--json"
    joined = cli(*start)
    assert joined.json["accuracy"] == 1
    assert all(text in joined.err for text in ("actual has both '250.0' and '250.00'", "--class"))
    parted = cli(*start, *(part for code in CODES for part in ("--class", code)), "--require", "recall@250.00 == 0")
    assert (parted.json["accuracy"], "Warning" in parted.err) == (3 / 4, False)


def test_two_spellings_are_noticed_across_chunks_and_merges():
    def spelt(text):
        return se.MulticlassAccumulator().update([1], [text])

    with pytest.warns(UserWarning, match="'1' and '1.0'"):
        spelt("1").update([1], ["1.0"])
    with pytest.warns(UserWarning, match="'1' and 'true'"):
        spelt("1").merge(spelt("true"))


@pytest.mark.filterwarnings("error")
def test_each_column_may_have_its_own_spelling():
    assert se.MulticlassAccumulator().update(["1.0", "2.0"], ["1", "2"]).compute().accuracy == 1


def test_a_class_called_na_gets_a_warning_whose_hint_keeps_it(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("p,y\nEU,EU\nNA,EU\nNA,NA\nEU,NA\nAS,AS\nAS,\n")
    start = "multiclass", tmp_path / "rows.csv", "--prediction", "p", "--actual", "y", "--json"
    skipping = cli(*start)
    assert (skipping.json["n"], "'NA' is read as a missing value" in skipping.err) == (2, True)
    declared = cli(*start, "--class", "EU", "--class", "NA", "--class", "AS")
    assert (declared.json["n"], declared.json["accuracy"], "Warning" in declared.err) == (5, 3 / 5, False)
