"""The mean command, as a user runs it."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import streameval as se

VALUE = "--value", "latency"
DAILY = "--time", "at", "--window", "1d"
ALLOWANCE = "--require", "skipped <= 1"


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """The north has a mean of 2 and the south of 20. The first day has 5.5 and the second 13.75."""
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(
        {
            "latency": [1, 2, 3, 10, 20, 30, None],
            "repeats": [3, 1, 0, 2, 1, 1, 1],
            "region": ["north"] * 3 + ["south"] * 4,
            "at": ["2026-01-01", "2026-01-02", "2026-01-02", "2026-01-01", "2026-01-02", "2026-01-02", "2026-01-01"],
        }
    )
    rows.to_csv("rows.csv", index=False)
    return rows.dropna()


def line(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def test_the_numbers_are_numpys(cli, rows):
    result = cli("mean", "rows.csv", *VALUE, "--quantile", 0.5, "--quantile", 0.9, "--confidence", 0.9, "--json").json
    reach = stats.t.ppf(0.95, 5) * rows.latency.sem()
    assert (result["n"], result["skipped"], result["mean"], result["sum"]) == (6, 1, 11, 66)
    assert result["std"] == pytest.approx(np.std(rows.latency), rel=1e-14)
    assert result["mean_ci"] == pytest.approx([11 - reach, 11 + reach], rel=1e-12)
    assert {entry["q"]: entry["value"] for entry in result["quantiles"]} == {0.5: 3, 0.9: 30}


def test_the_printed_result(cli):
    code, out, err = cli("mean", "rows.csv", *VALUE, "--quantile", 0.9)
    assert (code, out.splitlines()[0]) == (0, "latency, from rows.csv")
    assert float(line(out, "Mean").split()[1]) == 11
    assert float(line(out, "Sum").split()[1]) == 66
    assert float(line(out, "Quantile 0.9").split()[2]) == 30
    assert "1 of 7 rows" in err


def test_frequency_weights_count_repeats(cli, rows):
    repeated = rows.latency.repeat(rows.repeats)
    flags = "mean", "rows.csv", *VALUE, "--weight", "repeats", "--json"
    sampled, counted = cli(*flags).json, cli(*flags, "--frequency-weights").json
    for result in (sampled, counted):
        expected = 5, repeated.mean(), repeated.sum(), np.std(repeated)
        assert (result["n"], result["mean"], result["sum"], result["std"]) == pytest.approx(expected, rel=1e-14)
    assert sampled["mean_ci"] == [None, None]
    assert counted["mean_ci"][1] == pytest.approx(repeated.mean() + stats.t.ppf(0.975, 7) * repeated.sem())


def test_each_flag_is_its_setting(cli, rows):
    rows.to_parquet("whole.parquet")
    flags = "--lower-is-better --quantile 0.99 --max-buckets 64 --missing error --frequency-weights --save out.state"
    assert cli("mean", "whole.parquet", *VALUE, *flags.split()).code == 0
    expected = se.MeanAccumulator(False, [0.99], max_buckets=64, missing="error", frequency_weights=True)
    assert se.load("out.state") == expected.update(rows.latency)


@pytest.mark.parametrize(("flags", "order"), [((), ["north", "south"]), (("--lower-is-better",), ["south", "north"])])
def test_the_weakest_slice_comes_first_also_after_a_merge(cli, flags, order):
    direct = cli("mean", "rows.csv", *VALUE, "--by", "region", *flags, "--save", "out.state")
    for outcome in (direct, cli("merge", "out.state")):
        assert [text.split()[0] for text in outcome.out.splitlines() if text.startswith(("north", "south"))] == order


@pytest.mark.parametrize(("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_every_slice_of_every_window_is_written(cli, rows, suffix, read):
    assert cli("mean", "rows.csv", *VALUE, "--by", "region", *DAILY, "--output", f"out.{suffix}").code == 0
    written = read(f"out.{suffix}")
    found = {(str(row.start)[:10], row.region): row.mean for row in written.itertuples()}
    assert found == rows.groupby(["at", "region"]).latency.mean().to_dict()


def test_the_report_holds_the_figures_and_the_slices(cli, tmp_path):
    assert cli("mean", "rows.csv", *VALUE, "--by", "region", *DAILY, "--html", "page.html").code == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert [text for text in ("latency, from rows.csv", "Standard deviation", "south") if text not in page] == []


@pytest.mark.parametrize(
    ("flags", "subject", "highest"),
    [
        ((), "mean", 11),
        ((), "sum", 66),
        (("--quantile", 0.5), "quantile@0.5", 3),
        (("--by", "region"), "mean", 20),
        (("--by", "region"), "mean[region=north]", 2),
        (("--by", "region"), "overall.mean", 11),
        (DAILY, "mean", 13.75),
    ],
)
def test_a_gate(cli, flags, subject, highest):
    rules = f"{subject} <= {highest}", f"{subject} < {highest}"
    assert [cli("mean", "rows.csv", *VALUE, *flags, *ALLOWANCE, "--require", rule).code for rule in rules] == [0, 3]


def test_a_failed_gate_names_the_window_and_the_slice(cli):
    outcome = cli("mean", "rows.csv", *VALUE, "--by", "region", *DAILY, *ALLOWANCE, "--require", "mean < 20")
    where = "window='2026-01-02T00:00:00+00:00' and region='south'"
    assert line(outcome.err, "Failed") == f"Failed: mean < 20 is false for {where}: mean is 25"


def test_states_merge_into_that_of_all_rows(cli, rows, tmp_path):
    flags = *VALUE, "--quantile", 0.5, "--by", "region", *DAILY
    for name, part in ("a", rows[::2]), ("b", rows[1::2]), ("all", rows):
        part.to_csv(f"{name}.csv", index=False)
        assert cli("mean", f"{name}.csv", *flags, "--save", f"{name}.state").code == 0
    merged = cli("merge", "a.state", "b.state", "--save", "merged.state", "--json").json
    assert (tmp_path / "merged.state").read_bytes() == (tmp_path / "all.state").read_bytes()
    assert merged["overall"]["overall"]["mean"] == 11


def test_a_sum_loses_nothing_to_cancellation(cli, tmp_path):
    values = [1e17, 0.1, 3, -1e17]
    (tmp_path / "far.csv").write_text("latency\n" + "\n".join(map(repr, values)) + "\n")
    assert cli("mean", "far.csv", *VALUE, "--json").json["sum"] == math.fsum(values)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("mean rows.csv", 2, "--value"),
        ("mean rows.csv --value latency --actual region", 2, "--actual"),
        ("mean rows.csv --value latency --quantile 2", 2, "quantile"),
        ("mean rows.csv --value latency --require auc>0.5", 2, "The metrics are n, skipped"),
        ("mean rows.csv --value latncy", 1, "'latency'"),
        ("mean rows.csv --value region", 1, "line 2, column 'region'"),
        ("mean rows.csv --value latency --missing error", 1, "line 8, column 'latency'"),
        ("merge mean.state --gains", 2, "need a binary state"),
        ("merge mean.state lower.state", 1, "higher_is_better"),
    ],
)
def test_a_mistake_is_named(cli, arguments, code, message):
    se.MeanAccumulator().update([1]).save("mean.state")
    se.MeanAccumulator(higher_is_better=False).update([2]).save("lower.state")
    outcome = cli(*arguments.split())
    assert (outcome.code, outcome.out) == (code, "")
    assert message in outcome.err
