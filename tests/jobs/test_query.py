"""A query equals accumulating just its rows in its grouping, or is refused."""

import shutil
import weakref
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from streameval import storage
from streameval.accumulators.accumulator import store_of
from streameval.inputs.errors import DataWarning
from streameval.state import encoding
from tests.cases import PLAIN_CASES, clustered, take
from tests.monitor.rig import Rig, append, batch, events, hourly

FIXTURES = Path(__file__).parent.parent / "fixtures"
ZONE = "Europe/Berlin"
COLUMNS = {"prediction": "p", "actual": "y"}
MARCH = {"start": "2026-03-01", "end": "2026-04-01"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def frame(n=600, days=70, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.random(n)
    times = pd.Timestamp("2026-02-01") + pd.to_timedelta(rng.integers(0, days * 24, n), "h")
    keys = {"country": rng.choice(["BR", "US", "DE"], n), "device": rng.choice(["ios", "web"], n)}
    return pd.DataFrame({"t": times, "p": p, "y": (rng.random(n) < p) * 1, **keys})


def scored(rows, accumulator=None, **options):
    return se.accumulate(rows, accumulator or se.BinaryAccumulator(), **COLUMNS, **options)


def daily(rows, accumulator=None, **options):
    return scored(rows, accumulator, **{"by": ["country", "device"], "time": "t", "window": "1d"} | options)


def in_march(rows):
    return rows[(rows.t >= MARCH["start"]) & (rows.t < MARCH["end"])]


QUESTIONS = [
    {},
    {"by": "shop"},
    {"by": ["till", "shop"], "window": "1d"},
    {"where": {"till": 7}},
    {"by": "till", "where": {"shop": ["é", None], "till": [7, "x"]}, "window": "1mo"},
    {"start": "2024-03-31", "window": "1w"},
    {"by": "shop", "where": {"shop": "a"}, "start": date(2024, 3, 30), "end": "2024-03-31T22:00Z"},
]
ONE_OF_EACH_KIND = {type(case.make()): case for case in PLAIN_CASES}.values()


@pytest.mark.mostly_long
@pytest.mark.parametrize("case", [*PLAIN_CASES, *map(clustered, ONE_OF_EACH_KIND)], ids=lambda case: case.name)
def test_a_query_has_the_bytes_of_its_rows_in_its_grouping(case):
    """Over five days that hold the end of a month, of a week and of winter time."""
    n, rng = 400, np.random.default_rng(1)
    rows = case.sample(n)
    keys = {"shop": rng.choice(["a", "é", ""], n), "till": rng.choice(["7", "x", "007"], n)}
    times = np.datetime64("2024-03-28T23:00") + rng.integers(0, 119, n).astype("m8[h]")
    utc = {"naive_timezone": "UTC"}

    def filled(which, by, window):
        accumulator, more = case.make(), {}
        if by:
            accumulator, more = se.Sliced(accumulator), {"by": {name: keys[name][which] for name in by}}
        if window:
            accumulator = se.Windowed(accumulator, size=window, timezone=ZONE)
            more |= {"time": times[which], **utc}
        return accumulator.update(**take(rows, which), **more)

    state, halves = filled(slice(None), keys, "1d"), (times < np.datetime64("2024-03-30T12:00"))
    filled(halves, keys, "1d").save("early.state")
    filled(~halves, keys, "1h").save("late.state")
    before = state.to_bytes()
    for question in QUESTIONS:
        which = np.ones(n, bool)
        for name, values in question.get("where", {}).items():
            which &= np.isin(keys[name], ["" if it is None else str(it) for it in np.atleast_1d(values)])
        for name, is_inside in ("start", np.greater_equal), ("end", np.less):
            if name in question:
                edge = pd.Timestamp(question[name])
                which &= is_inside(times, (edge if edge.tz else edge.tz_localize(ZONE)).to_datetime64())
        expected = filled(which, np.atleast_1d(question.get("by", [])).tolist(), question.get("window"))
        # Labels that were learned from other rows may remain.
        native = store_of(expected).native
        assert native.header.labels <= store_of(state).labels
        native.header = native.header._replace(labels=store_of(state).labels)
        for states in state, "*.state":
            assert se.query(states, **question).to_bytes() == expected.to_bytes(), question
    assert state.to_bytes() == before


def test_an_answer_is_an_accumulator_of_its_own():
    state = se.MeanAccumulator().update([1, 2])
    assert se.query(state).update([6]).compute().mean == 3
    assert se.query([state, state]).compute().n == 4
    assert state.compute().n == 2


def test_beyond_the_budget_the_bounds_hold_and_whole_days_keep_narrow_ones():
    rows = frame(60_000, days=4)
    for day, own in rows.groupby(rows.t.dt.day):
        daily(own, se.BinaryAccumulator(bucket_budget=8192)).save(f"{day}.state")
    chosen = rows[rows.t >= "2026-02-03"]
    result = se.query("*.state", by="country", start="2026-02-03").compute()
    for part in result.slices:
        own, (low, high) = chosen[chosen.country == part.key["country"]], part.result.auc_bounds
        assert low < roc_auc_score(own.y, own.p) < high
        assert high - low > 5e-4
    assert result.overall.auc == pytest.approx(roc_auc_score(chosen.y, chosen.p), abs=1e-12)
    # A window that takes all of a state's rows takes its summary of them, and not its coarse cells.
    found = se.query("*.state", start="2026-02-03", window="1d")
    assert found == scored(chosen, se.BinaryAccumulator(bucket_budget=8192), time="t", window="1d")


def test_rows_without_a_time_count_as_skipped_unless_a_time_is_asked():
    rows = frame(50)
    rows.loc[rows.index[:10], "t"] = pd.NaT
    daily(rows).save("a.state")
    in_brazil = (rows.country == "BR")[:10].sum()
    assert se.query("a.state").compute().skipped == 10
    assert se.query("a.state", where={"country": "BR"}).compute().skipped == in_brazil
    assert se.query("a.state", end="2030-01-01").compute().skipped == 0
    assert se.query("a.state", by="country", window="1w") == daily(rows, by="country", window="1w")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_stored_format_answers(version):
    path = FIXTURES / f"format-{version}" / "windowed-sliced.state"
    found = se.query(path, where={"key": "a"}, end="1970-01-01T01:00")
    assert found == se.BinaryAccumulator().update([0.25, 0.5], [0, 1])


def test_rows_of_format_2_without_a_time_or_key_still_count():
    assert se.query(FIXTURES / "format-2/windowed-mean.state", by="key").compute().overall.skipped == 2


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"by": "city"}, "not sliced by 'city': its key columns are 'country', 'device'"),
        ({"where": {"Country": "BR"}}, "not sliced by 'Country'"),
        ({"window": "1h"}, "a window of 1h is not made of whole panes: .* panes of 1d, in UTC"),
        ({"window": "36h"}, "not made of whole panes"),
        ({"start": "2026-03-01T12:00"}, "falls inside the pane of 1d from 2026-03-01T00:00:00"),
        ({"end": "2026-03-01T00:00+01:00"}, "falls inside the pane"),
        ({"start": "March"}, "must be one timestamp"),
        ({"start": "2026-03-02", "end": "2026-03-01"}, "is after the end"),
        ({"start": "2027-01-01"}, "no row matches .* 600 rows from 2026-02-01T00:00:00.00:00 up to 2026-04-12"),
        ({"where": {"country": "br"}}, "no row matches .* country is one of 'BR', 'DE', 'US'"),
        ({"where": {"country": []}}, "no row matches"),
        ({"where": "country=BR"}, "where maps key columns to values"),
        ({"by": se.bands("p")}, "names of a state's key columns"),
    ],
)
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_refusal_says_what_the_states_hold(question, words, is_saved):
    state = daily(frame())
    state.save("a.state")
    with pytest.raises(se.InputError, match=words):
        se.query("a.state" if is_saved else state, **question)


@pytest.mark.parametrize(("pane", "zone", "window"), [("1w", "UTC", "1mo"), ("1h", "Asia/Kolkata", "1d")])
def test_a_longer_window_that_divides_a_pane_is_refused(pane, zone, window):
    with pytest.raises(se.InputError, match="not made of whole panes"):
        se.query(daily(frame(), window=pane, timezone=zone), window=window)


def test_sliding_windows_are_asked_by_their_panes():
    rows = frame()
    assert se.query(daily(rows, window="7d", step="1d"), window="2d") == scored(rows, time="t", window="2d")


@pytest.mark.parametrize("question", [{"by": "country"}, {"window": "1d"}, {"start": "2026-03-01"}])
def test_a_plain_state_has_neither_keys_nor_times(question):
    with pytest.raises(se.InputError, match=r"no key columns|holds no times"):
        se.query(scored(frame()), **question)


@pytest.mark.parametrize("states", [[], frame(3), 5])
def test_rows_are_not_states(states):
    with pytest.raises(se.InputError, match="states must be"):
        se.query(states)


def test_a_value_that_no_row_has_gets_a_warning():
    with pytest.warns(DataWarning, match="no row of the answer has 'UX' as its country"):
        se.query(daily(frame()), where={"country": ["BR", "UX"]})


def test_time_that_keep_has_dropped_is_refused():
    rows = frame()
    daily(rows, keep="20d").save("a.state")
    for question in {}, MARCH, {"end": "2026-02-02"}, {"start": "2026-03-21"}:
        with pytest.raises(se.InputError, match=r"keep has dropped .* only from 2026-03-22T00:00:00"):
            se.query("a.state", **question)
    assert se.query("a.state", start="2026-03-22") == scored(rows[rows.t >= "2026-03-22"])
    assert se.query(daily(rows, keep="100d"), window="1mo") == scored(rows, time="t", window="1mo")


def test_states_may_differ_in_key_columns_but_not_in_settings_or_zone():
    old, new = frame(), frame(seed=1)
    daily(old, by="country").save("old.state")
    daily(new).save("new.state")
    se.Windowed(se.Sliced(se.BinaryAccumulator())).save("empty.state")
    assert se.query("*.state", by="country", **MARCH) == scored(in_march(pd.concat([old, new])), by="country")
    with pytest.raises(se.InputError, match=r"old\.state: the state is not sliced by 'device'"):
        se.query("*.state", by="device")
    daily(new, timezone=ZONE).save("berlin")
    with pytest.raises(se.InputError, match="time zones 'Europe/Berlin', 'UTC'"):
        se.query(["old.state", "berlin"], **MARCH)
    daily(new, se.BinaryAccumulator(thresholds=[0.3])).save("other")
    with pytest.raises(se.MergeError, match=r"other, with the states before it: .*thresholds"):
        se.query(["old.state", "other"])


def test_a_copy_is_refused():
    daily(frame()).save("a.state")
    shutil.copy("a.state", "b.state")
    with pytest.raises(se.InputError, match=r"b\.state has the same bytes as a\.state"):
        se.query("*.state", **MARCH)


def test_only_the_cells_that_are_asked_for_are_decoded(monkeypatch):
    rows = frame(5000)
    daily(rows).save("a.state")
    loaded, finish = [], encoding.finish
    monkeypatch.setattr(encoding, "finish", lambda store, *rest: (loaded.append(store.rows_used), finish(store, *rest)))
    se.query("a.state", where={"country": "BR"}, **MARCH)
    assert loaded == [(in_march(rows).country == "BR").sum()]


def test_damage_is_found_in_all_that_is_read_and_is_harmless_elsewhere():
    rows = frame(12, days=4)
    data, span = daily(rows).to_bytes(), {"start": "2026-02-02", "end": "2026-02-04"}
    expected = scored(rows[(rows.t >= span["start"]) & (rows.t < span["end"])])
    outcomes = []
    for at in range(0, len(data), 3):
        Path("a.state").write_bytes(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        try:
            outcomes.append(se.query("a.state", **span) == expected)
        except se.StateError as error:
            outcomes.append("altered" if "altered" in str(error) else str(error))
    assert set(outcomes) == {True, "altered"}


def test_one_state_is_held_beside_the_answer(monkeypatch):
    for at in range(6):
        daily(frame(seed=at)).save(f"{at}.state")
    loaded, held, read = [], [], storage.read

    def watched_read(*arguments):
        held.append(sum(reference() is not None for reference in loaded))
        state, fingerprint = read(*arguments)
        loaded.append(weakref.ref(store_of(state)))
        return state, fingerprint

    monkeypatch.setattr(storage, "read", watched_read)
    assert se.query(".", by="country").compute().overall.n == 3600
    assert held == [0] * 6


def test_a_monitors_folder_answers_while_it_runs_and_after(folder):
    rig, records = Rig(folder / "monitor"), [each | {"shop": each["id"] % 2} for each in events(300)]
    append(rig.log, *records)
    chosen = [each for each in records[60:180] if each["shop"] == 1]
    question = {"where": {"shop": 1}, "start": "1970-01-01T01:00", "end": "1970-01-01T03:00", "window": "1h"}
    with rig.monitor(hourly(se.Sliced(se.BinaryAccumulator())), by="shop") as monitor:
        monitor.run(once=True)
        assert se.query(rig.state, **question) == batch(chosen)
    assert se.query(rig.state, **question) == batch(chosen)
    assert se.query(rig.state, window="1h") == batch(records)


def test_a_monitor_that_has_dropped_panes_says_so(folder):
    rig = Rig(folder / "monitor")
    append(rig.log, *events(300))
    rig.run(hourly(keep="2h"))
    with pytest.raises(se.InputError, match="keep has dropped 120 of its rows"):
        se.query(rig.state, start="1970-01-01T01:00")
    assert se.query(rig.state, start="1970-01-01T02:00", window="1h") == batch(events(300)[120:])
    # Without its keep, the saved state knows only its first pane.
    rig.run(hourly())
    se.load(rig.state).save("a.state")
    with pytest.raises(se.InputError, match="only from 1970-01-01T02:00"):
        se.query("a.state", start="1970-01-01T01:00")
    with pytest.raises(se.InputError, match="no row matches"):
        se.query("a.state", start="1970-01-02")


class TestCommand:
    @pytest.fixture(autouse=True)
    def rows(self, folder):
        (folder / "states").mkdir()
        rows = frame()
        daily(rows).save("states/a.state")
        return rows

    def test_it_gives_what_python_does_with_gates_and_files(self, cli, rows):
        chosen = in_march(rows).query("device == 'ios' and country != 'DE'")
        line = "query states --by country --where device=ios --where country=BR --where country=US"
        line = [*line.split(), "--from", "2026-03-01", "--to", "2026-04-01"]
        found = cli(*line, "--json", "--save", "march", "--output", "march.csv", "--threshold-for", "recall=0.8").json
        assert found["overall"]["auc"] == pytest.approx(roc_auc_score(chosen.y, chosen.p), abs=1e-12)
        assert se.load("march") == scored(chosen, by="country")
        assert pd.read_csv("march.csv").country.tolist() == ["BR", "US"]
        failed = cli(*line, "--require", "auc >= 0.99")
        assert failed.code == 3
        assert "country='BR'" in failed.err
        heading = "From states, where device is 'ios' and country is 'BR' or 'US', from 2026-03-01 up to 2026-04-01\n"
        assert failed.out.startswith(heading)

    def test_flags_may_come_from_a_file(self, cli):
        Path("ask.toml").write_text('state = ["states"]\nwhere = ["country=BR"]\nfrom = 2026-03-01\njson = true\n')
        expected = cli("query", "states", "--where", "country=BR", "--from", "2026-03-01", "--json").json
        assert cli("query", "--config", "ask.toml").json == expected

    def test_describe(self, cli, rows):
        daily(frame(seed=1), by="country", window="1h").save("states/b.state")
        found = cli("query", "states", "--describe", "--json").json
        assert (found["kind"], found["settings"]["thresholds"], found["rows"]) == ("binary", [0.5], 1200)
        assert (found["values"], found["panes"]) == ({"country": ["BR", "DE", "US"]}, ["1d", "1h"])
        assert (found["start"], found["end"]) == ("2026-02-01T00:00:00+00:00", "2026-04-12T00:00:00+00:00")
        text = cli("query", "states/a.state", "--describe").out
        assert all(part in text for part in ("binary", "600 used", "'ios', 'web'", "1d, in UTC", "max_buckets"))

    @pytest.mark.parametrize(
        ("flags", "words"),
        [
            ("--describe --by country", "--by has no effect with --describe"),
            ("--where BR", "as in country=BR"),
            ("--window monthly", "window must be"),
            ("--save states/a.state", "would be overwritten"),
            ("--save states/march.state", "count its rows twice"),
        ],
    )
    def test_mistakes(self, cli, flags, words):
        for states in "states", "states/*.state":
            outcome = cli("query", states, *flags.split())
            assert (outcome.code, outcome.out) == (2, "")
            assert words in outcome.err

    def test_march_is_the_reference_for_april(self, cli, rows):
        april = rows[rows.t >= "2026-04-01"]
        expected = se.drift(scored(in_march(rows), by="country"), scored(april, by="country")).to_dict()
        march = se.query("states", by="country", **MARCH)
        assert se.drift(march, se.query("states", by="country", start="2026-04-01")).to_dict() == expected
        march.save("march.state")
        assert cli("query", "states", "--by", "country", "--from", "2026-04-01", "--save", "april").code == 0
        line = "drift", "april", "--reference", "march.state"
        assert cli(*line, "--json").json == expected
        assert cli(*line, "--require", "psi < 1e-9").code == 3
        assert "make no slices of states" in cli(*line, "--by", "device").err
        bins = cli(*line, "--prediction", "p", "--band", "p=0.5", "--json").json["overall"]["bins"]
        assert len(bins) == 2
        in_march(rows).to_csv("march.csv", index=False)
        against_rows = ["drift", "april", "--reference", "march.csv", "--by", "country", "--actual", "y", "--json"]
        assert "need --prediction" in cli(*against_rows).err
        assert cli(*against_rows, "--prediction", "p").json == expected
        timed = cli(*against_rows, "--prediction", "p", "--time", "t", "--window", "1d")
        assert (timed.code, "--time has no effect on a state" in timed.err) == (2, True)
