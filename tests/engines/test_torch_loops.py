"""Real Lightning and a real Trainer, alone and on two ranks. scikit-learn scores what the models gave."""

import os
import pickle
import subprocess
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics as sk

import streameval as se

pytest.importorskip("torchmetrics")
pytest.importorskip("lightning")
pytest.importorskip("accelerate")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from streameval.torch import for_trainer  # noqa: E402
from tests.engines.tiny_models import (  # noqa: E402
    SENTENCES,
    evaluated,
    one_by_one,
    own_loss,
    sentences,
    tiny_bert,
    tiny_gpt,
    tiny_t5,
    trainer_of,
)

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module")
def ranks(request, tmp_path_factory):
    """What each of two ranks saw."""
    folder = tmp_path_factory.mktemp("loops")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.engines.loops", folder]
    subprocess.run(command, env=environment, cwd=request.config.rootpath, check=True, timeout=300)
    return [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(2)]


def auc(*parts):
    labels, logits = (np.concatenate([part[name] for part in parts]) for name in ("labels", "logits"))
    return pytest.approx(sk.roc_auc_score(labels, logits), abs=1e-12)


def test_lightning_logs_each_epoch_over_all_ranks_even_if_one_has_no_rows(ranks):
    first, second = (seen["lightning"]["epochs"] for seen in ranks)
    assert [len(epoch["labels"]) for epoch in first + second] == [48] * 4
    for parts in zip(first, second, strict=True):
        assert [part["val_auc"] for part in parts] == [auc(*parts)] * 2
        assert [part["lopsided_auc"] for part in parts] == [auc(parts[1])] * 2


def test_lightning_logs_a_step_from_its_own_batch_and_syncs_once_an_epoch(ranks):
    first, second = (seen["lightning"] for seen in ranks)
    steps = first["steps"] + second["steps"]
    assert len(steps) == 8
    assert [step["logged"] for step in steps] == [auc(step) for step in steps]
    assert first["train_auc"] == second["train_auc"] == auc(*first["steps"][2:], *second["steps"][2:])
    # Three metrics in each of two epochs, and two in the sanity check.
    assert first["syncs"] == second["syncs"] == 3 * 2 + 2


def test_lightning_keeps_the_best_checkpoint_which_loads_under_weights_only(ranks):
    seen = ranks[0]["lightning"]
    assert seen["best"] == max(epoch["val_auc"] for epoch in seen["epochs"])
    assert seen["saved"] == {"layer.weight", "layer.bias", "train_auc.state"}


def test_a_sync_leaves_each_rank_its_own_rows(ranks):
    assert [seen["by hand"] for seen in ranks] == [
        {"rows": [3, 6, 5, 10], "result": 6, "alone": (rows, rows)} for rows in (1, 2)
    ]


@pytest.mark.parametrize(
    ("case", "samples"),
    [
        ("even", range(1, 9)),
        ("odd", range(1, 8)),
        ("alone in its batch", range(1, 10)),
        ("dropped with its batch", range(1, 9)),
        ("own sampler", range(1, 8)),
        ("two loaders", [*range(1, 9), *range(1, 8)]),
        ("shuffled", range(1, 10)),
    ],
)
def test_lightning_counts_each_sample_once(ranks, case, samples):
    for seen in ranks:
        for way in "plain", "weighted", "masked", "flat and masked", "cut":
            assert seen["repeats"][case][way] == (2 * len(samples), 2 * sum(samples))


def test_a_repeat_that_cannot_be_found_is_refused(ranks):
    seen = ranks[1]["repeats"]
    assert "drop_repeats=False" in seen["odd"]["flat"]
    assert "drop_repeats=False" in seen["own batches"]["plain"]
    assert seen["even"]["flat"] == seen["dropped with its batch"]["flat"] == (16, 72)


def test_a_resumed_epoch_that_ends_before_the_repeat_loses_no_sample(ranks):
    # Two of three steps are left, each with two samples of two rows on each rank.
    assert [seen["repeats"]["resumed"]["plain"][0] for seen in ranks] == [16, 16]


def test_one_ranks_checkpoint_is_not_counted_on_all(ranks):
    for seen in ranks:
        assert "several ranks loaded one rank's rows" in seen["checkpoints"]["first"]
        assert [seen["checkpoints"][case] for case in ("reset", "own", "empty")] == [2, 12, 2]


def test_a_group_that_is_split_between_ranks_is_refused_on_all(ranks):
    for split, apart in (seen["groups"] for seen in ranks):
        assert "a group has rows on several ranks" in split
        assert apart == 4


def test_a_chosen_threshold_stays_chosen_in_a_sync(ranks):
    assert [seen["chosen threshold"] for seen in ranks] == [1, 1]


def require_token_scores(reported):
    logits, labels = one_by_one(tiny_bert(transformers.BertForTokenClassification, 3), sentences("tokens"))
    assert (reported["eval_n"], reported["eval_skipped"]) == (len(labels), 0)
    assert reported["eval_macro.f1"] == pytest.approx(sk.f1_score(labels, logits.argmax(1), average="macro"))
    assert reported["eval_log_loss"] == pytest.approx(sk.log_loss(labels, logits.softmax(1)), rel=1e-5)


def test_a_trainer_on_two_ranks_counts_each_token_once(ranks):
    for seen in ranks:
        assert len(seen["trainer"]) == 12
        for reported in seen["trainer"]:
            require_token_scores(reported)


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_an_interrupted_evaluation_leaves_nothing_for_the_next(tmp_path, error):
    model, outputs = tiny_bert(transformers.BertForTokenClassification, 3), []

    def fail_in_third_batch(_model, _inputs, output):
        outputs.append(output)
        if len(outputs) == 3:
            raise error

    model.register_forward_hook(fail_in_third_batch)
    trainer = trainer_of(model, for_trainer(se.MulticlassAccumulator(classes=3, logits=True)), tmp_path)
    with pytest.raises(error):
        trainer.evaluate(sentences("tokens"))
    require_token_scores(trainer.evaluate(sentences("tokens")))


def test_a_batchs_logits_are_freed_before_the_next_are_made(tmp_path):
    model, references, alive = tiny_bert(transformers.BertForTokenClassification, 3), [], []
    scorer = for_trainer(se.MulticlassAccumulator(classes=3, logits=True))

    def compute_metrics(batch, compute_result):
        references.append(weakref.ref(batch.predictions))
        return scorer(batch, compute_result)

    model.register_forward_pre_hook(lambda *_: alive.extend(it() is not None for it in references[-1:]))
    evaluated(model, sentences("tokens"), compute_metrics, tmp_path)
    assert alive == [False] * 7


def token_loss(**settings):
    return for_trainer(se.MulticlassAccumulator(classes=30, logits=True, auc=False), "log_loss", **settings)


@pytest.mark.parametrize("by_batch", [True, False])
@pytest.mark.parametrize("make", [tiny_gpt, tiny_t5, lambda: tiny_bert(transformers.BertForMaskedLM, 2)])
def test_only_a_causal_models_labels_are_shifted(tmp_path, make, by_batch):
    model, data = make(), sentences("copies")
    reported = evaluated(model, data, token_loss(), tmp_path, by_batch)
    assert reported["eval_log_loss"] == pytest.approx(own_loss(model, data), rel=1e-5)


class Plain(torch.nn.Module):
    """Hides what class of model it holds."""

    def __init__(self, model):
        super().__init__()
        self.inner = model

    def forward(self, input_ids, attention_mask, labels):
        return self.inner(input_ids=input_ids, attention_mask=attention_mask, labels=labels)[:2]


@pytest.mark.parametrize("case", ["plain module", "preprocessed", "shifted by a function", "shifted in the data"])
def test_labels_that_may_or_may_not_be_shifted_need_the_keyword(tmp_path, case):
    def log_loss(**settings):
        scorer, data = token_loss(**settings), sentences("copies")
        trainer = trainer_of(Plain(tiny_gpt()) if case == "plain module" else tiny_gpt(), scorer, tmp_path, False)
        if case == "preprocessed":
            trainer.preprocess_logits_for_metrics = lambda logits, _: logits
        if case == "shifted by a function":
            trainer.compute_metrics = lambda whole: scorer(batch(whole.predictions[:, :-1], whole.label_ids[:, 1:]))
        if case == "shifted in the data":
            data = [{"input_ids": it["input_ids"][:-1], "labels": it["labels"][1:]} for it in data]
        # The last batch is the one that is looked at, so it is full.
        return trainer.evaluate(data[:21])["eval_log_loss"]

    with pytest.raises(se.InputError, match=r"shift=True .* shift=False"):
        log_loss()
    expected = own_loss(tiny_gpt(), sentences("copies")[:21])
    assert log_loss(shift=not case.startswith("shifted")) == pytest.approx(expected, rel=1e-5)


def test_a_plain_module_that_labels_tokens_is_not_refused(tmp_path):
    model = Plain(tiny_bert(transformers.BertForTokenClassification, 3))
    compute_metrics = for_trainer(se.MulticlassAccumulator(classes=3, logits=True))
    require_token_scores(evaluated(model, sentences("tokens"), compute_metrics, tmp_path))
    by_chance = [{"input_ids": torch.tensor([1, 2, 9]), "labels": torch.tensor([1, 2, -100])}]
    assert evaluated(model, by_chance, compute_metrics, tmp_path)["eval_n"] == 2


@pytest.mark.parametrize("by_batch", [True, False])
def test_each_evaluation_of_a_trainer_starts_afresh(tmp_path, by_batch):
    model = tiny_bert(transformers.BertForTokenClassification, 3, output_hidden_states=by_batch)
    compute_metrics = for_trainer(se.MulticlassAccumulator(classes=3, logits=True))
    for _ in range(2):
        reported = evaluated(model, sentences("tokens"), compute_metrics, tmp_path, by_batch)
        require_token_scores(reported)
    assert compute_metrics.result.accuracy == reported["eval_accuracy"]


@pytest.mark.parametrize(("head", "task"), [("Sequence", "binary"), ("Token", "binary tokens")])
def test_two_logits_serve_a_binary_accumulator(tmp_path, head, task):
    model, data = tiny_bert(getattr(transformers, f"BertFor{head}Classification"), 2), sentences(task)
    reported = evaluated(model, data, for_trainer(se.BinaryAccumulator(logits=True), ["log_loss"]), tmp_path)
    logits, labels = one_by_one(model, data)
    assert reported["eval_log_loss"] == pytest.approx(sk.log_loss(labels, logits.softmax(1)), rel=1e-5)
    assert "eval_auc" not in reported


def test_a_regressions_label_of_minus_100_is_no_padding(tmp_path):
    model, data = tiny_bert(transformers.BertForSequenceClassification, 1), sentences("number")
    reported = evaluated(model, data, for_trainer(se.RegressionAccumulator()), tmp_path)
    predictions, labels = one_by_one(model, data)
    assert -100 in labels
    assert reported["eval_n"] == SENTENCES
    assert reported["eval_mae"] == pytest.approx(sk.mean_absolute_error(labels, predictions), rel=1e-5)


def test_a_trainer_scores_several_labels(tmp_path):
    model = tiny_bert(transformers.BertForSequenceClassification, 3, problem_type="multi_label_classification")
    data = sentences("several")
    reported = evaluated(model, data, for_trainer(se.MultilabelAccumulator(labels=3, logits=True)), tmp_path)
    logits, labels = one_by_one(model, data)
    assert reported["eval_macro.auc"] == pytest.approx(sk.roc_auc_score(labels.view(-1, 3), logits))


def batch(predictions, labels):
    return SimpleNamespace(predictions=np.array(predictions), label_ids=np.array(labels))


def test_padding_in_a_matrix_of_labels_removes_its_row_or_its_cell():
    scores = [[[0.9, 0.1], [0.2, 0.9], [-100, -100]], [[0.1, 0.8], [0.8, 0.9], [0.7, 0.2]]]
    labels = [[[1, 0], [0, -100], [-100, -100]], [[0, 1], [1, 1], [1, 0]]]
    compute_metrics = for_trainer(se.MultilabelAccumulator(labels=2), ["n", "skipped", "hamming_loss"])
    assert compute_metrics(batch(scores, labels)) == {"n": 5, "skipped": 0, "hamming_loss": 0}


def test_a_trainers_quantiles_lie_along_the_last_axis():
    quantiles = [[[1.0, 5.0], [2.0, 3.0]], [[0.0, 9.0], [-100, -100]]]
    compute_metrics = for_trainer(se.ForecastAccumulator(levels=[0.1, 0.9]), "pinball@0.9")
    expected = sk.mean_pinball_loss([4, 4, 4], [5, 3, 9], alpha=0.9)
    assert compute_metrics(batch(quantiles, [[4, 4], [4, -100]])) == {"pinball@0.9": pytest.approx(expected)}


def test_a_trainers_padded_items_are_not_ranked():
    reported = for_trainer(se.RankingAccumulator(k=[2]))(batch([[3, 2, 1], [1, 2, 9]], [[0, 0, 1], [1, 0, -100]]))
    assert reported["mrr"] == pytest.approx((1 / 3 + 1 / 2) / 2)


def test_a_refused_batch_leaves_nothing_for_the_next_evaluation():
    compute_metrics = for_trainer(se.BinaryAccumulator(), "n")
    compute_metrics(batch([0.1, 0.9], [0, 1]), compute_result=False)
    with pytest.raises(se.InputError, match="one number for each row"):
        compute_metrics(batch([[0.1, 0.9], [0.5, 0.5]], [0, 1]), compute_result=False)
    assert compute_metrics(batch([0.3], [1]), compute_result=True) == {"n": 1}


def test_what_a_trainer_cannot_give_is_refused():
    with pytest.raises(se.InputError, match="takes other columns"):
        for_trainer(se.Sliced(se.BinaryAccumulator()))
    with pytest.raises(se.InputError, match="needs a sequence of labels"):
        for_trainer(se.BinaryAccumulator(), shift=True)(batch([0.3], [1]))
    starts_and_ends = (np.zeros(2), np.ones(2))
    with pytest.raises(se.InputError, match="label_names"):
        for_trainer(se.BinaryAccumulator())(SimpleNamespace(predictions=starts_and_ends, label_ids=starts_and_ends))
