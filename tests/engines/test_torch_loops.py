"""Real Lightning and a real Trainer, alone and on two ranks. scikit-learn scores what the models gave."""

import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics as sk

import streameval as se

pytest.importorskip("torchmetrics")
pytest.importorskip("lightning")
pytest.importorskip("accelerate")
transformers = pytest.importorskip("transformers")

from streameval.torch import for_trainer  # noqa: E402
from tests.engines.tiny_models import SENTENCES, evaluated, one_by_one, sentences, tiny_bert  # noqa: E402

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


def require_token_scores(reported):
    logits, labels = one_by_one(tiny_bert(transformers.BertForTokenClassification, 3), sentences("tokens"))
    assert (reported["eval_n"], reported["eval_skipped"]) == (len(labels), 0)
    assert reported["eval_macro.f1"] == pytest.approx(sk.f1_score(labels, logits.argmax(1), average="macro"))
    assert reported["eval_log_loss"] == pytest.approx(sk.log_loss(labels, logits.softmax(1)), rel=1e-5)


def test_a_trainer_on_two_ranks_counts_each_token_once(ranks):
    for seen in ranks:
        require_token_scores(seen["trainer"])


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
    starts_and_ends = (np.zeros(2), np.ones(2))
    with pytest.raises(se.InputError, match="label_names"):
        for_trainer(se.BinaryAccumulator())(SimpleNamespace(predictions=starts_and_ends, label_ids=starts_and_ends))
