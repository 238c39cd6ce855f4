"""Every kind of column gives the state that plain float64 arrays give."""

import math
import subprocess
import sys
from array import array
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se

# Valid as scores, labels and weights, and exact in every dtype.
COLUMNS = {
    "prediction": np.array([0, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0.0]),
    "actual": np.array([0, 1, 0, 0, 1, 1, 0, 1, 1, 0, 0.0]),
    "weight": np.array([1, 1, 1, 0, 1, 1, 1, 1, 0, 1, 1.0]),
}
GAPS = np.isin(np.arange(11), [1, 9])
DTYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g >i2 >i4 >u8 >f2 >f4 >f8 O".split()  # noqa: SIM905


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), offset=1)


def with_none(x):
    return [None if math.isnan(value) else value for value in x.tolist()]


def arrow(x, kind="float64"):
    return pa.array(with_none(x), pa.float64()).cast(kind)


def sliced(column):
    return pa.concat_arrays([column[:3], column, column[:2]])[3:-2]


WHOLE = {
    **{f"numpy {dtype}": lambda x, dtype=dtype: x.astype(dtype) for dtype in DTYPES},
    "ints": lambda x: x.astype(int).tolist(),
    "bools": lambda x: tuple(x.astype(bool).tolist()),
    "fractions": lambda x: list(map(Fraction, x)),
    "mixed": lambda x: [(int, float, bool, np.int8)[at % 4](value) for at, value in enumerate(x)],
}
# These turn NaN into their own kind of missing value.
NULLABLE = {
    "floats": lambda x: x.tolist(),
    "none": with_none,
    "nested": lambda x: x[:, None].tolist(),
    "numpy scalars": lambda x: list(x.astype("f4")),
    "decimals": lambda x: list(map(Decimal, x)),
    "array.array": lambda x: array("d", x),
    "strided": lambda x: np.repeat(x, 3)[::3],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "unaligned": unaligned,
    "column": lambda x: x[:, None],
    "column of a matrix": lambda x: np.stack([x + 7, x], axis=1)[:, 1:],
    "record field": lambda x: np.rec.fromarrays([x > 0, x])["f1"],
    "masked": lambda x: np.ma.array(np.nan_to_num(x, nan=-1e300), mask=np.isnan(x)),
    "masked ints": lambda x: np.ma.array(np.nan_to_num(x, nan=-(2**62)).astype(int) | np.isnan(x), mask=np.isnan(x)),
    "masked items": lambda x: list(np.ma.masked_invalid(x)),
    **{
        f"arrow sliced {kind}": lambda x, kind=kind: sliced(arrow(x, kind))
        for kind in ("bool", "int8", "uint64", "float16", "float32", "float64")
    },
    "arrow decimal": lambda x: arrow(x, pa.decimal128(9, 2)),
    "arrow chunked": lambda x: pa.chunked_array([arrow(x[:4]), arrow(x[:0]), sliced(arrow(x[4:]))]),
    "arrow dictionary": lambda x: sliced(arrow(x).dictionary_encode()),
    "arrow null in dictionary": lambda x: arrow(x).dictionary_encode(null_encoding="encode"),
    "arrow dictionaries": lambda x: pa.chunked_array([arrow(part).dictionary_encode() for part in (x[:4], x[4:])]),
    "arrow table": lambda x: pa.table({"x": arrow(x)}),
    **{
        f"pandas {dtype}": lambda x, dtype=dtype: pd.Series(x).astype(dtype)
        for dtype in ("float64", "object", "Int8", "Float32", "boolean", "category", "double[pyarrow]", "Sparse[float]")
    },
    "pandas NA": lambda x: pd.Series(x).astype("Int64").tolist(),
    "pandas index": pd.Index,
    "pandas frame": pd.DataFrame,
    "pandas shuffled index": lambda x: pd.Series(x, np.random.default_rng(0).permutation(11)),
    "pandas indexed by words": lambda x: pd.Series(x, ["columns", *"abcdefghij"]),
    "pandas indexed by verbs": lambda x: pd.Series(x, ["detach", *"abcdefghij"]),
    "polars": lambda x: pl.Series(with_none(x)),
    "polars boolean": lambda x: pl.Series(with_none(x)).cast(pl.Boolean),
    "polars chunked": lambda x: (
        pl.concat([pl.Series(x), pl.Series(x)], rechunk=False).slice(0, 5).append(pl.Series(x[5:]))
    ),
    "polars frame": lambda x: pl.DataFrame({"x": with_none(x)}),
}


@pytest.fixture(params=[se.BinaryAccumulator, se.RegressionAccumulator], ids=["binary", "regression"])
def kind(request):
    return request.param


def assert_same_state(kind, form, columns=COLUMNS):
    expected = kind().update(**columns)
    for name, values in columns.items():
        assert kind().update(**{**columns, name: form(values)}) == expected, name
    # Once it knows the labels, an accumulator takes a shorter path.
    assert expected.copy().update(**{name: form(values) for name, values in columns.items()}) == expected + expected


@pytest.mark.parametrize("form", WHOLE | NULLABLE)
def test_each_form_of_column(kind, form):
    assert_same_state(kind, (WHOLE | NULLABLE)[form])


@pytest.mark.parametrize("form", NULLABLE)
def test_each_form_of_missing_value(kind, form):
    expected = kind().update(**{name: values[~GAPS] for name, values in COLUMNS.items()}).compute().to_dict()
    for name, values in COLUMNS.items():
        columns = {**COLUMNS, name: NULLABLE[form](np.where(GAPS, np.nan, values))}
        found = kind().update(**columns).compute().to_dict()
        assert found["notes"].pop().startswith("2 of 9 rows"), name
        assert found == {**expected, "skipped": 2, "skipped_share": 2 / 9}, name
        with pytest.raises(se.InputError, match=rf"{name}\[1\].*missing"):
            kind(missing="error").update(**columns)


@pytest.mark.parametrize(
    "one", [1, True, np.float16(1), np.uint8(1), np.True_, np.array(1.0), Decimal(1), pa.scalar(1)]
)
def test_a_scalar_is_one_row(kind, one):
    assert kind().update(one, one, weight=one) == kind().update([1.0], [1.0])


@pytest.mark.parametrize("null", [None, math.nan, pd.NA, np.ma.masked, pa.scalar(None, pa.int8()), pa.nulls(1)])
def test_a_missing_scalar_is_one_skipped_row(kind, null):
    result = kind().update(null, 1).update(1, null).compute()
    assert (result.n, result.skipped) == (0, 2)


@pytest.mark.parametrize(
    "empty",
    [[], np.empty((0, 1)), pa.array([]), pa.chunked_array([], pa.int8()), pd.Series([]), pl.Series([])],
    ids=lambda empty: type(empty).__name__,
)
def test_an_empty_chunk(kind, empty):
    assert kind().update(empty, empty, weight=empty) == kind()


@pytest.mark.parametrize(
    "value", [np.float16(0.1), np.float32(0.1), np.int64(-(2**53)), np.uint64(2**63), np.int8(-128)]
)
def test_values_widen_exactly(value):
    assert se.RegressionAccumulator().update(np.array([value]), [0]).compute().bias == value.item()


@pytest.mark.parametrize(
    "scores",
    [np.array([2**53, 2**53 + 1]), [2**53, 2**53 + 1], [2**64, 2**64 + 1], [2**53, 2**53 + 1, None]],
    ids=["int64", "list", "list beyond int64", "list with a gap"],
)
def test_integers_that_float64_would_tie_are_refused(scores):
    with pytest.raises(se.InputError, match="float64"):
        se.BinaryAccumulator().update(scores, [0, 1, 1][: len(scores)])


NOT_COLUMNS = {
    "text": ["0.1", "0.9"],
    "numpy text": np.array(["0.1", "0.9"]),
    "arrow text": pa.array(["0.1", "0.9"]),
    "complex": np.array([1j, 1]),
    "dates": np.array(["2020-01-01", "2020-01-02"], "M8[D]"),
    "durations": np.array([1, 2], "m8[s]"),
    "two columns": np.ones((2, 2)),
    "a row": np.ones((1, 2)),
    "three dimensions": np.ones((2, 1, 1)),
    "ragged": [[1], [1, 0]],
    "ragged arrays": [np.ones((2, 2)), np.ones((2, 3))],
    "scalar": 0.5,
    "set": {0, 1},
    "dict": {0: 1, 1: 0},
    "iterator": iter([0, 1]),
    "huge": [10**400, 1],
    "frame": pd.DataFrame({"a": [0, 1], "b": [1, 0]}),
    "arrow lists": pa.array([[0, 1], [1, 0]]),
}


@pytest.mark.parametrize("name", ["prediction", "weight"])
@pytest.mark.parametrize("bad", NOT_COLUMNS)
def test_what_is_no_column_of_numbers_is_refused(kind, bad, name):
    with pytest.raises(se.InputError, match=name):
        kind().update(**{"prediction": [0, 1], "actual": [0, 1], name: NOT_COLUMNS[bad]})


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16", "int64", "bool"])
def test_torch_tensors(kind, dtype):
    torch = pytest.importorskip("torch")

    def output(x):
        tensor = torch.tensor(x).to(getattr(torch, dtype))
        return tensor.requires_grad_() * 1 if tensor.is_floating_point() else tensor

    assert_same_state(kind, output)
    assert_same_state(kind, lambda x: torch.stack([output(x), output(x)], dim=1)[:, 1:])
    assert_same_state(kind, lambda x: list(output(x)))
    assert kind().update(output(1.0), output(1.0)) == kind().update(1, 1)


def test_bfloat16_widens_exactly():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor([1.5 * 2.0**100], dtype=torch.bfloat16)
    assert se.RegressionAccumulator().update(tensor, [0]).compute().bias == 1.5 * 2.0**100


def test_no_other_library_is_imported():
    program = """if True:
        import sys, numpy as np, streameval as se
        assert "rich" not in sys.modules
        acc = se.BinaryAccumulator().update([0.1, None, 0.9], np.array([0.0, 1.0, 1.0]), weight=[1, 2, 3])
        str(se.from_bytes(acc.update([0.3], ["0"]).to_bytes()).compute())
        str(se.RegressionAccumulator().update([1, None], [2, 3]).compute())
        print(*{"pandas", "polars", "torch", "sklearn", "scipy", "matplotlib", "typer"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
