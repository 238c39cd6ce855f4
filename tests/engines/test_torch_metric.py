"""`streameval.torch.Metric` in one process, against scikit-learn and torchmetrics' own metrics."""

import io
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import streameval as se

torch = pytest.importorskip("torch")
tm = pytest.importorskip("torchmetrics")

from streameval.torch import Metric  # noqa: E402

pytestmark = pytest.mark.engines

NEW_YEAR = 1_704_067_200


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def binary(*shape):
    scores = torch.rand(shape)
    return scores, (torch.rand(shape) < scores).long()


def auc_metric(**settings):
    return Metric(se.BinaryAccumulator(**settings), "auc")


def auc(scores, labels, **options):
    return pytest.approx(sk.roc_auc_score(labels.flatten(), scores.flatten(), **options), abs=1e-12)


def require_agreement(ours, theirs, batches):
    for batch in batches:
        assert ours(*batch).item() == pytest.approx(theirs(*batch).item(), rel=1e-5)
    assert ours.compute().item() == pytest.approx(theirs.compute().item(), rel=1e-5)


@pytest.mark.parametrize("shape", [(40,), (40, 1), (4, 10), (1, 40), (3, 1, 4, 5)])
def test_binary_and_regression_take_any_shape(shape):
    require_agreement(auc_metric(), tm.AUROC("binary"), [binary(*shape) for _ in range(3)])
    numbers = [(torch.randn(shape), torch.randn(shape)) for _ in range(3)]
    require_agreement(Metric(se.RegressionAccumulator(), "mae"), tm.MeanAbsoluteError(), numbers)


# In (3, 3) and (3, 3, 3), no length says which axis is the classes'.
@pytest.mark.parametrize("rows", [(60,), (3, 3), (3, 3, 3), (2, 4, 5)])
@pytest.mark.parametrize("predicted", ["logits", "classes"])
def test_classes_lie_along_the_second_axis(rows, predicted):
    batches = [(torch.randn(rows[0], 3, *rows[1:]), torch.randint(3, rows)) for _ in range(3)]
    if predicted == "classes":
        batches = [(logits.argmax(1), labels) for logits, labels in batches]
    ours = Metric(se.MulticlassAccumulator(classes=3, logits=True), "accuracy")
    require_agreement(ours, tm.Accuracy("multiclass", num_classes=3), batches)


@pytest.mark.parametrize("shape", [(60, 3), (20, 3, 3), (4, 3, 4, 5)])
def test_labels_lie_along_the_second_axis_and_each_cell_may_be_ignored(shape):
    batches = [binary(*shape) for _ in range(3)]
    batches = [(scores, labels.masked_fill(torch.rand(shape) < 0.2, -1)) for scores, labels in batches]
    ours = Metric(se.MultilabelAccumulator(labels=3, ignore_labels=[-1]), "macro.auc")
    require_agreement(ours, tm.AUROC("multilabel", num_labels=3, ignore_index=-1), batches)


@pytest.mark.parametrize("rows", [(30,), (4, 3, 5)])
def test_an_actual_class_may_be_one_hot(rows):
    logits, labels = torch.randn(rows[0], 3, *rows[1:]), torch.randint(3, rows)
    one_hot = torch.nn.functional.one_hot(labels, 3).movedim(-1, 1)
    metric = Metric(se.MulticlassAccumulator(classes=3, logits=True), "accuracy")
    expected = pytest.approx(sk.accuracy_score(labels.flatten(), logits.argmax(1).flatten()))
    assert [metric(predicted, one_hot).item() for predicted in (logits, logits.argmax(1))] == [expected] * 2


def test_a_tables_columns_are_still_matched_to_the_classes_by_name():
    metric = Metric(se.MulticlassAccumulator(classes=["cat", "dog"]), "accuracy")
    assert metric(pd.DataFrame({"dog": [0.9, 0.2], "cat": [0.1, 0.8]}), ["dog", "cat"]) == 1


def test_ignore_labels_does_the_work_of_ignore_index():
    scores, labels = binary(4, 6, 6)
    labels[:, 0] = 255
    require_agreement(auc_metric(ignore_labels=[255]), tm.AUROC("binary", ignore_index=255), [(scores, labels)])
    ours = Metric(se.MulticlassAccumulator(classes=3, logits=True, ignore_labels=[255]), "accuracy")
    theirs = tm.Accuracy("multiclass", num_classes=3, ignore_index=255)
    require_agreement(ours, theirs, [(torch.randn(4, 3, 6, 6), labels)])
    assert ours.result().skipped == 24


def test_a_mask_may_lack_the_channel_axis_and_the_scores_may_be_narrow_and_carry_gradients():
    scores, labels = binary(4, 1, 5, 5)
    scores = scores.bfloat16()
    assert auc_metric()(scores.clone().requires_grad_(), labels[:, 0].bool()).item() == auc(scores.float(), labels)


@pytest.mark.parametrize(
    ("accumulator", "shapes", "words"),
    [
        (se.BinaryAccumulator(), [(2, 3, 4), (2, 4, 3)], r"\(2, 4, 3\) and prediction has \(2, 3, 4\).*same shape"),
        (se.BinaryAccumulator(), [(6, 2), (6,)], "one number for each row"),
        (se.MulticlassAccumulator(classes=3, logits=True), [(2, 5, 3), (2, 5)], r"\(N, C, \.\.\.\)"),
        (se.BinaryAccumulator(), [(2, 3), (2, 3), (3,)], r"weight has shape \(3,\), but needs \(2, 3\)"),
    ],
)
def test_shapes_that_do_not_go_together_are_refused(accumulator, shapes, words):
    metric = Metric(accumulator, "n")
    with pytest.raises(se.InputError, match=words):
        metric(**dict(zip(["preds", "target", "weight"], map(torch.ones, shapes), strict=False)))
    assert metric.accumulator == accumulator


def test_further_columns_are_for_each_row_or_each_sample():
    scores, labels = binary(4, 30)
    weight = torch.rand(4, 30, dtype=torch.float64)
    assert auc_metric()(scores, labels, weight=weight).item() == auc(scores, labels, sample_weight=weight.flatten())
    spread = weight[:, :1].expand(4, 30).flatten()
    assert auc_metric()(scores, labels, weight=weight[:, 0]).item() == auc(scores, labels, sample_weight=spread)

    metric = Metric(se.Sliced(se.BinaryAccumulator()), ["auc", "group_auc"])
    values = metric(scores, labels, by={"camera": ["front", "front", "rear", "rear"]})
    each = [sk.roc_auc_score(labels[at : at + 2].flatten(), scores[at : at + 2].flatten()) for at in (0, 2)]
    assert values["auc"].item() == auc(scores, labels)
    assert values["group_auc"].item() == pytest.approx(np.mean(each))


def test_a_kind_with_one_input():
    losses = torch.rand(3, 4, dtype=torch.float64)
    assert Metric(se.MeanAccumulator(), "mean")(losses).item() == pytest.approx(losses.mean().item())
    with pytest.raises(se.InputError, match="takes value, but got a target too"):
        Metric(se.MeanAccumulator(), "mean")(losses, losses)


@pytest.mark.parametrize("horizon", [(), (3,), (3, 5)])
def test_quantiles_lie_along_the_second_axis(horizon):
    quantiles, actual = torch.randn(6, 3, *horizon), torch.randn(6, *horizon)
    loss = Metric(se.ForecastAccumulator(levels=[0.1, 0.5, 0.9]), "pinball@0.9")(quantiles, actual)
    expected = sk.mean_pinball_loss(actual.flatten(), quantiles[:, 2].flatten(), alpha=0.9)
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_a_ranking_takes_matrices_or_keys_for_its_rows():
    scores, relevance = torch.rand(6, 8), torch.randint(3, (6, 8))
    keys = torch.arange(6)[:, None].expand(6, 8)
    expected = pytest.approx(sk.ndcg_score(relevance, scores, k=3))
    metric = Metric(se.RankingAccumulator(k=[3]), "ndcg@3")
    assert metric(scores, relevance).item() == expected
    assert metric(scores, relevance, group=keys).item() == expected
    assert metric(scores.flatten(), relevance.flatten(), group=keys.flatten() + 6).item() == expected
    weight = torch.rand(6)
    weighted = sk.ndcg_score(relevance, scores, k=3, sample_weight=weight)
    assert metric(scores, relevance, weight=weight).item() == pytest.approx(weighted)


def test_a_series_has_one_scale_for_all_its_steps():
    forecasts, actual, scale = torch.randn(4, 4), torch.randn(4, 4), torch.rand(4) + 0.5
    mase = Metric(se.RegressionAccumulator(extra=["mase"]), "mase")(forecasts, actual, scale=scale)
    assert mase.item() == pytest.approx(((forecasts - actual).abs().mean(1) / scale).mean().item(), rel=1e-5)


def test_a_list_of_names_gives_a_dict_and_an_undefined_number_is_nan():
    values = Metric(se.BinaryAccumulator(), ["auc", "recall@0.5", "n"])(torch.tensor([0.2, 0.7]), torch.tensor([1, 1]))
    assert math.isnan(values.pop("auc"))
    assert values == {"recall@0.5": 0.5, "n": 2}


@pytest.mark.parametrize(
    ("accumulator", "names", "words"),
    [
        (se.BinaryAccumulator(), "auroc", "Did you mean auc"),
        (se.BinaryAccumulator(), [], "a list of names"),
        (se.BinaryAccumulator, "auc", "an accumulator such as"),
        (se.BinaryAccumulator().update(0.5, 1), "auc", "already has rows"),
    ],
)
def test_a_mistake_is_refused_before_any_training(accumulator, names, words):
    with pytest.raises(se.InputError, match=words):
        Metric(accumulator, names)


@pytest.mark.parametrize("duplicate", [Metric.clone, lambda metric: pickle.loads(pickle.dumps(metric))])
def test_a_clone_keeps_the_rows_and_then_goes_its_own_way(duplicate):
    scores, labels = binary(3, 40)
    metric = auc_metric()
    metric.update(scores[0], labels[0])
    clone = duplicate(metric)
    clone.update(scores[1], labels[1])
    assert metric.compute().item() == auc(scores[0], labels[0])
    metric.reset()
    metric.update(scores[2], labels[2])
    assert metric.compute().item() == auc(scores[2], labels[2])
    assert clone.compute().item() == auc(scores[:2], labels[:2])
    clone.merge_state(metric)
    assert clone.compute().item() == auc(scores, labels)


def test_to_moves_the_answer_and_rounds_nothing():
    scores, labels = binary(50)
    metric = auc_metric()
    metric.update(scores, labels)
    assert metric.to(torch.bfloat16).compute().item() == auc(scores, labels)
    assert metric.to("meta")(scores, labels).device.type == "meta"


def test_a_compiled_step_may_call_the_metric():
    scores, labels = binary(50)
    metric = auc_metric()
    step = torch.compile(lambda: (metric(scores.sqrt(), labels), metric.compute()), backend="eager")
    assert [value.item() for value in step()] == [auc(scores, labels)] * 2


def test_a_collection_keeps_ours_apart_although_their_first_batches_agree():
    shared = se.BinaryAccumulator()
    members = {"auc": Metric(shared, "auc"), "rows": Metric(shared, "n"), "theirs": tm.AUROC("binary")}
    collection = tm.MetricCollection(members).clone(prefix="val_")
    scores, labels = binary(3, 40)
    for batch in zip(scores, labels, strict=True):
        collection.update(preds=batch[0], target=batch[1])
    values = collection.compute()
    assert len(collection.compute_groups) == 3
    assert values["val_auc"].item() == auc(scores, labels)
    assert values["val_rows"] == 120


@pytest.mark.parametrize("method", ["update", "forward"])
def test_each_member_of_a_collection_takes_its_own_keywords(method):
    scores, labels = binary(4, 10)
    keys, weight = NEW_YEAR + torch.arange(4), torch.tensor([1.0, 2, 3, 4])
    plain = se.BinaryAccumulator()
    members = {
        "plain": Metric(plain, "auc"),
        "sliced": Metric(se.Sliced(plain), "auc"),
        "windowed": Metric(se.Windowed(plain, size="1d"), "auc"),
        "clustered": Metric(se.Clustered(plain), "auc"),
        "groups": Metric(se.RankingAccumulator(), "groups"),
        "mase": Metric(se.RegressionAccumulator(extra=["mase"]), "mase"),
        "mae": Metric(se.RegressionAccumulator(), "mae"),
        "theirs": tm.retrieval.RetrievalMAP(),
    }
    collection = tm.MetricCollection(members)
    columns = dict.fromkeys(["by", "time", "cluster", "group"], keys) | {"scale": torch.full([4], 2.0)}
    getattr(collection, method)(scores, labels, weight=weight, time_unit="s", indexes=labels * 0, **columns)
    values = {name: value.item() for name, value in collection.compute().items()}
    expected = auc(scores, labels, sample_weight=weight.repeat_interleave(10))
    assert [values[name] for name in ("plain", "sliced", "windowed", "clustered")] == [expected] * 4
    assert (values["groups"], values["mase"]) == (4, pytest.approx(values["mae"] / 2))


@pytest.mark.parametrize("keyword", ["wieght", "weights", "sample_weight"])
def test_a_misspelt_keyword_is_refused_alone_and_in_a_collection(keyword):
    for metric in auc_metric(), tm.MetricCollection({"auc": auc_metric()}):
        with pytest.raises(TypeError, match=keyword):
            metric.update(*binary(4), **{keyword: torch.ones(4)})


def test_a_direct_call_drops_no_keyword():
    with pytest.raises(TypeError, match="by"):
        auc_metric()(*binary(4), by=torch.ones(4))


def test_running_is_refused_and_windows_do_its_work():
    running = tm.wrappers.Running(auc_metric(), window=2)
    windowed = Metric(se.Windowed(se.BinaryAccumulator(), size="2s", step="1s"), "auc")
    scores, labels = binary(3, 40)
    for step in range(3):
        running.update(scores[step], labels[step])
        windowed.update(scores[step], labels[step], time=torch.full([40], NEW_YEAR + step), time_unit="s")
    with pytest.raises(se.InputError, match=r"Running keeps only states that are tensors.*Windowed"):
        running.compute()
    assert auc(scores[1:], labels[1:]) in [window.result.auc for window in windowed.result().windows]


@pytest.mark.parametrize("wrapper", [tm.wrappers.MinMaxMetric, tm.wrappers.BootStrapper])
def test_a_wrapper_that_forgets_when_called_is_refused_and_its_update_works(wrapper):
    batches, values = [binary(40) for _ in range(3)], []
    with pytest.raises(se.InputError, match="use its update"):
        wrapper(auc_metric())(*batches[0])
    for metric in wrapper(auc_metric()), wrapper(tm.AUROC("binary")):
        torch.manual_seed(0)
        metric.reset()
        for batch in batches:
            metric.update(*batch)
        values.append({name: value.item() for name, value in metric.compute().items()})
    assert values[0] == pytest.approx(values[1], rel=1e-4)


def test_a_bootstrapper_is_refused_what_it_would_not_resample():
    def bootstrapped(metric, *inputs, **columns):
        wrapper = tm.wrappers.BootStrapper(metric, sampling_strategy="multinomial")
        wrapper.update(*inputs, **columns)
        return wrapper.compute()["mean"]

    labels, ranking = torch.arange(40) % 2, Metric(se.RankingAccumulator(), "map")
    with pytest.raises(se.InputError, match="pass tensors"):
        bootstrapped(auc_metric(), labels * 1.0, labels.numpy())
    with pytest.raises(se.InputError, match="a ranking as matrices"):
        bootstrapped(ranking, labels * 1.0, labels, group=torch.arange(40) // 4)
    assert bootstrapped(auc_metric(), labels * 1.0, labels, weight=torch.rand(40)) == pytest.approx(1)
    assert bootstrapped(ranking, labels.view(10, 4) * 1.0, labels.view(10, 4)) == 1


def test_each_output_has_its_own_rows():
    predictions, actuals = torch.randn(2, 2, 20, 3)
    metric = tm.wrappers.MultioutputWrapper(Metric(se.RegressionAccumulator(), "mae"), 3)
    metric(predictions[0], actuals[0])
    metric.update(predictions[1], actuals[1])
    assert metric.compute().tolist() == pytest.approx((predictions - actuals).abs().mean((0, 1)).tolist(), rel=1e-5)


def test_a_compute_group_declared_by_hand_is_refused():
    collection = tm.MetricCollection({"a": auc_metric(), "b": auc_metric()}, compute_groups=[["a", "b"]])
    collection.update(*binary(20))
    with pytest.raises(se.InputError, match="compute_groups"):
        collection.compute()


def test_a_tracker_knows_which_way_is_better():
    tracker = tm.wrappers.MetricTracker(Metric(se.RegressionAccumulator(), "mae"), maximize=None)
    for error in 3.0, 1.0, 2.0:
        tracker.increment()
        tracker.update(torch.tensor([error]), torch.tensor([0.0]))
    assert tracker.best_metric(return_step=True) == (1.0, 1)
    assert auc_metric().higher_is_better is True
    assert Metric(se.BinaryAccumulator(), ["auc", "log_loss"]).higher_is_better is None


def test_a_checkpoint_holds_the_rows_only_if_asked_and_loads_under_weights_only():
    scores, labels = binary(2, 40)
    saved, loaded, other = (torch.nn.ModuleDict({"auc": auc_metric(max_buckets=limit)}) for limit in (100, 100, 200))
    saved["auc"].update(scores[0], labels[0])
    assert not saved.state_dict()
    saved["auc"].persistent(True)
    file = io.BytesIO()
    torch.save(saved.state_dict(), file)
    checkpoint = torch.load(io.BytesIO(file.getvalue()), weights_only=True)

    loaded["auc"].update(scores[1], labels[1])
    loaded["auc"].compute()
    loaded.load_state_dict(checkpoint)
    assert loaded["auc"].compute().item() == auc(scores[0], labels[0])
    loaded["auc"].update(scores[1], labels[1])
    assert loaded["auc"].compute().item() == auc(scores, labels)
    with pytest.raises(se.MergeError, match="max_buckets is 200 in one and 100"):
        other.load_state_dict(checkpoint)


def test_a_ranking_takes_matrices_or_columns_with_a_group():
    scores, clicks = binary(6, 5)
    expected = pytest.approx(sk.ndcg_score(clicks, scores, k=3), rel=1e-6)
    metric = Metric(se.RankingAccumulator(k=3), "ndcg@3")
    assert metric(scores, clicks).item() == expected
    assert metric(scores.ravel(), clicks.ravel(), group=torch.arange(30) // 5).item() == expected
