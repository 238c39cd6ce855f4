"""The collector, the server, and a real Prometheus that scrapes it."""

import json
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

import streameval as se
from streameval.monitor.monitor import state_of
from tests.monitor.rig import HOUR, Rig, append, command, events, hourly, running, wait_for
from tests.monitor.test_paging import scores

client = pytest.importorskip("prometheus_client")
needs_programs = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs prometheus and promtool"
)

# In the first hour one of four pairs is in the right order. The last row is in a window that has not ended.
ROWS = [
    (0, 0.2, 1, "a"),
    (0, 0.6, 1, "a"),
    (0, 0.4, 0, "a"),
    (0, 0.8, 0, 'b"\n'),
    (time.time() + 2 * HOUR, 0.5, 1, "a"),
]
RECORDS = [dict(zip(["at", "score", "label", "Shop-Id"], row, strict=True)) for row in ROWS]


def get(address, path):
    with build_opener(ProxyHandler({})).open(f"http://{address}{path}", timeout=60) as response:
        return response.read().decode()


def registry_of(monitor, **options):
    registry = client.CollectorRegistry(auto_describe=True)
    client.Counter("requests", "The service's own.", registry=registry).inc()
    registry.register(monitor.collector(**options))
    return registry


def test_in_a_services_own_registry(rig):
    with rig.monitor(hourly(se.Sliced(se.BinaryAccumulator())), by="Shop-Id", alerts=["auc < 0.3"]) as monitor:
        value, complete = registry_of(monitor, max_slices=1).get_sample_value, {"window": "complete"}
        assert value("streameval_predictions_total") == 0
        append(rig.log, *RECORDS, b"{")
        monitor.run(once=True)
        assert [value(f"streameval_{name}") for name in ("up", "predictions_total", "rejected_total")] == [1, 5, 1]
        assert value("streameval_auc", complete) == 1 / 4
        assert value("streameval_recall", complete | {"threshold": "0.5"}) == 1 / 2
        assert value("streameval_slice_auc", complete | {"by_shop_id": "a"}) == 1 / 2
        assert value("streameval_slice_rows", complete | {"by_shop_id": 'b"\n'}) is None
        assert value("streameval_omitted_slices", complete) == 1
        assert value("streameval_rows", {"window": "latest"}) == 1
        assert value("streameval_auc", {"window": "latest"}) is None
        assert value("streameval_alert_firing", {"rule": "auc < 0.3"}) == 1
        assert value("streameval_alert_firing", {"rule": "rejected_share >= 0.01"}) == 1
    assert (value("streameval_up"), value("requests_total")) == (0, 1)


@pytest.mark.prometheus
@needs_programs
@pytest.mark.parametrize(
    ("prototype", "prediction", "sample"),
    [
        (se.BinaryAccumulator(thresholds=[0.1, 0.5]), "score", 'streameval_auc{window="complete"} 0.25'),
        (se.RegressionAccumulator(), "score", 'streameval_mape_ratio{window="latest"} 0.5'),
        (se.MulticlassAccumulator(), "guess", 'streameval_accuracy{window="complete"} 1.0'),
    ],
)
def test_promtool_accepts_the_metrics(rig, prototype, prediction, sample):
    append(rig.log, *({**record, "guess": record["label"]} for record in RECORDS))
    with rig.monitor(hourly(se.Sliced(prototype)), by="Shop-Id", prediction=prediction, alerts=["n > 0"]) as monitor:
        monitor.run(once=True)
        page = client.generate_latest(registry_of(monitor)).decode()
    assert sample in page.splitlines()
    done = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.long
@pytest.mark.prometheus
@needs_programs
def test_prometheus_scrapes_the_command_and_fires_the_example_rules(rig, examples, tmp_path):
    """Only the frauds, one row in ten, get a label. Their scores are the lowest, and all drift in the last hour."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        web = f"127.0.0.1:{probe.getsockname()[1]}"

    def firing():
        try:
            alerts = json.loads(get(web, "/api/v1/alerts"))["data"]["alerts"]
        except OSError:
            return {}
        firing = {alert["labels"]["alertname"]: alert for alert in alerts if alert["state"] == "firing"}
        return len(firing) >= 3 and firing

    hours = [scores(hour, 4 if hour == 4 else 1) for hour in range(5)]
    records = [{**record, "id": id} for id, record in enumerate(it for records in hours for it in records)]
    flags = ["--labels", rig.labels, "--id", "id", "--default-label", 0, "--label-timeout", "2h", "--reference", "1h"]
    with command(rig.log, *flags, "--keep", "3h", "--listen", "127.0.0.1:0", "--alert", "auc < 0.7") as monitor:
        address = monitor.stderr.readline().decode().split()[-1]
        assert get(address, "/healthz") == "ok\n"
        with pytest.raises(HTTPError, match="404"):
            get(address, "/other")
        config = shutil.copytree(examples / "prometheus", tmp_path / "config") / "prometheus.yml"
        config.write_text(config.read_text().replace("15s", "500ms").replace("127.0.0.1:9464", address))
        flags = [f"--config.file={config}", f"--web.listen-address={web}", f"--storage.tsdb.path={tmp_path / 'tsdb'}"]
        with running("prometheus", *flags, stderr=subprocess.DEVNULL):
            rig.label([record for record in records[:2400] if record["score"] < 0.1][:99])
            rig.predict(records)
            alerts = wait_for(firing)
    assert set(alerts) == {"ModelRanksBadly", "ScoresHaveDrifted", "MonitorRuleIsTrue"}
    assert alerts["ModelRanksBadly"]["annotations"]["summary"].startswith("AUC was 0.0")


@pytest.mark.parametrize(("settings", "hour"), [({}, 3), ({"min_coverage": 0.5}, 4), ({"label_policy": "last"}, 0)])
def test_complete_is_the_newest_window_that_is_fit_to_judge_for_each_series(rig, settings, hour):
    rig.predict(events(360))
    rig.label(events(270))
    with rig.monitor(join=True, label_timeout="4h", **settings) as monitor:
        monitor.run(once=True)
        value, complete = registry_of(monitor).get_sample_value, {"window": "complete"}
        assert value("streameval_window_start_timestamp_seconds", complete) == hour * HOUR
        assert value("streameval_scores_window_start_timestamp_seconds", complete) == 5 * HOUR


def test_the_gauge_of_drift_keeps_the_reference_that_its_rule_fired_on(rig):
    append(rig.log, *(record for hour in range(6) for record in scores(hour, 1 if hour < 2 else 4)))
    with rig.monitor(reference="1h", alerts=["psi > 0.25"]) as monitor:
        monitor.run(once=True)
        assert registry_of(monitor).get_sample_value("streameval_psi", {"window": "complete"}) > 1


def test_early_warnings_are_exported(rig):
    reference = se.BinaryAccumulator().update([0.2, 0.2, 0.6, 0.6], [0, 0, 0, 1])
    append(rig.log, *RECORDS, {"at": RECORDS[-1]["at"] + HOUR, "score": 0.6}, b"{")
    with rig.monitor(reference=reference) as monitor:
        monitor.run(once=True)
        value, latest = registry_of(monitor).get_sample_value, {"window": "latest"}
        assert value("streameval_scores_mean", latest) == 0.6
        assert value("streameval_drift_ks", latest) == 0.5
        assert value("streameval_psi", latest) == pytest.approx(0.5 * np.log(2) + (1e-4 - 0.5) * np.log(2e-4))
        assert value("streameval_estimated_auc", latest) == 0.5
        assert value("streameval_rejected_ratio") == 1 / 7
        assert 0 < value("streameval_silence_seconds") < 60


@pytest.mark.prometheus
@needs_programs
def test_two_monitors_share_a_registry(rig, tmp_path):
    other = Rig(tmp_path / "other")
    append(rig.log, *RECORDS)
    append(other.log, *RECORDS[:4])
    with rig.monitor() as first, other.monitor(reference=se.BinaryAccumulator().update([0.1, 0.9], [0, 1])) as second:
        first.run(once=True)
        second.run(once=True)
        a, b = first.collector(labels={"model": "a"}), second.collector(labels={"model": 'b"'})
        apart, together = client.CollectorRegistry(auto_describe=True), client.CollectorRegistry(auto_describe=True)
        apart.register(a)
        apart.register(b)
        together.register(a + b)
        for value in apart.get_sample_value, together.get_sample_value:
            assert [value("streameval_predictions_total", {"model": name}) for name in ("a", 'b"')] == [5, 4]
            assert value("streameval_change_auc", {"model": 'b"', "window": "latest"}) == 1 / 4 - 1
        page = client.generate_latest(together).decode()
        with pytest.raises(se.InputError, match="constant label"):
            first.collector(labels={"window": "a"})
    done = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_a_scrape_is_answered_while_the_monitor_is_busy(rig):
    append(rig.log, *RECORDS)
    with rig.monitor() as monitor:
        value = registry_of(monitor).get_sample_value
        (thread := threading.Thread(target=monitor.run)).start()
        try:
            wait_for(lambda: value("streameval_predictions_total") == 5)
            with ThreadPoolExecutor(1) as scraper, state_of(monitor).reading():
                assert scraper.submit(value, "streameval_predictions_total").result(60) == 5
        finally:
            monitor.stop()
            thread.join()
