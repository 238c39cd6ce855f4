"""Nulls, codes and strides are read in place. They must give the bytes and the errors that plain lists give."""

import numpy as np
import pyarrow as pa
import pytest

import streameval as se
from streameval import kernel

ROWS = 1301


def with_nulls(values, rng, share):
    """As Arrow holds a slice of a longer column, with the old values still under the nulls."""
    return pa.array(np.r_[values[:3], values], mask=rng.random(len(values) + 3) < share)[3:]


def with_nans(values, rng, share):
    return np.where(rng.random(len(values)) < share, np.nan, values)


def as_dictionary(codes, words, rng, share, index_type):
    """Each chunk has its words in another order, and one that no row has."""
    order = rng.permutation(len(words))
    dictionary = pa.array([*np.array(words, object)[order], "unused"])
    return pa.DictionaryArray.from_arrays(with_nulls(order.argsort()[codes].astype(index_type), rng, share), dictionary)


NUMBERS = {
    "NaN": with_nans,
    "nulls": with_nulls,
    "float32": lambda values, rng, share: with_nulls(with_nans(values, rng, share).astype("f4"), rng, share),
    "strided": lambda values, rng, share: with_nans(values, rng, share).repeat(2)[::2],
}
WORDS = ["0", "1", "2", " 1", "", None]
# Codes from 0 to 5, of which 2 is ignored.
LABELS = {
    **{
        name: lambda codes, rng, share, name=name: with_nulls((codes % 3).astype(name), rng, share)
        for name in ("bool", "uint8", "int8", "int16", "int32", "int64", "float32")
    },
    "NaN": lambda codes, rng, share: with_nans(codes % 3, rng, share),
    "text": lambda codes, rng, share: pa.array(np.array(WORDS, object)[codes]),
    "int8 codes": lambda codes, rng, share: as_dictionary(codes, WORDS, rng, share, "int8"),
    "uint32 codes": lambda codes, rng, share: as_dictionary(codes, WORDS, rng, share, "uint32"),
}


def wrapped(accumulator, wrapper):
    if "sliced" in wrapper:
        accumulator = se.Sliced(accumulator)
    return se.Windowed(accumulator, size="1h") if "windowed" in wrapper else accumulator


def extras(wrapper, rng, share):
    found = {}
    if "weighted" in wrapper:
        found["weight"] = with_nulls(rng.choice([0, 1e-30, 0.5, 1, 3, 3, np.nan], ROWS), rng, share)
    if "sliced" in wrapper:
        found["by"] = rng.integers(3, size=ROWS)
    if "windowed" in wrapper:
        seconds = with_nulls(rng.integers(1_700_000_000, 1_700_010_000, ROWS), rng, share)
        found["time"] = seconds.cast(pa.timestamp("s", "UTC"))
    return found


def outcome(accumulator, chunks):
    errors = []
    for columns, named in chunks:
        try:
            accumulator.update(*columns, **named)
        except se.InputError as error:
            errors.append(str(error))
    return accumulator.to_bytes(), errors


def as_list(column):
    return column.to_pylist() if isinstance(column, pa.Array) else column.tolist()


def both_ways(accumulator, chunks):
    """Requires one outcome, and returns its errors."""
    listed = [
        (list(map(as_list, columns)), {name: x if name == "time" else as_list(x) for name, x in named.items()})
        for columns, named in chunks
    ]
    expected = outcome(accumulator.empty(), listed)
    assert outcome(accumulator.empty(), chunks) == expected
    return expected[1]


WRAPPERS = ["plain", "weighted", "sliced", "weighted sliced windowed"]
SHARES = [0.01, 0, 0.001, 0.5, 1]


@pytest.mark.mostly_long
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("higher_is_positive", [True, False])
def test_binary(wrapper, labels, higher_is_positive):
    rng = np.random.default_rng(0)
    chunks = [
        (
            (form(rng.random(ROWS), rng, share), LABELS[labels](rng.integers(6, size=ROWS), rng, share)),
            extras(wrapper, rng, share),
        )
        for share, form in zip(SHARES, [*NUMBERS.values(), with_nulls], strict=True)
    ]
    accumulator = se.BinaryAccumulator(ignore_labels=[2], higher_is_positive=higher_is_positive)
    assert both_ways(wrapped(accumulator, wrapper), chunks) == []


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("labels", LABELS)
def test_predicted_classes(wrapper, labels):
    rng = np.random.default_rng(1)
    chunks = [
        ([LABELS[labels](rng.integers(6, size=ROWS), rng, share) for _ in range(2)], extras(wrapper, rng, share))
        for share in SHARES
    ]
    accumulator = se.MulticlassAccumulator(classes=[2, 0, 1], ignore_labels=[1])
    assert both_ways(wrapped(accumulator, wrapper), chunks) == []


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("form", NUMBERS)
def test_regression(wrapper, form):
    rng = np.random.default_rng(2)
    chunks = [
        (
            (NUMBERS[form](rng.normal(size=ROWS), rng, share), with_nulls(rng.integers(9, size=ROWS), rng, share)),
            extras(wrapper, rng, share),
        )
        for share in SHARES
    ]
    assert both_ways(wrapped(se.RegressionAccumulator(), wrapper), chunks) == []


def test_counts_are_those_of_the_rows():
    rng = np.random.default_rng(3)
    scores, labels = with_nans(rng.random(ROWS), rng, 0.1), with_nans(rng.integers(2, size=ROWS), rng, 0.1)
    result = se.BinaryAccumulator().update([0.5], [0]).update(scores, labels).compute()
    assert result.skipped == np.isnan(scores + labels).sum()
    assert result.positives == (labels[~np.isnan(scores)] == 1).sum()


def test_classes_are_learned_and_counted_after_weights_and_probabilities():
    rng = np.random.default_rng(4)
    chunks = [(rng.integers(-5, top, (2, ROWS)), {}) for top in (0, 0, 3, 3)]
    chunks += [(chunks[0][0], {"weight": rng.random(ROWS) / 3}), chunks[0]]
    assert both_ways(se.MulticlassAccumulator(), chunks) == []
    classes = rng.integers(2, size=ROWS)
    chunks = [((np.full((ROWS, 2), 0.5), classes), {}), ((classes, classes), {})]
    assert both_ways(se.MulticlassAccumulator(classes=2), chunks) == []


def test_two_spellings_of_a_learned_class_are_refused():
    accumulator = se.MulticlassAccumulator().update(*[pa.array(["250.0", "a"] * ROWS)] * 2)
    with pytest.raises(se.InputError, match=r"250\.00"):
        accumulator.update(*[pa.array(["250.00", "a"] * ROWS)] * 2)


@pytest.mark.parametrize("kind", [se.BinaryAccumulator, se.MulticlassAccumulator, se.RegressionAccumulator])
def test_a_weight_that_is_too_small_to_count_is_refused(kind):
    labels, weights = np.arange(ROWS) % 2, np.ones(ROWS)
    accumulator = kind().update(labels, labels)
    weights[[3, 7]] = 0, 1e-40
    with pytest.raises(se.InputError, match=r"weight\[7\]: 1e-40 is under 1e-30"):
        accumulator.update(labels, labels, weight=weights)
    assert accumulator.update(labels, labels, weight=weights * 1e20).compute().n == 2 * ROWS - 1


@pytest.mark.parametrize("missing", ["skip", "error"])
@pytest.mark.parametrize("kind", [se.BinaryAccumulator, se.MulticlassAccumulator, se.RegressionAccumulator])
@pytest.mark.parametrize("wrapper", ["plain", "sliced"])
def test_errors_are_the_same_and_change_nothing(kind, missing, wrapper):
    rng = np.random.default_rng(5)
    clean = {name: rng.integers(2, size=ROWS).astype(float) for name in ("prediction", "actual")}
    clean |= extras(wrapper, rng, 0)
    chunks = [((), clean), ((), clean | {"actual": clean["actual"][1:]})]
    for name in ("prediction", "actual", "weight"):
        for value in (np.nan, -1, 0.5, 7, 1e70, -np.inf):
            spoilt = clean.get(name, np.ones(ROWS)).copy()
            spoilt[-2] = value
            masking = np.where(np.arange(ROWS) == ROWS - 2, 0, 1.0)
            chunks += [((), clean | {name: spoilt}), ((), clean | {"weight": masking} | {name: spoilt})]
    errors = both_ways(wrapped(kind(missing=missing), wrapper), chunks)
    assert len(errors) > 6


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "i8", "f8"])
@pytest.mark.parametrize("rows", [5, ROWS])
@pytest.mark.parametrize("classes", [[0, 1, 2], [7, 8, 100], [-3, -2, 0, 5], [1, 2, 3, 127]], ids=str)
def test_integer_classes_with_gaps_between_them(dtype, rows, classes):
    classes = [label for label in classes if label >= 0 or dtype != "u1"]
    rng, accumulator = np.random.default_rng(6), se.MulticlassAccumulator(classes=classes, ignore_labels=[classes[-1]])
    chunks = [rng.choice(some, (2, rows)).astype(dtype) for some in (classes[:1], classes[:2], classes)]
    for chunk in chunks:
        accumulator.update(*chunk)
    predicted, actual = np.hstack(chunks)
    result = accumulator.compute()
    assert result.skipped == (actual == classes[-1]).sum()
    assert result.accuracy == pytest.approx((predicted == actual)[actual != classes[-1]].mean(), rel=1e-15)
    with pytest.raises(se.InputError, match=rf"prediction\[{rows - 1}\]: 4 is not one of the classes"):
        accumulator.update(np.r_[chunks[0][0][1:], 4].astype(dtype), chunks[0][1])


@pytest.mark.parametrize("column", [np.zeros(3), np.zeros(5, bool), np.zeros(8)[::2], np.zeros(4, int)], ids=repr)
def test_the_kernel_refuses_columns_that_it_could_read_past(column):
    with pytest.raises(ValueError, match="cannot be read in place"):
        kernel.select_rows(4, [column], [], None, None, False)
