"""A regression's extra losses, against scikit-learn, SciPy and decimal arithmetic."""

import math
import pickle
from decimal import Decimal, localcontext
from functools import partial

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

import streameval as se

RNG = np.random.default_rng(4)
PREDICTION, SCALE, WEIGHTS = RNG.gamma(2, 5, (3, 1500))
ACTUAL = PREDICTION * RNG.lognormal(0, 0.7, 1500)


def huber(actual, prediction, sample_weight=None, delta=1):
    return np.average(special.huber(delta, np.subtract(prediction, actual)), weights=sample_weight)


REFERENCES = {
    "rmsle": metrics.root_mean_squared_log_error,
    "poisson_deviance": metrics.mean_poisson_deviance,
    "gamma_deviance": metrics.mean_gamma_deviance,
    "huber@2.5": partial(huber, delta=2.5),
    **{f"tweedie_deviance@{p}": partial(metrics.mean_tweedie_deviance, power=p) for p in (-1.5, 0, 1, 1.5, 2, 3)},
}
SCALED = {"mase": metrics.mean_absolute_error, "rmsse": metrics.root_mean_squared_error}


@pytest.mark.parametrize("weight", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("scaled", SCALED)
def test_every_loss(weight, scaled):
    names = [*REFERENCES, scaled]
    result = se.RegressionAccumulator(extra=names).update(PREDICTION, ACTUAL, scale=SCALE, weight=weight).compute()
    expected = {name: loss(ACTUAL, PREDICTION, sample_weight=weight) for name, loss in REFERENCES.items()}
    expected[scaled] = SCALED[scaled](ACTUAL / SCALE, PREDICTION / SCALE, sample_weight=weight)
    assert result.extra == pytest.approx(expected, rel=1e-13)
    assert result.to_dict(flat=True).items() >= result.extra.items()
    assert result.to_table().select(names).to_pylist() == [result.extra]


def test_the_other_fields_are_those_of_a_plain_regression():
    def fields(**settings):
        accumulator = se.RegressionAccumulator(quantiles=[0.9], **settings)
        return accumulator.update(PREDICTION, ACTUAL - 3, weight=WEIGHTS).compute().to_dict() | {"extra": 0, "notes": 0}

    assert fields(extra=REFERENCES) == fields()
    assert b"extra" not in se.RegressionAccumulator(extra=[]).to_bytes()


@pytest.mark.parametrize("scaled", SCALED)
def test_every_instruction_set_gives_the_same_bytes(on_each_instruction_set, scaled):
    blank = se.RegressionAccumulator(extra=[*REFERENCES, scaled])
    states = on_each_instruction_set(lambda: blank.empty().update(PREDICTION, ACTUAL, scale=SCALE).to_bytes())
    assert len(set(states)) == 1


@pytest.mark.parametrize("prediction", [-2, -1, -0.5, 0, 3])
@pytest.mark.parametrize("actual", [-2, -1, -0.5, 0, 3])
def test_a_loss_is_undefined_just_where_scikit_learn_refuses(prediction, actual):
    predictions, actuals = [prediction, 2.0], [actual, 5.0]
    result = se.RegressionAccumulator(extra=REFERENCES).update(predictions, actuals).compute()
    assert result.mae == (abs(prediction - actual) + 3) / 2
    for name, loss in REFERENCES.items():
        try:
            expected = loss(actuals, predictions)
        except ValueError:
            expected = math.nan
        assert result.extra[name] == pytest.approx(expected, rel=1e-13, nan_ok=True), name
        assert any(note.startswith(f"{name} is undefined") for note in result.notes) == math.isnan(expected)


@pytest.mark.parametrize("scale", [0, -1, 1e-70])
def test_a_bad_scale_costs_only_its_own_slice_its_scaled_losses(scale):
    accumulator = se.Sliced(se.RegressionAccumulator(extra=["mase", "huber@9"]))
    accumulator.update([3, 5, 9, 9], [1, 1, 1, 1], scale=[scale, 8, None, -1], weight=[1, 1, 1, 0], by=list("abbb"))
    assert accumulator.compute().to_table().select(["key", "skipped", "mase", "huber@9"]).sort_by(
        "key"
    ).to_pylist() == [
        {"key": "a", "skipped": 0, "mase": None, "huber@9": 2},
        {"key": "b", "skipped": 1, "mase": 0.5, "huber@9": 8},
    ]


def test_a_loss_too_large_to_sum_is_undefined_alone():
    result = se.RegressionAccumulator(extra=["tweedie_deviance@-9", "rmsle"]).update(1e50, 0).compute()
    assert math.isnan(result.extra["tweedie_deviance@-9"])
    assert result.extra["rmsle"] == pytest.approx(50 * math.log(10))


@pytest.mark.parametrize(("prediction", "actual"), [(1e6, 1e6 + 0.01), (3e-12, 1e-12), (7.0, 7.0), (1e-9, 1e9)])
def test_digits_survive_where_the_usual_formulas_cancel(prediction, actual):
    with localcontext(prec=60):
        p, y = Decimal(prediction), Decimal(actual)
        expected = {
            "rmsle": abs(((1 + p) / (1 + y)).ln()),
            "poisson_deviance": 2 * (y * (y / p).ln() - y + p),
            "gamma_deviance": 2 * ((p / y).ln() + y / p - 1),
            "tweedie_deviance@1.5": 4 * (y.sqrt() - p.sqrt()) ** 2 / p.sqrt(),
        }
    result = se.RegressionAccumulator(extra=expected).update(prediction, actual).compute()
    assert result.extra == pytest.approx({name: float(value) for name, value in expected.items()}, rel=1e-6, abs=0)


def test_a_name_has_one_meaning_however_it_is_spelled():
    accumulator = se.RegressionAccumulator(extra=["huber@1.0", "RMSLE", "huber@1"]).update(4, 1)
    assert accumulator == se.RegressionAccumulator(extra=["rmsle", "huber@1"]).update(4, 1)
    extra = pickle.loads(pickle.dumps(accumulator.compute())).extra
    assert (list(extra), extra["huber@1.0"]) == (["huber@1", "rmsle"], 2.5)
    with pytest.raises(KeyError):
        extra["huber@2"]


def test_clusters_give_each_loss_an_interval():
    accumulator = se.Clustered(se.RegressionAccumulator(extra=["huber@1", "rmsle"]))
    result = accumulator.update(PREDICTION, ACTUAL, cluster=np.arange(1500)).compute()
    low, high = result.extra_ci["huber@1"]
    assert high - low == pytest.approx(2 * 2.04 * stats.sem(special.huber(1, PREDICTION - ACTUAL)), rel=0.4)
    flat = result.to_dict(flat=True)
    assert (flat["huber_ci_low@1"], flat["rmsle_ci_high"]) == (low, result.extra_ci["rmsle"][1])


@pytest.mark.parametrize(
    "name", ["msle", 3, "rmsle@1", "huber", "huber@0", "huber@inf", "tweedie_deviance@0.5", "tweedie_deviance@x"]
)
def test_bad_names(name):
    with pytest.raises(se.InputError, match="@"):
        se.RegressionAccumulator(extra=[name])


def test_scale_and_its_losses_go_together():
    with pytest.raises(se.InputError, match="mase and rmsse need scale"):
        se.RegressionAccumulator(extra="mase").update(1.0, 2.0)
    with pytest.raises(se.InputError, match="used only by mase and rmsse"):
        se.RegressionAccumulator().update(1.0, 2.0, scale=1.0)
