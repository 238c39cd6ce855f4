"""Watches a live model: follows its logs, joins late labels, checkpoints, alerts and exports."""

from streameval.monitor.monitor import Monitor
from streameval.monitor.result import MonitorResult

__all__ = ["Monitor", "MonitorResult"]
