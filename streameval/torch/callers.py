"""Finds the library loop that is calling. Neither Lightning nor the Trainer tells a metric what it is looping over."""

import sys
from types import FrameType
from typing import Any


def caller(*functions: str) -> FrameType | None:
    """The innermost running call of any of these, each named by the end of "package.module.function"."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}".endswith(functions):
        frame = frame.f_back
    return frame


def variables_of(frame: FrameType | None) -> dict[str, Any]:
    snapshot = frame.f_locals if frame else {}
    variables = dict(snapshot)
    if isinstance(snapshot, dict):
        # Before Python 3.13 the frame keeps this copy, and with it the logits that the loop is about to free.
        snapshot.clear()
    return variables
