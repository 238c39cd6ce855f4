"""Each target feeds bytes to one of our parsers. Only a StreamevalError may come out."""

import json
from pathlib import Path

import numpy as np

import streameval as se
from streameval import kernel
from streameval.accumulators.accumulator import store_of
from streameval.sources.formats.csv.first_lines import FirstLines
from streameval.sources.formats.csv.header import find_header
from streameval.sources.options import ReadOptions
from streameval.state import layout
from tests.fuzz import registry, rules
from tests.kernel.stored import body_of, sealed, version_of

FIXTURES = Path(__file__).parent.parent / "fixtures"
TIMES = ["1969-12-31T23:59:59Z", "2024-03-31T01:30:00Z", "2024-10-27T00:30:00Z"]


def has_few_windows(accumulator):
    """A valid state of a few bytes may rightly have 100,000 windows, which would only slow the search."""
    timeline = store_of(accumulator).timeline
    return timeline is None or timeline.calendar.size.seconds // timeline.calendar.step.seconds < 50


def state(data):
    """The first byte picks the format. The rest gets a valid checksum, so that it reaches the loader proper."""
    accumulator = se.from_bytes(sealed(data[1:], version=sum(data[:1]) % layout.VERSION + 1))
    assert se.from_bytes(accumulator.to_bytes()) == accumulator
    if has_few_windows(accumulator):
        result = (accumulator + accumulator).compute()
        json.dumps(result.to_dict(), allow_nan=False)
        result.to_table().validate(full=True)
        assert str(result)


QUOTINGS = [ReadOptions(), ReadOptions(quote="none"), ReadOptions(escape="\\"), ReadOptions(quote="'", escape="\\")]


def header(text):
    for options in QUOTINGS:
        found = find_header(FirstLines(text, True), ["score", "label"], options, "the file")
        rows = np.frombuffer(text[found.size :], np.uint8)
        length, *_ = kernel.scan_records(rows, found.dialect, True)
        kernel.normalize_records(rows[:length], found.dialect)
        kernel.find_swallowed_rows(rows, found.dialect, [name == "score" for name in found.names])


def duration(text):
    size, step, keep, *_ = [*text.decode(errors="surrogateescape").split(","), None, None]
    windowed = se.Windowed(se.RegressionAccumulator(), size=size, step=step, keep=keep, timezone="Europe/Berlin")
    windowed.update([1, 2, 3], [1, 2, 4], time=TIMES)
    assert se.from_bytes(windowed.to_bytes()) == windowed
    if has_few_windows(windowed):
        assert all(window.start.timestamp() < window.end.timestamp() for window in windowed.compute().windows)


def nested_states():
    """The fixtures have each kind, focus and clusters alone. These have them together."""
    focused = se.BinaryAccumulator(max_buckets=16, focus=[(0.25, 0.5)])
    labelled = se.MultilabelAccumulator(["a", "b"])
    places = {"by": rules.KEYS["shop"], "cluster": rules.ROWS % 3, **rules.HOURS}
    return [
        rules.hourly(se.Clustered(focused)).update(rules.SCORES, rules.LABELS, **places),
        rules.hourly(se.Clustered(labelled)).update(rules.PAIRS, rules.PAIRS > 0.3, **places),
    ]


def seeds(name):
    if name == "state":
        states = [path.read_bytes() for path in sorted(FIXTURES.glob("format-*/*.state"))]
        states += [accumulator.to_bytes() for accumulator in nested_states()]
        return [bytes([version_of(state) - 1]) + body_of(state) for state in states]
    return {
        "header": [
            b'title\r\n\r\nScore; label;"a\nb"\n0,5;1; "x""y" \n;;\n',
            b"sep=|\nscore|label\n",
            b'score,label,x\n1,1,"a\n0,0,b"\n1,0,"\\"\\\\"\n',
        ],
        "rule": rules.SEEDS,
        "registry": registry.SEEDS,
        "duration": [b"1h", b"1d,15m,2w", b"3mo,1w,12mo", b"90s,30s"],
    }[name]


def run(name, data):
    """Whether the bytes were accepted."""
    try:
        TARGETS[name](data)
    except se.StreamevalError:
        return False
    return True


TARGETS = {target.__name__: target for target in (state, header, rules.rule, duration, registry.registry)}
