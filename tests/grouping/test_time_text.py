"""Times that need no setting, and each hint about the others, followed as a user would follow it."""

import re
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import streameval as se

SUGGESTION = re.compile(r"(time_unit|time_format) \(--time-\w+\) '([^']+)'")
# Each number, and what the suggestions for it give, in their order.
NUMBERS = {
    20190302: ["2019-03-02 00:00:00"],
    2019030212: ["2019-03-02 12:00:00", "2033-12-24 09:43:32"],
    201903021230: ["2019-03-02 12:30:00"],
    20190302123005: ["2019-03-02 12:30:05"],
    20190302123005250: ["2019-03-02 12:30:05"],
    1551529805: ["2019-03-02 12:30:05"],
    1551529805250: ["2019-03-02 12:30:05"],
    1551529805250000: ["2019-03-02 12:30:05"],
    1551529805250000000: ["2019-03-02 12:30:05"],
}
DATES = ["2019/03/02", "2019/3/2", "2019.03.02", "2 Mar 2019", "02 march 2019", "02-Mar-2019", "02MAR2019"]
TIMES = {
    **dict.fromkeys([*DATES, "March 2, 2019", "Mar 2 2019", "2019-Mar-02"], "2019-03-02 00:00:00"),
    "Sept 1, 2019": "2019-09-01 00:00:00",
    "2019/03/02 9:30": "2019-03-02 09:30:00",
    "2019-03-02 01:30:05 PM": "2019-03-02 13:30:05",
    "Mar 2, 2019, 12:30:05.25 am": "2019-03-02 00:30:05",
    "Sat, 02 Mar 2019 12:30:05 GMT": "2019-03-02 12:30:05",
    "02/Mar/2019:12:30:05 -0700": "2019-03-02 19:30:05",
    "2019/03/02 12:30 Europe/Paris": "2019-03-02 11:30:00",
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
    return [start(times, **{setting: value}) for setting, value in SUGGESTION.findall(message)]


WRAPS = [list, np.array, pa.array, pd.Categorical, lambda one: pd.Series([*one, None])]


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("text", TIMES)
def test_text_with_one_meaning_needs_no_format(text, wrap):
    assert start(wrap([text])) == TIMES[text]


@pytest.mark.parametrize("text", ["02/03/2019", "13/03/2019", "02.03.2019", "19/03/02", "02-Mar-19", "2019/13/02"])
def test_day_month_and_year_in_digits_are_never_guessed(text):
    assert "day and month are never guessed" in refusal([text])


def test_the_formats_that_are_given_as_examples():
    formats = re.findall("'(%.*?)'", refusal(["02/03/2019"]))
    assert [start(["02/03/2019"], time_format=format)[:10] for format in formats] == ["2019-03-02", "2019-02-03"]


@pytest.mark.parametrize("text", ["2 Mar 2019 13:30 PM", "2 Mar 2019 12:30 soon!", "30 Feb 2019", "2 Mar 2019 25:00"])
def test_a_date_with_a_bad_rest_is_refused(text):
    assert repr(text) in refusal([text])


@pytest.mark.parametrize("wrap", [list, pa.array, lambda one: pa.array(map(str, one))])
@pytest.mark.parametrize("number", NUMBERS)
def test_the_suggestions_for_a_number(number, wrap):
    assert followed(wrap([number]), refusal(wrap([number]))) == NUMBERS[number]


@pytest.mark.parametrize("number", [1551529805250, 20190302123005])
def test_the_suggestion_in_place_of_a_unit_that_gives_no_time(number):
    assert followed([number], refusal([number], time_unit="s")) == ["2019-03-02 12:30:05"]


@pytest.mark.parametrize("wrap", [list, np.array, lambda times: pa.array(times).cast(pa.string())])
@pytest.mark.parametrize(
    ("number", "unit", "month"),
    [
        (1551529805, "ms", "1970-01"),
        (1551529805250000, "ns", "1970-01"),
        (20190302, "s", "1970-08"),
        (20190302123005, "ms", "2609-10"),
    ],
)
def test_a_unit_that_is_probably_wrong(wrap, number, unit, month):
    message = refusal(wrap([number]), time_unit=unit)
    likely, literal = followed(wrap([number]), message)
    assert (likely, literal[:7], month[:4] in message) == (NUMBERS[number][0], month, True)


def test_one_row_in_another_unit_is_named():
    assert "time[1]: 1551529805 is in January 1970" in refusal([1551529805250, 1551529805], time_unit="ms")
    with pytest.raises(se.InputError, match="January 1970"):
        se.Windowed(se.MeanAccumulator(), size="1d").update(1.0, time=1551529805, time_unit="ms")


@pytest.mark.parametrize("times", [[0, 1551529805], [40 * 86_400], [-5], [datetime(1970, 8, 22, 16, 25, 2)]])
def test_other_early_times_are_read(times):
    assert start(times, time_unit="s") < "1971"


def test_a_job_whose_times_all_fall_in_january_1970(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("v,t\n1,43526\n2,43527\n")
    start = "mean", tmp_path / "rows.csv", "--value", "v", "--time", "t", "--window", "1s", "--json", "--time-unit"
    refused = cli(*start, "s")
    assert (refused.code, "January 1970" in refused.err, "'elapsed-s'" in refused.err) == (1, True, True)
    assert [window["mean"] for window in cli(*start, "elapsed-s").json["windows"]] == [1, 2]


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
