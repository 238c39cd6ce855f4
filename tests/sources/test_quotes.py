"""Other quotes, escapes, and quotes that were never meant as such."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streameval.sources.formats import blocks
from tests.sources.reading import CSV, KEY, SCORE, as_key, binary, read, refusal


@pytest.mark.long
@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(
    keys=st.lists(st.text("a,\"'\\\n ", max_size=6), min_size=1, max_size=12),
    quote=st.sampled_from("\"'"),
    doubled=st.booleans(),
    block=st.integers(40, 120),
)
def test_what_pythons_writer_quoted_and_escaped_comes_back(write, monkeypatch, keys, quote, doubled, block):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    name, text = f"k{quote}e\\y", io.StringIO()
    writer = csv.writer(text, quotechar=quote, escapechar="\\", doublequote=doubled, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([(name, "score"), *((key, at) for at, key in enumerate(keys))])
    found = read(write(text.getvalue()), [SCORE, as_key(name)], quote=quote, escape="\\")
    assert found == [(at, key.strip()) for at, key in enumerate(keys)]


def test_an_escape_counts_only_before_a_quote_or_itself_in_a_quoted_cell(write):
    path = write('key,score\nC:\\\\dir\\,1\n"a\\b",2\n')
    assert read(path, [KEY, SCORE], escape="\\") == [("C:\\\\dir\\", 1), ("a\\b", 2)]


def test_a_quote_may_be_named_as_its_own_escape(write):
    assert read(write('key,score\n"a""b",1\n'), [KEY, SCORE], escape='"') == [('a"b', 1)]


@pytest.mark.parametrize("score", ["2", " 2"], ids=["clean", "normalized"])
def test_without_quoting_a_quote_is_part_of_its_cell(write, score):
    path = write(f'"note\tkey\tscore\n"\t"a\t1\n\0\t""\t{score}\n')
    assert read(path, [KEY, SCORE], quote="none") == [('"a', 1), ('""', 2)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "line", "rows"),
    [
        ('score\tlabel\tx\n.1\t0\ta\n.2\t0\t"open\n.5\t0\tmiddle\n.9\t1\t5"\n', 3, 4),
        ('score\tlabel\tx\n.2\t0\t"open\n.9\t1\t5"', 2, 2),
        ('x,score,label\n"open,.2,0\n\nb,NA,0\n5",.9,1\n', 2, 2),
        ('title\nscore,label,"x\n.2,0,5"\n.9,1,b\n', 2, 2),
        ('score,label,"x\n' + ".2,0,a\n" * 30, 1, 30),
        ("score,label,x\n" + '.2,0,"\n.9,1,"\n' * 40, 2, 80),
        ('score,label,x\n.2,0,"open\nNA,1,5"\n', 2, 1),
        ('score,label,x\n.2,0,"big, red\n.5,1,a\n.9,1,5"\n', 2, None),
    ],
    ids=[
        "tabs",
        "no last line end",
        "first column",
        "header",
        "header never closed",
        "ditto marks",
        "NA",
        "a comma too",
    ],
)
def test_stray_quotes_that_swallow_rows_are_refused(write, monkeypatch, text, line, rows, end):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 256)
    path = write(text.replace("\n", end))
    refusal(path, f"data.csv, line {line}:", "--quote none", threads=1)
    if rows:
        assert binary(path, quote="none").compute().n == rows


def test_a_cell_that_is_meant_to_hold_rows(write):
    path = write('score,label,x\n.2,0,"a\n.9,1,b"\n')
    refusal(path, "use --quote '\"'")
    assert binary(path, quote='"').compute().n == 1


@pytest.mark.parametrize(
    "text",
    [
        'score,label,x\n.2,0,"Dear all,\nthanks"\n',
        'score,label,x\n.2,0,"We need\neggs, milk, tea"\n',
        'x,score,label\n"eggs, milk, tea\nand jam",.2,0\n',
        'score,label,"a\nnote"\n\n.2,0,"1,0,a"\n',
    ],
)
def test_prose_over_several_lines_is_one_cell(write, text):
    assert binary(write(text)).compute().n == 1


@pytest.mark.parametrize("cell", ['"hello"', '"a, b"', '"a\nb"'])
def test_stray_quotes_after_many_proper_ones(write, cell):
    proper = "score,label,x\n" + f".5,1,{cell}\n" * 500
    refusal(write(proper + '.2,0,"open\n.9,1,5"\n'), f"line {len(proper.splitlines()) + 1:,}:")


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({"quote": ""}, "the quote must be"),
        ({"quote": "''"}, "the quote must be"),
        ({"quote": "“"}, "the quote must be"),
        ({"quote": ";", "delimiter": ";"}, "other than the delimiter"),
        ({"escape": "\\\\"}, "the escape must be"),
        ({"escape": "\n"}, "the escape must be"),
        ({"escape": "\\", "quote": "none"}, "only inside quoted cells"),
    ],
)
def test_bad_options(write, options, part):
    refusal(write(CSV), part, **options)
