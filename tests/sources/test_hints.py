"""Each hint is followed as a user would follow it, and must end at the rows that were written."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import shlex
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

import streameval as se
from streameval.sources import slabs
from tests.sources.reading import COLUMNS, CSV, JSONL, ROWS, binary, expected, piped, read, refusal
from tests.sources.test_formats import FILES

NOTES = "score,label,note\n0.25,0,{}\n0.5,1,{}\n1.75,1,c\n-2,0,d\n"
PARQUET, FEATHER, STREAM = FILES["a.parquet"], FILES["a.feather"], FILES["a.arrows"]


def advised(message):
    """The first option that a message says to use, split as a shell would split it."""
    name, value = re.search(r"use --(\w+) (\S+?)\.?(?:\s|$)", message).groups()
    return {name: shlex.split(value)[0]}


HINTED = {
    "Parquet named as text": ("a.csv", PARQUET),
    "Parquet named as JSON": ("a.jsonl", PARQUET),
    "Parquet without an extension": ("000000_0", PARQUET),
    "Parquet named as gzip": ("a.csv.gz", PARQUET),
    "Arrow named as Parquet": ("a.parquet", FEATHER),
    "an Arrow stream named as text": ("a.txt", STREAM),
    "text named as Parquet": ("a.parquet", CSV),
    "text named as Arrow": ("a.arrow", CSV),
    "text named as Excel": ("a.xls", CSV),
    "JSON named as text": ("a.txt", JSONL),
    "a JSON array named as text": ("a.txt", "[" + ",".join(JSONL.splitlines()) + "]"),
    "JSON in a log": ("a.log", JSONL),
    "gzip named as text": ("a.csv", gzip.compress(CSV.encode())),
    "gzip alone": ("a.gz", gzip.compress(JSONL.encode())),
    "Zstandard named as gzip": ("a.csv.gz", FILES["a.csv.zst"]),
    **{name: ("a.csv", CSV.encode(name)) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "JSON in UTF-16": ("a.jsonl", JSONL.encode("utf-16")),
    "UTF-16 in gzip": ("a.csv.gz", gzip.compress(CSV.encode("utf-16"))),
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
    assert read(path, **advised(refusal(path, name))) == ROWS


@pytest.mark.parametrize(
    "content", [STREAM, JSONL.encode(), gzip.compress(CSV.encode()), CSV.encode("utf-16")], ids=len
)
def test_the_option_advised_for_a_pipe_gives_the_rows(tmp_path, content):
    options = advised(refusal(piped(tmp_path / "first", content)))
    assert read(piped(tmp_path / "second", content), **options) == ROWS


@pytest.mark.parametrize("options", [{}, {"format": "arrow"}])
@pytest.mark.parametrize("content", [PARQUET, FEATHER], ids=["Parquet", "Arrow"])
def test_no_option_is_advised_for_an_indexed_file_in_a_pipe(tmp_path, content, options):
    assert "--" not in refusal(piped(tmp_path / "pipe", content), "pass its path", **options)


def zipped(name):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w") as archive:
        archive.writestr(name, CSV)
    return sink.getvalue()


def tarred():
    sink, member = io.BytesIO(), tarfile.TarInfo("a.csv")
    member.size = len(CSV)
    with tarfile.open(fileobj=sink, mode="w") as archive:
        archive.addfile(member, io.BytesIO(CSV.encode()))
    return sink.getvalue()


def saved_by(save):
    sink = io.BytesIO()
    save(sink, np.array(ROWS))
    return sink.getvalue()


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table rows (score, label)")
        return connection.serialize()


BINARY_FILES = {
    "zip": (zipped("a.csv"), "unpack"),
    "tgz": (gzip.compress(tarred()), "unpack"),
    "bz2": (bz2.compress(CSV.encode()), "unpack"),
    "xz": (lzma.compress(CSV.encode()), "unpack"),
    "lz4": (pa.compress(CSV.encode(), "lz4", asbytes=True), "unpack"),
    "parquet.gz": (gzip.compress(PARQUET), "unpack"),
    "npy.gz": (gzip.compress(saved_by(np.save)), "unpack"),
    "npz": (saved_by(np.savez), "unzip it"),
    "pkl": (pickle.dumps(COLUMNS), "load it in Python"),
    "db": (database(), "SQLite"),
    "state": (expected().to_bytes(), "streameval merge"),
}


@pytest.mark.parametrize("kind", BINARY_FILES)
@pytest.mark.parametrize("options", [{}, *({"format": name} for name in ("csv", "jsonl", "parquet", "arrow"))], ids=str)
def test_no_option_is_advised_where_none_can_help(write, kind, options):
    content, remedy = BINARY_FILES[kind]
    for name in (f"a.{kind}", "a.csv"):
        assert "--" not in refusal(write(content, name), remedy, **options)
    assert "--" not in refusal(write(content, "a.csv"), remedy, encoding="utf-16", **options)


@pytest.mark.parametrize("name", ["a.bin", "a.csv", "a.jsonl", "a.parquet"])
def test_no_option_is_advised_for_unknown_bytes(write, name):
    assert "--" not in refusal(write(np.random.default_rng(0).bytes(5000), name))


@pytest.mark.parametrize("name", ["a.Csv.GZ", "a.parquet", "a.feather", "a.arrows"])
def test_no_option_is_advised_for_a_cut_off_file(write, name):
    assert "--" not in refusal(write(FILES[name][:-14], name), "cut off")


@pytest.mark.parametrize("text", ["<html>\n<body>Access denied</body>\n", "p\n1\n", "scores,label,caf\xe9\n1,1,1\n"])
def test_no_option_is_advised_for_a_column_that_is_not_there(write, text):
    assert "--" not in refusal(write(text.encode("cp1252")), "no column 'score'")


def test_text_that_starts_like_a_signature_keeps_its_own_error(write):
    refusal(write("PAR1,score,label\n1,high,1\n"), "line 2", "'high'")


def test_a_name_that_claims_a_compression(write, tmp_path):
    path = write(CSV, "a.csv.gz")
    refusal(path, "not compressed", "rename it")
    assert read(path.rename(tmp_path / "a.csv")) == ROWS


def test_a_folder_with_a_file_that_is_not_data(write, tmp_path):
    write(PARQUET, "a.parquet")
    write("Scores of the second run\n", "README.md")
    assert "--format" not in refusal(tmp_path, "README.md", "with a glob")
    assert read(tmp_path / "*.parquet") == ROWS


def test_a_json_document(write):
    records = [{"score": score, "label": label} for score, label in ROWS]
    options = advised(refusal(write(json.dumps({"rows": records}, indent=2), "a.txt"), "one object a line"))
    assert read(write("\n".join(map(json.dumps, records)), "a.txt"), **options) == ROWS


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
    assert read(path, decimal=",") == ROWS


def test_a_stray_quote_before_more_than_the_longest_row(write, small_slabs, monkeypatch):
    monkeypatch.setattr(slabs, "MAX_RECORD_BYTES", 256)
    path = write('score,label,x\n1,1,"open\n' + "0,0,a\n" * 100)
    assert read(path, **advised(refusal(path, "longer than"))) == [(1, 1)] + [(0, 0)] * 100


def test_the_column_that_is_guessed(write):
    path = write(CSV)
    guess = re.search(r"Did you mean '(\w+)'", refusal(path, prediction="scores"))[1]
    assert binary(path, prediction=guess) == expected()


def test_an_open_file(write):
    with write(CSV).open() as file:
        refusal(file, "pass its path")
    assert read(file.name) == ROWS


@pytest.mark.parametrize(
    ("cell", "value"), [('"1.234,5"', 1234.5), ('"1,234.5"', 1234.5), ('"0,5"', 0.5), ("1.2.3", None)]
)
def test_a_decimal_mark_is_suggested_only_if_it_reads_the_cell(cli, tmp_path, cell, value):
    (tmp_path / "rows.csv").write_text(f"p,y\n{cell},0\n")
    start = "regression", tmp_path / "rows.csv", "--prediction", "p", "--actual", "y", "--json"
    _, flag, mark = cli(*start).err.strip().partition("--decimal ")
    assert (cli(*start, "--decimal", mark).json["mae"] if flag else None) == value
