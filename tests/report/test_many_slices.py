"""Showing a result does no work in Python for each slice, and reads the slices out once."""

import cProfile
import pstats

import numpy as np
import pytest

import streameval as se
from streameval.state.summaries import Summaries

SLICES = 20_000
_rng = np.random.default_rng(0)
SCORES = _rng.random(4 * SLICES)
LABELS = _rng.random(4 * SLICES) < SCORES
KEYS = np.arange(4 * SLICES) % SLICES

WAYS = {
    "print": [],
    "sorted": ["--sort-by", "skipped"],
    "page": ["--html", "a.html"],
    "csv": ["--output", "a.csv"],
    "parquet": ["--output", "a.parquet"],
}


def calls_made_by(work):
    """The calls to functions of this package, on the second run, when its modules are loaded."""
    work()
    with cProfile.Profile() as profile:
        work()
    counts = pstats.Stats(profile).stats.items()
    return sum(calls for (file, _, _), (_, calls, *_) in counts if file.startswith(se.__path__[0]))


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "way"), [*((se.BinaryAccumulator, way) for way in WAYS), (se.RegressionAccumulator, "print")]
)
def test_no_call_for_each_slice(merge, monkeypatch, tmp_path, kind, way):
    def calls(slices):
        sliced = se.Sliced(kind()).update(SCORES[: 4 * slices], LABELS[: 4 * slices], by=KEYS[: 4 * slices] % slices)
        return calls_made_by(lambda: merge(sliced, *WAYS[way]))

    monkeypatch.chdir(tmp_path)
    assert 0 < calls(SLICES) < calls(SLICES // 10) + SLICES / 2


@pytest.mark.long
@pytest.mark.parametrize("way", ["__str__", "to_html", "to_table"])
@pytest.mark.parametrize("kind", [se.BinaryAccumulator, se.RegressionAccumulator])
def test_the_slices_are_read_once(monkeypatch, kind, way):
    sizes, make = [], Summaries.__init__

    def counted(self, *arguments, **named):
        make(self, *arguments, **named)
        sizes.append(len(self))

    monkeypatch.setattr(Summaries, "__init__", counted)
    getattr(se.Sliced(kind()).update(SCORES, LABELS, by=KEYS).compute(), way)()
    assert SLICES <= sum(sizes) < 1.1 * SLICES


def test_the_work_to_lay_out_a_table_grows_no_faster_than_its_rows():
    def calls(slices):
        return calls_made_by(se.Sliced(se.MeanAccumulator()).update(SCORES, by=KEYS % slices).compute().to_html)

    assert 0 < calls(80) <= 2 * calls(40)
