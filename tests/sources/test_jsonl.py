import json

import pytest

from streameval.sources.formats import jsonl
from tests.sources.reading import JSONL, KEY, LABEL, ROWS, SCORE, as_number, binary, expected, read, refusal


@pytest.fixture
def lines(write):
    return lambda *records: write("".join(json.dumps(record) + "\n" for record in records), "data.jsonl")


@pytest.mark.parametrize(
    "text",
    [
        JSONL,
        "\ufeff" + JSONL.rstrip(),
        JSONL.replace("\n", "\r\n\r\n"),
        JSONL.replace("\n", "\r"),
        JSONL.replace("\n", " \n \n\t"),
        JSONL.replace("score", "Score "),
        JSONL.replace("0.5", '"0.5"'),
        JSONL.replace(": 1}", ": true}", 1),
        JSONL.replace(": 1}", ": 1.0}").replace(": 0}", ': "0"}'),
        JSONL.replace("}", ', "x": NaN, "y": -Infinity, "z": [{"score": 9}], "z": 1}'),
    ],
)
def test_forms_of_the_same_rows(write, small_blocks, text):
    path = write(text, "data.jsonl")
    assert read(path) == ROWS
    assert binary(path) == expected()


def test_missing_values(lines):
    nan = float("nan")
    path = lines({"score": nan, "label": 1}, {"score": None, "label": nan}, {}, {"score": 1, "label": 0})
    assert read(path) == [(None, 1), (None, None), (None, None), (1, 0)]


def test_nan_and_a_null_first_label_need_no_loop_over_rows(lines, monkeypatch):
    monkeypatch.delattr(jsonl, "gather")
    path = lines({"score": float("nan"), "label": None}, {"score": 0.5, "label": "spam", "x": float("nan")})
    assert read(path) == [(None, None), (0.5, "spam")]


def test_keys_are_untouched_beside_nan(lines):
    keys = ["NaN", "007", "NA", "a NaN b", 'a": NaN', ": NaN"]
    path = lines(*({"key": key, "score": float("nan")} for key in keys))
    assert read(path, [KEY, SCORE]) == [(key, None) for key in keys]


def test_a_large_integer_key_keeps_its_digits(lines):
    assert read(lines({"key": 2**53 + 1}, {"key": 2**70 + 1}), [KEY]) == [(2**53 + 1,), (2**70 + 1,)]


def test_nested_fields(lines):
    path = lines({"out": None, "label": 0}, {"out": {"score": 0.5}, "label": 1}, {"out": {}, "label": 1})
    assert read(path, [as_number("out.score"), LABEL]) == [(None, 0), (0.5, 1), (None, 1)]


def test_a_field_first_seen_late(lines, small_blocks):
    assert read(lines(*[{"score": 1}] * 50, {"label": 1, "score": 2})) == [(1, None)] * 50 + [(2, 1)]


def test_two_fields_that_differ_in_case_stay_apart(lines):
    path = lines({"score": 1, "Score": 9, "label": 1}, {"score": None, "Score": 9, "label": 0})
    assert read(path) == [(1, 1), (None, 0)]


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("score", {"score": 1}, {"Score": 2}),
        ("out.score", {"out": {"score": 1}}, {"out.score": 2}),
        ("out.score", {"out.score": 1}, {"out": {"score": 2}}),
        ("out.score", {"out": {"score": 1}}, {"Out": {"score": 2}}),
        ("out.score", {"out": {"score": 1}}, {"out": 2}),
        ("out.score", {"out": {"score": 1}}, {"out": [{"score": 2}]}),
    ],
)
def test_a_second_shape_is_not_taken_for_a_missing_value(lines, small_blocks, name, first, second):
    path = lines(*[first | {"label": 1}] * 9, second | {"label": 0})
    refusal(path, "line 10", repr(name), "on other lines", prediction=name)


@pytest.mark.parametrize("before", [0, 2000])
@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("null", "not an object"),
        ("3", "not an object"),
        ("[1, 1]", "not an object"),
        ('{"score": 1, "label": 1}{"score": 1, "label": 1}', "one JSON object a line"),
        ('{\n"score": 1,\n"label": 1\n}', "one JSON object a line"),
        ('{"score": 1, "lab', "one JSON object a line"),
        ('{"score": 1, "label": 1, "score": 2}', "'score' is doubled"),
        ('{"score": "high", "label": 1}', "'high' is not a number"),
        ('{"score": [0.1, 0.9], "label": 1}', "[0.1, 0.9] is not a single value"),
        ('{"score": 1, "label": 1, "x": ' + "[" * 100_000, "one JSON object a line"),
        ('{"score": 1, "label": "\udce9"}', "--encoding"),
    ],
    ids=lambda value: ascii(value[:50]),
)
def test_bad_lines(write, before, line, part):
    text = '{"score": 1, "label": "0"}\n' * before + "\n" + line + "\n"
    refusal(write(text.encode(errors="surrogateescape"), "data.jsonl"), f"data.jsonl, line {before + 2:,}", part)


def test_an_unknown_field_lists_the_real_ones(lines):
    refusal(lines({"label": 1}, {"out": {"p": 1}}), "data.jsonl", "no column 'score'", "'label', 'out.p'")


def test_the_search_for_a_field_has_a_limit(lines, small_blocks, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_SEARCH_BYTES", 200)
    refusal(lines(*[{"label": 1}] * 50, {"label": 1, "score": 1}), "no column 'score'")
