"""Text without a header, and columns parted by runs of spaces."""

import gzip

import numpy as np
import pytest

import streameval as se
from tests.sources.reading import KEY, LABEL, ROWS, SCORE, as_label, as_number, binary, expected, read, refusal

FIRST, SECOND = as_number("1"), as_label("2")
NUMBERED = {"prediction": "1", "actual": "2"}
SPACED = {"delimiter": "whitespace"}


@pytest.mark.parametrize(
    "text",
    [
        "0.25,0\n0.5,1\n1.75,1\n-2,0",
        "\ufeff0.25\t0\r\n0.5\t1\r\n1.75\t1\r\n-2\t0\r\n",
        "0,25;0\n0,5;1\n1,75;1\n-2,0;0\n",
        '\n;\n"0.25" ; 0\n\n0.5;1\n1.75;1\n-2;0\n;\n',
        "sep=:\n0.25:0\n0.5:1\n1.75:1\n-2:0\n",
        "0.25|0|a, b\n0.5|1|c\n1.75|1|d\n-2|0|e\n",
        '0.25,0,"a\nb"\n0.5,1,c\n1.75,1,d\n-2,0,e\n',
    ],
)
def test_rows_without_a_header(write, text):
    assert binary(write(text), header=False, **NUMBERED) == expected()


def test_several_files_without_a_header(write):
    paths = [write("0.25,0\n0.5,1\n", "a.csv"), write(gzip.compress(b"1.75\t1\n-2\t0\n"), "b.tsv.gz")]
    assert binary(paths, header=False, prediction=1, actual=2).to_bytes() == expected().to_bytes()


def test_one_column_without_a_header(write):
    assert read(write("0.25\nNA\n1\n"), [FIRST], header=False) == [(0.25,), (None,), (1,)]
    assert read(write("big cat\ndog\n"), [as_label("1")], header=False) == [("big cat",), ("dog",)]


def test_a_comma_between_digits_may_be_either(write):
    path = write("0,5\n1,0\n")
    assert read(path, [FIRST], header=False, decimal=",") == [(0.5,), (1,)]
    assert read(path, [FIRST], header=False, delimiter=",") == [(0,), (1,)]
    assert read(path, [FIRST, SECOND], header=False) == [(0, 5), (1, 0)]
    with pytest.raises(se.InputError, match="'0,5' may be one number or two cells"):
        read(path, [FIRST], header=False)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("0.5,1\n\nhigh,0\n", ["line 3", "'high' is not a number"]),
        ("0.5,1\n0.5,1,1\n", ["line 2", "expected 2 cells, as in the first row"]),
        ("0.5,1;a\n0.5,1;b\n0.5,x;c\n", ["ambiguous", "--delimiter , or --delimiter ';'"]),
        ("0.5 1\n", ["no column '2'", "--delimiter whitespace"]),
        ("0.5\n", ["no column '2'", "counted from 1"]),
        ("Made at noon\n0.5,1\n", ["the first row is 'Made at noon'"]),
        (",,\n", ["no row"]),
    ],
)
def test_errors_without_a_header(write, text, parts):
    refusal(write(text), *parts, header=False, **NUMBERED)


@pytest.mark.parametrize("columns", [NUMBERED, {}])
@pytest.mark.parametrize("text", ["0.5,0\n0.25,1\n", "0,5;0\n", "0.5,cat\n0.25,dog\n", "0.5 0\n", "0,0\n1,2\n2,2\n"])
def test_a_first_line_of_data_names_the_flag(write, text, columns):
    with pytest.raises(se.InputError, match="--no-header"):
        binary(write(text), **columns)


def test_a_real_header_does_not_name_the_flag(write):
    assert "--no-header" not in refusal(write("p,2024\n0.5,1\n"), "no column 'score'")


def test_a_header_of_numbers_that_may_be_a_row(write):
    path = write("2,1\n1,0.5\n")
    refusal(path, "line 1", "--no-header", "--allow numeric-header", **NUMBERED)
    assert read(path, [FIRST], allow="numeric-header") == [(0.5,)]
    assert read(path, [FIRST], header=False, delimiter=",") == [(2,), (1,)]


@pytest.mark.parametrize("header", [",0,1", "7,2023,2024"])
def test_a_header_of_numbers_that_are_no_positions(write, header):
    _, prediction, actual = header.split(",")
    assert binary(write(f"{header}\n0,0.5,1\n"), prediction=prediction, actual=actual).compute().n == 1


@pytest.mark.parametrize("mark", [",", ";", "\t"])
@pytest.mark.parametrize("comment", ["# written by a tool", "# p{}y", "#p{}y", "## a, b; c\n#\n", "# 1{}2"])
def test_comments_above_a_file_without_a_header(write, mark, comment):
    text = comment.format(mark) + "\n" + "".join(f"{score}{mark}{label}\n" for score, label in ROWS)
    assert binary(write(text), header=False, **NUMBERED) == expected()


@pytest.mark.parametrize(("mark", "options"), [(",", {}), (" ", SPACED)])
def test_a_first_row_that_starts_with_a_hash_is_no_comment(write, mark, options):
    assert read(write(f"#N/A{mark}1\n0.5{mark}0\n"), [FIRST, SECOND], header=False, **options) == [(None, 1), (0.5, 0)]
    assert read(write(f"#cats{mark}1\ndogs{mark}0\n"), [SECOND], header=False, **options) == [(1,), (0,)]


@pytest.mark.parametrize(
    "text",
    [
        "score label\n0.25 0\n0.5 1\n1.75 1\n-2 0",
        "  score \t label  \r\n   0.25\t0 \r\n \r\n\t0.5    1\r\n1.75 1\t\r\n-2 0  \r\n  ",
        "The score and the label\n\nscore  label\n-----  -\n0.25 0\n0.5 1\n1.75 1\n-2 0\n",
        "#score label\n0.25 0\n0.5 1\n1.75 1\n-2 0\n",
        "# score label\n1 0.25 0\n2 0.5 1\n3 1.75 1\n4 -2 0\n",
        "score label\n0,25 0\n0,5 1\n1,75 1\n-2 0\n",
        '"score" "label"\n"1" 0.25 0\n"2" 0.5 1\n"3" 1.75 1\n"a b" -2 0\n',
        '"score"\t"label"\n "0.25"\t"0" \n0.5 1\n \n1.75 1\n-2 0',
    ],
)
def test_columns_parted_by_spaces(write, text):
    assert binary(write(text), **SPACED) == expected()


def test_what_numpy_saves(tmp_path):
    np.savetxt(tmp_path / "a.txt", ROWS, header="score label")
    np.savetxt(tmp_path / "b.txt", ROWS, fmt="%8.3f")
    assert binary(tmp_path / "a.txt", **SPACED) == expected()
    assert binary(tmp_path / "b.txt", header=False, **NUMBERED, **SPACED) == expected()


@pytest.mark.parametrize(
    ("cell", "key", "options"),
    [
        ('"a  b\tc"', "a  b\tc", {}),
        ('"a \n b"', "a \n b", {}),
        ('"a "" b"', 'a " b', {}),
        ('""', "", {}),
        ('5"', '5"', {}),
        (r'"a \" b\\"', 'a " b\\', {"escape": "\\"}),
        ("'a b'", "a b", {"quote": "'"}),
        ('"a', '"a', {"quote": "none"}),
    ],
)
def test_quoted_cells_keep_their_spaces(write, cell, key, options):
    path = write(f"score key label\n0.5  {cell}\t1\n0.25 {cell} 0\n")
    assert read(path, [SCORE, KEY, LABEL], **SPACED, **options) == [(0.5, key, 1), (0.25, key, 0)]


def test_lines_are_counted_across_blocks(write):
    text = "key score label\n" + '\t"a \n b"   0.5  1 \n' * 150_000
    assert binary(write(text), **SPACED).compute().n == 150_000
    refusal(write(text + "c high 0\n"), "line 300,002", "'high' is not a number", **SPACED)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("score label\n0.5 1\n\n  0.5   1 2\n", ["line 4", "found 3 in '0.5 1 2'"]),
        ("score label time\n0.5 1 2024-01-01 10:00\n", ["line 2", "expected 3 cells"]),
        ('score label\n0.5 1\n0.5 "a b\n', ["line 3", "not closed"]),
        ('score label\n0.5 "a \\" b"\n', ["line 2", "--escape"]),
    ],
)
def test_errors_in_spaced_text_name_the_line(write, text, parts):
    refusal(write(text), *parts, **SPACED)


def test_rows_inside_stray_quotes_are_refused(write):
    path = write('score label key\n0.5 1 "a\n0.5  0 b\n0.5 1 c"\n')
    refusal(path, "line 2: a quoted cell holds what look like whole rows", **SPACED)


@pytest.mark.parametrize(
    "header", ["score label", "Run 1, at noon\n  score   label", '"score" "label"', "# score label"]
)
def test_a_spaced_header_names_the_flag(write, header):
    refusal(write(f"{header}\n0.5 1\n"), "--delimiter whitespace")


@pytest.mark.parametrize("comment", ["# two words", "#note", "# 1", "#no numbers"])
def test_a_comment_among_spaced_columns_is_passed_over(write, comment):
    text = f"{comment}\n0.25 0\n0.5 1\n{comment}\n1.75 1\n-2 0\n"
    assert binary(write(text), header=False, **NUMBERED, **SPACED) == expected()


def test_a_row_that_starts_with_a_hash_is_still_a_row(write):
    assert read(write("tag p\n#cats 0.5\n# 0.25\n"), [as_number("p")], **SPACED) == [(0.5,), (0.25,)]
    refusal(write("tag p y\n#cats 0.5 1\n#dogs 0.25\n"), "line 3", prediction="p", actual="y", **SPACED)
