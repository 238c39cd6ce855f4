"""What the plots draw, against scikit-learn and NumPy."""

import io
import re
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn import calibration, metrics

import streameval as se
from tests import shapes
from tests.report.results import ACTUAL, FORECAST, GUESSES, HOSTILE, HOURS, KEYS, LABELS, PROFIT, SCORES, TIMES, result


def drawn(outcome, kind, **options):
    ax = Figure().add_subplot()
    assert outcome.plot(kind, ax, **options) is ax
    return ax


def band_of(ax):
    """The x of a band's points, with its low and high there."""
    [band] = [part for part in ax.collections if part.get_label() == "certain bounds"]
    x, y = band.get_paths()[0].vertices.T
    places = np.unique(x)
    return places, *np.array([(y[x == at].min(), y[x == at].max()) for at in places]).T


def test_short_curves_are_scikit_learns():
    scores, labels = SCORES[:200].round(2), LABELS[:200]
    outcome = se.BinaryAccumulator().update(scores, labels).compute()
    fpr, tpr, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    np.testing.assert_allclose(drawn(outcome, "roc").lines[0].get_data(), [fpr, tpr])
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    np.testing.assert_allclose(drawn(outcome, "precision_recall").lines[0].get_data(), [recall, precision])


def test_calibration_is_scikit_learns():
    observed, predicted = calibration.calibration_curve(LABELS, SCORES, n_bins=10)
    np.testing.assert_allclose(drawn(result("binary"), "calibration").lines[0].get_data(), [predicted, observed])


def test_a_long_curve_is_thinned_and_keeps_its_area():
    scores, labels = shapes.rows("ordinary", 60_000)
    ax = drawn(se.BinaryAccumulator().update(scores, labels).compute(), "roc")
    fpr, tpr = ax.lines[0].get_data()
    assert len(fpr) < 2_000
    assert metrics.auc(fpr, tpr) == pytest.approx(metrics.roc_auc_score(labels, scores), abs=1e-4)
    assert not ax.collections


def test_the_bands_of_wide_bounds_hold_the_exact_curves():
    scores, labels = shapes.rows("cluster", 3_001)
    outcome = se.BinaryAccumulator(max_buckets=16).update(scores, labels).compute()
    fpr, tpr, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    x, low, high = band_of(drawn(outcome, "roc"))
    exact = np.interp(x, fpr, tpr)
    assert ((low - 1e-12 <= exact) & (exact <= high + 1e-12)).all()

    precision, recall, _ = (values[::-1] for values in metrics.precision_recall_curve(labels, scores))
    x, low, high = band_of(drawn(outcome, "precision_recall"))
    exact = precision[recall.searchsorted(x)]
    assert ((low - 1e-12 <= exact) & (exact <= high + 1e-12)).all()


@pytest.mark.parametrize(("name", "scores"), [("binary", SCORES), ("scorecard", np.round(700 - 200 * SCORES))])
def test_scores_by_class(name, scores):
    negative, positive = drawn(result(name), "scores").patches
    for patch, label in (negative, 0), (positive, 1):
        shares, edges, _ = patch.get_data()
        counts, _ = np.histogram(scores[label == LABELS].clip(edges[0], edges[-1]), edges)
        np.testing.assert_allclose(shares, counts / counts.sum(), atol=1e-12)


def test_gains():
    share, recall = drawn(result("binary"), "gains").lines[0].get_data()
    found = np.append(0, LABELS[np.argsort(-SCORES)].cumsum()) / LABELS.sum()
    np.testing.assert_allclose(recall, np.interp(share, np.linspace(0, 1, len(found)), found), atol=1e-9)


def test_confusion_matrices_have_actual_rows():
    def cells(ax):
        return [int(text.get_text().replace(",", "")) for text in ax.texts]

    expected = metrics.confusion_matrix(LABELS, SCORES >= 0.3)
    assert cells(drawn(result("binary"), "confusion", threshold=0.3)) == expected.ravel().tolist()
    assert cells(drawn(result("multiclass"), "confusion")) == metrics.confusion_matrix(KEYS, GUESSES).ravel().tolist()


def test_slices_come_weakest_first_inside_their_intervals():
    ax = drawn(result("sliced"), "slices")
    expected = sorted(metrics.roc_auc_score(LABELS[key == KEYS], SCORES[key == KEYS]) for key in HOSTILE)
    np.testing.assert_allclose(ax.lines[0].get_xdata(), expected)
    intervals = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    assert all(low < value < high for value, (low, high) in zip(expected, intervals, strict=True))


def test_a_metric_over_time_breaks_where_there_are_no_rows():
    daily = se.Windowed(se.RegressionAccumulator(), size="1d")
    values = drawn(daily.update(FORECAST, ACTUAL, time=TIMES).compute(), "time", metric="bias")
    expected = [(FORECAST - ACTUAL)[day == HOURS // 24].mean() for day in np.unique(HOURS // 24)]
    np.testing.assert_allclose(values.lines[0].get_ydata(), [*expected[:10], np.nan, *expected[10:]])


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_slices_of_a_mean_come_weakest_first(higher_is_better):
    outcome = se.Sliced(se.MeanAccumulator(higher_is_better)).update(PROFIT, by=HOURS % 40).compute()
    ax = drawn(outcome, "slices")
    means = sorted((PROFIT[key == HOURS % 40].mean() for key in range(40)), reverse=not higher_is_better)
    points, overall = ax.lines
    np.testing.assert_allclose(points.get_xdata(), means[:15])
    np.testing.assert_allclose(overall.get_xdata(), PROFIT.mean())
    assert ax.get_title() == "Weakest 15 of 40 slices"


def test_a_mean_over_time_has_its_intervals():
    ax = drawn(result("windowed slices of a mean"), "time")
    days = [PROFIT[day == HOURS // 24] for day in np.unique(HOURS // 24)]
    expected = [stats.t.interval(0.95, len(day) - 1, day.mean(), stats.sem(day)) for day in days]
    np.testing.assert_allclose([segment[:, 1] for segment in ax.collections[0].get_segments()], expected)


def test_a_total_over_time_shows_its_negative_values_and_no_overall_line():
    ax = drawn(result("windowed slices of a mean"), "time", metric="sum")
    lowest = min(PROFIT[day == HOURS // 24].sum() for day in np.unique(HOURS // 24))
    assert ax.get_ylim()[0] < lowest < 0
    assert len(ax.lines) == 1


def test_the_group_auc_over_time():
    daily = se.Windowed(se.Sliced(se.BinaryAccumulator()), size="1d")
    days, keys = np.arange(len(SCORES)) % 3, HOURS % 2
    outcome = daily.update(SCORES, LABELS, time=np.datetime64("2024-01-01") + days, by=keys).compute()

    def group_auc(rows):
        parts = [rows & (keys == key) for key in (0, 1)]
        aucs = [metrics.roc_auc_score(LABELS[part], SCORES[part]) for part in parts]
        return np.average(aucs, weights=[part.sum() for part in parts])

    points, overall = drawn(outcome, "time", metric="group_auc").lines
    np.testing.assert_allclose(points.get_ydata(), [group_auc(days == day) for day in range(3)])
    np.testing.assert_allclose(overall.get_ydata(), group_auc(days >= 0))


@pytest.mark.parametrize(
    ("accumulator", "ranked_by", "followed"),
    [
        (se.BinaryAccumulator, "AUC", "AUC"),
        (se.RegressionAccumulator, "WAPE", "MAE"),
        (se.MulticlassAccumulator, "Macro F1", "Accuracy"),
    ],
)
def test_slices_show_the_metric_of_their_table_and_time_one_with_an_interval(accumulator, ranked_by, followed):
    grouped = se.Windowed(se.Sliced(accumulator()))
    outcome = grouped.update([0, 1, 1, 0], [0, 1, 0, 1], by=list("aabb"), time=["2024-01-01"] * 4).compute()
    assert drawn(outcome, "slices").get_xlabel() == ranked_by
    assert drawn(outcome, "time").get_ylabel() == followed


@pytest.mark.filterwarnings("ignore:Glyph")
def test_keys_are_not_read_as_tex():
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        drawn(result("sliced"), "slices").figure.savefig(picture, format="svg")
    texts = {text.rpartition(" (")[0] for text in re.findall(r">([^<]+)</text>", picture.getvalue())}
    assert {"$x$", r"$\frac{$", "北京市"} <= texts


def test_an_undefined_plot_says_why():
    assert "both classes" in drawn(result("only negatives"), "roc").texts[0].get_text()


def test_without_axes_it_makes_a_figure_and_a_refusal_leaves_none():
    matplotlib.use("agg")
    from matplotlib import pyplot

    pyplot.close("all")
    with pytest.raises(se.InputError, match="nonsense"):
        result("sliced").plot("slices", metric="nonsense")
    assert not pyplot.get_fignums()
    assert result("binary").plot("roc").figure is pyplot.gcf()
    pyplot.close("all")


@pytest.mark.parametrize(
    ("name", "kind", "options", "words"),
    [
        ("regression", "roc", {}, "no plot 'roc'; it has 'errors'"),
        ("mean", "roc", {}, "only when it is sliced or windowed"),
        ("binary", "roc", {"metric": "auc"}, "takes no metric"),
        ("weighted", "confusion", {}, "no threshold was declared"),
    ],
)
def test_refusals(name, kind, options, words):
    with pytest.raises(se.InputError, match=words):
        drawn(result(name), kind, **options)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for call in (lambda: result("binary").plot("roc"), result("binary").to_html):
        with pytest.raises(se.StreamevalError, match=r"pip install .*\[report\]"):
            call()
