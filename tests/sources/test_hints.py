"""Each hint is followed as a user would follow it, and must end at the rows that were written."""

import gzip
import json
import lzma
import pickle
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.sources.formats import blocks
from tests.sources.reading import COLUMNS, CSV, binary, expected, piped, read, refusal
from tests.sources.test_formats import FILES

NOTES = "score,label,note\n0.25,0,{}\n0.5,1,{}\n1.75,1,c\n-2,0,d\n"
PARQUET, FEATHER, STREAM = FILES["a.parquet"], FILES["a.feather"], FILES["a.arrows"]


def advised(message):
    """The first option that a message says to use, split as a shell would split it."""
    name, value = re.search(r"use --(\w+) (\S+?)\.?(?:\s|$)", message).groups()
    return {name: shlex.split(value)[0]}


HINTED = {
    "colons": ("a.csv", CSV.replace(",", ":")),
    "tildes": ("a.csv", CSV.replace(",", "~")),
    "single quotes in the header": ("a.csv", CSV.replace("score,label", "'score','label'")),
    "single quotes round a comma": ("a.csv", NOTES.format("'a, b'", "b")),
    "an escaped quote": ("a.csv", NOTES.format(r'"15\" laptop"', "b")),
    "an escaped quote before a comma": ("a.csv", NOTES.format(r'"15\", black"', "b")),
    "an escaped quote at the end": ("a.csv", NOTES.format(r'"15\""', "b")),
    "an unclosed quote": ("a.csv", NOTES.format('"open', "b")),
    "a quotation that starts a cell": ("a.csv", NOTES.format('"Hello" she said', "b")),
    "stray quotes in two columns": ("a.csv", 'x,score,label,y\na,0.25,0,"b\n5",0.5,1,c\n,1.75,1,\n,-2,0,\n'),
    "an ambiguous comma": ("a.csv", "score;label\n25e-2;0\n5e-1;1\n1,750;1\n-2;0\n"),
}


@pytest.mark.parametrize("case", HINTED)
def test_the_advised_option_gives_the_rows(write, case):
    name, content = HINTED[case]
    path = write(content, name)
    assert binary(path, **advised(refusal(path, name))) == expected()


MISNAMED = {
    "Parquet": (PARQUET, {"format": "parquet"}),
    "Arrow": (FEATHER, {"format": "arrow"}),
    "an Arrow stream": (STREAM, {"format": "arrow"}),
    "gzip": (gzip.compress(CSV.encode()), {"format": "csv.gz"}),
    **{
        name: (CSV.encode(name), {"format": "csv", "encoding": name})
        for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("case", MISNAMED)
def test_binary_bytes_under_the_name_of_text(write, name, case):
    content, options = MISNAMED[case]
    refusal(path := write(content, name), name, "binary bytes", "--format", "--encoding")
    assert binary(path, **options) == expected()


def test_binary_bytes_in_a_pipe(tmp_path):
    refusal(piped(tmp_path / "first", STREAM), "binary bytes")
    assert binary(piped(tmp_path / "second", STREAM), format="arrow") == expected()
    refusal(piped(tmp_path / "third", PARQUET), "pass its path", format="parquet")


@pytest.mark.parametrize(
    "content", [lzma.compress(CSV.encode()), pickle.dumps(COLUMNS), np.random.default_rng(0).bytes(5000)], ids=len
)
def test_binary_bytes_that_no_option_reads(write, content):
    refusal(write(content), "binary bytes", "unpack it")


@pytest.mark.parametrize("note", [b"\0", b"caf\xe9"])
def test_an_odd_byte_in_an_unused_cell_is_no_binary_file(write, note):
    assert binary(write(NOTES.encode().replace(b"{}", note))) == expected()


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz"])
def test_text_under_another_name(write, name):
    refusal(write(CSV, name), name, "is not what its name or --format says")


@pytest.mark.parametrize("name", ["a.Csv.GZ", "a.parquet", "a.feather", "a.arrows"])
def test_a_cut_off_file(write, name):
    refusal(write(FILES[name][:-14], name), "cut off")


@pytest.mark.parametrize("text", ["<html>\n<body>Access denied</body>\n", "p\n1\n", "scores,label,caf\xe9\n1,1,1\n"])
def test_no_option_is_advised_for_a_column_that_is_not_there(write, text):
    assert "--" not in refusal(write(text.encode("cp1252")), "no column 'score'")


def test_a_folder_with_a_file_that_is_not_data(write, tmp_path):
    write(PARQUET, "a.parquet")
    write("Scores of the second run\n", "README.md")
    assert "--format" not in refusal(tmp_path, "README.md", "with a glob")
    assert binary(tmp_path / "*.parquet") == expected()


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(COLUMNS),
        json.dumps({"rows": [{"score": 0.5, "label": 1}]}),
        pd.DataFrame(COLUMNS).to_json(),
        pd.DataFrame(COLUMNS).to_json(orient="split"),
    ],
)
def test_a_json_file_of_one_object(write, text):
    refusal(write(text, "a.json"), "the whole file is one JSON object", "orient='records', lines=True")
    refusal(write(json.dumps(json.loads(text), indent=2), "a.json"), "line 1", "goes on over several lines")
    assert binary(write(pd.DataFrame(COLUMNS).to_json(orient="records", lines=True), "a.json")) == expected()


def test_a_json_file_of_one_row(write):
    assert binary(write('{"score": 0.5, "label": 1}', "a.json")) == expected([(0.5, 1)])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "score,label,poids\n0.5,café,1\n"),
        ("a.csv", "score,label,pondéré\n0.5,café,1\n"),
        ("a.jsonl", '{"score": 0.5, "label": "café", "poids": 1}\n'),
    ],
)
def test_the_encoding_given_as_an_example(write, name, text):
    path = write(text.encode("cp1252"), name)
    columns = {"prediction": "score", "actual": "label", "weight": "poids" if "poids" in text else "pondéré"}
    with pytest.raises(se.InputError, match="such as cp1252"):
        se.accumulate(path, se.BinaryAccumulator(positive="café"), **columns)
    total = se.accumulate(path, se.BinaryAccumulator(positive="café"), **columns, encoding="cp1252")
    assert total.compute().positives == 1


def test_a_decimal_comma_in_quotes(write):
    path = write('score,label\n"0,25",0\n"0,5",1\n"1,75",1\n-2,0\n')
    refusal(path, "set the mark with --decimal")
    assert binary(path, decimal=",") == expected()


def test_a_stray_quote_before_more_than_the_longest_row(write, small_blocks, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", 256)
    path = write('score,label,x\n1,1,"open\n' + "0,0,a\n" * 100)
    assert read(path, **advised(refusal(path, "longer than"))) == [(1, 1)] + [(0, 0)] * 100


def test_the_column_that_is_guessed(write):
    path = write(CSV)
    guess = re.search(r"Did you mean '(\w+)'", refusal(path, prediction="scores"))[1]
    assert binary(path, prediction=guess) == expected()


def test_an_open_file(write):
    with write(CSV).open() as file:
        refusal(file, "pass its path")
    assert binary(file.name) == expected()


@pytest.mark.parametrize(
    ("cell", "value"), [('"1.234,5"', 1234.5), ('"1,234.5"', 1234.5), ('"0,5"', 0.5), ("1.2.3", None)]
)
def test_a_decimal_mark_is_suggested_only_if_it_reads_the_cell(cli, tmp_path, cell, value):
    (tmp_path / "rows.csv").write_text(f"p,y\n{cell},0\n")
    start = "regression", tmp_path / "rows.csv", "--prediction", "p", "--actual", "y", "--json"
    _, flag, mark = cli(*start).err.strip().partition("--decimal ")
    assert (cli(*start, "--decimal", mark).json["mae"] if flag else None) == value
