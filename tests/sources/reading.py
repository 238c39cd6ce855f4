"""Reads a source back, to compare with what was written.

`binary` goes through the public API. `read` is for what no result shows: each row's cells, and the order of the rows.
"""

import itertools
import math
import os
import threading
from contextlib import closing, suppress

import numpy as np
import pyarrow as pa
import pytest

import streameval as se
from streameval.inputs.labels import to_label
from streameval.sources.chunks import CHUNK_ROWS, Need, ReadAs
from streameval.sources.options import ReadOptions
from streameval.sources.source import Source


def as_number(name):
    return Need(name, ReadAs.NUMBER)


def as_label(name):
    return Need(name, ReadAs.LABEL)


def as_key(name):
    return Need(name, ReadAs.TEXT)


SCORE, LABEL, KEY = as_number("score"), as_label("label"), as_key("key")
ROWS = [(0.25, 0), (0.5, 1), (1.75, 1), (-2.0, 0)]
COLUMNS = {"score": [0.25, 0.5, 1.75, -2.0], "label": [0, 1, 1, 0]}
CSV = "score,label\n0.25,0\n0.5,1\n1.75,1\n-2,0\n"
JSONL = "".join(f'{{"score": {score}, "label": {label}}}\n' for score, label in ROWS)


def read(source, needs=(SCORE, LABEL), **options):
    """The rows in order, with None for a missing number or label."""
    return list(rows_in(Source(source, ReadOptions(**options)), needs))


def rows_in(source, needs, chunk_rows=CHUNK_ROWS):
    """One lazy pass over a `Source`."""
    with closing(source.pieces(needs, 1, chunk_rows)) as pieces:
        for chunk in itertools.chain.from_iterable(pieces):
            yield from zip(*(_plain(chunk.columns[need], need) for need in needs), strict=True)


def _plain(array, need):
    values = array.to_pylist() if isinstance(array, pa.Array) else np.asanyarray(array).tolist()
    if need.kind is ReadAs.NUMBER:
        return [None if value is None or math.isnan(value) else float(value) for value in values]
    return [to_label(value, need.name) for value in values] if need.kind is ReadAs.LABEL else values


def binary(source, **options):
    return se.accumulate(source, se.BinaryAccumulator(), **{"prediction": "score", "actual": "label", **options})


def expected(rows=ROWS):
    """What `binary` gives for a source of these rows."""
    return se.BinaryAccumulator().update([score for score, _ in rows], [label for _, label in rows])


def piped(path, content):
    """A named pipe at this path, from which the content can be read once."""

    def feed():
        with suppress(BrokenPipeError):
            path.write_bytes(content)

    os.mkfifo(path)
    threading.Thread(target=feed, daemon=True).start()
    return path


def refusal(source, *parts, **options):
    """The message with which a source is refused. It must hold every one of `parts`."""
    with pytest.raises(se.InputError) as caught:
        binary(source, **options)
    message = str(caught.value)
    assert [part for part in parts if part not in message] == [], message
    return message
