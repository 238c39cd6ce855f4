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

_UUID = "[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
# How Spark, Dask, DuckDB, Hive, Arrow and Trino name the parts of an output. Written again, the output may have parts
# of other names, or other rows in each.
_PART = re.compile(rf"part[-._]?[0-9].*|data_[0-9]{{1,3}}\..*|[0-9]{{6}}_[0-9]\b.*|.*{_UUID}.*")
_MAX_STEM = 80


class Unit(NamedTuple):
    # Its path from the folder of states, so that the two may move together; or its URI.
    name: str
    files: list[File]
    # Each file's own name, with a hash of its size and times.
    stamps: dict[str, str]
    # The name of its state's file, which changes with the files and with the settings.
    state: str
    # Its files' times are in whole seconds, so a write within the same second would leave them as they are.
    has_coarse_times: bool


def units_of(
    files: Sequence[File], paths: Sequence[object], folder: Path, needs: Sequence[Need], settings: object
) -> list[Unit]:
    """`paths` are those that gave the files, and `folder` is that of the states."""
    # Part files that lie directly in the one source are more often added to than written again.
    top = name_from(folder, named_folder(paths[0])) if len(paths) == 1 else None
    members: dict[str, list[File]] = defaultdict(list)
    for file in files:
        name = name_from(folder, file.name)
        parent = folder_of_part(name)
        if parent == top and "=" not in PurePath(top or "").name:
            parent = None
        members[parent or name].append(file)
    return [_unit(name, own, needs, settings) for name, own in members.items()]


def named_folder(path: object) -> str:
    """The folder that a source names, or the one above its glob's first wildcard."""
    assert isinstance(path, str | os.PathLike)
    return os.path.expanduser(fixed_part(without_secrets(without_file_scheme(os.fspath(path)))))  # noqa: PTH111


def name_from(folder: Path, path: str) -> str:
    return path.rstrip("/") if is_remote(path) else os.path.relpath(path or ".", folder).replace(os.sep, "/")


def folder_of_part(name: str) -> str | None:
    """None unless the name is that of a part file."""
    parent, _, own = name.rpartition("/")
    return parent if _PART.fullmatch(own) else None


def _unit(name: str, files: list[File], needs: Sequence[Need], settings: object) -> Unit:
    stamps, has_coarse_times = {}, False
    for file in files:
        stored = {
            each.path.removeprefix(file.path): [each.size, *each.change_times()] for each in file.members or [file]
        }
        partitions = {need.name: text for need, text in file.partition_values(needs).items()}
        stamps[PurePath(file.path).name] = short_hash([stored, partitions])
        has_coarse_times |= any((facts[-1] or 0) % 10**9 == 0 for facts in stored.values())
    stem = re.sub(r"[^A-Za-z0-9.=]+", "-", name)[-_MAX_STEM:].lstrip(".-") or "unit"
    return Unit(name, files, stamps, f"{stem}.{short_hash([name, stamps, settings])}.state", has_coarse_times)


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
