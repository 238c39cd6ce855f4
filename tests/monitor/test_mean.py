"""A kind with one input, and no actual, is watched as the others are."""

import shutil
import subprocess

import pytest

import streameval as se
from streameval.monitor import Monitor
from streameval.storage.checkpoint import read_folder
from tests.monitor.rig import HOUR, append, counts, hourly

BY_ROUTE = hourly(se.Sliced(se.MeanAccumulator(higher_is_better=False, quantiles=[0.5])))
FLAGS = ["--value", "latency", "--time", "at", "--time-unit", "s", "--once"]


def requests(hour, route, *latencies):
    return [{"at": hour * HOUR, "route": route, "latency": latency} for latency in latencies]


def monitor_of(rig, **settings):
    fields = {"value": "latency", "by": "route", "time": "at", "time_unit": "s"}
    return Monitor(rig.log, BY_ROUTE, state_dir=rig.state, on_alert=rig.hear, **fields | settings)


def test_alerts_and_rows_go_on_after_each_restart(rig):
    parts = [requests(0, "a", 10, 30), requests(0, "b", 170, None, "slow"), requests(1, "b", 20)]
    for part in parts:
        append(rig.log, *part)
        with monitor_of(rig, alerts=["mean > 100"], min_rows=1) as monitor:
            monitor.run(once=True)
            result = monitor.compute()
    assert [(alert["status"], alert["key"], alert["value"]) for alert in rig.alerts] == [
        ("firing", {"route": "b"}, 170),
        ("resolved", {"route": "b"}, 20),
    ]
    assert [(window.result.overall.mean, window.predictions) for window in result.windows] == [(70, 4), (20, 1)]
    assert counts(result) == {"predictions": 5, "labels": 5, "matched": 5, "rejected": 1}
    columns = {"by": {"route": list("aabbb")}, "time": [0, 0, 0, 0, HOUR], "time_unit": "s"}
    assert read_folder(rig.state) == BY_ROUTE.empty().update(value=[10, 30, 170, None, 20], **columns)


def test_a_folder_is_held_to_its_value(rig):
    monitor_of(rig).close()
    with pytest.raises(se.StateError, match="value was 'latency' and is now 'size'"):
        monitor_of(rig, value="size")


def test_the_inputs_of_another_kind_are_refused(rig):
    with pytest.raises(se.InputError, match="takes value, but got prediction and actual"):
        rig.monitor(hourly(se.MeanAccumulator()))


def test_there_are_no_labels_to_join(rig, cli):
    with pytest.raises(se.InputError, match="takes only value"):
        monitor_of(rig, labels=rig.labels, id="id")
    done = cli("monitor", "mean", rig.log, *FLAGS, "--labels", rig.labels, "--id", "id")
    assert (done.code, "takes only value" in " ".join(done.err.split())) == (2, True)


def test_the_command(rig, cli):
    append(rig.log, *requests(0, "a", 10, 30), *requests(0, "b", 170))
    assert cli("monitor", "mean", rig.log, *FLAGS, "--json").json["windows"][0]["mean"] == 70
    shown = cli("monitor", "mean", rig.log, *FLAGS, "--by", "route").out
    assert ("1970-01-01 00:00" in shown, "170" in shown) == (True, True)


@pytest.fixture
def registry(rig):
    registry = pytest.importorskip("prometheus_client").CollectorRegistry()
    append(rig.log, *requests(0, "a", 10, 30), *requests(0, "b", 170))
    with monitor_of(rig) as monitor:
        monitor.run(once=True)
        registry.register(monitor.collector())
        yield registry


def test_its_series(registry):
    def value(name, **labels):
        return registry.get_sample_value(f"streameval_{name}", {"window": "latest", **labels})

    assert (value("rows"), value("mean"), value("sum_value"), value("quantile", q="0.5")) == (3, 70, 210, 30)
    assert (value("slice_mean", by_route="a"), value("slice_std", by_route="a")) == (20, 10)
    assert value("mean_ci_low") < 70 < value("mean_ci_high")
    assert value("slice_mean_ci_low", by_route="b") is None


@pytest.mark.prometheus
@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_promtool_accepts_its_series(registry):
    page = pytest.importorskip("prometheus_client").generate_latest(registry)
    done = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")
