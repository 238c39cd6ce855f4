"""Finds the saved states that some paths name, and reads them one at a time."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from streameval import storage
from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.accumulators.question import Question
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.errors import InputError, StateError
from streameval.inputs.files import PathLike
from streameval.sources.files.buckets import Bucket
from streameval.sources.files.file import File
from streameval.sources.files.paths import expand
from streameval.storage.checkpoint import DATABASE, read_folder
from streameval.storage.manifest import MANIFEST, UNIT_FILE, Manifest, SavedUnit
from streameval.storage.states import empty_like, fingerprint


class SavedState(NamedTuple):
    """A state's file, or a monitor's database."""

    file: File
    # Of the `save_each` folder that it belongs to, and its entry there.
    manifest: Manifest | None = None
    unit: SavedUnit | None = None

    @property
    def is_monitor(self) -> bool:
        return _is_database(self.file)

    @property
    def name(self) -> str:
        return str(Path(self.file.name).parent) if self.is_monitor else self.file.name

    def read(self, question: Question | None = None) -> tuple[Accumulator[Any], bytes]:
        """With its fingerprint. For a question, it may lack the cells that are not wanted."""
        file, choose = self.file, question.wanted if question else None
        if self.is_monitor:
            monitored = read_folder(Path(file.path).parent, choose)
            return monitored, fingerprint(memoryview(monitored.to_bytes()))
        with file.open() as stream:
            state, identity = storage.read(stream, file.size, file.name, choose)
        if self.manifest:
            # The latest run may have had a higher limit on slices than the one that saved this unit.
            state = empty_like(self.manifest.description).merge(state)
            if question and self.manifest.has_unit_budget:
                store_of(state).set_bucket_budget(BUCKET_BUDGET)
        return state, identity


def saved_states(paths: Sequence[PathLike]) -> list[SavedState]:
    return states_among(expand(paths))


def states_among(files: Sequence[File]) -> list[SavedState]:
    """At least one. A monitor's folder is one state, and a `save_each` folder has those that its manifest lists."""
    monitors = {_folder(file) for file in files if _is_database(file)}
    listing_of = cache(_listing)
    states = []
    for file in files:
        name, listing = _name(file), listing_of(file.filesystem, _folder(file))
        if listing and name in listing.units:
            states.append(SavedState(file, listing.manifest, listing.units[name]))
        elif listing and name == MANIFEST:
            _require_every_unit(listing, file, files)
        elif listing and (file.is_part or UNIT_FILE.fullmatch(name)):
            continue
        elif _is_database(file) or not (file.is_part and _folder(file) in monitors):
            states.append(SavedState(file))
    if not states:
        raise InputError("there is no state to read")
    return states


class _Listing(NamedTuple):
    manifest: Manifest
    # By the name of the state's file.
    units: dict[str, SavedUnit]


def _listing(bucket: Bucket | None, folder: str) -> _Listing | None:
    """None unless it is a `save_each` folder."""
    path = f"{folder or '.'}/{MANIFEST}"
    if not (bucket.holds(folder, MANIFEST) if bucket else Path(path).is_file()):
        return None
    scheme = bucket.scheme if bucket else ""
    with File(scheme + path, path, 0, bucket).open() as stream:
        manifest = Manifest.from_bytes(stream.read(), scheme + path)
    if manifest.units is None:
        raise StateError(
            f"{scheme}{folder or '.'} has only some of its states, since no run has ended there; "
            "wait for the job that writes it, or run that again"
        )
    return _Listing(manifest, {unit.state: unit for unit in manifest.units})


def _require_every_unit(listing: _Listing, manifest: File, files: Sequence[File]) -> None:
    folder = _folder(manifest)
    if missing := listing.units.keys() - {_name(file) for file in files if _folder(file) == folder}:
        raise StateError(
            f"{manifest.name} lists {min(missing)}, which is not among the files; if a run has just ended there, "
            "ask again, and otherwise run the job that writes the folder"
        )


def _is_database(file: File) -> bool:
    return not file.filesystem and _name(file) == DATABASE


# A folder may hold thousands of states, and a Path costs more than all else that is done for one that is not read.


def _folder(file: File) -> str:
    return os.path.dirname(file.path)  # noqa: PTH120


def _name(file: File) -> str:
    return os.path.basename(file.path)  # noqa: PTH119
