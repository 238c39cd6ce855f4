"""Lightning and the Trainer on two gloo ranks: ``python -m tests.engines.loops FOLDER``. Writes down what each saw."""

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
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.torch import Metric, for_trainer
from tests.engines.tiny_models import evaluated, sentences, tiny_bert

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


def with_trainer(folder):
    model = tiny_bert(transformers.BertForTokenClassification, 3)
    compute_metrics = for_trainer(se.MulticlassAccumulator(classes=3, logits=True))
    return evaluated(model, sentences("tokens"), compute_metrics, folder, ddp_backend="gloo")


def main(rank, folder):
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": RANKS, "LOCAL_WORLD_SIZE": RANKS}
    # The libraries want an address, but never use it: they find the group below, which meets in a file.
    os.environ |= {name: str(value) for name, value in place.items()} | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=RANKS, timeout=timedelta(seconds=60))
    torch.manual_seed(0)
    seen = {"by hand": by_hand(rank), "trainer": with_trainer(folder), "lightning": with_lightning(folder)}
    (folder / str(rank)).write_bytes(pickle.dumps(seen))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    # Importing takes longer than all the rest, so it is done once, and the ranks are forked.
    transformers.Trainer, transformers.BertForTokenClassification  # noqa: B018
    torch.multiprocessing.start_processes(main, (Path(sys.argv[1]),), RANKS, start_method="fork")
