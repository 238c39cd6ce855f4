"""Lightning and the Trainer on two gloo ranks: ``python -m tests.engines.loops FOLDER``. Writes down what each saw."""

import itertools
import os
import pickle
import sys
from datetime import timedelta
from pathlib import Path
from unittest import mock

import lightning
import torch
import torch.distributed as dist
import transformers
from torch.utils.data import BatchSampler, DataLoader, IterableDataset, SequentialSampler, TensorDataset

import streameval as se
from streameval.torch import Metric, for_trainer
from tests.engines.tiny_models import evaluated, padded, sentences, tiny_bert

RANKS = 2


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 1)
        self.train_auc = Metric(se.BinaryAccumulator(logits=True), "auc")
        self.val_auc = self.train_auc.clone()
        self.lopsided_auc = self.train_auc.clone()
        self.train_auc.persistent(True)
        self.steps = []
        self.epochs = []

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.5)

    def training_step(self, batch):
        logits, labels = self.layer(batch[0]), batch[1]
        self.train_auc(logits, labels)
        self.log("train_auc", self.train_auc, on_step=True, on_epoch=True)
        self.steps.append({"logits": logits.flatten().tolist(), "labels": labels.tolist()})
        return torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 0], labels.float())

    def on_train_batch_end(self, *_):
        self.steps[-1]["logged"] = self.trainer.callback_metrics["train_auc_step"].item()

    def on_validation_epoch_start(self):
        self.epochs.append({"logits": [], "labels": []})

    def validation_step(self, batch):
        logits, labels = self.layer(batch[0]), batch[1]
        self.val_auc.update(logits, labels)
        if self.global_rank == 1:
            self.lopsided_auc.update(logits, labels)
        self.log_dict({"val_auc": self.val_auc, "lopsided_auc": self.lopsided_auc})
        self.epochs[-1]["logits"] += logits.flatten().tolist()
        self.epochs[-1]["labels"] += labels.tolist()

    def on_validation_end(self):
        self.epochs[-1] |= {name: value.item() for name, value in self.trainer.callback_metrics.items()}


def loader(rows):
    features = torch.randn(rows, 3)
    return DataLoader(TensorDataset(features, (features.sum(1) + torch.randn(rows) > 0).long()), batch_size=16)


def with_lightning(folder):
    model = Classifier()
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=RANKS,
        strategy="ddp",
        max_epochs=2,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        default_root_dir=folder,
        callbacks=[lightning.pytorch.callbacks.ModelCheckpoint(monitor="val_auc", mode="max")],
    )
    with mock.patch("streameval.torch.metric.all_reduce", wraps=se.all_reduce) as syncs:
        trainer.fit(model, loader(64), loader(96))
    best = trainer.checkpoint_callback.best_model_path
    Classifier.load_from_checkpoint(best, weights_only=True)
    return {
        "steps": model.steps,
        # The first is Lightning's sanity check.
        "epochs": model.epochs[1:],
        "train_auc": trainer.callback_metrics["train_auc_epoch"].item(),
        "syncs": syncs.call_count,
        "best": trainer.checkpoint_callback.best_model_score.item(),
        "saved": set(torch.load(best, weights_only=True)["state_dict"]),
    }


def by_hand(rank):
    metric, alone = (Metric(se.MeanAccumulator(), "n", sync_on_compute=syncs) for syncs in (True, False))
    seen = []
    for _ in range(2):
        metric.update(torch.ones(rank + 1))
        seen.append(metric.compute().item())
    alone.update(torch.ones(rank + 1))
    uncached = Metric(se.MeanAccumulator(), "n", compute_with_cache=False)
    for _ in range(2):
        if rank == 1:
            uncached.update(torch.ones(5))
        seen.append(uncached.compute().item())
    return {"rows": seen, "result": metric.result().n, "alone": (alone.compute().item(), alone.result().n)}


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except se.StreamevalError as error:
        return str(error)


class Counter(lightning.LightningModule):
    """Each sample is two rows that hold its number. Adds them up in several ways, and writes down each refusal."""

    def __init__(self, samples):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))
        self.samples, self.seen = samples, {}
        self.sums = {
            way: Metric(se.MeanAccumulator(), "n", drop_repeats=way != "cut")
            for way in ("plain", "weighted", "masked", "flat", "flat and masked", "cut")
        }

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def training_step(self, batch, index):
        self.validation_step(batch, index)
        return self.unused * 1

    def validation_step(self, batch, index, dataloader_idx=0):
        rows = batch.float()[:, None].expand(-1, 2)
        place = self.global_rank + RANKS * (index * 2 + torch.arange(len(batch)))
        is_real = place < self.samples[dataloader_idx]
        arguments = {
            "plain": (rows, None),
            "weighted": (rows, torch.full([len(rows)], 3.0)),
            "masked": (rows, is_real.float()),
            "flat": (rows.flatten(), None),
            "flat and masked": (rows.flatten(), is_real.float().repeat_interleave(2)),
            "cut": (rows[is_real].flatten(), None),
        }
        for way, (values, weight) in arguments.items():
            try:
                self.sums[way].update(values, weight=weight)
            except se.InputError as error:
                self.seen[way] = str(error)

    def totals(self):
        results = {way: metric.result() for way, metric in self.sums.items()}
        return {way: (result.n, round(result.n * result.mean)) for way, result in results.items()} | self.seen


class OwnBatches(BatchSampler):
    pass


def with_repeats(folder):
    def numbers(count, **settings):
        return DataLoader(range(1, count + 1), **{"batch_size": 2} | settings)

    def trainer(**settings):
        quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
        return lightning.Trainer(
            accelerator="cpu", devices=RANKS, strategy="ddp", max_epochs=1, default_root_dir=folder, **quiet, **settings
        )

    def totals(run, samples, loaders, **settings):
        run(model := Counter(samples), loaders, **settings)
        return model.totals()

    def validated(samples, loaders):
        return totals(trainer().validate, samples, loaders, verbose=False)

    each_step = lightning.pytorch.callbacks.ModelCheckpoint(folder, "{step}", every_n_train_steps=1, save_top_k=-1)
    return {
        "even": validated([8], numbers(8)),
        "odd": validated([7], numbers(7)),
        "alone in its batch": validated([9], numbers(9)),
        "dropped with its batch": validated([9], numbers(9, drop_last=True)),
        "own sampler": validated([7], numbers(7, sampler=[6, 5, 4, 3, 2, 1, 0])),
        "own batches": validated(
            [7], DataLoader(range(7), batch_sampler=OwnBatches(SequentialSampler(range(7)), 2, False))
        ),
        "two loaders": validated([8, 7], [numbers(8), numbers(7)]),
        "shuffled": totals(trainer(callbacks=[each_step]).fit, [9], numbers(9, shuffle=True)),
        "resumed": totals(trainer().fit, [9], numbers(9), ckpt_path=folder / "step=1.ckpt"),
    }


def with_checkpoints():
    def loaded(state, then_reset=False):
        metric = Metric(se.MeanAccumulator(), "n")
        metric.load_state_dict(state)
        if then_reset:
            metric.reset()
        metric.update(torch.ones(1))
        return metric.compute().item()

    saved = Metric(se.MeanAccumulator(), "n")
    saved.persistent(True)
    empty = saved.state_dict()
    saved.update(torch.ones(5))
    first = [saved.state_dict()]
    dist.broadcast_object_list(first)
    cases = {"first": first, "reset": [*first, True], "own": [saved.state_dict()], "empty": [empty]}
    return {name: outcome(loaded, *arguments) for name, arguments in cases.items()}


def with_groups(keys):
    metric = Metric(se.RankingAccumulator(), "groups")
    metric.update(torch.ones(2), torch.ones(2), group=torch.tensor(keys))
    return metric.compute().item()


def with_chosen_threshold():
    """Stored bytes cannot tell this threshold from the default one, which raw logits would make meaningless."""
    metric = Metric(se.BinaryAccumulator(thresholds=0.5), "accuracy")
    metric.update(torch.tensor([-3.0, 3.0]), torch.tensor([0, 1]))
    return metric.compute().item()


class Stream(IterableDataset):
    """Batches that one rank deals out must all have one length."""

    def __iter__(self):
        whole = padded(sentences("tokens"))
        return (
            {"input_ids": ids, "labels": labels}
            for ids, labels in zip(whole["input_ids"], whole["labels"], strict=True)
        )


class SizedStream(Stream):
    def __len__(self):
        return len(sentences("tokens"))


def with_trainer(folder):
    model = tiny_bert(transformers.BertForTokenClassification, 3)
    compute_metrics = for_trainer(se.MulticlassAccumulator(classes=3, logits=True))
    sources = [(sentences("tokens"), None), (Stream(), True), (SizedStream(), False)]
    return [
        evaluated(
            model,
            data,
            compute_metrics,
            folder,
            by_batch,
            family,
            ddp_backend="gloo",
            accelerator_config={"dispatch_batches": dealt},
        )
        for family, by_batch, (data, dealt) in itertools.product(["", "Seq2Seq"], [True, False], sources)
    ]


def main(rank, folder):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": RANKS, "LOCAL_WORLD_SIZE": RANKS}
    # The libraries want an address, but never use it: they find the group below, which meets in a file.
    os.environ |= {name: str(value) for name, value in place.items()} | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=RANKS, timeout=timedelta(seconds=60))
    torch.manual_seed(0)
    seen = {"by hand": by_hand(rank), "trainer": with_trainer(folder), "lightning": with_lightning(folder)}
    seen["repeats"], seen["checkpoints"] = with_repeats(folder), with_checkpoints()
    seen["groups"] = [outcome(with_groups, keys) for keys in ([rank, 7], [rank, rank + 7])]
    seen["chosen threshold"] = with_chosen_threshold()
    (folder / str(rank)).write_bytes(pickle.dumps(seen))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    # Importing takes longer than all the rest, so it is done once, and the ranks are forked.
    transformers.Trainer, transformers.BertForTokenClassification  # noqa: B018
    torch.multiprocessing.start_processes(main, (Path(sys.argv[1]),), RANKS, start_method="fork")
