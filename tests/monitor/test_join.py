"""Labels that come in another log."""

import numpy as np
import pytest

import streameval as se
from tests.monitor.rig import HOUR, append, batch, counts, events, hourly


def at(seconds, id, label=1, score=0.5):
    return {"id": id, "at": seconds, "score": score, "label": label}


def moment(seconds):
    """Enough predictions to move the clock."""
    return [at(seconds, f"{seconds} {n}") for n in range(3)]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_with_restarts(rig, seed):
    rng, records = np.random.default_rng(seed), events(100)
    halves = [(write, record) for record in records for write in (rig.predict, rig.label)]
    for part in np.array_split(rng.permutation(200), 5):
        for write, record in (halves[index] for index in part):
            write([record])
        result = rig.run(join=True)
    assert counts(result) == {"predictions": 100, "labels": 100, "matched": 100}
    assert rig.accumulator == batch(records)


def test_a_number_and_its_text_are_one_id(rig):
    rig.predict([at(0, 7), at(0, "007")])
    rig.label([at(0, "7")])
    assert counts(rig.run(join=True)) == {"predictions": 2, "labels": 1, "matched": 1, "waiting": 1}


@pytest.mark.parametrize("first", ["predict", "label"])
def test_the_first_of_repeats_stands(rig, first):
    row = at(0, "a")
    for half in sorted(["predict", "label"], key=first.__ne__) * 2:
        getattr(rig, half)([row, at(0, "a", label=0, score=0.9), at(0, "a", label=True)])
        result = rig.run(join=True)
    assert counts(result) == {"predictions": 1, "labels": 1, "matched": 1, "duplicates": 6, "conflicts": 4}
    assert rig.accumulator == batch([row])


def test_time_outs_run_on_the_newest_prediction(rig):
    rig.predict([at(0, "old"), *moment(2 * HOUR - 1)])
    rig.label([at(0, "orphan")])
    assert counts(rig.run(join=True)) == {"predictions": 4, "labels": 1, "waiting": 4, "waiting_labels": 1}
    rig.predict([at(2 * HOUR, "c")])
    assert rig.run(join=True).counts.timed_out == 1
    rig.label([at(0, "old")])
    rig.predict(moment(4 * HOUR - 1))
    result = rig.run(join=True)
    expected = {"predictions": 8, "labels": 2, "waiting": 4, "waiting_labels": 1, "timed_out": 4}
    assert (counts(result), result.overall.n) == (expected | {"timed_out_labels": 1, "late_labels": 1}, 0)


def test_a_backlog_times_nothing_out(rig, monkeypatch):
    monkeypatch.setattr("streameval.monitor.logs.parsers.BATCH_BYTES", 2048)
    records = events(900)
    rig.predict(records)
    rig.label(records[::-1])
    assert counts(rig.run(join=True)) == {"predictions": 900, "labels": 900, "matched": 900}
    assert rig.accumulator == batch(records)


def test_coverage(rig):
    rig.predict(events(150))
    rig.label(events(75))
    windows = rig.run(join=True).windows
    assert [(w.predictions, w.coverage, w.result.n) for w in windows] == [(60, 1, 60), (60, 0.25, 15), (30, 0, 0)]
    assert not any(window.provisional for window in windows)


def test_a_default_label(rig):
    records = events(200)
    positives = [record for record in records if record["label"]]
    rig.predict(records)
    rig.label(positives)
    result = rig.run(join=True, default_label=0)
    # The newest is minute 199, so those up to minute 79 have timed out.
    assert rig.accumulator == batch(records[:80] + [record for record in positives if record["id"] >= 80])
    assert [window.provisional for window in result.windows] == [False, True, True, True]
    assert result.windows[0].coverage == 40 / 60


def test_the_last_label_stands(rig):
    rig.predict([at(0, "a"), at(1, "b"), at(2, "c")])
    rig.label([at(0, "a", 1), at(0, "b", 1)])
    settings = {"join": True, "label_policy": "last", "default_label": 0}
    assert rig.run(**settings).overall.n == 0
    rig.label([at(0, "a", 0), at(0, "b", 0), at(0, "b", 1)])
    rig.predict(moment(3 * HOUR))
    result = rig.run(**settings)
    assert rig.accumulator == batch([at(0, "a", 0), at(1, "b", 1), at(2, "c", 0)])
    assert (result.counts.conflicts, result.windows[0].provisional) == (3, False)


@pytest.mark.parametrize("join", [False, True])
@pytest.mark.parametrize(
    ("prototype", "scores", "labels", "bad"),
    [
        (se.RegressionAccumulator(), [1.5, -2, 1e9], [1, 0.25, 7], 1e99),
        (se.MulticlassAccumulator(), ["cat", 2, "owl"], ["cat", "2", 2], 0.5),
        (se.MulticlassAccumulator(classes=["a", "b", "c"]), ["a", "b", "c"], ["a", "c", "c"], "d"),
        (se.BinaryAccumulator(positive="y", ignore_labels=["?"]), [0.1, 0.2, 0.3], ["y", "n", "?"], "x"),
    ],
)
def test_each_kind(rig, join, prototype, scores, labels, bad):
    records = [at(n * HOUR, n, label, score) for n, (score, label) in enumerate(zip(scores, labels, strict=True))]
    append(rig.log, *records, at(0, "bad", bad, scores[0]))
    rig.label([*records, at(0, "bad", bad)])
    assert rig.run(hourly(prototype), join=join).counts.rejected == 1
    rig.run(hourly(prototype), join=join)
    assert rig.accumulator == batch(records, hourly(prototype))


@pytest.mark.parametrize("join", [False, True])
def test_nested_probabilities_with_weights(rig, join):
    matrix, labels, weights = [[0.25, 0.75], [0.5, 0.5], [0.9, 0.9]], ["a", "b", "a"], [2, 3, 1]
    records = [
        {"id": n, "at": n, "p": dict(zip("ab", matrix[n], strict=True)), "label": labels[n], "w": weights[n]}
        for n in range(3)
    ]
    append(rig.log, *records)
    rig.label(records)
    empty = hourly(se.MulticlassAccumulator(classes=["a", "b"]))
    assert rig.run(empty, join=join, prediction=["p.a", "p.b"], weight="w").counts.rejected == 1
    assert rig.accumulator == empty.update(matrix[:2], labels[:2], weight=weights[:2], time=[0, 1], time_unit="s")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"join": True, "accumulator": hourly(keep="1h")}, "must cover label_timeout"),
        ({"join": True, "default_label": 0.5}, "default_label cannot be"),
        ({"join": True, "label_policy": "best"}, "label_policy"),
        ({"default_label": 0}, "give both labels"),
        ({"alerts": ["acu < 1"]}, "Did you mean auc"),
        ({"accumulator": se.BinaryAccumulator()}, "Windowed accumulator"),
    ],
)
def test_bad_settings_leave_no_folder(rig, settings, message):
    with pytest.raises(se.InputError, match=message):
        rig.monitor(**settings)
    assert not rig.state.exists()


def test_classes_and_lists_of_scores_wait_side_by_side(rig):
    empty, predictions = hourly(se.MulticlassAccumulator(classes=["a", "b"])), [[0.25, 0.75], "a", [0.5, 0.5]]
    for id, prediction in enumerate(predictions):
        rig.predict([at(0, id, score=prediction)])
        rig.run(empty, join=True)
    rig.label([at(0, id, "a") for id in range(3)])
    rig.run(empty, join=True)
    expected = empty.empty().update(predictions[::2], ["a", "a"], time=[0, 0], time_unit="s")
    assert rig.accumulator == expected.update(["a"], ["a"], time=[0], time_unit="s")


def test_clusters_pass_through_the_join_and_a_restart(rig):
    records = [{**record, "user": record["id"] % 45, "shop": record["id"] % 2} for record in events(100)]
    prototype = hourly(se.Sliced(se.Clustered(se.BinaryAccumulator())))
    for part in records[:60], records[60:]:
        rig.predict(part)
        rig.label(part)
        rig.run(prototype, by="shop", cluster="user", join=True)
    columns = {name: [record[name] for record in records] for name in records[0]}
    fields = {"prediction": "score", "actual": "label", "time": "at", "by": "shop", "cluster": "user"}
    assert rig.accumulator == se.accumulate(columns, prototype, **fields, time_unit="elapsed-s")
