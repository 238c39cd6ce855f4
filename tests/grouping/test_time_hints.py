"""Each hint about times and windows, followed as a user would follow it."""

import re
import warnings
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import streameval as se
from streameval.core.errors import DataWarning

SUGGESTION = re.compile(r"(time_unit|time_format) \(--time-\w+\) '([^']+)'")
FLAGS = ["--prediction=p", "--actual=y", "--time=t", "--window=1s", "--json"]
# Each text, and what the suggestions for it give, in their order.
TEXTS = {
    "2019": ["2019-01-01 00:00:00"],
    "201903": ["2019-03-01 00:00:00"],
    "190302": ["2019-03-02 00:00:00"],
    "201203": ["2012-03-01 00:00:00", "2020-12-03 00:00:00"],
    "2019061": ["2019-03-02 00:00:00"],
    "20190302": ["2019-03-02 00:00:00"],
    "20190302.0": ["2019-03-02 00:00:00"],
    "2019030212": ["2019-03-02 12:00:00", "2033-12-24 09:43:32"],
    "201903021230": ["2019-03-02 12:30:00"],
    "20190302123005": ["2019-03-02 12:30:05"],
    "20190302123005250": ["2019-03-02 12:30:05"],
    "1551529805": ["2019-03-02 12:30:05"],
    "1551529805.25": ["2019-03-02 12:30:05"],
    "1551529805250": ["2019-03-02 12:30:05"],
    "1551529805250000": ["2019-03-02 12:30:05"],
    "1551529805250000000": ["2019-03-02 12:30:05"],
    "2019-03": ["2019-03-01 00:00:00"],
    "2019/03/02 12:30": ["2019-03-02 12:30:00"],
    "02/03/2019": ["2019-03-02 00:00:00", "2019-02-03 00:00:00"],
    "13.03.2019 12:30:05.25": ["2019-03-13 12:30:05"],
    "3/13/19 1:30 PM": ["2019-03-13 13:30:00"],
    "2019-03-02 01:30:05 PM": ["2019-03-02 13:30:05"],
    "02-Mar-19": ["2019-03-02 00:00:00"],
    "02MAR2019": ["2019-03-02 00:00:00"],
    "Sat, 02 Mar 2019 12:30:05 GMT": ["2019-03-02 12:30:05"],
    "02/Mar/2019 12:30:05 -0700": ["2019-03-02 19:30:05"],
}


def start(times, **options):
    windowed = se.Windowed(se.RegressionAccumulator(), size="1s")
    result = windowed.update([1] * len(times), [1] * len(times), time=times, **options).compute()
    return f"{result.windows[0].start:%Y-%m-%d %H:%M:%S}"


def refusal(times, **options):
    with pytest.raises(se.InputError) as caught:
        start(times, **options)
    return str(caught.value)


def followed(times, message):
    with warnings.catch_warnings(action="error", category=DataWarning):
        return [start(times, **{setting: value}) for setting, value in SUGGESTION.findall(message)]


@pytest.mark.parametrize("text", TEXTS)
def test_the_suggestions_for_a_cell_of_a_file(text, cli, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text(f'p,y,t\n1,1,"{text}"\n')
    suggested = SUGGESTION.findall(cli("regression", path, *FLAGS).err)
    runs = [cli("regression", path, *FLAGS, f"--{setting.replace('_', '-')}", value) for setting, value in suggested]
    assert [run.json["windows"][0]["start"][:19].replace("T", " ") for run in runs] == TEXTS[text]
    assert not any("Warning" in run.err for run in runs)


@pytest.mark.parametrize("wrap", [list, np.array, pa.array, pd.Categorical, lambda one: pd.Series([*one, None])])
@pytest.mark.parametrize("text", ["201903", "20190302", "20190302123005", "1551529805", "1551529805250000"])
def test_the_suggestions_for_a_number(text, wrap):
    times = wrap([int(text)])
    assert followed(times, refusal(times)) == TEXTS[text]


@pytest.mark.parametrize(
    ("time", "options", "expected"),
    [
        (1551529805250, {"time_unit": "s"}, "2019-03-02 12:30:05"),
        (20190302123005, {"time_unit": "s"}, "2019-03-02 12:30:05"),
        (1551529805, {"time_format": "%Y%m%d"}, "2019-03-02 12:30:05"),
        ("13/03/2019", {"time_format": "%m/%d/%Y"}, "2019-03-13 00:00:00"),
    ],
)
def test_the_suggestion_in_place_of_a_wrong_setting(time, options, expected):
    assert followed([time], refusal([time], **options)) == [expected]


def test_a_suggestion_shows_the_date_that_it_gives():
    assert re.search(r"'%d/%m/%Y' reads it as 2 March 2019; .*'%m/%d/%Y' reads it as 3 Feb", refusal(["02/03/2019"]))


def test_a_spreadsheet_date_gets_no_unit():
    message = refusal([43526.5])
    assert "spreadsheet's number for 2 March 2019 12:00" in message
    assert "time_unit" not in message
    assert start(["2019-03-02 12:00:00"]) == "2019-03-02 12:00:00"


def test_a_number_with_no_likely_reading():
    assert "such as %y%m%d%H" in refusal([14102109])
    assert start([14102109], time_format="%y%m%d%H") == "2014-10-21 09:00:00"


@pytest.mark.parametrize(("frequency", "expected"), [("Q", "2019-01-01 00:00:00"), ("W", "2019-02-25 00:00:00")])
def test_a_period_is_given_by_its_start(frequency, expected):
    periods = pd.period_range("2019-03-02", periods=1, freq=frequency)
    assert "to_timestamp()" in refusal(periods)
    assert start(periods.to_timestamp()) == expected


@pytest.mark.parametrize("wrap", [list, np.array, lambda times: pa.array(times).cast(pa.string())])
@pytest.mark.parametrize(("number", "given", "right"), [(1551529805, "ms", "s"), (1551529805250000, "ns", "us")])
def test_a_unit_that_gives_january_1970(wrap, number, given, right):
    with pytest.warns(DataWarning, match=f"January 1970; they seem to count '{right}'"):
        assert start(wrap([number]), time_unit=given).startswith("1970-01")
    assert start(wrap([number]), time_unit=right) == "2019-03-02 12:30:05"


@pytest.mark.parametrize(("text", "unit"), [("20190302", "s"), ("20190302123005", "ms")])
def test_a_unit_for_digits_that_spell_a_date(text, unit):
    with pytest.warns(DataWarning, match="seem to spell dates") as caught:
        start([int(text)], time_unit=unit)
    assert followed([int(text)], str(caught[0].message).partition("give")[2]) == TEXTS[text]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("times", [[0, 1551529805], [40 * 86_400], [-5], [datetime(1970, 1, 2)], ["1970-01-02"]])
def test_other_early_times_get_no_warning(times):
    assert start(times, time_unit="s") < "1971"


@pytest.mark.parametrize(
    ("size", "step", "zone"),
    [("30d", "7s", "UTC"), ("200001s", "2s", "UTC"), ("240mo", "12h", "Europe/Paris"), ("200000h", "1h", "UTC")],
)
def test_the_suggested_step_has_few_enough_panes(size, step, zone):
    with pytest.raises(se.InputError, match="100,000 panes") as caught:
        se.Windowed(se.RegressionAccumulator(), size=size, step=step, timezone=zone)
    se.Windowed(se.RegressionAccumulator(), size=size, step=str(caught.value).split()[-1], timezone=zone)


def test_hints_about_spans():
    def lengths(**spans):
        result = se.Windowed(se.RegressionAccumulator(), **spans).update(1, 1, time="2023-05-01").compute()
        return [(window.end - window.start).days for window in result.windows]

    with pytest.raises(se.InputError, match=r"both in days \(d\), or both in hours \(h\)"):
        lengths(size="48h", step="1d")
    assert lengths(size="2d", step="1d") == lengths(size="48h", step="24h") == [2, 2]
    with pytest.raises(se.InputError, match="15m for minutes, 3mo for months or 12mo for a year"):
        lengths(size="1y")
    assert lengths(size="12mo") == [365]
