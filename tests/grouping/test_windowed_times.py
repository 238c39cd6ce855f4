"""Every way to give a time, read back through windows of one second."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se

LOCAL = datetime(1969, 7, 20, 21, 17, 40, 500_000)
# Kolkata is five and a half hours ahead.
MOMENT = datetime(1969, 7, 20, 15, 47, 40, 500_000, UTC)
SECONDS = -14_199_139.5
SPELLINGS = {
    "aware": ([MOMENT, None], {}),
    "other offset": ([MOMENT.astimezone(timezone(timedelta(hours=-7))), None], {}),
    "naive": ([LOCAL, float("nan")], {}),
    **{f"numpy {unit}": (np.array([LOCAL, "NaT"], f"M8[{unit}]"), {}) for unit in ("s", "ms", "us", "ns")},
    "numpy scalars": ([np.datetime64(LOCAL), None], {}),
    "masked": (np.ma.array(np.array([LOCAL] * 2, "M8[us]"), mask=[0, 1]), {}),
    "arrow naive": (pa.array([LOCAL, None], pa.timestamp("ns")), {}),
    "arrow zoned": (pa.chunked_array([[MOMENT], [None]], pa.timestamp("ms", "Asia/Tokyo")), {}),
    "pandas naive": (pd.Series([LOCAL, None]), {}),
    "pandas zoned": (pd.Series([MOMENT, None]).dt.tz_convert("America/Lima"), {}),
    "pandas scalars": ([pd.Timestamp(MOMENT), pd.NaT], {}),
    "polars naive": (pl.Series([LOCAL, None]), {}),
    "polars zoned": (pl.Series([MOMENT, None]), {}),
    "polars text": (pl.Series([MOMENT.isoformat(), None]), {}),
    "dictionary": (pa.array([LOCAL.isoformat(), None]).dictionary_encode(), {}),
    "format": (["20/07/1969 21.17.40", "NA"], {"time_format": "%d/%m/%Y %H.%M.%S"}),
    "format with offset": (["07/20/1969 16:47:40 +0100", ""], {"time_format": "%m/%d/%Y %H:%M:%S %z"}),
    "seconds": ([SECONDS, None], {"time_unit": "s"}),
    "seconds as text": (pa.array([str(SECONDS), None]), {"time_unit": "s"}),
    **{
        f"epoch {unit}": (pa.array([int(SECONDS * 1000**power), None]), {"time_unit": unit})
        for power, unit in enumerate(["ms", "us", "ns"], 1)
    },
    **{
        f"{wrap.__name__} {text}": (wrap([text, None]), {})
        for wrap in (list, pa.array)
        for text in [
            "1969-07-20T15:47:40Z",
            "1969-07-20 21:17:40.5",
            "1969-07-20T16:47:40.999999999+01:00",
            " 1969-07-20t15:47:40z ",
            "19690720T154740Z",
            "1969-07-20 15:47:40 UTC",
        ]
    },
}


def read(times, zone="Asia/Kolkata", missing="skip", **options):
    accumulator = se.Windowed(se.RegressionAccumulator(missing=missing), size="1s", timezone=zone)
    return accumulator.update([1] * len(times), [0] * len(times), time=times, **options).compute()


def starts(*arguments, **options):
    return [window.start.astimezone(UTC).isoformat()[:19] for window in read(*arguments, **options).windows]


@pytest.mark.parametrize(("times", "options"), SPELLINGS.values(), ids=SPELLINGS)
def test_a_time_and_a_missing_one(times, options):
    assert starts(times, **options) == ["1969-07-20T15:47:40"]
    assert read(times, **options).overall.skipped == 1


@pytest.mark.parametrize("wrap", [list, pa.array, pl.Series, lambda days: np.array(days, "M8[D]")])
def test_a_date_is_its_local_midnight(wrap):
    assert starts(wrap([date(2024, 5, 1)])) == ["2024-04-30T18:30:00"]


@pytest.mark.parametrize("wrap", [list, pa.array])
def test_local_times_round_a_clock_change_beside_one_with_an_offset(wrap):
    times = ["2024-03-31T01:59", "2024-03-31T03:00", "2024-10-27T02:30", "2024-10-27T02:30+01:00"]
    expected = ["2024-03-31T00:59:00", "2024-03-31T01:00:00", "2024-10-27T00:30:00", "2024-10-27T01:30:00"]
    assert starts(wrap(times), "Europe/Paris") == expected
    assert starts(wrap(times[:3]), "Europe/Paris") == expected[:3]


@pytest.mark.parametrize(
    ("times", "options", "words"),
    [
        (["2024-05-01", "01/05/2024"], {}, r"time\[1\].*never guessed.*--time-format"),
        (pa.array(["2024-05-01", "2024-02-30"]), {}, r"time\[1\].*not a time with one meaning"),
        ([1_700_000_000], {}, "--time-unit"),
        (["20240501"], {}, "--time-format.*%Y%m%d"),
        ([True], {"time_unit": "s"}, "True"),
        ([1_700_000_000_000], {"time_unit": "s"}, "outside the years"),
        (np.array([2**64 - 1], np.uint64), {"time_unit": "us"}, "outside the years"),
        ([float("inf")], {"time_unit": "s"}, "outside the years"),
        ([datetime.min], {}, "outside the years"),
        (pa.array([date.max]), {}, "outside the years"),
        (np.array([10**15], "M8[D]"), {}, "outside the years"),
        (np.array([5], "m8[s]"), {"time_unit": "s"}, "time"),
        (["13/13/2024"], {"time_format": "%d/%m/%Y"}, "of the format"),
        (["10:00"], {"time_format": "%H:%M"}, "no year"),
        ([0], {"time_unit": "days"}, "time_unit"),
        ([0], {"time_unit": "s", "time_format": "%Y"}, "not both"),
        ([None], {"missing": "error"}, "time"),
    ],
)
def test_refusals(times, options, words):
    with pytest.raises(se.InputError, match=words):
        read(times, **options)
