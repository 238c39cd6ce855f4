"""Imports the libraries that only some features need."""

from importlib import import_module
from typing import Any

from streameval.inputs.errors import StreamevalError


class MissingExtraError(StreamevalError, ImportError):
    """A feature was asked for, but the extra that it needs is not installed."""


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'cannot import {module} ({error}); in a clone of streameval, run: pip install ".[{extra}]"'
        ) from error
