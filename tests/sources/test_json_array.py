"""A JSON file that is one array of objects."""

import gzip
import json

import pytest

from streameval.sources.formats import json_array
from tests.sources.reading import KEY, LABEL, ROWS, as_number, binary, expected, piped, read, refusal

RECORDS = [{"score": score, "label": label} for score, label in ROWS]
COMPACT, INDENTED = json.dumps(RECORDS, separators=(",", ":")), json.dumps(RECORDS, indent=2)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch, small_blocks):
    monkeypatch.setattr(json_array, "BLOCK_BYTES", 64)


@pytest.mark.parametrize("text", [COMPACT, INDENTED, "\ufeff\n" + INDENTED.replace("\n", "\r\n") + "\r\n"], ids=len)
def test_any_layout(write, text):
    path = write(text, "a.json")
    assert read(path) == ROWS
    assert binary(path, threads=2) == expected()


def test_compressed_encoded_or_piped(write, tmp_path):
    assert binary(write(gzip.compress(INDENTED.encode()), "a.json.gz")) == expected()
    assert binary(write(INDENTED.encode("utf-16"), "a.json"), encoding="utf-16") == expected()
    assert binary(piped(tmp_path / "pipe", INDENTED.encode()), format="json") == expected()


def test_the_rules_of_json_lines(write):
    records = [
        {"Out": {"score": 0.1234567890123456789}, "label": True, "key": 'é…},\n{"]'},
        {"Out": {"score": "0.5"}, "label": "0", "key": 1234567890123456789},
        {"Out": {"score": float("nan")}, "key": "b"},
    ]
    path = write(json.dumps(records, indent=1, ensure_ascii=False), "a.json")
    assert read(path, [as_number("out.score"), LABEL, KEY]) == [
        (0.1234567890123456789, 1, 'é…},\n{"]'),
        (0.5, 0, 1234567890123456789),
        (None, None, "b"),
    ]


@pytest.mark.parametrize(
    ("item", "parts"),
    [
        ('{"score": "high", "label": 1}', ["item 41, column 'score'", "'high' is not a number"]),
        ('{"score": 1, "label": 1, "score": 2}', ["item 41", "doubled"]),
        ('{"score": 1, "label": "\udce9"}', ["item 41", "--encoding"]),
        ("0.5", ["line 41", "not an object"]),
        ("{'score': 1}", ["line 41", "double quotes"]),
        ('{"score": 1} {"score": 2}', ["line 41", "a comma"]),
        ('{"score": 1}]\n[{"score": 2}', ["line 42", "more follows"]),
        ('{"x": ' + "[" * 100_000, ["line 41", "too deeply"]),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_bad_items(write, item, parts):
    text = "[" + '{"score": 1, "label": 0},\n' * 40 + item + "]"
    refusal(write(text.encode(errors="surrogateescape"), "a.json"), "a.json, ", *parts)


def test_a_file_that_is_cut_off_anywhere(write):
    for end in range(1, len(COMPACT)):
        refusal(write(COMPACT[:end], "a.json"), "a.json, line 1", "cut off")


def test_an_unknown_field_and_an_empty_array(write):
    refusal(write(COMPACT, "a.json"), "no column 'p'", "'score', 'label'", prediction="p")
    refusal(write("[ ]", "a.json"), "a.json", "no usable row")


@pytest.mark.parametrize("name", ["a.json", "a.json.gz"])
def test_the_size_limit(write, monkeypatch, name):
    content = json.dumps(RECORDS * 50).encode()
    path = write(gzip.compress(content) if name.endswith("gz") else content, name)
    monkeypatch.setattr(json_array, "MAX_ARRAY_BYTES", len(content))
    assert binary(path) == expected(ROWS * 50)
    monkeypatch.setattr(json_array, "MAX_ARRAY_BYTES", len(content) - 1)
    refusal(path, name, "at most", "one object a line")


def test_an_element_of_a_list_and_the_users_words_for_a_missing_value(write):
    path = write(json.dumps([{"p": [0, -999], "label": 1}, {"p": [0.25, 0.75], "label": "?"}], indent=2), "a.json")
    assert read(path, [as_number("p[1]"), LABEL], missing_values=["?", -999]) == [(None, 1), (0.75, None)]
