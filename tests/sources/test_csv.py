import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import streameval as se
from streameval import kernel
from streameval.sources.formats import blocks
from streameval.sources.formats.csv import header
from tests.sources.reading import CSV, KEY, LABEL, ROWS, SCORE, as_number, binary, expected, read, refusal

SEMICOLONS = CSV.replace(",", ";")
SAVED = {
    "clean": CSV,
    "byte-order mark": "\ufeff" + CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "CRCRLF": CSV.replace("\n", "\r\r\n"),
    "no last line end": CSV.rstrip(),
    "blank lines": "\n" + CSV.replace("\n", "\n\n  \n"),
    "bare separators": ",\n" + CSV.replace("\n", "\n,\n"),
    "bare separators of any width": CSV + ',,,\n"",""\n , \n',
    "semicolons": SEMICOLONS,
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "decimal comma with semicolons": SEMICOLONS.replace(".", ","),
    "decimal comma with tabs": CSV.replace(",", "\t").replace(".", ","),
    "decimal comma in labels": "score;label\n0,25;0,0\n0,5;1,0\n1,750;1,0\n-2;0,0\n",
    "quoted": '"' + CSV.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces": CSV.replace(",", " ,\t").replace("\n", " \n "),
    "spaces round quotes": ' "score" , "label",x\n "0.25" , "0", "a,b"\n0.5, "1" ,\n1.75,1,\n-2,0,\n',
    "letter case": CSV.replace("score,label", "SCORE,Label"),
    "titles": 'Model "A, the score\nscore\n\n' + CSV,
    "sep line": "sep=;\n" + SEMICOLONS,
    "sep line with another mark": "sep=:\r\n" + CSV.replace(",", ":"),
    "unnamed index": ",score,label\n0,0.25,0\n1,0.5,1\n2,1.75,1\n3,-2,0\n",
    "separator at each line's end": CSV.replace("\n", ",\n"),
    "quoted line breaks": 'score,"a\nnote",label\n0.25,"x\r\n9,y,1\n",0\n0.5,"""",1\n1.75,5" nail,1\n-2,,0\n',
    "spelled labels": "score,label\n0.25,0.0\n0.5,TRUE\n1.75,true\n-2,False\n",
    "spelled numbers": "score,label\n.25,0\n+0.5,1\n175E-2,1\n-2.,0\n",
    "an unused name doubled": "x,x,score,label\n,,0.25,0\n,,0.5,1\n,,1.75,1\n,,-2,0\n",
}


@pytest.mark.parametrize("block", [64, 1 << 20])
@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(write, monkeypatch, form, block):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    path = write(SAVED[form])
    assert read(path) == ROWS
    assert binary(path).to_bytes() == expected().to_bytes()


@pytest.mark.parametrize("text", [CSV, SAVED["tabs"], CSV + "NA,1\n", SAVED["quoted"], SAVED["spelled labels"]])
def test_a_clean_file_is_never_normalized(write, monkeypatch, text):
    monkeypatch.delattr(kernel, "normalize_records")
    assert read(write(text))[:4] == ROWS


@pytest.mark.parametrize("word", ["", "NA", "NaN", "null", "n/a", "#N/A", " NA ", '"NA"', "NULL", "N/A"])
def test_missing_values(write, word):
    path = write(f"{CSV}{word},1\n0.5,{word}\n")
    assert read(path) == [*ROWS, (None, 1), (0.5, None)]
    assert binary(path).compute().skipped == 2


def test_a_row_that_lacks_only_the_named_columns_is_counted(write):
    assert read(write("id,score,label\n1,,\n,,\n2,0.5,1\n")) == [(None, None), (0.5, 1)]


def test_a_label_that_a_setting_names_is_not_missing(write):
    path = write("score,label\n0.9,NA\n0.1,EU\n0.5,null\n")
    result = se.accumulate(path, se.BinaryAccumulator(positive="NA"), prediction="score", actual="label").compute()
    assert (result.positives, result.negatives, result.skipped) == (1, 1, 1)


@pytest.mark.parametrize("score", ["1", " NA"])
def test_keys_are_never_parsed(write, score):
    keys = ["007", "7", "NA", "1,5", "1.0", "TRUE"]
    path = write("key;score\n" + "".join(f"{key};{score}\n" for key in keys))
    assert [key for key, _ in read(path, [KEY, SCORE])] == keys


def test_one_column_can_serve_twice(write):
    assert read(write("label\n1\n\n0\n"), [as_number("label"), LABEL]) == [(1.0, 1), (0.0, 0)]


def test_an_exact_name_beats_another_letter_case(write):
    assert binary(write("Score,score,label\n9,0.5,1\n")) == expected([(0.5, 1)])


def test_integers_that_turn_into_words_and_fractions(write, small_blocks):
    path = write("score,label\n" + "1,1\n" * 500 + "0.5,spam\n")
    assert read(path) == [(1.0, 1)] * 500 + [(0.5, "spam")]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (CSV + "high,1\n", ["line 6", "'score'", "'high'"]),
        (CSV + "#DIV/0!,1\n", ["line 6", "'score'", "'#DIV/0!'"]),
        (CSV + "50%,1\n", ["line 6", "'50%'"]),
        (CSV + "0x10,1\n", ["line 6", "'0x10'"]),
        (CSV + "0.5,7\n", ["line 6", "'label'", "7"]),
        ('title\r\n\r\nscore,label,x\r\n,,\r\n1,1,"a\r\nb"\r\n\r\n?,1,\r\n', ["line 8", "'?'"]),
        (CSV + "0,5,1\n", ["line 6", "expected 2", "found 3", "'0,5,1'", "may need quotes"]),
        (CSV + "0.", ["line 6", "found 1", "cut off"]),
        ('score,label,x\n1,1,a\n1,0,"open\n1,1,b\n', ["line 3", "quote", "open"]),
        ('score,label,x\n1,0,"open\n1,1,b\n1,1,"c"\n', ["line 2", "quote", "open"]),
        ("score,label,score\n1,1,2\n", ["'score' is doubled", "1 and 3"]),
        ("SCORE,label,Score\n1,1,2\n", ["doubled"]),
        (CSV + '"1,234",1\n', ["line 6", "'score'", "'1,234' is ambiguous", "--decimal"]),
        ("score;label\n7;0\n1,234;1\n", ["line 3", "'score'", "'1,234' is ambiguous", "--decimal"]),
        ("score;label\n0,5;0\n1.234;1\n", ["line 3", "'1.234'", "--decimal"]),
        (CSV + '"0,5",1\n', ["line 6", "'0,5'", "--decimal"]),
        ("", ["empty"]),
        ("\ufeff \n\n", ["empty"]),
        ("score,label", ["no usable rows"]),
        ("score;label\n;\n", ["no usable rows"]),
        ("score,label\nNA,1\n,0\n", ["no usable rows", "2"]),
        ("Export\nid,scores,label\n1,2,1\n", ["no column 'score'", "'id', 'scores', 'label'", "mean 'scores'"]),
        (CSV.replace(",", ":"), ["'score:label'", "--delimiter"]),
        ("score;label\n950;0\n1.234;1\n", ["line 3", "'1.234' is ambiguous", "--decimal ,"]),
        (CSV.encode() + b"0.5,caf\xe9\n", ["line 6", "'label'", "--encoding"]),
        (CSV.encode("utf-16"), ["--encoding"]),
    ],
)
def test_refusals_say_where_and_what_would_help(write, text, parts):
    refusal(write(text), "data.csv", *parts)


def test_a_decimal_comma_after_the_first_block_is_not_guessed(write, small_blocks):
    path = write("score\tlabel\n" + "1\t1\n" * 100 + "0,5\t0\n")
    refusal(path, "line 102", "'0,5'", "--decimal")
    assert read(path, decimal=",")[-1] == (0.5, 0)


def test_beside_semicolons_the_decimal_mark_may_first_show_late(write, small_blocks):
    start = "score;label\n" + "1;1\n" * 100
    assert read(write(start + "0,5;0\n"))[-1] == (0.5, 0)
    refusal(write(start + "1.234;0\n"), "line 102", "'1.234' is ambiguous")


@pytest.mark.parametrize(
    "text",
    [
        "score;label\n1.234;1\n0.950;0\n",
        "score;label\n1.234;1\n9.5;0\n",
        "score;label\n1.234;1\n1950.000;0\n",
        "score;label\n1.234;1.0\n950;0.0\n",
        "score,label\n1.234,1\n950,0\n",
        "score\tlabel\n1.234\t1\n950\t0\n",
    ],
)
def test_a_point_that_cannot_separate_thousands(write, text):
    assert read(write(text))[0] == (1.234, 1)


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("1.234", ",", 1234),
        ("1.234", ".", 1.234),
        ("1.234,5", ",", 1234.5),
    ],
)
def test_a_declared_decimal_mark_settles_it(write, cell, decimal, value):
    assert binary(write(f"score;label\n{cell};1\n"), decimal=decimal) == expected([(value, 1)])


@pytest.mark.parametrize(("mark", "delimiter"), [(":", ":"), (" ", " "), ("\t", "\\t"), ("\t", "tab")])
def test_a_declared_delimiter(write, mark, delimiter):
    assert binary(write(CSV.replace(",", mark)), delimiter=delimiter) == expected()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_declared_encoding(write, small_blocks, encoding):
    path = write(("score,label\n" + "0.5,café\n" * 50).encode(encoding))
    assert read(path, encoding=encoding) == [(0.5, "café")] * 50


def test_a_wrong_encoding(write):
    refusal(write(CSV + "1,é\n"), "data.csv", "--encoding", encoding="ascii")


@pytest.mark.parametrize("option", [{"encoding": "rot13"}, {"delimiter": ";;"}, {"decimal": ";"}, {"format": "orc"}])
def test_bad_options(write, option):
    refusal(write(CSV), *option, *option.values(), **option)


def test_every_block_boundary(write, monkeypatch):
    body = '1,"a\r\nb"\r\n2,"""\r\n"""\r\n\r\n3,"\r\n4,x\r\n"\r\n' * 3
    good, bad = write("score,key\r\n" + body), write("score,key\r\n" + body + "?,x\r\n", "bad.csv")
    for size in range(12, len(body) + 14):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        assert read(good, [SCORE, KEY], quote='"') == [(1, "a\r\nb"), (2, '"\r\n"'), (3, "4,x")] * 3
        with pytest.raises(se.InputError, match="line 26,"):
            read(bad, [SCORE, KEY], quote='"')


CELLS = st.text('ab7,;\t|" \r\né', max_size=8)


@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(st.tuples(CELLS, st.floats(allow_nan=False), CELLS), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    block=st.integers(26, 120),
)
@pytest.mark.long
def test_what_pythons_writer_wrote_comes_back(write, monkeypatch, rows, delimiter, quoting, block):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("note", "score", "key"), *rows])
    assert read(write(text.getvalue()), [SCORE, KEY], quote='"', decimal=".") == [
        (score, key.strip()) for _, score, key in rows
    ]


def test_the_limit_on_title_lines(write):
    assert binary(write("title\n" * header.MAX_TITLE_LINES + CSV)) == expected()
    refusal(write("title\n" * (header.MAX_TITLE_LINES + 1) + CSV), "1,000 lines")


def test_the_limit_on_columns(write):
    def wide(columns):
        return write(CSV.replace("\n", "," * (columns - 2) + "\n"))

    assert binary(wide(header.MAX_COLUMNS)) == expected()
    refusal(wide(header.MAX_COLUMNS + 1), "100,001 columns", "limit is 100,000")


def test_the_limit_on_a_row(write, small_blocks, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", 1 << 20)

    def long(size):
        return write("score,label,x\n1,1," + "a" * (size - 5) + "\n0,0,\n")

    assert binary(long(1 << 20)) == expected([(1, 1), (0, 0)])
    refusal(long((1 << 20) + 1), "line 2", "longer than 1 MB")
