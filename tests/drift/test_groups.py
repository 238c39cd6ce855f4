"""Drift by slice and by window: each part must equal the drift of its own rows from its own reference."""

import json
import pickle

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from streameval.metrics.drift import aggregates
from streameval.monitor import Monitor
from tests.by_name import verdict

pytestmark = pytest.mark.usefixtures("batches")

DAY = 86_400
START = 1_711_584_000  # 2024-03-28, three days before Berlin's clocks change.


class Rows:
    def __init__(self, seed, keys, days=6, n=1_500):
        rng = np.random.default_rng(seed)
        self.keys = rng.choice(keys, n)
        self.times = START + rng.integers(0, days * DAY, n)
        self.scores = rng.beta(2 + seed, 2, n)
        self.labels = rng.random(n) < self.scores

    def state(self, prototype, chosen=slice(None), by=None, **window):
        arguments = {"prediction": self.scores[chosen]}
        if isinstance(prototype, se.BinaryAccumulator):
            arguments["actual"] = self.labels[chosen]
        if by:
            prototype, arguments["by"] = se.Sliced(prototype), {by: self.keys[chosen]}
        if window:
            prototype = se.Windowed(prototype, **window)
            arguments |= {"time": self.times[chosen], "time_unit": "s"}
        return prototype.empty().update(**arguments)

    def within(self, start, end):
        return (start.timestamp() <= self.times) & (self.times < end.timestamp())


OLD, NEW = Rows(0, ["a", "b", "only old"]), Rows(1, ["b", "new", "a"])
BINARY = se.BinaryAccumulator(max_buckets=64, higher_is_positive=False)
SCORES = se.ScoreAccumulator(max_buckets=64)


@pytest.fixture
def watch(tmp_path):
    """Runs a monitor over the new rows, and returns its result and the alerts that fired."""
    columns = (column.tolist() for column in (NEW.scores, NEW.labels, NEW.keys, NEW.times))
    records = (dict(zip(("p", "y", "shop", "t"), row, strict=True)) for row in zip(*columns, strict=True))
    (log := tmp_path / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))

    def run(prototype, window, **settings):
        alerts = []
        windowed = se.Windowed(se.Sliced(prototype), **window)
        names = {"prediction": "p", "actual": "y", "by": "shop", "time": "t", "time_unit": "s"}
        with Monitor(log, windowed, on_alert=alerts.append, **names, **settings) as monitor:
            monitor.run(once=True)
            return monitor.compute(), [alert for alert in alerts if alert["status"] == "firing"]

    return run


@pytest.mark.mostly_long
@pytest.mark.parametrize("reference_window", [{}, {"size": "1d"}])
@pytest.mark.parametrize("reference_by", [None, "shop", "key"])
def test_each_slice_of_each_window_meets_its_reference(reference_by, reference_window):
    reference = OLD.state(BINARY, by=reference_by, **reference_window)
    result = se.drift(reference, NEW.state(SCORES, by="shop", size="4d", step="3d"))
    expected = []
    for window in result.windows:
        within = NEW.within(window.start, window.end)
        assert window.result.overall == se.drift(OLD.state(BINARY), NEW.state(SCORES, within))
        for part in window.result.slices:
            key = part.key["shop"]
            own = OLD.state(BINARY, OLD.keys == key if reference_by else slice(None))
            expected.append(se.drift(own, NEW.state(SCORES, within & (NEW.keys == key))))
            assert part.result == expected[-1]
    assert len(expected) >= 6
    assert result.to_table()["estimated.auc"].to_pylist() == [x.to_dict()["estimated"]["auc"] for x in expected]
    assert result.overall.overall == se.drift(OLD.state(BINARY), NEW.state(SCORES))


def test_a_slice_that_the_reference_lacks_is_undefined():
    result = se.drift(OLD.state(SCORES, by="shop"), NEW.state(BINARY, by="shop"))
    assert [np.isnan(part.result.psi) for part in result.slices] == [False, False, True]
    assert "the reference has no rows" in result.slices[2].result.notes[0]
    assert [verdict(result, f"psi[shop={key}] < 100") for key in ("a", "b", "new")] == ["true", "true", "unknown"]


def test_slices_by_several_columns_meet_on_all_of_them():
    def state(scores, shop, land):
        return se.Sliced(SCORES).update(scores, by={"shop": shop, "land": land})

    result = se.drift(state([1, 2, 3], [1, 1, 2], ["x", "y", "x"]), state([3, 2, 9], [2, 2, 1], ["x", "y", "y"]))
    assert result.to_table().select(["land", "shop", "ks"]).to_pylist() == [
        {"land": "x", "shop": "2", "ks": 0},
        {"land": "y", "shop": "1", "ks": 1},
        {"land": "y", "shop": "2", "ks": None},
    ]


def test_slices_by_other_columns_are_refused():
    with pytest.raises(se.InputError, match=r"sliced by 'land', but .* by 'shop'"):
        se.drift(OLD.state(SCORES, by="land"), NEW.state(SCORES, by="shop"))


@pytest.mark.parametrize("grouping", [{}, {"by": "shop"}, {"size": "1d"}, {"by": "shop", "size": "1d"}])
def test_a_result_is_a_snapshot_that_pickles_and_either_side_may_be_empty(grouping):
    reference, current = OLD.state(BINARY, **grouping), NEW.state(SCORES, **grouping)
    expected, result = se.drift(reference, current).to_dict(), se.drift(reference, current)
    assert se.drift(reference.empty(), current).to_table()["psi"].null_count == len(result.to_table())
    assert "psi" in se.drift(reference, current.empty()).to_table().column_names
    reference.reset(), current.reset()
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict() == expected


@pytest.mark.parametrize("window", [{"size": "1d", "timezone": "Europe/Berlin"}, {"size": "2d", "step": "1d"}])
def test_with_a_lag_each_window_meets_an_earlier_one(watch, window):
    binary, scores = se.BinaryAccumulator(higher_is_positive=False), se.ScoreAccumulator()
    windows = NEW.state(scores, **window).compute().windows
    rows = [NEW.within(it.start, it.end) for it in windows]
    changes = {
        (windows[2].start.isoformat(), key): NEW.labels[rows[2] & own].sum() - NEW.labels[rows[0] & own].sum()
        for key, own in ((key, key == NEW.keys) for key in ("a", "b", "new"))
    }
    rules = ["slices.change.positives < 1e9", "overall.psi >= 0"]
    result, alerts = watch(binary, window, reference="2d", alerts=rules, min_rows=1)

    assert len(result.windows) == len(rows) > 5
    for at, within in enumerate(rows):
        earlier = rows[at - 2] if at >= 2 else np.zeros_like(within)
        found = result.windows[at].drift
        assert found.overall == se.drift(NEW.state(binary, earlier), NEW.state(scores, within))
        assert len(found.slices) == 3
        for part in found.slices:
            is_own = NEW.keys == part.key["shop"]
            assert part.result == se.drift(NEW.state(binary, earlier & is_own), NEW.state(scores, within & is_own))
    assert {(alert["start"], alert["key"]["shop"]): alert["value"] for alert in alerts if alert["key"]} == changes
    assert [alert["start"] for alert in alerts if not alert["key"]] == [windows[2].start.isoformat()]


@pytest.mark.parametrize("by", [None, "shop"])
def test_a_fixed_reference_gives_its_own_values(watch, by):
    def auc(rows, key=None):
        chosen = slice(None) if key is None else key == rows.keys
        return roc_auc_score(rows.labels[chosen], rows.scores[chosen])

    def group_auc(rows):
        keys, counts = np.unique(rows.keys, return_counts=True)
        return np.average([auc(rows, key) for key in keys], weights=counts)

    expected = {("change.auc > -2", None): auc(NEW) - auc(OLD)}
    for key in ("a", "b") if by else ("a", "b", "new"):
        expected["change.auc > -2", key] = auc(NEW, key) - auc(OLD, key if by else None)
    if by:
        expected["change.group_auc > -2", None] = group_auc(NEW) - group_auc(OLD)
    reference, rules = OLD.state(se.BinaryAccumulator(), by=by), ["change.auc > -2", "change.group_auc > -2"]
    _, alerts = watch(se.BinaryAccumulator(), {"size": "12mo"}, reference=reference, alerts=rules)
    assert {(alert["rule"], alert["key"].get("shop")): alert["value"] for alert in alerts} == pytest.approx(expected)


def test_a_fixed_reference_is_fitted_once(watch, monkeypatch):
    fits, fit = [], aggregates._calibrations_of
    monkeypatch.setattr(aggregates, "_calibrations_of", lambda *given: fits.append(1) or fit(*given))
    result, alerts = watch(BINARY, {"size": "1d"}, reference=OLD.state(BINARY), alerts=["estimated.auc > 0"])
    result.to_dict()
    assert alerts
    assert len(fits) == 1
