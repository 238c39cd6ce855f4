"""A fraud model's year. Each day is scored once, old rows are deleted, and the states still say what went wrong."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streameval as se

DAYS, ROWS = np.arange("2026-01-01", "2027-01-01", dtype="datetime64[D]"), 1_000
BROKEN_SINCE = np.datetime64("2026-09-07")
rng = np.random.default_rng(0)


def write_day(folder: Path, day: np.datetime64, labels_are_in: bool = True) -> None:
    """From one Monday in September on, the model gets only noise from Android phones in Brazil."""
    country, device = rng.choice(["BR", "DE", "US"], ROWS), rng.choice(["android", "ios"], ROWS)
    risk = rng.normal(-2, 1.5, ROWS)
    is_broken = (country == "BR") & (device == "android") & (day >= BROKEN_SINCE)
    seen = np.where(is_broken, rng.normal(-3, 0.5, ROWS), risk)
    fraud = (rng.random(ROWS) < 1 / (1 + np.exp(-risk))) & labels_are_in
    rows = {"score": 1 / (1 + np.exp(-seen)), "fraud": fraud, "country": country, "device": device}
    pq.write_table(pa.table(rows | {"day": np.full(ROWS, day)}), folder / f"{day}.parquet")


def nightly_job(days: Path, states: Path) -> str:
    columns = {"prediction": "score", "actual": "fraud", "by": ["country", "device"], "time": "day", "window": "1d"}
    found = se.Job(days, se.BinaryAccumulator(), **columns, save_each=states, removed="keep").run()
    return f"read {len(found.scored)} file(s); the states have {found.result.overall.overall.n:,} rows"


with tempfile.TemporaryDirectory() as temporary:
    days, states = Path(temporary, "days"), Path(temporary, "states")
    days.mkdir()
    for day in DAYS:
        write_day(days, day, labels_are_in=day != DAYS[-2])
    print("The first night:", nightly_job(days, states))
    write_day(days, DAYS[-2])
    print("After a day's labels were corrected:", nightly_job(days, states))
    for day in DAYS[:-30]:
        (days / f"{day}.parquet").unlink()
    print("After all but 30 days were deleted:", nightly_job(days, states))

    for quarter in se.query(states, window="3mo").compute().windows:
        print(f"AUC from {quarter.start:%B} on: {quarter.result.auc:.3f}")

    autumn = se.query(states, by=["country", "device"], start="2026-10-01").compute()
    weakest = min(autumn.slices, key=lambda part: part.result.auc)
    print(f"The weakest slice since October is {' on '.join(weakest.key.values())}: AUC {weakest.result.auc:.3f}")

    weeks = se.query(states, where=weakest.key, window="1w").compute().windows
    print(f"It broke in the week of {next(week.start for week in weeks if week.result.auc < 0.65):%Y-%m-%d}")

    august = se.query(states, where=weakest.key, start="2026-08-01", end="2026-09-01")
    october = se.query(states, where=weakest.key, start="2026-10-01", end="2026-11-01")
    print(f"Its scores in October, against August: PSI {se.drift(august, october).psi:.2f}")
