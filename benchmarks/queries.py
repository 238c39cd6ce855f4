"""A nightly job on 50 countries and 90 days, and one month by country from its states. It needs 7 GB of disk."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streameval as se
from benchmarks.files import COLUMNS
from benchmarks.groups import RANK_SUM
from benchmarks.harness import alone, command, duration, header, timed, versus
from benchmarks.job import SLICES
from tests import shapes

DAYS, FIRST_DAY = 90, np.datetime64("2026-01-01", "us")
DAY_MICROS = 86_400_000_000
MONTH = {"start": "2026-03-01", "end": "2026-04-01"}
# With this many rows, a day's state is about as large as it gets.
ROWS_OF_FURTHER_DAYS = 150_000

_MONTH_OF_ROWS = f"time >= '{MONTH['start']}' AND time < '{MONTH['end']}'"
_SQL = f"SELECT auc FROM ({RANK_SUM.format(keys='country', day=0)}) ORDER BY country"


def write_day(folder, day, n):
    countries = pa.array([f"country-{at:02}" for at in range(SLICES)])
    scores, labels = shapes.rows("ordinary", n, day)
    rows = {
        "score": scores,
        "label": labels,
        "country": countries.take(np.random.default_rng([2, day]).integers(SLICES, size=n)),
        "time": FIRST_DAY + day * DAY_MICROS + np.arange(n) * (DAY_MICROS // n),
    }
    pq.write_table(pa.table(rows), folder / f"{day:03}.parquet", row_group_size=500_000, use_dictionary=["country"])


def month_by_country(states):
    table = se.query(states, by="country", **MONTH).compute().to_table(["auc", "auc_bounds_low", "auc_bounds_high"])
    return [table[name].to_numpy() for name in ("auc_bounds_low", "auc_bounds_high")]


def as_command(states):
    line = "query", states, "--by", "country", "--from", MONTH["start"], "--to", MONTH["end"]
    return timed(lambda: command(*line, as_json=False))


def run(scale):
    rows_a_day = int(200_000_000 * scale) // DAYS
    header()
    with tempfile.TemporaryDirectory() as temporary:
        days, states, one_state = (Path(temporary, name) for name in ("days", "states", "all.state"))
        days.mkdir()
        for day in range(DAYS):
            write_day(days, day, rows_a_day)
        nightly = "binary", days, *COLUMNS, "--by", "country", "--time", "time", "--window", "1d", "--save-each", states
        first, peak = command(*nightly, as_json=False)
        largest = max(path.stat().st_size for path in states.iterdir()) / 1e6
        alone(f"the first run, {rows_a_day * DAYS:,} rows", f"{duration(first.seconds)}, {peak:.0f} MB")
        alone("the largest state of a day", f"{largest:.2f} MB", "2 MB", largest < 2)

        def rerun():
            """A file with a new time is read again, as a corrected one is."""
            (days / "070.parquet").touch()
            return command(*nightly, as_json=False)[1]

        versus("a run after one day has changed", timed(rerun), "the first", first, faster=10)

        with duckdb.connect(config={"temp_directory": str(Path(temporary, "spill"))}) as db:
            db.execute("SET enable_progress_bar = false")
            db.read_parquet(f"{days}/*.parquet").filter(_MONTH_OF_ROWS).create_view("rows")
            theirs = timed(lambda: np.array(db.execute(_SQL).fetchall())[:, 0])
        sources, short = {"a folder": states, "one state": one_state}, {}
        command("merge", states, "--save", one_state, as_json=False)
        for name, source in sources.items():
            short[name] = ours = timed(lambda source=source: month_by_country(source))
            low, high = ours.answer
            if not ((low <= theirs.answer) & (theirs.answer <= high)).all():
                raise SystemExit("some bounds do not hold the exact AUC")
            versus(f"a month by country, from {name}", ours, "DuckDB, on the rows", theirs, faster=50)
            whole = as_command(source)
            figure = f"{duration(whole.seconds)}, {whole.answer[1]:.0f} MB"
            alone("the same as a command", figure, "1 s", whole.seconds < 1)

        for day in range(DAYS, 10 * DAYS):
            write_day(days, day, min(rows_a_day, ROWS_OF_FURTHER_DAYS))
        command(*nightly, "--save", one_state, as_json=False)
        for name, source in sources.items():
            ours = timed(lambda source=source: month_by_country(source))
            versus(f"the month among {10 * DAYS} days, from {name}", ours, f"among {DAYS}", short[name], within=1.5)
        again = timed(rerun)
        alone(f"a run after one of {10 * DAYS} days has changed", f"{duration(again.seconds)}, {again.answer:.0f} MB")
