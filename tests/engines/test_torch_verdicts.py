"""A training loop is given no number that flatters its model."""

import copy
import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import streameval as se

torch = pytest.importorskip("torch")
pytest.importorskip("torchmetrics")

from streameval.torch import Metric, for_trainer  # noqa: E402

pytestmark = pytest.mark.engines

LABELS = torch.arange(1000) % 2


def logits_lacking(count):
    logits = LABELS * 2.0 - 1
    logits[:count] = math.nan
    return logits


def evaluated(compute_metrics, predictions, labels):
    return compute_metrics(SimpleNamespace(predictions=np.asarray(predictions), label_ids=np.asarray(labels)))


def test_a_diverged_model_gets_nan_and_a_warning():
    metric = Metric(se.BinaryAccumulator(logits=True), ["auc", "skipped"])
    assert metric(logits_lacking(10), LABELS)["auc"] == 1
    metric.reset()
    metric.update(logits_lacking(11), LABELS)
    with pytest.warns(UserWarning, match="11 of 1,000 rows lack a prediction"):
        found = metric.compute()
    assert (found["auc"].isnan(), found["skipped"]) == (True, 11)


@pytest.mark.parametrize("names", [None, ["auc", "n"]])
@pytest.mark.parametrize("count", [11, 1000])
def test_so_it_does_in_the_trainer(names, count):
    compute_metrics = for_trainer(se.BinaryAccumulator(logits=True), names)
    with pytest.warns(UserWarning, match="lack a prediction"):
        found = evaluated(compute_metrics, logits_lacking(count), LABELS)
    assert (math.isnan(found["auc"]), found["n"]) == (True, 1000 - count)
    assert evaluated(compute_metrics, logits_lacking(10), LABELS)["auc"] == 1


def test_ignored_rows_do_not_hide_it():
    metric = Metric(se.BinaryAccumulator(logits=True, ignore_labels=[255]), "auc")
    metric.update(logits_lacking(8), LABELS.where(torch.arange(1000) < 10, 255))
    with pytest.warns(UserWarning, match="8 of 10 labelled rows lack a prediction"):
        assert metric.compute().isnan()


def test_a_number_that_flatters_is_nan_and_the_others_stay():
    with pytest.warns(UserWarning, match="the AUC is clearly under 0.5"):
        found = Metric(se.BinaryAccumulator(logits=True), ["ks", "auc"])(-logits_lacking(0), LABELS)
    assert (found["ks"].isnan(), found["auc"]) == (True, 0)
    with pytest.warns(UserWarning, match="have no score at all"):
        found = evaluated(for_trainer(se.RankingAccumulator()), [[2, 1], [math.nan] * 2], [[1, 0], [1, 0]])
    assert (math.isnan(found["group_auc"]), math.isnan(found["mean_group_auc"]), found["map"]) == (True, True, 0.5)


def test_one_diverged_head_is_enough():
    metric = Metric(se.MultilabelAccumulator(2, logits=True), "macro.auc")
    metric.update(torch.stack([logits_lacking(0), logits_lacking(1000)], 1), torch.stack([LABELS, LABELS], 1))
    with pytest.warns(UserWarning, match="lack a prediction for '1'"):
        assert metric.compute().isnan()


def test_a_rate_of_raw_logits_needs_a_threshold():
    with pytest.warns(UserWarning, match="not probabilities"):
        found = Metric(se.BinaryAccumulator(), ["accuracy", "accuracy@0", "auc"])(logits_lacking(0), LABELS)
    assert [value.isnan() for value in found.values()] == [True, False, False]
    chosen = copy.deepcopy(Metric(se.BinaryAccumulator(thresholds=0.5), "accuracy"))
    assert chosen(logits_lacking(0), LABELS) == 1
    assert chosen.result().check("accuracy >= 1")
    assert evaluated(for_trainer(se.BinaryAccumulator(thresholds=0.5), "accuracy"), logits_lacking(0), LABELS) == {
        "accuracy": 1
    }


def test_a_class_may_have_a_name_that_no_rule_could_hold():
    classes = ["a\nb", "c[d] >= 1"]
    found = evaluated(for_trainer(se.MulticlassAccumulator(classes=classes)), [[0.9, 0.1]] * 2, classes)
    assert [found[f"recall@{name}"] for name in classes] == [1, 0]


def test_padding_takes_no_rank():
    scores, grades = [[9.0, 2, 1], [2, 1, 9]], [[-100, 1, 0], [0, 1, -100]]
    assert evaluated(for_trainer(se.RankingAccumulator(), "mrr"), scores, grades) == {"mrr": 0.75}
    assert Metric(se.RankingAccumulator(), "mrr")(torch.tensor(scores), torch.tensor(grades)) == 0.75


@pytest.mark.parametrize("size", [1, 4, 7, 100])
def test_a_query_that_spans_batches_counts_once(size):
    rng = np.random.default_rng(0)
    group = rng.permutation(12).repeat(rng.integers(1, 10, 12))
    scores, grades = rng.random(len(group)), rng.integers(0, 2, len(group))
    blank = se.Sliced(se.RankingAccumulator())
    columns = {"group": group, "weight": 1.0 + group % 2, "by": np.array(["a", "b", "c"])[group % 3]}
    metric = Metric(blank, "mrr")
    for _epoch in range(2):
        metric.reset()
        for at in range(0, len(group), size):
            batch = slice(at, at + size)
            metric.update(
                torch.tensor(scores[batch]), torch.tensor(grades[batch]), **{k: v[batch] for k, v in columns.items()}
            )
            metric.compute()
            metric = pickle.loads(pickle.dumps(metric))
        assert metric.accumulator == blank.copy().update(scores, grades, **columns)


def test_a_batchs_rows_may_be_in_any_order_and_its_buffers_reused():
    metric, scores = Metric(se.RankingAccumulator(), ["mrr", "groups"]), torch.tensor([4.0, 3, 2, 1])
    metric.update(scores, torch.tensor([0, 0, 1, 0]), group=torch.tensor([1, 2, 1, 2]))
    metric.update(scores.fill_(2), torch.tensor([1, 1, 1, 1]), group=torch.tensor([3, 2, 3, 3]))
    assert metric.compute() == {"mrr": pytest.approx((1 / 2 + 1 / 2 + 1) / 3), "groups": 3}


def test_a_query_that_comes_back_is_refused_and_changes_nothing():
    metric = Metric(se.RankingAccumulator(), "groups")
    for group in torch.arange(100_000), torch.arange(100_000, 100_010):
        metric.update(torch.ones(len(group)), torch.ones(len(group)), group=group)
    with pytest.raises(se.InputError, match="the group '99990' comes again"):
        metric.update(torch.ones(2), torch.ones(2), group=torch.tensor([-1, 99_990]))
    assert metric.compute() == 100_010


def add(metric, scores, grades, group, **columns):
    metric.update(torch.tensor(scores), torch.tensor(grades), group=torch.tensor(group), **columns)


def test_the_key_of_padding_is_no_group():
    metric = Metric(se.RankingAccumulator(), ["mrr", "groups"])
    for query in 1, 2, 3:
        add(metric, [[2.0, 1, 9, 9]], [[0, 1, -100, 1]], [[query, query, 0, -1]], weight=[[1, 1, 1, 0]])
    assert metric.compute() == {"mrr": 0.5, "groups": 3}


def test_only_some_batches_need_have_weights_but_all_need_the_same_keys():
    metric = Metric(se.RankingAccumulator(), "mrr")
    add(metric, [2.0, 1], [1, 0], [1, 1])
    add(metric, [2.0, 1], [0, 1], [2, 2], weight=[2, 2])
    add(metric, [2.0, 1], [1, 0], [3, 3])
    with pytest.raises(se.InputError, match="the one before had"):
        metric.update(torch.ones(1), torch.ones(1), group={"user": [4], "day": [1]})
    assert metric.compute() == (1 + 2 / 2 + 1) / 4


def test_a_query_goes_on_after_a_merge():
    metric, other = (Metric(se.RankingAccumulator(), ["mrr", "groups"]) for _ in range(2))
    add(metric, [2.0], [0], [1])
    add(other, [2.0], [1], [2])
    metric.merge_state(other)
    add(metric, [1.0], [1], [1])
    with pytest.raises(se.MergeError, match="a group has rows in both metrics"):
        metric.merge_state(other)
    assert metric.compute() == {"mrr": 0.75, "groups": 2}


def test_a_query_is_not_counted_on_both_sides_of_a_checkpoint(tmp_path):
    metric, resumed = (Metric(se.RankingAccumulator(), "groups") for _ in range(2))
    add(metric, [2.0], [1], [1])
    metric.persistent(True)
    torch.save(metric.state_dict(), tmp_path / "saved.pt")
    resumed.load_state_dict(torch.load(tmp_path / "saved.pt", weights_only=True))
    with pytest.raises(se.InputError, match="the group '1' comes again"):
        add(resumed, [1.0, 1], [1, 1], [1, 2])
    add(resumed, [1.0], [1], [2])
    assert resumed.compute() == 2
