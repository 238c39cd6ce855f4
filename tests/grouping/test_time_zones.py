"""A zone that a time names is kept, and `naive_timezone` is the zone of a time that names none."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se
from tests.fixtures import write_monitor
from tests.monitor.rig import Rig, append

NAMED = "%d %b %Y %H:%M %Z"
FLAGS = ["--prediction=p", "--actual=y", "--time=t", "--window=1d", "--timezone=America/New_York", "--json"]


def instants(times, zone="Asia/Tokyo", **options):
    windowed = se.Windowed(se.RegressionAccumulator(), size="1m", timezone=zone)
    result = windowed.update([1] * len(times), [1] * len(times), time=times, **options).compute()
    return [f"{window.start.astimezone(UTC):%Y-%m-%d %H:%M}" for window in result.windows]


def new_york_days():
    return se.Windowed(se.RegressionAccumulator(), size="1d", timezone="America/New_York")


@pytest.mark.parametrize("wrap", [list, pa.array, pl.Series])
@pytest.mark.parametrize("clock", ["09:00", "09:00:00", "09:00:00.000", "09:00:00,5", "09:00:00.123456789"])
@pytest.mark.parametrize(
    "zone",
    [" -0700", " -07:00", " -07", "-0700", " GMT-0700", " -0700 PDT", " America/Denver", "-07:00[America/Denver]"],
)
def test_zones_as_databases_write_them(wrap, clock, zone):
    assert instants(wrap([None, f"2024-01-05 {clock}{zone}"])) == ["2024-01-05 16:00"]


@pytest.mark.parametrize("zone", ["Z", " Z", " UTC", " gmt", " +0000 UTC"])
def test_names_of_utc(zone):
    assert instants([f"2024-01-05 09:00:00.000{zone}"]) == ["2024-01-05 09:00"]


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("02 May 2024 01:00 GMT", NAMED),
        ("02 may 2024 01:00 utc", NAMED),
        ("02 May 2024 03:00 Europe/Paris", NAMED),
        ("02 May 2024 10:00 JST", NAMED),
        ("UTC 01:00 Thu 02 May 2024", "%Z %H:%M %a %d %b %Y"),
        ("01 May 2024 18:00 -0700 PDT", "%d %b %Y %H:%M %z %Z"),
        ("02 May 2024 03:00 GMT+0200", "%d %b %Y %H:%M %Z%z"),
        ("02 May 2024 01:00 GMT", "%d %b %Y %H:%M GMT"),
        ("2024-05-02T01:00:00Z", "%Y-%m-%dT%H:%M:%SZ"),
        ("2024-05-02T01:00+00:00", "%Y-%m-%dT%H:%M+00:00"),
        ("2024-05-02 10:00 %Z", "%Y-%m-%d %H:%M %%Z"),
    ],
)
def test_a_format_keeps_the_zone(text, format):
    assert instants([text], time_format=format) == ["2024-05-02 01:00"]


@pytest.mark.parametrize(("day", "options"), [("03 Nov 2024", {"time_format": NAMED}), ("2024-11-03", {})])
def test_an_abbreviation_needs_its_zone_and_then_settles_the_repeated_hour(day, options):
    times = [f"{day} 01:30 CDT", f"{day} 01:30 CST"]
    with pytest.raises(se.InputError, match=r"time\[0\].*'CDT' can stand for several zones.*--naive-timezone"):
        instants(times, **options)
    assert instants(times, naive_timezone="America/Chicago", **options) == ["2024-11-03 06:30", "2024-11-03 07:30"]
    assert instants(times[1:], naive_timezone="Asia/Shanghai", **options) == ["2024-11-02 17:30"]


def test_an_unknown_zone_in_a_time():
    with pytest.raises(se.InputError, match="'Europe/Parris' is not the name of a zone"):
        instants(["02 May 2024 03:00 Europe/Parris"], time_format=NAMED)


@pytest.mark.parametrize(
    "times",
    [
        ["2024-05-02 03:00"],
        pa.array(["2024-05-02 03:00"]),
        [datetime(2024, 5, 2, 3)],
        np.array(["2024-05-02T03"], "M8[s]"),
        pl.Series([datetime(2024, 5, 2, 3)]),
        pd.Categorical([datetime(2024, 5, 2, 3)]),
    ],
)
def test_naive_timezone_in_update(times):
    assert instants(times, naive_timezone="Europe/Paris") == ["2024-05-02 01:00"]


@pytest.mark.parametrize(
    ("times", "options"),
    [(["2024-05-02 01:00Z"], {}), ([datetime(2024, 5, 2, 1, tzinfo=UTC)], {}), ([1714611600], {"time_unit": "s"})],
)
def test_naive_timezone_moves_no_instant(times, options):
    assert instants(times, naive_timezone="Europe/Paris", **options) == ["2024-05-02 01:00"]


@pytest.mark.parametrize(("zone", "day"), [(None, "2024-05-02"), ("UTC", "2024-05-01")])
def test_naive_timezone_in_accumulate_the_monitor_and_the_commands(zone, day, cli, tmp_path):
    rig, midnight = Rig(tmp_path), f"{day}T00:00:00-04:00"
    append(rig.log, {"p": 1, "y": 1, "t": "2024-05-02 01:00"})
    fields = {"prediction": "p", "actual": "y", "time": "t", "time_unit": None, "naive_timezone": zone}
    for result in se.accumulate(rig.log, new_york_days(), **fields).compute(), rig.run(new_york_days(), **fields):
        assert result.windows[0].start.isoformat() == midnight
    flags = [*FLAGS, "--naive-timezone", zone] if zone else FLAGS
    for kind in "binary", "regression", "multiclass":
        assert cli(kind, rig.log, *flags).json["windows"][0]["start"] == midnight
        assert cli("monitor", kind, rig.log, *flags, "--once").json["windows"][0]["start"] == midnight


def test_a_wrong_zone_names_its_own_setting(cli, tmp_path):
    with pytest.raises(se.InputError, match=r"^naive_timezone .*Europe/Paris.*'Paris'"):
        instants(["2024-05-02"], naive_timezone="Paris")
    with pytest.raises(se.InputError, match=r"^timezone .*'Paris'"):
        instants(["2024-05-02"], "Paris")
    for command in ["regression"], ["monitor", "regression", "--once"]:
        assert "--naive-timezone) must be" in cli(*command, Rig(tmp_path).log, *FLAGS, "--naive-timezone=Paris").err


def test_a_monitor_folder_keeps_its_naive_timezone(tmp_path):
    rig = Rig(tmp_path)
    rig.run(naive_timezone="UTC")
    with pytest.raises(se.StateError, match="naive_timezone was 'UTC' and is now None"):
        rig.run()


def test_a_monitor_folder_from_before_the_setting_opens(tmp_path):
    rig = Rig(shutil.copytree(Path(write_monitor.__file__).parent / "monitor-1", tmp_path / "copy"))
    assert rig.run(**write_monitor.SETTINGS, naive_timezone=None).counts.predictions == 3
