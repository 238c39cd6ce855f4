"""Showing a result does no work in Python for each slice, and reads the slices out once."""

from collections import Counter

import numpy as np
import pytest

import streameval as se
from streameval.report import listing
from streameval.report.export import export
from streameval.report.parts import View
from streameval.report.tables import tables
from streameval.results.readings import Measure
from streameval.results.sliced_result import Slice
from streameval.state.summaries import Summaries

SLICES = 20_000
_rng = np.random.default_rng(0)
SCORES = _rng.random(4 * SLICES)
LABELS = _rng.random(4 * SLICES) < SCORES
KEYS = np.arange(4 * SLICES) % SLICES

WAYS = {
    "print": lambda outcome, folder: str(outcome),
    "sorted": lambda outcome, folder: list(tables(outcome, View(Measure("skipped")))),
    "page": lambda outcome, folder: outcome.to_html(),
    "csv": lambda outcome, folder: export(outcome, None, folder / "a.csv"),
    "parquet": lambda outcome, folder: export(outcome, None, folder / "a.parquet"),
}


@pytest.fixture
def made(monkeypatch):
    """Counts the objects of each class that are made. Summaries count by the parts that they hold."""
    calls = []

    def count(kind, size=lambda instance: 1):
        make = kind.__init__

        def counted(self, *arguments, **named):
            make(self, *arguments, **named)
            calls.append(Counter({kind: size(self)}))

        monkeypatch.setattr(kind, "__init__", counted)

    for kind in se.BinaryResult, se.RegressionResult, Slice:
        count(kind)
    count(Summaries, len)
    return lambda: sum(calls, Counter())


@pytest.mark.long
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("accumulator", "result_class"),
    [(se.BinaryAccumulator, se.BinaryResult), (se.RegressionAccumulator, se.RegressionResult)],
)
def test_no_object_for_each_slice_and_one_pass(made, tmp_path, accumulator, result_class, way):
    outcome = se.Sliced(accumulator()).update(SCORES, LABELS, by=KEYS).compute()
    WAYS[way](outcome, tmp_path)
    counts = made()
    assert counts[Slice] == 0
    # One record of columns is made for each batch of slices.
    assert 0 < counts[result_class] < SLICES / 100
    assert SLICES <= counts[Summaries] < 1.1 * SLICES


def test_the_work_to_lay_out_a_table_grows_no_faster_than_its_rows(monkeypatch):
    measured = []
    monkeypatch.setattr(listing, "cell_len", lambda word: measured.append(word) or len(word))

    def words_measured(slices):
        measured.clear()
        se.Sliced(se.MeanAccumulator()).update(SCORES, by=KEYS % slices).compute().to_html()
        return len(measured)

    assert 0 < words_measured(80) <= 2 * words_measured(40)
