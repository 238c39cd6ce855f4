"""Accumulators inside training loops: a torchmetrics metric, and a `compute_metrics` for Hugging Face's Trainer.

Needs the extra `torch`.
"""

from streameval.torch.metric import Metric
from streameval.torch.trainer import for_trainer

__all__ = ["Metric", "for_trainer"]
