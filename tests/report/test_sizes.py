"""The bands of the prediction that `--html` collects for a regression."""

import json
import re
import subprocess
import sys
from html import unescape

import numpy as np
import pandas as pd
import pytest

N = 2000
_rng = np.random.default_rng(3)
FORECAST = np.exp(_rng.normal(3, 1, N)).round(2)
ROWS = pd.DataFrame({"p": FORECAST, "y": (FORECAST * _rng.gamma(9, 0.1, N)).round(2), "user": np.arange(N) % 50})
FLAGS = ["--prediction", "p", "--actual", "y"]


def bands_on(page):
    """Each band's edges, average forecast, average actual and rows."""
    spots = re.search(r'aria-label="Forecast against actual"><svg data-spots="([^"]*)"', page.read_text("utf-8"))[1]
    texts = (text.replace(",", "") for _, _, text in json.loads(unescape(spots)))
    return [list(map(float, re.findall(r"-?\d[\d.]*", text))) for text in texts]


def check(bands, rows):
    assert sum(band[-1] for band in bands) == len(rows)
    for low, high, forecast, actual, count in bands:
        inside = rows[(low <= rows.p) & (rows.p < high)]
        assert (forecast, actual, count) == pytest.approx((inside.p.mean(), inside.y.mean(), len(inside)), rel=1e-5)


@pytest.mark.long
def test_a_pipe_gives_the_steps_and_the_page_changes_nothing_else(cli, tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    plain = cli("regression", tmp_path / "rows.csv", *FLAGS, "--json", "--save", tmp_path / "plain.state")
    flags = [*FLAGS, "--json", "--save", tmp_path / "paged.state", "--html", tmp_path / "page.html"]
    command = [sys.executable, "-m", "streameval", "regression", "-", "--format", "csv", *flags]
    piped = subprocess.run(command, input=ROWS.to_csv(index=False), capture_output=True, text=True, check=True)
    assert piped.stdout == plain.out
    assert (tmp_path / "paged.state").read_bytes() == (tmp_path / "plain.state").read_bytes()
    bands = bands_on(tmp_path / "page.html")
    assert [band[0] for band in bands[1:6]] == [5, 10, 20, 50, 100]
    check(bands, ROWS)


def test_a_narrow_range_gets_finer_bands_of_the_rows_that_the_result_has(cli, tmp_path):
    rows = ROWS.assign(p=_rng.normal(-70, 5, N).round(2), t=np.where(np.arange(N) % 10, "2024-03-01", ""))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    flags = ["--time", "t", "--window", "1d", "--cluster", "user", "--html", tmp_path / "page.html"]
    assert cli("regression", tmp_path / "rows.csv", *FLAGS, *flags).code == 0
    bands = bands_on(tmp_path / "page.html")
    assert len(bands) > 5
    check(bands, rows[rows.t != ""])
