"""Windows against a slow reference that walks the calendar with zoneinfo."""

import json
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import streameval as se

# Each with a moment near which its clocks changed.
PLACES = [
    ("UTC", "1970-01-01"),
    ("Europe/Paris", "2024-03-31"),
    ("America/New_York", "2023-11-05"),
    ("America/New_York", "1967-04-30"),
    ("Asia/Kolkata", "2024-02-29"),
    ("Asia/Kathmandu", "1986-01-01"),
    ("Australia/Lord_Howe", "2024-04-07"),
    ("America/Sao_Paulo", "2017-10-15"),
    ("America/Havana", "2023-11-05"),
    ("Pacific/Apia", "2011-12-30"),
]
DAY = 86_400


def errors(**settings):
    return se.Windowed(se.RegressionAccumulator(), **settings)


def fill(accumulator, seconds, values=None):
    values = np.arange(len(seconds)) if values is None else values
    return accumulator.update(values, np.zeros(len(seconds)), time=seconds, time_unit="s")


def midnight(day, zone):
    return int(datetime.combine(day, time(), zone).timestamp())


def months_on(day, count):
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return date(year, month + 1, 1)


def candidates(size, step, around, zone):
    """Every window anywhere near, with rows or without."""
    fixed = {"15m": 900, "1h": 3600, "90m": 5400, "6h": 21_600}
    if size in fixed:
        centre = midnight(around, UTC) // fixed[step] * fixed[step]
        return [(start := centre + n * fixed[step], start + fixed[size]) for n in range(-400, 400)]
    days = [around + timedelta(n) for n in range(-300, 300)]
    starts = {"1d": lambda day: True, "1w": lambda day: day.weekday() == 0, "1mo": lambda day: day.day == 1}
    starts["3mo"] = lambda day: day.day == 1 and day.month % 3 == 1
    ends = {"1d": lambda day: day + timedelta(1), "1w": lambda day: day + timedelta(7)}
    ends |= {"1mo": lambda day: months_on(day, 1), "3mo": lambda day: months_on(day, 3)}
    spans = [(midnight(day, zone), midnight(ends[size](day), zone)) for day in days if starts[step](day)]
    # A day that a country skipped starts no window of its own.
    return list(dict(spans).items())


@pytest.mark.parametrize(("name", "around"), PLACES)
@pytest.mark.parametrize(
    ("size", "step", "days"),
    [
        ("1h", "1h", 1),
        ("90m", "1h", 1),
        ("6h", "15m", 1),
        ("1d", "1d", 3),
        ("1w", "1w", 20),
        ("1w", "1d", 20),
        ("1mo", "1mo", 99),
        ("3mo", "3mo", 99),
        ("3mo", "1mo", 99),
    ],
)
def test_against_the_calendar(name, around, size, step, days):
    around, rng = date.fromisoformat(around), np.random.default_rng(0)
    spans, centre = candidates(size, step, around, ZoneInfo(name)), midnight(around, UTC)
    edges = sorted((start for start, _ in spans), key=lambda start: abs(start - centre))[:3]
    seconds = np.concatenate([centre + rng.integers(-days * DAY, days * DAY, 40), edges, np.subtract(edges, 1)])
    inside = {(start, end): np.flatnonzero((seconds >= start) & (seconds < end)) for start, end in spans}
    windows = fill(errors(size=size, step=step, timezone=name), seconds).compute().windows
    found = [(w.start.timestamp(), w.end.timestamp(), w.result.n, w.result.mae) for w in windows]
    assert found == [(*span, len(rows), rows.mean()) for span, rows in inside.items() if len(rows)]
    assert {str(window.start.tzinfo) for window in windows} == {name}


def test_a_day_that_slides_by_the_hour_is_short_when_the_clocks_go_forward():
    daily = errors(size="1d", step="1h", timezone="Europe/Paris").update(1, 0, time="2024-03-31T04:30")
    first = daily.compute().to_dict()["windows"][0]
    assert (first["start"], first["end"]) == ("2024-03-30T05:00:00+01:00", "2024-03-31T05:00:00+02:00")
    assert len(daily.compute().windows) == 23


def test_an_outlier_leaves_no_trace():
    windows = fill(errors(size="2s", step="1s"), [0, 1, 2, 3], [1e9, 1, 1, 1]).compute().windows
    assert [window.result.mse for window in windows] == [1e18, 5e17, 1, 1, 1]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("size", "keep"), [("1h", "5h"), ("1d", "2d")])
def test_keep_under_any_order_and_merge_tree(seed, size, keep):
    rng, zone = np.random.default_rng(seed), ZoneInfo("Europe/Paris")
    seconds = midnight(date(2024, 3, 27), zone) + rng.integers(0, 6 * DAY, 200)
    newest = datetime.fromtimestamp(seconds.max(), zone)
    horizon = (seconds.max() // 3600 - 5) * 3600 if size == "1h" else midnight(newest.date() - timedelta(2), zone)
    kept, empty = np.flatnonzero(seconds >= horizon), errors(size=size, keep=keep, timezone="Europe/Paris")
    order = np.argsort(seconds)[:: (-1) ** seed] if seed < 2 else rng.permutation(200)
    parts = [empty.copy() for _ in range(5)]
    for rows in np.array_split(order, 40):
        fill(parts[rng.integers(5)], seconds[rows], rows)
    while len(parts) > 1:
        part = parts.pop(rng.integers(len(parts)))
        parts[rng.integers(len(parts))].merge(part)
    result = parts[0].compute()
    assert (result.expired, result.overall.n, result.overall.mae) == (200 - len(kept), len(kept), kept.mean())
    assert f"{result.expired} rows are older than keep={keep}" in result.notes[-1]
    assert parts[0].to_bytes() == fill(empty, seconds).to_bytes()


def test_a_sliding_window_that_has_lost_a_pane_is_left_out():
    result = fill(errors(size="3s", step="1s", keep="2s"), [0, 1, 2, 3]).compute()
    assert [(window.start.second, window.result.n) for window in result.windows] == [(1, 3), (2, 2), (3, 1)]


def test_only_a_used_row_moves_the_horizon():
    accumulator = errors(size="1s", keep="1s")
    accumulator.update([1, None, 1, 1], [0] * 4, time=[0, 50, 99, None], weight=[1, 1, 0, 1], time_unit="s")
    result = accumulator.compute()
    assert (result.overall.n, result.overall.skipped, result.expired) == (1, 2, 0)


def test_between():
    days, scores, labels = [date(2024, 5, n) for n in (1, 2, 2, 3)], [0.1, 0.2, 0.3, 0.4], list("nyny")
    plain, shops = se.BinaryAccumulator(positive="y"), list("abab")
    daily = se.Windowed(plain, size="1d", timezone="Asia/Kolkata").update(scores, labels, time=days)
    before = daily.to_bytes()
    assert daily.between("2024-05-02", date(2024, 5, 3)) == plain.empty().update(scores[1:3], labels[1:3])
    assert daily.between() == plain.empty().update(scores, labels)
    assert daily.between("2024-05-02T18:30Z").update(0.5, "y").compute().n == 2
    assert daily.to_bytes() == before
    sliced = se.Windowed(se.Sliced(plain), size="1d").update(scores, labels, time=days, by=shops)
    assert sliced.between(end="2024-05-03") == se.Sliced(plain).update(scores[:3], labels[:3], by=shops[:3])
    for span, words in [(["2024-05-02T00:00Z"], "inside the pane"), (days[::-3], "is after"), ([5], "must be one")]:
        with pytest.raises(se.InputError, match=words):
            daily.between(*span)


def test_to_table():
    accumulator = se.Windowed(se.Sliced(se.RegressionAccumulator()), size="1d", timezone="Europe/Paris")
    assert accumulator.compute().to_table().num_rows == 0
    times = ["2024-03-31T01:00", "2024-03-31T23:59", "2024-04-01"]
    table = accumulator.update([1, 2, 4], [0, 0, 0], time=times, by={"end": list("aba")}).compute().to_table()
    assert table.select(["key.end", "mae"]).to_pydict() == {"key.end": list("aba"), "mae": [1, 2, 4]}
    assert [table[name][0].as_py().isoformat() for name in ("start", "end")] == [
        "2024-03-31T00:00:00+01:00",
        "2024-04-01T00:00:00+02:00",
    ]
    assert fill(errors(), [0, 1, 3600]).compute().to_table()["n"].to_pylist() == [2, 1]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        *(({"size": size}, "size must be") for size in ("0h", "1y", "1.5h", "-1d", 60, "1M", "99999d")),
        ({"keep": "long"}, "keep must be"),
        ({"size": "1h", "step": "2h"}, "no longer than"),
        ({"size": "48h", "step": "1d"}, "no longer a unit"),
        ({"size": "1w", "step": "1s"}, "panes"),
        *(({"timezone": name}, "timezone must be") for name in ("Mars/Olympus", "", "Europe", None, "../x")),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(se.InputError, match=words):
        errors(**settings)


def test_spellings_of_one_span_merge_and_other_spans_do_not():
    assert errors(size="60m") + errors(size="1h", step="3600s") == errors(size="1h")
    for other in ({"size": "1d"}, {"size": "24h", "keep": "1w"}, {"size": "24h", "timezone": "Asia/Tokyo"}):
        with pytest.raises(se.MergeError, match=list(other)[-1]):
            errors(size="24h").merge(errors(**other))
    with pytest.raises(se.InputError, match="not itself windowed"):
        se.Windowed(errors())


@pytest.fixture
def sales(tmp_path, cli):
    def run(*flags, days=("01/02/2024", "01/02/2024", "02/02/2024")):
        (path := tmp_path / "sales.csv").write_text("day,p,a\n{},1,0\n{},3,0\n{},9,0\n".format(*days))
        return cli("regression", path, "--prediction", "p", "--actual", "a", "--time", "day", *flags)

    return run


DAILY = ["--window", "1d", "--time-format", "%d/%m/%Y"]


def test_the_commands_flags(sales):
    windows = sales(*DAILY, "--timezone", "Asia/Kolkata", "--json").json["windows"]
    assert [(w["start"], w["mae"]) for w in windows] == [
        (f"2024-02-0{d}T00:00:00+05:30", x) for d, x in [(1, 2), (2, 9)]
    ]
    sliding = sales("--window", "2s", "--step", "1s", "--time-unit", "elapsed-ms", "--json", days=(-1, 0, 1000))
    assert [window["mae"] for window in sliding.json["windows"]] == [1, 2, 6, 9]
    assert "2024-02-02  2024-02-03" in sales(*DAILY).out


def test_the_commands_errors(sales):
    guessing = sales("--window", "1d")
    assert (guessing.code, "line 2" in guessing.err, "--time-format" in guessing.err) == (1, True, True)
    assert "--time-unit" in sales("--window", "1d", days=(1, 2, 3)).err
    for flags in ([], ["--window", "1x"], [*DAILY, "--timezone", "Paris"], [*DAILY, "--time-unit", "s"]):
        assert sales(*flags).code == 2


def test_gates_hold_for_each_window(sales):
    failed = sales(*DAILY, "--require", "mae < 5", "--json")
    assert (failed.code, "2024-02-02" in failed.err, "2024-02-01" in failed.err) == (3, True, False)
    assert json.loads(failed.out)["overall"]["n"] == 3
    assert sales(*DAILY, "--require", "overall.mae < 5").code == 0
    assert sales(*DAILY, "--require", "mae < 5", "--min-rows", 2).code == 0
