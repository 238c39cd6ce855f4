"""Divides a source's files into units, each of which `save_each` scores alone: a file, or a folder of part files."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from streameval.sources.chunks import Need
from streameval.sources.files.file import File
from streameval.sources.files.paths import fixed_part, is_remote, without_file_scheme, without_secrets

# The names of an output's parts. Written again, it may have parts of other names, or other rows in each.
_PART = re.compile(
    r"""
    part[-._]?[0-9] | [0-9]+\.part\b                              # Spark, Flink, Dask
    | data_[0-9]{1,3}\. | 0{4}[0-9a-f]{4}\. | [0-9]{6}_[0-9]\b    # DuckDB, Polars, Hive
    | [0-9]{8}_[0-9]{6}_[0-9]{5}_                                 # Trino
    | [0-9a-f]{8} (-?[0-9a-f]{4}){3} -?[0-9a-f]{12}               # Arrow
    """,
    re.VERBOSE,
)
_MAX_STEM = 80


class Unit(NamedTuple):
    # Its path from the folder of states, so that the two may move together; or its URI.
    name: str
    files: list[File]
    # Each file's own name, with its size and its time of writing.
    stamps: dict[str, list[int]]
    # The name of its state's file, which changes with the files and with the settings.
    state: str
    # Its files' times are in whole seconds, so a write within the same second would leave them as they are.
    has_coarse_times: bool


def units_of(
    files: Sequence[File], paths: Sequence[object], folder: Path, needs: Sequence[Need], settings: object
) -> list[Unit]:
    """`paths` are those that gave the files, and `folder` is that of the states."""
    # Part files that lie directly in the one source are more often added to than written again.
    top = _name_from(folder, _named_folder(paths[0])) if len(paths) == 1 else None
    members: dict[str, list[File]] = defaultdict(list)
    for file in files:
        name = _name_from(folder, file.name)
        parent = folder_of_part(name)
        if parent == top and "=" not in PurePath(top or "").name:
            parent = None
        members[parent or name].append(file)
    return [_unit(name, own, needs, settings) for name, own in members.items()]


def _named_folder(path: object) -> str:
    """The folder that a source names, or the one above its glob's first wildcard."""
    assert isinstance(path, str | os.PathLike)
    return os.path.expanduser(fixed_part(without_secrets(without_file_scheme(os.fspath(path)))))  # noqa: PTH111


def _name_from(folder: Path, path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.relpath(path or ".", folder).replace(os.sep, "/")


def folder_of_part(name: str) -> str | None:
    """None unless the name is that of a part file."""
    parent, _, own = name.rpartition("/")
    return parent if _PART.match(own) else None


def _unit(name: str, files: list[File], needs: Sequence[Need], settings: object) -> Unit:
    stamps, facts, has_coarse_times = {}, {}, False
    for file in files:
        own_name = PurePath(file.path).name
        written, changed = zip(*(stored.change_times() for stored in file.members or [file]), strict=True)
        partitions = {need.name: text for need, text in file.partition_values(needs).items()}
        stamps[own_name] = [file.size or 0, max(written)]
        facts[own_name] = stamps[own_name], sorted(changed), partitions
        has_coarse_times |= max(changed) % 10**9 == 0
    stem = re.sub(r"[^A-Za-z0-9.=]+", "-", name)[-_MAX_STEM:].lstrip(".-") or "unit"
    fingerprint = hashlib.sha256(json.dumps([name, facts, settings], sort_keys=True).encode()).hexdigest()[:16]
    return Unit(name, files, stamps, f"{stem}.{fingerprint}.state", has_coarse_times)
