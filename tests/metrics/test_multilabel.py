"""Several labels at once, against scikit-learn and against a binary accumulator for each label."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn.metrics as sk

import streameval as se
from tests.by_name import number

LABELS = ["toxic", "spam", "a@b"]


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    actual = (rng.random((n, 3)) < [0.1, 0.5, 0.3]).astype(np.int64)
    return 1 / (1 + np.exp(rng.normal(1 - 2 * actual, 1.5))), actual


def scored(scores, actual, weight=None, **settings):
    return se.MultilabelAccumulator(LABELS, **settings).update(scores, actual, weight=weight).compute()


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_the_averages_are_scikit_learns(average, is_weighted):
    scores, actual = sample(3000)
    scores = scores.round(3)
    weight = np.random.default_rng(1).random(3000) if is_weighted else None
    result, predicted = scored(scores, actual, weight), scores >= 0.5
    ours, how = getattr(result, average), {"average": average, "sample_weight": weight}
    expected = [
        sk.roc_auc_score(actual, scores, **how),
        sk.average_precision_score(actual, scores, **how),
        *sk.precision_recall_fscore_support(actual, predicted, **how)[:3],
        sk.hamming_loss(actual, predicted, sample_weight=weight),
        sk.accuracy_score(actual, predicted, sample_weight=weight),
    ]
    found = [ours.auc, ours.average_precision, ours.precision, ours.recall, ours.f1]
    assert [*found, result.hamming_loss, result.subset_accuracy] == pytest.approx(expected, rel=1e-12)
    assert result.exact


@pytest.mark.parametrize(
    "settings",
    [{}, {"logits": True, "inclusive": False, "thresholds": [0.2, 0.5]}, {"max_buckets": 16, "focus": [(0.4, 0.6)]}],
)
@pytest.mark.parametrize("n", [40, 2000])
def test_each_label_is_the_binary_result_of_its_two_columns(settings, n):
    scores, actual = sample(n)
    rng, actual = np.random.default_rng(2), actual.astype(float)
    scores[rng.random(scores.shape) < 0.2] = np.nan
    actual[rng.random(scores.shape) < 0.2] = np.nan
    actual[rng.random(scores.shape) < 0.2] = -100
    scores[0, 1], actual[0, 1] = 1.5, 1
    # A row that is skipped whole has one reason for all its labels.
    is_empty = (np.isnan(scores) | ~(actual >= 0)).all(axis=1)
    scores[is_empty], actual[is_empty] = np.nan, 0
    weight = rng.integers(0, 4, n)
    settings = {"max_buckets": 8192, "ignore_labels": [-100], "frequency_weights": True, **settings}
    result = scored(scores, actual, weight, **settings)
    for at, label in enumerate(LABELS):
        alone = se.BinaryAccumulator(**settings).update(scores[:, at], actual[:, at], weight=weight).compute()
        assert result.labels[label].to_dict() == alone.to_dict()
        assert result.labels[label].at(0.37) == alone.at(0.37)


def test_a_missing_cell_skips_only_its_label():
    scores = [[0.9, 0.9, None], [0.9, 0.1, 0.1], [None, None, None], [0.1, 0.9, 0.9]]
    result = scored(scores, [[1, 1, 0], [0, 0, 0], [1, 1, 1], ["?", None, 1]], ignore_labels=["?"])
    assert (result.n, result.skipped, result.unscored) == (3, 1, 1)
    assert [(each.n, each.skipped) for each in result.labels.values()] == [(2, 2), (2, 2), (2, 2)]
    assert (result.hamming_loss, result.subset_accuracy) == (1 / 6, 2 / 3)
    assert any("Some rows skip 'toxic', 'spam', 'a@b'" in note for note in result.notes)


@pytest.mark.parametrize(("inclusive", "right"), [(True, 1), (False, 0)])
def test_a_score_on_the_threshold(inclusive, right):
    result = scored([0.5, 0.5, 0.5], [1, 1, 1], inclusive=inclusive)
    assert (result.subset_accuracy, result.hamming_loss) == (right, 1 - right)


def test_several_thresholds_average_at_the_lowest_and_say_so():
    scores, actual = sample(500)
    result = scored(scores, actual, thresholds=[0.7, 0.3])
    assert result.threshold == 0.3
    assert result.macro.f1 == pytest.approx(sk.f1_score(actual, scores >= 0.3, average="macro"))
    assert result.subset_accuracy == pytest.approx(sk.accuracy_score(actual, scores >= 0.3))
    assert any("lowest threshold, 0.3" in note for note in result.notes)
    assert number(result, "recall@a@b@0.7") == sk.recall_score(actual[:, 2], scores[:, 2] >= 0.7)
    with pytest.raises(se.InputError, match=r"as in recall@spam@0\.3"):
        number(result, "recall@spam")


def test_a_label_without_positives_is_left_out_of_the_averages():
    scores, actual = sample(300)
    actual[:, 0] = 0
    result = scored(scores, actual)
    assert math.isnan(result.labels["toxic"].auc)
    assert result.macro.auc == pytest.approx(sk.roc_auc_score(actual[:, 1:], scores[:, 1:]))
    assert any(note.startswith("No row is positive for 'toxic'") for note in result.notes)


@pytest.mark.parametrize("focus", [[], [(0.3, 0.6), 0.5]])
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_the_bounds_hold_the_exact_averages(average, focus):
    scores, actual = sample(4000)
    scores[:, 0] = scores[:, 0].round(1)
    result = scored(scores, actual, max_buckets=32, focus=focus)
    ours = getattr(result, average)
    assert not result.exact
    assert ours.auc_bounds[0] < sk.roc_auc_score(actual, scores, average=average) < ours.auc_bounds[1]
    low, high = ours.average_precision_bounds
    assert low < sk.average_precision_score(actual, scores, average=average) < high
    assert any("The AUC bounds of 'spam', 'a@b'" in note for note in result.notes)


def test_the_micro_average_is_exact_while_every_label_is():
    scores, actual = sample(60)
    result = scored(scores, actual, max_buckets=60)
    assert result.exact
    assert result.micro.auc == pytest.approx(sk.roc_auc_score(actual.ravel(), scores.ravel()), rel=1e-14)


@pytest.mark.parametrize(
    "contain",
    [
        np.asfortranarray,
        lambda matrix: matrix.tolist(),
        lambda matrix: pd.DataFrame(matrix, columns=LABELS)[LABELS[::-1]],
        lambda matrix: pl.DataFrame(matrix, schema=LABELS, orient="row").select(LABELS[::-1]),
        lambda matrix: pa.array(matrix.tolist()),
    ],
)
def test_any_container_gives_the_same_state(contain):
    scores, actual = sample(300)
    expected = se.MultilabelAccumulator(LABELS).update(scores, actual)
    assert expected.empty().update(contain(scores), contain(actual)) == expected
    assert expected.empty().update(scores, actual > 0) == expected


@pytest.mark.parametrize(
    ("scores", "actual", "settings", "message"),
    [
        ([[0, 0, 0]] * 2, [[0, 1, 0], [0, -1, 0]], {}, r"actual.*1.*'spam' has -1.*ignore_labels"),
        ([[0, 1, 0]], [[0.25, 0.5, 0.5]], {}, "swapped"),
        ([[0, 0]], [[0, 0]], {}, r"shape \(1, 2\), but 3 labels need a matrix of shape \(rows, 3\)"),
        ([[0, 0, 0]] * 2, [0, 2], {}, r"actual.*shape \(2,\)"),
        ([[0, 0, 0]] * 2, [[0, 0, 0]], {}, "same number of rows"),
        ([[0, 0, None]], [[0, 0, 0]], {"missing": "error"}, "prediction.*'a@b' is missing"),
        ([[0, 0, 0]], [[None, 0, 0]], {"missing": "error"}, "actual.*'toxic' is missing"),
    ],
)
def test_bad_rows_are_named(scores, actual, settings, message):
    with pytest.raises(se.InputError, match=message):
        scored(scores, actual, **settings)


@pytest.mark.parametrize(
    "settings",
    [{"labels": 1}, {"labels": 5001}, {"labels": ["a", "a"]}, {"ignore_labels": [0]}, {"thresholds": []}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(se.InputError, match=next(iter(settings))):
        se.MultilabelAccumulator(**{"labels": 3, **settings})


def test_tables_name_each_labels_numbers():
    scores, actual = sample(400)
    by = np.arange(400) % 2
    table = se.Sliced(se.MultilabelAccumulator(LABELS)).update(scores, actual, by=by).compute().to_table()
    odd = table.to_pylist()[1]
    assert odd["auc@spam"] == pytest.approx(sk.roc_auc_score(actual[1::2, 1], scores[1::2, 1]))
    assert odd["tp@spam@0.5"] == (actual[1::2, 1] & (scores[1::2, 1] >= 0.5)).sum()
    assert odd["micro.auc"] == pytest.approx(sk.roc_auc_score(actual[1::2], scores[1::2], average="micro"))


def test_a_label_of_a_sliding_window_keeps_its_curves():
    scores, actual = sample(300)
    times = np.datetime64("2025-01-01T00:00") + np.arange(300).astype("timedelta64[m]")
    windowed = se.Windowed(se.MultilabelAccumulator(LABELS), size="2h", step="1h").update(scores, actual, time=times)
    spam = pickle.loads(pickle.dumps(windowed.compute().windows[2].result.labels["spam"]))
    expected = sk.roc_auc_score(actual[60:180, 1], scores[60:180, 1], max_fpr=0.3)
    assert spam.partial_auc(0.3) == pytest.approx(expected)


def test_clusters_give_each_label_the_binary_intervals_and_the_averages_their_own():
    scores, actual = sample(2000)
    users = np.arange(2000) % 200
    result = se.Clustered(se.MultilabelAccumulator(LABELS)).update(scores, actual, cluster=users).compute()
    alone = se.Clustered(se.BinaryAccumulator()).update(scores[:, 0], actual[:, 0], cluster=users).compute()
    assert result.labels["toxic"].auc_ci == alone.auc_ci
    assert (number(result, "f1_ci_low@toxic@0.5"), number(result, "f1_ci_high@toxic@0.5")) == alone.confusion[0].f1_ci
    assert not hasattr(result.labels["toxic"], "ks_ci")
    for name in "macro.auc", "micro.f1", "hamming_loss", "subset_accuracy":
        value, low, high = (number(result, name + end) for end in ("", "_ci_low", "_ci_high"))
        assert value - 0.05 < low < value < high < value + 0.05


def test_evaluate_refines_a_label_whose_scores_crowd():
    scores, actual = sample(20_000)
    scores[100:, 0] = 0.3 + scores[100:, 0] * 1e-9
    rows = {f"p{at}": scores[:, at] for at in range(3)} | dict(zip(LABELS, actual.T, strict=True))
    rows["p0"] = np.where(np.arange(20_000) % 2, scores[:, 0], scores[:, 1])
    columns = {"prediction": ["p0", "p1", "p2"], "actual": LABELS}
    prototype = se.MultilabelAccumulator(LABELS, max_buckets=1024)
    low, high = se.accumulate(pa.table(rows), prototype, **columns).compute().labels["toxic"].auc_bounds
    assert high - low > 0.1
    low, high = se.evaluate(pa.table(rows), prototype, **columns).labels["toxic"].auc_bounds
    assert low <= sk.roc_auc_score(actual[:, 0], rows["p0"]) <= high < low + 0.01


@pytest.mark.parametrize("silent", [[0], [0, 1, 2]])
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_a_label_that_is_never_predicted_counts_as_0_in_precision(average, silent):
    scores, actual = sample(200)
    scores[:, silent] /= 3
    expected = sk.precision_score(actual, scores >= 0.5, average=average, zero_division=0)
    assert getattr(scored(scores, actual), average).precision == pytest.approx(expected)


def test_every_joined_label_is_read_and_gets_the_default():
    rows = {"id": [1, 2, 3, 4], "p": [0.9, 0.1, 0.8, 0.7], "q": [0.1, 0.9, 0.8, 0.6]}
    actual = {"x": ["1", "0", "?"], "y": ["?", "1", "0"]}
    blank, columns = se.MultilabelAccumulator(2, ignore_labels=["?"]), {"prediction": ["p", "q"], "actual": ["x", "y"]}
    joined = se.evaluate(rows, blank, **columns, labels={"id": [1, 2, 3], **actual}, id="id", default_label=0)
    assert joined.hamming_loss == 3 / 6


SCORES = {"spam": [0.9, 0.1, 0.8, 0.2], "toxic": [0.1, 0.9, 0.2, 0.8]}
ACTUALS = {"toxic": [0, 1, 0, 1], "spam": [1, 0, 1, 0]}


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("labels", [2, ["a", "b"], ["toxic", "spam"]])
def test_frames_with_the_same_names_in_another_order(frame, labels):
    assert se.MultilabelAccumulator(labels).update(frame(SCORES), frame(ACTUALS)).compute().macro.auc == 1
    assert se.MulticlassAccumulator(classes=labels).update(frame(SCORES), frame(ACTUALS)).compute().accuracy == 1


def test_frames_whose_names_differ_in_case():
    actuals = pd.DataFrame(ACTUALS).rename(columns=str.upper)
    for labels in 2, ["toxic", "spam"]:
        assert se.MultilabelAccumulator(labels).update(pd.DataFrame(SCORES), actuals).compute().macro.auc == 1


def test_frames_with_other_names_go_by_position():
    actuals = pd.DataFrame(ACTUALS).add_prefix("is_")
    assert se.MultilabelAccumulator(2).update(pd.DataFrame(SCORES), actuals).compute().macro.auc == 0


@pytest.mark.parametrize("sparse", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_sparse_actuals(sparse):
    scores, actuals = pd.DataFrame(SCORES).to_numpy(), np.array([[1, 0], [1, 1], [0, 0], [0, 1]])
    result = se.MultilabelAccumulator(2).update(scores, sparse(actuals)).compute()
    assert [result.labels[at].auc for at in range(2)] == [0.5, 1]
