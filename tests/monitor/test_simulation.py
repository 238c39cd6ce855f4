"""The README's monitor over 30 days of a fraud model: 200 slices, a fallback score, and frauds labelled first."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.monitor.rig import told

pytestmark = pytest.mark.long

HOURS, ROWS_AN_HOUR = 30 * 24, 900
DRIFT, OUTAGE, CANARY = range(240, 300), range(460, 466), range(600, 630)


def readme_command():
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    line = re.search(r"^streameval (monitor .*\\\n.*) --listen", readme, re.MULTILINE)[1]
    return [*shlex.split(line.replace("\\\n", "")), "--by", "shop", "--once"]


def month(has_faults):
    """Each order, with the hour in which its score is logged and that in which its outcome is."""
    rng = np.random.default_rng(0)
    hour = np.repeat(np.arange(HOURS), ROWS_AN_HOUR)
    sizes = np.arange(1, 201) ** -1.3
    shop = rng.choice(200, len(hour), p=sizes / sizes.sum()).astype("U6")
    fraud = rng.random(len(hour)) < 0.16
    signal = fraud.copy()
    if has_faults:
        is_canary = np.isin(hour, CANARY) & (rng.random(len(hour)) < 0.3)
        shop[is_canary], signal[is_canary] = "canary", rng.random(is_canary.sum()) < 0.16
    logits = rng.normal(size=len(hour)) + 3 * signal - 2.5 + 1.2 * has_faults * np.isin(hour, DRIFT)
    score = np.where(rng.random(len(hour)) < 0.1, 0.05, 1 / (1 + np.exp(-logits)))
    score[has_faults & np.isin(hour, OUTAGE)] = np.nan
    return pl.DataFrame(
        {
            "order": np.arange(len(hour)),
            "at": (hour * 3600 + np.tile(np.arange(ROWS_AN_HOUR) * 4, HOURS)).astype("M8[s]").astype(str),
            "shop": shop,
            "score": pl.Series(score).fill_nan(None),
            "fraud": fraud,
            "scored": hour,
            "labelled": hour + rng.exponential(np.where(fraud, 2, 20)).astype(int),
        }
    )


@pytest.mark.parametrize("has_faults", [False, True], ids=["healthy", "faulty"])
def test_thirty_days(cli, tmp_path, monkeypatch, has_faults):
    monkeypatch.chdir(tmp_path)
    orders, alerts = month(has_faults), []
    logs = {
        "scores.jsonl": ("scored", "order", "at", "shop", "score"),
        "outcomes.jsonl": ("labelled", "order", "fraud"),
    }
    for start in range(0, HOURS, 48):
        for name, (when, *fields) in logs.items():
            with Path(name).open("ab") as log:
                orders.filter(pl.col(when).is_between(start, start + 47)).sort(when).select(fields).write_ndjson(log)
        done = cli(*readme_command())
        alerts += [json.loads(line) for line in done.out.splitlines() if line.startswith("{")]
        assert done.code == (has_faults and start <= OUTAGE.start < start + 48), done.err
    by_rule = {alert["rule"]: told([it for it in alerts if it["rule"] == alert["rule"]]) for alert in alerts}
    unknown = ("unknown", OUTAGE.start + 2)
    expected = {
        "psi > 0.25": [("firing", DRIFT.start), ("resolved", DRIFT.stop), unknown],
        "missing_share >= 0.01": [("firing", OUTAGE.start), ("resolved", OUTAGE.stop)],
        "auc < 0.7": [unknown, ("firing", CANARY.start, "canary"), ("resolved", CANARY.stop, "canary")],
    }
    assert by_rule == (expected if has_faults else {})
