"""A kind that is defined here, in Python alone, gets exact sums, histograms, slices, windows and tables."""

import math

import numpy as np
import pytest

import streameval as se
from streameval import kernel
from streameval.accumulators.accumulator import STORED_CLASSES, PlainAccumulator, store_of
from streameval.results.about import About
from streameval.results.aggregates import Aggregates
from streameval.results.metric import Metric
from streameval.results.result import PlainResult
from streameval.state.kind import Input
from streameval.state.terms import TermsKind
from tests.kernel.stored import summary_in
from tests.kernel.twin import exact_sum


def mean_of(name):
    return Metric(f"Mean of {name}", "", lambda agg: agg.sums[name] / agg.sums["weight"])


class GrowthResult(PlainResult):
    aggregates_class = Aggregates
    mean_log, mean_exp, mean_product = map(mean_of, ["logs", "exps", "products"])

    def _about(self):
        return About("Growth", ["mean_log"], ["mean_log"])


class GrowthKind(TermsKind):
    def __init__(self):
        self.inputs = {"size": Input(), "rate": Input()}
        sums = {"logs": ["log"], "exps": ["exp"], "products": ["size", "rate"], "mixed": ["log", "rate"]}
        super().__init__(sums, [["rate", "rises"]], max_buckets=16, frequency_weights=False, missing="skip")

    def terms(self, used):
        return {**used, "log": kernel.log(used["size"]), "exp": kernel.exp(used["rate"]), "rises": used["rate"] > 0}


@pytest.fixture
def growth():
    """The class can be loaded only during one test, since other tests look at every class that can."""

    class Growth(PlainAccumulator, stored_name="growth"):
        def __init__(self, max_buckets=16, frequency_weights=False, missing="skip"):
            super().__init__(GrowthKind(), GrowthResult)

        def update(self, size, rate, weight=None):
            store_of(self).update([size, rate], weight)
            return self

    yield Growth
    del STORED_CLASSES["growth"]


def sample(n):
    rng = np.random.default_rng(n)
    return rng.lognormal(0, 9, n), rng.normal(0, 3, n), rng.integers(1, 4, n)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("n", [1, 20, 1_300])
def test_the_sums_are_exact(growth, n):
    size, rate, weight = sample(n)
    acc, logs = growth().update(size, rate, weight), kernel.log(size)
    factors = [], [logs], [kernel.exp(rate)], [size, rate], [logs, rate]
    assert summary_in(acc).sums == [exact_sum(weight.tolist(), *columns) for columns in factors]
    result = acc.compute()
    assert result.mean_log == pytest.approx(np.average(np.log(size), weights=weight), rel=1e-12)
    assert result.mean_exp == pytest.approx(np.average(np.exp(rate), weights=weight), rel=1e-12)


def test_a_histogram_counts_its_two_classes(growth):
    acc = growth().update([1, 1, 1], [2, -1, 2], [1, 5, 3])
    assert summary_in(acc).histograms == [(0, [(-1, -1, 5, 0), (2, 2, 0, 4)])]


@pytest.mark.parametrize("n", [2, 5_000])
def test_a_nan_term_undefines_only_the_sums_that_use_it(growth, n):
    size, rate, _ = sample(n)
    size[-1] = -1
    whole = growth().update(size, rate)
    assert [total is None for total in summary_in(whole).sums] == [False, True, False, False, True]
    good, bad = growth().update(size[:-1], rate[:-1]), growth().update(size[-1], rate[-1])
    for acc in (good + bad, bad + good, se.from_bytes(bad.to_bytes()) + good, se.from_bytes(whole.to_bytes())):
        assert acc.to_bytes() == whole.to_bytes()
        result = acc.compute()
        assert (result.n, math.isnan(result.mean_log)) == (n, True)
        assert result.mean_product == float(exact_sum(size, rate) / n)


def test_an_infinite_term_is_refused(growth):
    acc = growth()
    with pytest.raises(se.InputError, match=r"log\[1\]: -inf is beyond"):
        acc.update([1, 0], [0, 0])
    assert acc == growth()


def test_slices_and_windows_take_the_kinds_own_inputs(growth):
    acc = se.Windowed(se.Sliced(growth()), size="2d", step="1d")
    acc.update(size=[1, -1, 1], rate=[0, 0, None], by=["a", "b", "a"], time=["2024-01-01"] * 3)
    acc.update(math.e**2, 0.0, by="a", time="2024-01-02")
    table = acc.compute().to_table().to_pydict()
    assert table["key"] == ["a", "b", "a", "b", "a"]
    assert table["mean_log"] == pytest.approx([0, None, 1, None, 2])
    assert (table["mean_exp"], table["skipped"]) == ([1] * 5, [1, 0, 1, 0, 0])
    with pytest.raises(se.InputError, match="size and rate"):
        acc.update(size=[1], pace=[1], by=["a"], time=["2024-01-01"])
