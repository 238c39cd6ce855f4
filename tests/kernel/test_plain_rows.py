"""Whatever the kernel reads of CSV or JSON Lines, Arrow must read too, to the same bits."""

import io
import random

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pytest

from streameval.sources import plain_rows
from streameval.sources.dialect import Dialect

NUMBERS = ["0", "-0", "-0.0", "7", "-12", "0.1", "1e5", "1E-5", "2.5e+3", "123456789012345", "9007199254740993"]
NUMBERS += ["0.30000000000000004", "2.2250738585072014e-308", "1.7976931348623157e308", "0." + "3" * 40]
STRAYS = [*'01.-+eE ,;:"{}[]\\\n\r\t\0é', "null", "true", "NaN", "inf", "1e999", "1e-999", '"a":1,', "\r\n"]
CSV_TYPES = {"a": pa.float64(), "c": pa.bool_()}
JSON_TYPES = {("a",): pa.float64(), ("b",): pa.int64(), ("c",): pa.bool_()}


def csv_line(rng):
    number, bit = rng.choice([(rng.choice(NUMBERS), rng.choice(["0", "1", ""])), ("", "1"), (repr(rng.random()), "0")])
    return f"{number},{rng.choice(['', 'some text', '3', 'é'])},{bit}"


def json_line(rng):
    fields = {
        "a": [*NUMBERS, "null", repr(rng.random())],
        "b": ["0", "-0", "-3", "999999999999999", "null"],
        "c": ["true", "false", "null"],
        "other": ['"text"', '""', "1.5", "true", "false", "null"],
    }
    space = rng.choice(["", " "])
    names = rng.sample(list(fields), rng.randint(1, 4))
    return "{" + space + f",{space}".join(f'"{name}":{space}{rng.choice(fields[name])}' for name in names) + "}"


def our_csv(text):
    return plain_rows.csv_columns(text, Dialect(",", '"', "\0"), ["a", "b", "c"], CSV_TYPES)


def our_json(text):
    columns = plain_rows.json_columns(memoryview(text), JSON_TYPES)
    return columns and {name: array for (name,), array in columns.items()}


def arrows_csv(text):
    converting = pyarrow.csv.ConvertOptions(
        column_types=CSV_TYPES, include_columns=["a", "c"], null_values=[""], true_values=["1"], false_values=["0"]
    )
    reading = pyarrow.csv.ReadOptions(column_names=["a", "b", "c"], use_threads=False)
    return pyarrow.csv.read_csv(io.BytesIO(text), reading, convert_options=converting)


def arrows_json(text):
    schema = pa.schema({name: kind for (name,), kind in JSON_TYPES.items()})
    parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
    return pyarrow.json.read_json(io.BytesIO(text), pyarrow.json.ReadOptions(use_threads=False), parsing)


def require_same(columns, table):
    assert list(columns) == table.column_names
    for name, array in columns.items():
        assert array.type == table[name].type
        assert repr(array.to_pylist()) == repr(table[name].to_pylist())


FORMATS = pytest.mark.parametrize(
    ("line", "ours", "arrows"), [(csv_line, our_csv, arrows_csv), (json_line, our_json, arrows_json)]
)


@FORMATS
@pytest.mark.parametrize(("between", "last"), [("\n", "\n"), ("\r\n", "\r\n"), ("\n", "")])
def test_plain_text_is_read(line, ours, arrows, between, last):
    if our_csv(b"0.5,,1") is None:
        pytest.skip("this C++ library cannot read a double")
    rng = random.Random(0)
    text = (between.join(line(rng) for _ in range(500)) + last).encode()
    require_same(ours(text), arrows(text))


@FORMATS
def test_spoilt_text_is_declined_or_read_as_arrow_does(line, ours, arrows):
    rng, declined = random.Random(1), []
    for _ in range(2000):
        text = f"{line(rng)}\n{line(rng)}\n"
        at = rng.randrange(1, len(text))
        rest = rng.choice([text[at:], text[at + 1 :], ""])
        spoilt = (text[:at] + rng.choice([rng.choice(STRAYS), ""]) + rest).encode()
        # An array of its own, so that the sanitizers see a read past the end.
        columns = ours(np.frombuffer(spoilt, np.uint8).copy().data)
        declined.append(columns is None)
        if columns is not None:
            require_same(columns, arrows(spoilt))
    assert 0 < sum(declined) < len(declined)


@pytest.mark.parametrize("value", ["1e999null", '1e999"a"', "01", "1.", "1.e5", "-", "+1", "1e", "NaN", "[1]", '"\\n"'])
def test_what_is_not_plain_json_is_declined_in_any_field(value):
    for name in ("a", "other"):
        assert our_json(f'{{"{name}":{value}}}\n'.encode()) is None
