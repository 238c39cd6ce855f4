"""Reads what was stored: a state's bytes, its file, or a monitor's folder."""

from pathlib import Path
from typing import Any

from streameval.accumulators.accumulator import Accumulator
from streameval.inputs.errors import StateError
from streameval.inputs.files import PathLike
from streameval.storage.checkpoint import DATABASE, read_folder
from streameval.storage.states import from_bytes, read

__all__ = ["from_bytes", "load", "read"]


def load(path: PathLike) -> Accumulator[Any]:
    """The accumulator that `save` wrote to `path`, or the last commit of the monitor whose folder that is."""
    file = Path(path)
    if file.is_dir():
        if not (file / DATABASE).exists():
            raise StateError(f"{file} is a folder, but not a monitor's: it has no {DATABASE}")
        return read_folder(file)
    with file.open("rb") as stream:
        return read(stream, file.stat().st_size if file.is_file() else None, str(file))[0]
