"""Which label is positive is never guessed, and a label is the same however it is written."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se

SCORES = [0.9, 0.1]


def binary(labels, **settings):
    return se.BinaryAccumulator(**settings).update(np.linspace(0.9, 0.1, len(labels)), labels)


@pytest.mark.parametrize(
    "labels",
    [[1.0, -0.0], [True, False], ["1", "0"], ["1.0", "0.0"], ["True", "false"], [b"1", b"0"], [Decimal(1), "0"]],
    ids=str,
)
def test_one_label_has_many_spellings(labels):
    assert binary(labels).to_bytes() == binary([1, 0]).to_bytes()
    assert binary([1, 0], positive=labels[0]) == binary(labels, positive=1)
    assert binary([1, 0], ignore_labels=[labels[1]]).compute().skipped == 1


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([1, -1], None),
        ([0, 1], 0),
        ([False, True], False),
        ([2, 1], "2"),
        (["fraud", "ok"], "fraud"),
        (["007", 7], "007"),
    ],
)
def test_the_positive_label_is_the_named_one(labels, positive):
    acc = binary(labels, positive=positive)
    assert acc.compute().auc == 1
    assert acc.update(SCORES, labels).update(0.8, labels[0]).update(0.2, labels[1]).compute().auc == 1
    assert (acc.compute().positives, acc.compute().negatives) == (3, 3)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i4", "i8", "f4", "f8"])
@pytest.mark.parametrize(("positive", "alias"), [(257, 1), (2**32 + 1, 1), (-156, 100)])
def test_a_label_does_not_wrap_round_to_fit_a_dtype(dtype, positive, alias):
    with pytest.raises(se.InputError, match="label"):
        binary([positive, 0], positive=positive).update(SCORES, np.array([alias, 0], dtype))


def test_large_labels_are_not_rounded_together():
    labels = np.array([2**53 + 1, 2**53])
    assert binary(labels, positive=2**53 + 1).update(SCORES, labels).compute().auc == 1


WORDS = ["fraud", None, "ok", "ok"]
TEXT_COLUMNS = {
    "objects": np.array(WORDS),
    "masked": np.ma.array(["fraud", "other", "ok", "ok"], mask=[0, 1, 0, 0]),
    "arrow": pa.array(["other", *WORDS])[1:],
    "arrow large": pa.array(WORDS, pa.large_string()),
    "arrow view": pa.array(WORDS, pa.string_view()),
    "arrow dictionary": pa.array(["other", *WORDS]).dictionary_encode()[1:],
    "arrow dictionaries": pa.chunked_array([pa.array(part).dictionary_encode() for part in (WORDS[:2], WORDS[2:])]),
    "pandas": pd.Series(WORDS),
    "pandas string": pd.Series(WORDS, dtype="string"),
    "pandas unused category": pd.Series(pd.Categorical(WORDS, ["other", "ok", "fraud"])),
    "polars": pl.Series(WORDS),
    "polars categorical": pl.Series(WORDS, dtype=pl.Categorical),
    "polars enum": pl.Series(WORDS, dtype=pl.Enum(["other", "ok", "fraud"])),
}


@pytest.mark.parametrize("form", TEXT_COLUMNS)
def test_each_form_of_text_column(form):
    acc = binary(TEXT_COLUMNS[form], positive="fraud")
    result = acc.compute()
    assert (result.auc, result.positives, result.negatives, result.skipped) == (1, 1, 2, 1)
    assert acc == binary(WORDS, positive="fraud")


def test_accents_compare_in_one_normal_form():
    assert binary(["cafe\u0301", "tea"], positive="caf\u00e9").compute().auc == 1


@pytest.mark.parametrize("labels", [["fraud", "ok"], ["yes", "no"], [2, 1], [2, 0], ["ok"]], ids=str)
def test_other_labels_need_positive(labels):
    with pytest.raises(se.InputError, match="positive"):
        binary(labels)


@pytest.mark.parametrize(
    ("labels", "positive"), [([1, 0, -1], None), ([1, -1, 0], None), (["a", "b", "c"], "a"), ([1, 0, 2], 1)]
)
def test_a_third_label_is_refused_however_it_arrives(labels, positive):
    with pytest.raises(se.InputError, match=r"actual\[2\].*ignore_labels"):
        binary(labels, positive=positive)
    acc = se.from_bytes(binary(labels[:2], positive=positive).to_bytes())
    for third in (labels[2], np.array(labels[2:])):
        with pytest.raises(se.InputError, match="ignore_labels"):
            acc.update(0.5, third)
    third, blank = binary(labels[2:], positive=positive), acc.empty()
    with pytest.raises(se.MergeError, match="label"):
        acc.merge(third)
    with pytest.raises(se.MergeError, match="label"):
        blank.merge(acc, third)
    assert (acc, blank) == (binary(labels[:2], positive=positive), acc.empty())


def test_reset_forgets_the_negative_label():
    acc = binary([1, 0]).reset().update(SCORES, [1, -1])
    assert acc == binary([1, -1])
    with pytest.raises(se.InputError):
        acc.update(0.5, 0)


def test_a_skipped_row_leaves_no_label():
    acc = se.BinaryAccumulator().update([np.nan, 0.9], [-1, 1]).update(0.1, 0)
    assert acc.compute().auc == 1


@pytest.mark.parametrize("positive", [None, 1])
@pytest.mark.parametrize("dtype", ["f8", "f4", "U3"])
def test_a_soft_label_is_refused_unless_ignored(positive, dtype):
    labels = np.array([1, 0.1]).astype(dtype)
    with pytest.raises(se.InputError, match="ignore_labels"):
        binary(labels, positive=positive)
    result = binary(labels, positive=positive, ignore_labels=[0.1], missing="error").compute()
    assert (result.n, result.skipped) == (1, 1)


def test_swapped_arguments_are_pointed_out():
    with pytest.raises(se.InputError, match="swapped"):
        se.BinaryAccumulator().update([0, 1, 1], [0.12, 0.93, 0.71])
    with pytest.raises(se.InputError) as caught:
        binary([0, 1, 2])
    assert "swapped" not in str(caught.value)


@pytest.mark.parametrize("labels", [[1, np.inf], [1, 1j], [1, {}], [[1, 0], [0, 1]], pa.array([[1, 0], [0, 1]])])
def test_what_is_no_label_is_refused(labels):
    with pytest.raises(se.InputError, match="actual"):
        binary(labels, positive=1)


def test_a_declared_negative_label_refuses_a_stray_one_that_comes_first():
    accumulator = se.BinaryAccumulator(positive="fraud", negative="ok")
    with pytest.raises(se.InputError, match=r"actual\[0\]: the label 'pending' is neither .*'fraud' nor .*'ok'"):
        accumulator.update([0.1, 0.2], ["pending", "ok"])
    assert accumulator.update([0.1, 0.9, 0.5], ["ok", "fraud", "ok"]).compute().auc == 1
    assert se.from_bytes(accumulator.to_bytes()) == accumulator
    with pytest.raises(se.MergeError, match="negative is None in one and 'ok' in the other"):
        se.BinaryAccumulator(positive="fraud").merge(accumulator)


def test_a_declared_negative_label_may_be_a_word_for_a_missing_value():
    result = se.BinaryAccumulator(positive="ill", negative="None").update([0.1, 0.9], ["None", "ill"]).compute()
    assert (result.n, result.auc) == (2, 1)


@pytest.mark.parametrize("settings", [{"negative": 1}, {"negative": 0.5}, {"negative": 0, "ignore_labels": [0]}])
def test_a_negative_label_that_cannot_be_one(settings):
    with pytest.raises(se.InputError, match="negative cannot be"):
        se.BinaryAccumulator(**settings)
