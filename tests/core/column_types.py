"""A column of every Arrow, Polars, pandas and NumPy type. Each holds two values and then a missing one."""

import enum
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


class Meaning(NamedTuple):
    """What the two values are in each role. None means that the role must refuse them."""

    keys: list[str] | None = None
    numbers: list[float] | None = None
    labels: list[Any] | None = None
    times: list[str] | None = None


def named(*texts):
    return Meaning(keys=list(texts), labels=list(texts))


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Wrapped(pa.ExtensionType):
    """An extension type of some other library, whose meaning is not known."""

    def __init__(self, storage):
        super().__init__(storage, "tests.wrapped")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, _):
        return cls(storage)


NUMBERS = [1, 2, None]
FLAGS = [False, True, None]
FRACTIONS = [Decimal("0.5"), Decimal("2.25"), None]
WORDS = ["a", "b", None]
BYTES = [b"a", b"b", None]
DAYS = [date(2024, 5, 1), date(2024, 5, 2), None]
DAY_TEXTS = ["2024-05-01", "2024-05-02", None]
CLOCKS = [datetime(2024, 5, 1), datetime(2024, 5, 2, 9, 30), None]
INSTANTS = [datetime(2024, 5, 1, tzinfo=UTC), datetime(2024, 5, 2, 9, 30, tzinfo=UTC), None]
HOURS = [time(9), time(17, 30), None]
SPANS = [timedelta(days=1), timedelta(minutes=-90), None]
UUIDS = [UUID(int=1), UUID(int=2**127), None]
UUID_BYTES = [UUIDS[0].bytes, UUIDS[1].bytes, None]
LISTS = [[1, 2], [3, 4], None]
STRUCTS = [{"a": 1}, {"a": 2}, None]
BANDS = pd.Series(pd.cut([1, 5, np.nan], [0, 2.5, 9]))
MONTHS = pd.Series(pd.PeriodIndex(["2024-05", "2024-06", None], freq="M"))


def arrow(values, *kinds):
    return {f"Arrow {kind}": pa.array(values, kind) for kind in kinds}


def polars(values, *kinds):
    return {f"Polars {kind}": pl.Series(values, dtype=kind) for kind in kinds}


def pandas(values, *kinds):
    return {f"pandas {kind}": pd.Series(values, dtype=kind) for kind in kinds}


def everywhere(values, kind):
    """In each container that can hold any type."""
    array = pa.array(values, kind)
    return {
        "list": values,
        "Polars objects": pl.Series(values, dtype=pl.Object),
        "pandas objects": pd.Series(values, dtype=object),
        "pandas category": pd.Series(values, dtype="category"),
        "pandas on Arrow": pd.Series(pd.arrays.ArrowExtensionArray(array)),
        "Arrow dictionary": pa.DictionaryArray.from_arrays(pa.array([0, 1, None], pa.int8()), array[:2]),
        "Arrow chunks": pa.chunked_array([array[:1], array[1:]]),
        "Arrow slice": pa.concat_arrays([array[1:], array])[2:],
    }


def run_ends(values, kind):
    return {"Arrow run ends": pa.RunEndEncodedArray.from_arrays([1, 2, 3], pa.array(values, kind))}


def pandas_only(series):
    return {
        "pandas": series,
        "pandas category": series.astype("category"),
        "pandas objects": series.astype(object),
        "pandas array": series.array,
        "Arrow": pa.array(series),
    }


SIZES = (8, 16, 32, 64)
UNITS = ("s", "ms", "us", "ns")
FAMILIES = {
    "integers": (
        Meaning(keys=["1", "2"], numbers=[1, 2], labels=[1, 2]),
        everywhere(NUMBERS, pa.int64())
        | run_ends(NUMBERS, pa.int64())
        | arrow(NUMBERS, *(f"{sign}int{size}" for sign in ("", "u") for size in SIZES), "float32", "float64")
        | {"Arrow extension": pa.ExtensionArray.from_storage(Wrapped(pa.int64()), pa.array(NUMBERS))}
        | {"Arrow float16": pa.array(NUMBERS).cast("float16")}
        | polars(NUMBERS, *(getattr(pl, f"{sign}Int{size}") for sign in ("", "U") for size in (*SIZES, 128)))
        | polars(NUMBERS, pl.Float16, pl.Float32, pl.Float64)
        | pandas(NUMBERS, *(f"{sign}Int{size}" for sign in ("", "U") for size in SIZES))
        | pandas(NUMBERS, "Float32", "Float64", "float16", "float32", "float64", "Sparse[float]"),
    ),
    "booleans": (
        Meaning(keys=["false", "true"], numbers=[0, 1], labels=[0, 1]),
        everywhere(FLAGS, pa.bool_())
        | polars(FLAGS, pl.Boolean)
        | pandas(FLAGS, "boolean")
        | {"Arrow bool8": pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 7, None], pa.int8()))},
    ),
    "decimals": (
        Meaning(keys=["0.5", "2.25"], numbers=[0.5, 2.25]),
        everywhere(FRACTIONS, pa.decimal128(9, 2))
        | arrow(FRACTIONS, pa.decimal32(9, 2), pa.decimal64(9, 2), pa.decimal256(50, 2))
        | polars(FRACTIONS, pl.Decimal(9, 2)),
    ),
    "text": (
        named("a", "b"),
        everywhere(WORDS, pa.string())
        | run_ends(WORDS, pa.string())
        | arrow(WORDS, pa.large_string(), pa.string_view(), pa.json_())
        | polars(WORDS, pl.String, pl.Categorical, pl.Enum(["b", "unused", "a"]))
        | pandas(WORDS, "str", "string[python]", "string[pyarrow]"),
    ),
    "bytes": (
        named("a", "b"),
        everywhere(BYTES, pa.binary())
        | arrow(BYTES, pa.large_binary(), pa.binary_view(), pa.binary(1))
        | polars(BYTES, pl.Binary),
    ),
    "dates as text": (
        Meaning(keys=DAY_TEXTS[:2], labels=DAY_TEXTS[:2], times=["2024-05-01T00:00", "2024-05-02T00:00"]),
        everywhere(DAY_TEXTS, pa.string())
        | arrow(DAY_TEXTS, pa.large_string(), pa.string_view())
        | polars(DAY_TEXTS, pl.String, pl.Categorical, pl.Enum(["never", *DAY_TEXTS[:2]])),
    ),
    "dates": (
        Meaning(keys=DAY_TEXTS[:2], times=["2024-05-01T00:00", "2024-05-02T00:00"]),
        everywhere(DAYS, pa.date32())
        | arrow(DAYS, pa.date64())
        | polars(DAYS, pl.Date)
        | {"NumPy": np.array(DAYS, "M8[D]")},
    ),
    "timestamps": (
        Meaning(keys=["2024-05-01", "2024-05-02T09:30:00"], times=["2024-05-01T00:00", "2024-05-02T09:30"]),
        everywhere(CLOCKS, pa.timestamp("us"))
        | run_ends(CLOCKS, pa.timestamp("us"))
        | arrow(CLOCKS, *map(pa.timestamp, UNITS))
        | polars(CLOCKS, *map(pl.Datetime, UNITS[1:]))
        | pandas(CLOCKS, *(f"M8[{unit}]" for unit in UNITS)),
    ),
    "zoned timestamps": (
        Meaning(
            keys=["2024-05-01T00:00:00+00:00", "2024-05-02T09:30:00+00:00"],
            times=["2024-05-01T00:00", "2024-05-02T09:30"],
        ),
        everywhere(INSTANTS, pa.timestamp("us", "UTC"))
        | arrow(INSTANTS, pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("s", "-07:00"))
        | polars(INSTANTS, pl.Datetime("us", "UTC"))
        | {"pandas": pd.Series(INSTANTS).dt.tz_convert("America/Lima")},
    ),
    "times of day": (
        Meaning(keys=["09:00:00", "17:30:00"]),
        everywhere(HOURS, pa.time64("us"))
        | arrow(HOURS, pa.time32("s"), pa.time32("ms"), pa.time64("ns"))
        | polars(HOURS, pl.Time),
    ),
    "durations": (
        named("P1D", "-PT1H30M"),
        everywhere(SPANS, pa.duration("us"))
        | arrow(SPANS, *map(pa.duration, UNITS))
        | polars(SPANS, *map(pl.Duration, UNITS[1:]))
        | pandas(SPANS, *(f"m8[{unit}]" for unit in UNITS))
        | {"NumPy": np.array(SPANS, "m8[m]"), "NumPy scalars": list(np.array(SPANS, "m8[ns]"))},
    ),
    "UUIDs": (
        named("00000000-0000-0000-0000-000000000001", "80000000-0000-0000-0000-000000000000"),
        everywhere(UUID_BYTES, pa.uuid())
        | {"list": UUIDS}
        | {
            "Polars objects": pl.Series(UUIDS),
            "Arrow": pa.array(UUID_BYTES, pa.uuid()),
            "pandas objects": pd.Series(UUIDS),
        }
        | {"pandas category": pd.Series(UUIDS, dtype="category")},
    ),
    "bands": (named("(0, 2.5]", "(2.5, 9]"), pandas_only(BANDS) | {"intervals": BANDS.astype("interval")}),
    "periods": (named("2024-05", "2024-06"), pandas_only(MONTHS)),
    "others": (
        Meaning(),
        arrow(LISTS, pa.list_(pa.int8()), pa.large_list(pa.int8()), pa.list_(pa.int8(), 2))
        | arrow(LISTS, pa.list_view(pa.int8()), pa.large_list_view(pa.int8()))
        | arrow(STRUCTS, pa.struct({"a": pa.int8()}))
        | arrow([[("a", 1)], [("b", 2)], None], pa.map_(pa.string(), pa.int8()))
        | arrow([(1, 0, 0), (0, 1, 0), None], pa.month_day_nano_interval())
        | polars(LISTS, pl.List(pl.Int8), pl.Array(pl.Int8, 2))
        | polars(STRUCTS, pl.Struct({"a": pl.Int8}))
        | {
            "Arrow tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 2, 2))),
            "Arrow sparse union": pa.UnionArray.from_sparse(
                pa.array([0, 1, 0], "int8"), [pa.array(NUMBERS), pa.array(WORDS)]
            ),
            "Arrow dense union": pa.UnionArray.from_dense(
                pa.array([0, 1, 0], "int8"), pa.array([0, 1, 2], "int32"), [pa.array(NUMBERS), pa.array(WORDS)]
            ),
            "Polars objects": pl.Series([object(), object(), None], dtype=pl.Object),
            "Polars lists of wide integers": pl.Series(LISTS, dtype=pl.List(pl.Int128)),
            "Arrow dictionary of lists": pa.DictionaryArray.from_arrays(pa.array([0, 1, None]), pa.array(LISTS)),
            "Arrow far dates": pa.array([2**31 - 1, 2**31 - 2, None], pa.date32()),
            "Arrow far timestamps": pa.array([2**62, 2**61, None], pa.timestamp("s", "UTC")),
            "NumPy far dates": np.array([10**15, 10**14, "NaT"], "M8[D]"),
            "NumPy months": np.array([1, 2, "NaT"], "m8[M]"),
            "pandas arrays": pd.Series([np.ones(2), np.ones(3), None]),
            "pandas lists": pd.Series(LISTS),
            "pandas ragged lists": pd.Series([[1], 2, ["a"]]),
            "pandas dicts": pd.Series(STRUCTS),
            "pandas enums": pd.Series([*Colour, None]),
            "pandas complex": pd.Series([1j, 2j, None], dtype=complex),
            "pandas multi-index": pd.MultiIndex.from_tuples([(1, 2), (3, 4), (5, 6)]),
            "NumPy records": np.rec.fromarrays([[1, 2, 3], [4, 5, 6]]),
        },
    ),
}
COLUMNS = {
    f"{family}, {name}": (values, meaning)
    for family, (meaning, columns) in FAMILIES.items()
    for name, values in columns.items()
}
