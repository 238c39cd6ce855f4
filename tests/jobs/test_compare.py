"""Paired tests against the quadratic form of DeLong's test and SciPy's paired t statistic."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import streameval as se
from tests.references import delong

COLUMNS = {"baseline": "a", "candidate": "b", "actual": "y"}


def table(n=500, seed=0):
    rng = np.random.default_rng(seed)
    labels, (shared, first, second) = rng.random(n) < 0.3, rng.normal(size=(3, n))
    return {"a": labels + 0.8 * shared + 0.6 * first, "b": 1.3 * labels + 0.8 * shared + 0.6 * second, "y": labels}


def assert_test(found, baseline, candidate, error, distribution=stats.norm):
    difference = candidate - baseline
    assert (found.baseline, found.candidate, found.difference) == pytest.approx((baseline, candidate, difference))
    assert found.ci == pytest.approx(difference + error * distribution.ppf([0.025, 0.975]), rel=1e-9)
    assert found.z == pytest.approx(difference / error, rel=1e-9)
    assert found.p_value == pytest.approx(2 * distribution.sf(abs(difference / error)), rel=1e-7, abs=0)


def assert_paired(found, baseline, candidate):
    assert_test(found, baseline.mean(), candidate.mean(), stats.sem(candidate - baseline), stats.t(len(baseline) - 1))


@pytest.mark.parametrize("digits", [0, 9])
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_binary(digits, logits, sign):
    rows = table()
    labels, models = rows["y"], [rows[name].round(digits) for name in "ab"]
    given = {name: sign * x if logits else expit(sign * x) for name, x in zip("ab", models, strict=True)}
    prototype = se.BinaryAccumulator(logits=logits, higher_is_positive=sign > 0)
    result = se.compare({**given, "y": labels}, prototype, **COLUMNS)
    aucs, covariance = delong(labels, *models)
    assert_test(result.auc, *aucs, np.sqrt([1, -1] @ covariance @ [1, -1]))
    assert_paired(result.log_loss, *(np.logaddexp(0, np.where(labels, -x, x)) for x in models))
    assert_paired(result.brier, *((expit(x) - labels) ** 2 for x in models))
    assert (result.n, result.exact, result.notes) == (500, True, ())


def test_regression():
    rows = {name: 1e9 + values for name, values in table().items()}
    result = se.compare(iter([rows]), se.RegressionAccumulator(), **COLUMNS)
    assert_paired(result.mae, *(abs(rows[name] - rows["y"]) for name in "ab"))
    assert_paired(result.mse, *((rows[name] - rows["y"]) ** 2 for name in "ab"))


def test_with_16_buckets_the_bounds_and_the_interval_hold_the_exact_ones():
    rows = table()
    aucs, covariance = delong(rows["y"], rows["a"], rows["b"])
    result = se.compare(rows, se.BinaryAccumulator(max_buckets=16), **COLUMNS)
    auc, difference = result.auc, aucs[1] - aucs[0]
    for name, value in zip(("baseline", "candidate", "difference"), (*aucs, difference), strict=True):
        assert getattr(auc, f"{name}_bounds")[0] < value < getattr(auc, f"{name}_bounds")[1]
    low, high = stats.norm.interval(0.95, difference, np.sqrt([1, -1] @ covariance @ [1, -1]))
    assert auc.ci[0] < low < high < auc.ci[1]
    assert np.isnan(result.log_loss.difference)
    assert not result.exact
    assert all(word in " ".join(result.notes) for word in ("max_buckets", "logits=True"))


@pytest.mark.parametrize(("kind", "metric"), [(se.BinaryAccumulator, "auc"), (se.RegressionAccumulator, "mse")])
class TestEitherKind:
    def test_only_rows_that_both_scored_count(self, kind, metric):
        rows = table()
        rest = {name: values[20:] for name, values in rows.items()}
        rows["a"][:12] = rows["b"][8:20] = np.nan
        result = se.compare(rows, kind(), **COLUMNS)
        assert (result.n, result.skipped) == (480, 20)
        assert getattr(result, metric) == getattr(se.compare(rest, kind(), **COLUMNS), metric)
        with pytest.raises(se.InputError, match=r"'b'.*missing"):
            se.compare({**rows, "a": table()["a"]}, kind(missing="error"), **COLUMNS)

    def test_weights(self, kind, metric):
        rows, weights = table(), np.arange(500) % 4
        expected = getattr(se.compare({k: v.repeat(weights) for k, v in rows.items()}, kind(), **COLUMNS), metric)
        counted, sampled = (
            getattr(se.compare({**rows, "w": weights}, kind(frequency_weights=flag), **COLUMNS, weight="w"), metric)
            for flag in (True, False)
        )
        assert (counted.z, *counted.ci) == pytest.approx((expected.z, *expected.ci))
        assert sampled.difference == pytest.approx(expected.difference)
        assert np.isnan([sampled.z, sampled.p_value, *sampled.ci]).all()

    def test_a_model_against_its_copy(self, kind, metric):
        result = se.compare(table() | {"b": table()["a"]}, kind(), **COLUMNS)
        found = getattr(result, metric)
        assert (found.difference, found.p_value) == (0, 1)
        assert np.isnan(found.ci).all()
        assert "has no interval" in str(result.notes)

    def test_batches_change_nothing(self, kind, metric):
        rows = table()
        batches = [{name: values[at : at + 70] for name, values in rows.items()} for at in range(0, 500, 70)]
        assert se.compare(batches[::-1], kind(), **COLUMNS) == se.compare(rows, kind(), **COLUMNS)

    @pytest.mark.parametrize("n", [0, 1])
    def test_too_few_rows(self, kind, metric, n):
        result = se.compare(table(n), kind(), **COLUMNS)
        assert np.isnan(getattr(result, metric).p_value)
        assert result.notes[0] in str(result)


def test_infinite_logits():
    rows = {"a": [np.inf, -np.inf, 1, 0], "b": [np.inf, np.inf, -np.inf, 0], "y": [1, 0, 0, 1]}
    result = se.compare(rows, se.BinaryAccumulator(logits=True), **COLUMNS)
    assert (result.auc.baseline, result.auc.candidate) == (3 / 4, 2.5 / 4)
    assert result.log_loss.candidate == pytest.approx((52 + 1) * np.log(2) / 4)


def test_a_binary_source_must_give_the_same_rows_twice():
    class Drifting:
        seed = 0

        def __iter__(self):
            self.seed += 1
            yield table(seed=self.seed)

    for source, message in ((iter([table()]), "only once"), (Drifting(), "changed between")):
        with pytest.raises(se.InputError, match=message):
            se.compare(source, se.BinaryAccumulator(), **COLUMNS)


@pytest.mark.long
def test_intervals_cover_about_95_percent():
    runs, covered = 500, np.zeros(2)
    truths = stats.norm.cdf(1.3 / 2**0.5) - stats.norm.cdf(1 / 2**0.5), 0.3 * 0.3**2
    for seed in range(runs):
        rows = table(300, seed)
        auc = se.compare(rows, se.BinaryAccumulator(), **COLUMNS, threads=1).auc
        mse = se.compare(rows, se.RegressionAccumulator(), **COLUMNS, threads=1).mse
        covered += [found.ci[0] <= truth <= found.ci[1] for found, truth in zip((auc, mse), truths, strict=True)]
    # Three standard errors of a share of 500 runs.
    assert covered / runs == pytest.approx(0.95, abs=0.03)
