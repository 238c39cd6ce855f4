"""A few fallback scores leave the bounds narrow after one pass, however the rows come, and get a note."""

import numpy as np
import pytest

import streameval as se
from tests import shapes
from tests.kernel.stored import body_of, sealed, summary_in
from tests.metrics.test_bounds import NAMES, assert_bounds_hold, by_sorting

FALLBACKS = [0.11, 0.5, 0.7312]
ROWS = 400_000
PLACES = {
    "shuffled": lambda at, rng: rng.random(len(at)) < 0.3,
    "first": lambda at, rng: at < 0.3 * len(at),
    "late": lambda at, rng: at > 0.7 * len(at) + 7,
    "late and rare": lambda at, rng: (at > len(at) / 2) & (rng.random(len(at)) < 0.04),
    "late and regular": lambda at, rng: (at > len(at) / 2) & (at % 2 == 1),
    "rare and then common": lambda at, rng: rng.random(len(at)) < np.where(at > 0.7 * len(at), 0.9, 0.02),
}


def with_fallbacks(places, n=ROWS, values=FALLBACKS):
    (scores, labels), rng = shapes.rows("ordinary", n), np.random.default_rng(1)
    return np.where(PLACES[places](np.arange(n), rng), rng.choice(values, n), scores), labels


def widths(result):
    return [np.ptp(getattr(result, f"{name}_bounds")) for name in NAMES]


def in_shards(blank, count, *columns):
    """Each is saved and loaded before the merge."""
    shards = zip(*(np.array_split(column, count) for column in columns), strict=True)
    return blank.empty().merge(*(se.from_bytes(blank.empty().update(*shard).to_bytes()) for shard in shards))


def in_chunks(blank, count, *columns):
    for chunk in zip(*(np.array_split(column, count) for column in columns), strict=True):
        blank.update(*chunk)
    return blank


ROUTES = {
    "at once": lambda blank, *columns: blank.update(*columns),
    "in small chunks": lambda blank, *columns: in_chunks(blank, 4_001, *columns),
    "in 3 shards": lambda blank, *columns: in_shards(blank, 3, *columns),
    "in 200 shards": lambda blank, *columns: in_shards(blank, 200, *columns),
    "sorted": lambda blank, *columns: blank.update(*(column[columns[0].argsort()] for column in columns)),
    "sorted, in shards": lambda blank, *columns: in_shards(blank, 7, *(it[columns[0].argsort()] for it in columns)),
}


@pytest.mark.parametrize("places", [pytest.param(it, marks=[pytest.mark.long] * (it != "late")) for it in PLACES])
@pytest.mark.parametrize("max_buckets", [65_536, 1024, 256])
def test_in_any_order_and_any_split(places, max_buckets):
    scores, labels = with_fallbacks(places)
    expected, states = by_sorting(scores, labels), []
    ordinary = widths(se.BinaryAccumulator(max_buckets=max_buckets).update(*shapes.rows("ordinary", ROWS)).compute())
    for name, route in ROUTES.items():
        states.append(route(se.BinaryAccumulator(max_buckets=max_buckets), scores, labels))
        result = states[-1].compute()
        assert_bounds_hold(result, expected)
        assert all(np.array(widths(result)) <= 2 * np.array(ordinary)), name
        assert max_buckets < 65_536 or widths(result)[0] <= 1e-4, name
        assert result.auc == states[0].compute().auc
        assert states[-1] == states[0]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [1, 0.1])
def test_with_weights_in_float32_and_either_way_round(unit, dtype, sign):
    scores, labels = with_fallbacks("late")
    scores, repeats = scores.astype(dtype), np.random.default_rng(2).integers(1, 4, ROWS)
    acc = se.BinaryAccumulator(higher_is_positive=sign > 0).update(sign * scores, labels, weight=unit * repeats)
    result = se.from_bytes(acc.to_bytes()).compute()
    assert_bounds_hold(result, by_sorting(scores.repeat(repeats), labels.repeat(repeats)))
    assert widths(result)[0] <= 1e-4
    assert np.ptp(result.gini_bounds) <= 2e-4


def test_one_row_between_each_two_looks():
    scores, labels = with_fallbacks("late", 3_000)
    acc = se.BinaryAccumulator(max_buckets=512)
    for score, label in zip(scores.tolist(), labels.tolist(), strict=True):
        acc.update(score, label).copy()
    assert_bounds_hold(acc.compute(), by_sorting(scores, labels))
    assert widths(acc.compute())[0] < 0.01


def test_a_late_fallback_finds_room_among_many_repeated_scores():
    (scores, labels), rng = shapes.rows("ordinary", ROWS), np.random.default_rng(0)
    scores = np.where(rng.random(ROWS) < 0.6, rng.choice(scores[:200], ROWS), scores)
    scores[-ROWS // 4 :] = 0.11
    result = in_chunks(se.BinaryAccumulator(), 1_000, scores, labels).compute()
    assert_bounds_hold(result, by_sorting(scores, labels))
    assert widths(result)[0] < 0.002


def test_each_class_and_label():
    rng = np.random.default_rng(0)
    matrix, actual = rng.dirichlet([1, 2, 3], 60_000), rng.integers(0, 3, 60_000)
    matrix[-20_000:] = [0.2, 0.3, 0.5]
    is_class = actual[:, None] == np.arange(3)
    classes = in_shards(se.MulticlassAccumulator(classes=3), 2, matrix, actual).compute()
    labels = in_shards(se.MultilabelAccumulator(3), 2, matrix, is_class).compute()
    parts = [*classes.classes, *labels.labels.values(), labels.micro]
    columns = [*[(matrix[:, at], is_class[:, at]) for at in range(3)] * 2, (matrix.ravel(), is_class.ravel())]
    for part, rows in zip(parts, columns, strict=True):
        low, high = part.auc_bounds
        assert low <= by_sorting(*rows)[0] <= high < low + 8e-4
    assert all("33.3% of the rows share the score 0.2 for 0," in " ".join(it.notes) for it in (classes, labels))


@pytest.mark.parametrize("budget", [None, 1])
def test_slices_windows_and_their_mean(budget):
    (scores, labels), at = with_fallbacks("shuffled"), np.arange(ROWS)
    acc = se.Windowed(se.Sliced(se.BinaryAccumulator(bucket_budget=budget)))
    acc.update(scores, labels, by=at % 4, time=(at // 8_000).astype("datetime64[h]"))
    result, most = se.from_bytes(acc.to_bytes()).compute(), 4e-3 if budget else 1e-4
    assert result.to_table() == acc.compute().to_table()
    assert_bounds_hold(result.overall.slices[1].result, by_sorting(scores[1::4], labels[1::4]))
    assert np.ptp(result.overall.group_auc_bounds) < most
    assert max(np.ptp(window.result.group_auc_bounds) for window in result.windows) < most
    assert widths(result.overall.overall)[0] < 1e-4


@pytest.mark.parametrize("sign", [1, -1])
def test_other_numbers_that_depend_on_the_order_are_narrow_too(sign):
    scores, labels = with_fallbacks("shuffled", values=[0.37])
    settings = {"higher_is_positive": sign > 0}
    found, exact = (
        se.BinaryAccumulator(max_buckets=limit, **settings).update(sign * scores, labels).compute()
        for limit in (65_536, None)
    )
    pairs = [(found.partial_auc_bounds(0.3), exact.partial_auc(0.3))]
    pairs += [
        (a.cumulative_recall_bounds, b.cumulative_recall)
        for a, b in zip(found.gains_table(), exact.gains_table(), strict=True)
    ]
    for name in "precision@recall=0.75", "recall@fpr=0.4", "recall@neg_rate=0.5", "recall@precision=0.6":
        pairs.append((found.estimate(name).bounds, exact[name]))
    for (low, high), value in pairs:
        assert low <= value <= high < low + 1e-3


@pytest.mark.mostly_long
@pytest.mark.parametrize("settings", [{}, {"higher_is_positive": False}, {"inclusive": False}], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("fallback", [0.1, 0.3, 0.7, 0.3712, 0.300_000_4])
def test_a_fallback_on_a_bins_edge_or_a_threshold(fallback, dtype, settings):
    """The last is beside its edge, where it is taken to be on it. The bounds then hold both."""
    scores, labels = with_fallbacks("shuffled", 150_000, [fallback])
    found, exact = (
        se.BinaryAccumulator(max_buckets=limit, **settings).update(scores.astype(dtype), labels).compute()
        for limit in (65_536, None)
    )
    threshold, curve = round(fallback, 4), found.calibration_curve()
    triples = [(*found.estimate(name)[:3], exact[name]) for name in ("ece", f"recall@{threshold}", f"fpr@{threshold}")]
    triples += zip(curve.prob_true, *curve.prob_true_bounds.T, exact.calibration_curve().prob_true, strict=True)
    for value, low, high, expected in triples:
        assert low <= min(value, expected) <= max(value, expected) <= high
        assert high - low < 0.005 or fallback == 0.300_000_4


def test_a_shard_stores_no_slight_tie_and_the_bounds_still_hold():
    scores, labels = shapes.rows("ordinary", ROWS)
    scores[:800], scores[-100_000:] = 0.11, 0.11
    whole, merged = se.BinaryAccumulator().update(scores, labels), in_shards(se.BinaryAccumulator(), 2, scores, labels)
    assert_bounds_hold(merged.compute(), by_sorting(scores, labels))
    assert (whole == merged, widths(whole.compute())[0] < 1e-4 < widths(merged.compute())[0] < 2e-3) == (True, True)


def test_close_scores_are_no_tie():
    scores, labels = shapes.rows("crowd", ROWS)
    result = se.BinaryAccumulator().update(scores, labels).compute()
    assert_bounds_hold(result, by_sorting(scores, labels))
    assert widths(result)[0] > 0.1
    assert not any("fallback" in note for note in result.notes)


@pytest.mark.parametrize("digits", [3, 17])
def test_ordinary_scores_store_no_tie_however_heavy_a_row_is(digits):
    scores, labels = shapes.rows("ordinary", 20_000)
    weights = np.where(np.arange(20_000) % 5_000 == 7, 1e6, 1) if digits > 3 else None
    acc = se.BinaryAccumulator(max_buckets=256).update(scores.round(digits), labels, weight=weights)
    assert summary_in(acc).ties == [[]]


def test_a_stored_tie_must_fit_its_bucket():
    scores, labels = with_fallbacks("first", 10_000, [0.11])
    acc = se.BinaryAccumulator(max_buckets=64).update(scores, labels)
    assert summary_in(acc).ties == [[(0.11, 0.11, (~labels[:3_000]).sum(), labels[:3_000].sum())]]
    body, score = body_of(acc.to_bytes()), np.float64(0.11).tobytes()
    for moved in 0.9, 7.0, np.nan:
        with pytest.raises(se.StateError, match="malformed"):
            se.from_bytes(sealed(body.replace(score, np.float64(moved).tobytes()), 3))


def notes_on_repeats(accumulator):
    return [note for note in accumulator.compute().notes if "share the score" in note]


@pytest.mark.parametrize("n", [1_000, ROWS])
def test_the_note_names_the_score_and_its_share(n):
    scores, labels = with_fallbacks("first", n, [0.11])
    words = "30.0% of the rows share the score {}, which may be a fallback. They cannot be ranked among themselves."
    assert notes_on_repeats(se.BinaryAccumulator().update(scores, labels)) == [words.format(0.11)]
    assert notes_on_repeats(se.ScoreAccumulator().update(scores)) == [words.format(0.11)]
    assert notes_on_repeats(se.BinaryAccumulator(higher_is_positive=False).update(-scores, labels)) == [
        words.format(-0.11)
    ]


def test_no_note_for_coarse_scores_few_rows_a_small_share_or_one_heavy_row():
    scores, labels = shapes.rows("rare", 10_000)
    for acc in (
        se.BinaryAccumulator().update(scores.round(4), labels),
        se.BinaryAccumulator().update([0.5, 0.5, *scores[:10]], labels[:12]),
        se.BinaryAccumulator().update(np.append(scores[490:], [0.11] * 490), labels),
        se.BinaryAccumulator().update(scores, labels, weight=[10_000, *[1] * 9_999]),
    ):
        assert not notes_on_repeats(acc)
