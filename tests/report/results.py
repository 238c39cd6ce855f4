"""Results of every kind, ordinary and awkward, for the tests of plots and pages."""

import re
from functools import cache
from html import unescape

import numpy as np
import pyarrow as pa

import streameval as se
from tests import shapes

HOSTILE = ["</script><script>window.hacked=1</script>", "$x$", r"$\frac{$", "北京市", '<b id="x">&amp;', "{{ 7*7 }}"]
N = 3000
SCORES, LABELS = shapes.rows("ordinary", N)
_rng = np.random.default_rng(1)
KEYS = np.array(HOSTILE)[_rng.choice(6, N, p=[0.5, 0.3, 0.1, 0.05, 0.03, 0.02])]
HOURS = _rng.choice(np.r_[0:240, 312:480], N)
TIMES = np.datetime64("2024-03-01T00") + HOURS.astype("timedelta64[h]")
ACTUAL = _rng.gamma(4, 25, N)
FORECAST = ACTUAL + _rng.normal(2, 15, N)
PROFIT = ACTUAL - 105
GUESSES = np.where(_rng.random(N) < 0.7, KEYS, _rng.permutation(KEYS))


def _binary(scores=SCORES, labels=LABELS, weight=None, **settings):
    return se.BinaryAccumulator(**settings).update(scores, labels, weight=weight).compute()


def _compared(accumulator, old, new, actual):
    return se.compare(pa.table({"a": old, "b": new, "y": actual}), accumulator, baseline="a", candidate="b", actual="y")


_MAKERS = {
    "binary": lambda: _binary(thresholds=[0.1, 0.5]),
    "coarse": lambda: _binary(*shapes.rows("cluster", N), max_buckets=16),
    "rare": lambda: _binary(*shapes.rows("rare", 50_000)),
    "logits": lambda: _binary(*shapes.rows("logits", N), logits=True, inclusive=False),
    "scorecard": lambda: _binary(np.round(700 - 200 * SCORES), higher_is_positive=False, thresholds=[600]),
    "weighted": lambda: _binary(weight=ACTUAL / 7, thresholds=[]),
    "infinite": lambda: _binary([-np.inf, -1.7e308, 0.2, 0.7, 1.7e308, np.inf], [0, 1, 0, 1, 0, 1]),
    "constant": lambda: _binary([0.3] * 4, [0, 1, 0, 0]),
    "only negatives": lambda: _binary([0.1, 0.7], [0, 0]),
    "only positives": lambda: _binary([np.inf], [1]),
    "empty": lambda: se.BinaryAccumulator().compute(),
    "regression": lambda: se.RegressionAccumulator(quantiles=[0.5, 0.99]).update(FORECAST, ACTUAL).compute(),
    "extra": lambda: se.RegressionAccumulator(extra=["rmsle", "huber@1"]).update(FORECAST, ACTUAL).compute(),
    "forecast": lambda: se.ForecastAccumulator([0.1, 0.9]).update({0.1: FORECAST - 5, 0.9: FORECAST}, ACTUAL).compute(),
    "empty forecast": lambda: se.ForecastAccumulator().compute(),
    "empty regression": lambda: se.RegressionAccumulator().compute(),
    "multiclass": lambda: se.MulticlassAccumulator().update(GUESSES, KEYS).compute(),
    "many classes": lambda: se.MulticlassAccumulator().update((HOURS + LABELS) % 40, HOURS % 40).compute(),
    "empty multiclass": lambda: se.MulticlassAccumulator().compute(),
    "sliced": lambda: se.Sliced(se.BinaryAccumulator()).update(SCORES, LABELS, by={"$地区$</th>": KEYS}).compute(),
    "empty sliced": lambda: se.Sliced(se.RegressionAccumulator()).compute(),
    "windowed": lambda: se.Windowed(se.BinaryAccumulator(), size="1d").update(SCORES, LABELS, time=TIMES).compute(),
    "windowed slices": lambda: (
        se.Windowed(se.Sliced(se.RegressionAccumulator()), size="1h", timezone="Asia/Shanghai")
        .update(FORECAST, ACTUAL, time=TIMES, by=HOURS % 24)
        .compute()
    ),
    "empty windowed": lambda: se.Windowed(se.BinaryAccumulator()).compute(),
    "mean": lambda: se.MeanAccumulator(quantiles=[0.5]).update(PROFIT).compute(),
    "empty mean": lambda: se.MeanAccumulator().compute(),
    "sliced mean": lambda: se.Sliced(se.MeanAccumulator()).update(PROFIT, by=KEYS).compute(),
    "windowed slices of a mean": lambda: (
        se.Windowed(se.Sliced(se.MeanAccumulator()), size="1d").update(PROFIT, time=TIMES, by=KEYS).compute()
    ),
    "compared": lambda: _compared(se.BinaryAccumulator(), (SCORES + ACTUAL / 400).clip(0, 1), SCORES, LABELS),
    "compared regression": lambda: _compared(se.RegressionAccumulator(), FORECAST, FORECAST - 2, ACTUAL),
}
NAMES = list(_MAKERS)


@cache
def result(name):
    return _MAKERS[name]()


@cache
def html(name):
    return result(name).to_html()


def words(page):
    return " ".join(unescape(re.sub(r"<(style|script|svg).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)).split())


def opening(page):
    return words(re.search(r'<div id="summary">(.*?)</div>', page, re.DOTALL)[1])


def flagged(page):
    """The first cell of each row that is highlighted."""
    return [unescape(cell) for cell in re.findall(r'<tr class="flagged"><td[^>]*>([^<]*)', page)]
