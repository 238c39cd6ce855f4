"""A forecast's quantiles and a regression's scale wait for their labels, across restarts."""

import pytest

import streameval as se
from streameval.monitor import Monitor
from streameval.storage.checkpoint import read_folder
from tests.monitor.rig import HOUR, append, counts, hourly

START = 1_700_000_000 // HOUR * HOUR
PREDICTIONS = [
    {"id": 1, "at": START, "store": "a", "p10": 1, "p90": 4, "naive": 2, "w": 1},
    {"id": 2, "at": START, "store": "b", "p10": 2, "p90": 6, "naive": 4, "w": 3},
    {"id": 3, "at": START, "store": "b", "p10": 1e99, "p90": 6, "naive": 1e99, "w": 1},
]
LABELS = [{"id": 2, "sales": 7}, {"id": 1, "sales": 3}]
ROWS = {"actual": [3, 7], "weight": [1, 3], "by": {"store": ["a", "b"]}, "time": [START] * 2, "time_unit": "s"}
FIELDS = {"actual": "sales", "time": "at", "time_unit": "s", "by": "store", "weight": "w", "id": "id"}


@pytest.mark.parametrize(
    ("prototype", "fields", "inputs", "rule", "value"),
    [
        (
            se.ForecastAccumulator([0.9, 0.1], missing="error"),
            {"prediction": {0.1: "p10", 0.9: "p90"}},
            {"prediction": [[4, 1], [6, 2]]},
            "coverage@0.9 < 0.2",
            0,
        ),
        (se.ForecastAccumulator([0.1]), {"prediction": "p10"}, {"prediction": [1, 2]}, "pinball@0.1 > 0.45", 0.5),
        (
            se.RegressionAccumulator(extra=["mase", "huber@1"]),
            {"prediction": "p90", "scale": "naive"},
            {"prediction": [4, 6], "scale": [2, 4]},
            "mase < 0.3",
            0.25,
        ),
    ],
    ids=["forecast", "one-level", "scale"],
)
def test_late_labels(rig, prototype, fields, inputs, rule, value):
    windows = hourly(se.Sliced(prototype))
    settings = {"labels": rig.labels, "state_dir": rig.state, "alerts": [rule], "on_alert": rig.hear, "min_rows": 1}
    for predictions, labels in (PREDICTIONS, []), ([], LABELS):
        append(rig.log, *predictions)
        append(rig.labels, *labels)
        with Monitor(rig.log, windows, **settings, **FIELDS, **fields) as monitor:
            monitor.run(once=True)
            result = monitor.compute()
    assert counts(result) == {"predictions": 2, "labels": 2, "matched": 2, "rejected": 1}
    assert read_folder(rig.state) == windows.empty().update(**inputs, **ROWS)
    assert [(alert["key"], alert["value"]) for alert in rig.alerts] == [({"store": "b"}, value)]


@pytest.mark.parametrize(
    ("prototype", "prediction", "series", "labels", "value"),
    [
        (se.ForecastAccumulator([0.1, 0.9]), ["p10", "p90"], "pinball", {"level": "0.9"}, 2.7),
        (se.RegressionAccumulator(extra=["huber@1"]), "p90", "huber", {"at": "1"}, 2.5),
    ],
    ids=["forecast", "extra"],
)
def test_prometheus_gets_the_number_after_the_at_as_a_label(rig, prototype, prediction, series, labels, value):
    registry = pytest.importorskip("prometheus_client").CollectorRegistry()
    append(rig.log, {**PREDICTIONS[0], "sales": 7})
    with Monitor(
        rig.log, hourly(prototype), prediction=prediction, actual="sales", time="at", time_unit="s"
    ) as monitor:
        monitor.run(once=True)
        registry.register(monitor.collector())
        assert registry.get_sample_value(f"streameval_{series}", {"window": "latest", **labels}) == pytest.approx(value)
