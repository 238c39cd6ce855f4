"""Drift by slice and by window: each part must equal the drift of its own rows from its own reference."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import streameval as se
from streameval.inputs.calendar import Duration
from streameval.jobs import drift as job
from streameval.results import readout
from streameval.results.readings import Measure
from streameval.results.reference import Reference
from streameval.results.rules import Rule
from streameval.results.windowed_result import window_at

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
        if job.has_labels(prototype):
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


@pytest.fixture(autouse=True, params=[False, True], ids=["one batch", "many batches"])
def batches(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(readout, "_BATCH_SIZE", 700)
        monkeypatch.setattr(readout, "_MAX_SLIDING_BATCH_SIZE", 700)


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
    assert Rule.parse("psi < 100").verdicts(result).is_true.tolist() == [True, True, False]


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
def test_with_a_lag_each_window_meets_an_earlier_one(window):
    scores, labelled = (NEW.state(kind, by="shop", **window).compute().survey for kind in (SCORES, BINARY))
    lag = Duration.parse("2d", "lag")
    survey = job.drift_survey(scores, Reference(scores, lag), Reference(labelled, lag))
    change = Reference(labelled, lag).read(scores, scores.window_slices, Measure("positives"))
    positives = []
    for at in range(len(survey.windows)):
        within = NEW.within(*survey.span(at))
        earlier = NEW.within(*survey.span(at - 2)) if at >= 2 else np.zeros_like(within)
        found = window_at(survey, at).result
        assert found.overall == se.drift(NEW.state(BINARY, earlier), NEW.state(SCORES, within))
        for part in found.slices:
            is_own = NEW.keys == part.key["shop"]
            assert part.result == se.drift(NEW.state(BINARY, earlier & is_own), NEW.state(SCORES, within & is_own))
            positives.append(NEW.labels[earlier & is_own].sum() if at >= 2 else np.nan)
    np.testing.assert_array_equal(change.value, positives)
    assert np.isnan(survey.whole.psi)
    wholes, _ = Rule.parse("psi >= 0").window_verdicts(survey)
    assert wholes.is_true.tolist() == [at >= 2 for at in range(len(survey.windows))]


@pytest.mark.parametrize("by", [None, "shop"])
def test_a_fixed_reference_gives_its_own_values(by):
    reference = job.reference_of(OLD.state(se.BinaryAccumulator(), by=by))
    survey = NEW.state(se.BinaryAccumulator(), by="shop", size="12mo").compute().survey
    whole = roc_auc_score(OLD.labels, OLD.scores)
    aucs = {key: roc_auc_score(OLD.labels[OLD.keys == key], OLD.scores[OLD.keys == key]) for key in set(OLD.keys)}
    mean = np.mean([aucs[key] for key in OLD.keys])

    def read(parts, name):
        return reference.read(survey, parts, Measure(name)).value

    np.testing.assert_allclose(read(survey.windows, "auc"), [whole])
    np.testing.assert_allclose(read(survey.window_slices, "auc"), [aucs["a"], aucs["b"], np.nan] if by else [whole] * 3)
    np.testing.assert_allclose(read(survey.windows, "group_auc"), [mean if by else np.nan])


def test_a_fixed_reference_is_fitted_once(monkeypatch):
    fits, fit = [], job.calibrations_of
    monkeypatch.setattr(job, "calibrations_of", lambda *given: fits.append(1) or fit(*given))
    reference = job.reference_of(OLD.state(BINARY))
    for _ in range(3):
        job.drift_result(reference, NEW.state(SCORES, by="shop", size="1d")).to_dict()
    assert len(fits) == 1
