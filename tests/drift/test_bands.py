"""Drift over bins that the user gives."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon

import streameval as se

EDGES = [550, 575, 600, 625, 650]
BAND = "--band", "points=550,575,600,625,650"
DEV, NOW = (np.random.default_rng(centre).normal(centre, 30, 4000).round() for centre in (600, 589))


def by_hand(reference, current):
    """NumPy's bins include their lower edge, as bands do."""
    p, q = (np.histogram(scores, [-np.inf, *EDGES, np.inf])[0] / len(scores) for scores in (reference, current))
    return ((q - p) * np.log(q / p)).sum(), jensenshannon(p, q, base=2)


@pytest.mark.parametrize("more", [(), ("--max-buckets", 16), ("--max-buckets", 16, "--actual", "y")], ids=str)
def test_a_band_on_the_prediction_gives_the_bins_and_no_slices(cli, tmp_path, more):
    for name, points in ("dev.csv", DEV), ("now.csv", NOW):
        pd.DataFrame({"points": points, "shop": np.arange(4000) % 2, "y": DEV > 610}).to_csv(tmp_path / name)
    start = "drift", tmp_path / "now.csv", "--prediction", "points", "--reference", tmp_path / "dev.csv", *BAND, *more
    found = cli(*start, "--json").json
    assert (found["psi"], found["js"]) == pytest.approx(by_hand(DEV, NOW))
    assert found["psi_bounds"] == [found["psi"]] * 2
    assert [entry["low"] for entry in found["bins"]] == [None, *EDGES]
    assert "[550, 575)" in cli(*start).out
    sliced = cli(*start, "--by", "shop", "--json").json["slices"]
    assert [part["psi"] for part in sliced] == pytest.approx([by_hand(DEV[at::2], NOW[at::2])[0] for at in (0, 1)])


@pytest.mark.parametrize("buckets", [(None, None), (16, None), (None, 16), (32, 16)], ids=str)
def test_the_bounds_allow_for_buckets_on_either_side(buckets):
    sides = (se.ScoreAccumulator(max_buckets=most).update(x) for most, x in zip(buckets, (DEV, NOW), strict=True))
    result = se.drift(*sides, edges=EDGES)
    for (low, high), exact in zip((result.psi_bounds, result.js_bounds), by_hand(DEV, NOW), strict=True):
        assert low - 1e-12 <= exact <= high + 1e-12
        assert (low == high) == (buckets == (None, None))
