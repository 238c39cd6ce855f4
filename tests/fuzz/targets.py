"""Each target feeds bytes to one of our parsers. Only a StreamevalError may come out."""

import json
from pathlib import Path

import numpy as np

import streameval as se
from streameval import kernel
from streameval.core import layout
from streameval.rules import Rule
from streameval.sources.header import find_header

FIXTURES = Path(__file__).parent.parent / "fixtures"
TIMES = ["1969-12-31T23:59:59Z", "2024-03-31T01:30:00Z", "2024-10-27T00:30:00Z"]


def state(body):
    """With a valid checksum, so that the bytes reach the loader proper."""
    writer = layout.Writer()
    writer.raw(body)
    accumulator = se.from_bytes(b"".join(writer.sealed()))
    assert se.from_bytes(accumulator.to_bytes()) == accumulator
    # A valid state of a few bytes may rightly have 100,000 windows, which would only slow the search.
    calendar = getattr(accumulator, "_calendar", None)
    if calendar is None or calendar.size.seconds // calendar.step.seconds < 50:
        result = (accumulator + accumulator).compute()
        json.dumps(result.to_dict(), allow_nan=False)
        assert str(result)


def header(text):
    found = find_header(text, True, ["score", "label"], None, "the file")
    rows = np.frombuffer(text[found.size :], np.uint8)
    length, *_ = kernel.scan_records(rows, found.delimiter, True)
    kernel.tidy_records(rows[:length], found.delimiter)


RESULTS = [
    se.BinaryAccumulator(max_buckets=16).update(np.linspace(0, 1, 99), np.arange(99) % 3 == 0).compute(),
    se.Sliced(se.RegressionAccumulator(quantiles=[0.5])).update([1, 2], [2, 2], by=["a", "b"]).compute(),
    se.Windowed(se.MulticlassAccumulator(classes=["a", 1])).update(["a"], [1], time=TIMES[:1]).compute(),
]


def rule(text):
    parsed, result = Rule.parse(text[1:].decode(errors="surrogateescape")), RESULTS[sum(text[:1]) % len(RESULTS)]
    parsed.validate(result)
    assert all(check.verdict in (True, False, None) for check in parsed.checks(result, 1))


def duration(text):
    size, step, keep, *_ = [*text.decode(errors="surrogateescape").split(","), None, None]
    windowed = se.Windowed(se.RegressionAccumulator(), size=size, step=step, keep=keep, timezone="Europe/Berlin")
    windowed.update([1, 2, 3], [1, 2, 4], time=TIMES)
    assert se.from_bytes(windowed.to_bytes()) == windowed
    if windowed._calendar.size.seconds // windowed._calendar.step.seconds < 50:
        assert all(window.start.timestamp() < window.end.timestamp() for window in windowed.compute().windows)


def seeds(name):
    if name == "state":
        return [path.read_bytes()[layout.HEADER_SIZE : -4] for path in sorted(FIXTURES.glob("format-*/*.state"))]
    return {
        "header": [b'title\r\n\r\n"Score";"a\nb"; label\n0,5; "x""y" ;1\n;;\n', b"sep=|\nscore|label\n"],
        "rule": [
            b"0recall@0.1 >= 0.9",
            b"0auc_ci_low<1e-3",
            b"1quantile@0.5 == 1",
            b"2overall.macro.f1 != 0",
            b"2f1@a>0",
        ],
        "duration": [b"1h", b"1d,15m,2w", b"3mo,1w,12mo", b"90s,30s"],
    }[name]


def run(name, data):
    """Whether the bytes were accepted."""
    try:
        TARGETS[name](data)
    except se.StreamevalError:
        return False
    return True


TARGETS = {target.__name__: target for target in (state, header, rule, duration)}
