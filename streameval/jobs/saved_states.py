"""Finds the saved states that some paths name, and reads them one at a time."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from streameval import storage
from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.accumulators.question import Question
from streameval.inputs.defaults import BUCKET_BUDGET
from streameval.inputs.errors import InputError, StateError, warn
from streameval.inputs.files import PathLike
from streameval.sources.files.buckets import Bucket
from streameval.sources.files.file import File, file_names
from streameval.sources.files.paths import expand
from streameval.storage.checkpoint import DATABASE, read_folder
from streameval.storage.manifest import MANIFEST, UNIT_FILE, Manifest, SavedUnit
from streameval.storage.states import empty_like, fingerprint

LOST_STATE = "if a run has just ended there, ask again, and otherwise run the job that writes the folder"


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
    folders: dict[tuple[Bucket | None, str], list[File]] = defaultdict(list)
    for file in files:
        folders[file.filesystem, _folder(file)].append(file)
    states: list[SavedState] = []
    for (bucket, folder), own in folders.items():
        if bucket.holds(folder, MANIFEST) if bucket else Path(folder, MANIFEST).is_file():
            states += _units_among(own, bucket, folder or ".")
        elif any(map(_is_database, own)):
            states += [SavedState(file) for file in own if _is_database(file) or not file.is_part]
        else:
            states += map(SavedState, own)
    if not states:
        raise InputError("there is no state to read")
    return states


def origin_of_states(paths: Sequence[str], states: Sequence[SavedState]) -> str:
    """For a heading."""
    if len(paths) == 1 and Path(paths[0]).is_dir():
        return Path(paths[0]).resolve().name
    return file_names([replace(state.file, name=state.name) for state in states])


def _units_among(files: Sequence[File], bucket: Bucket | None, folder: str) -> Iterator[SavedState]:
    scheme, path = bucket.scheme if bucket else "", f"{folder}/{MANIFEST}"
    with File(scheme + path, path, 0, bucket).open() as stream:
        manifest = Manifest.from_bytes(stream.read(), scheme + path)
    if manifest.units is None:
        raise StateError(
            f"{scheme}{folder} has only some of its states, since no run has ended there; "
            "wait for the job that writes it, or run that again"
        )
    units, named = {unit.state: unit for unit in manifest.units}, {_name(file): file for file in files}
    # Without the manifest, the files are a choice among the folder's states.
    found = named if MANIFEST in named else bucket.names_in(folder) if bucket else os.listdir(folder)  # noqa: PTH208
    if missing := units.keys() - set(found):
        raise StateError(f"{scheme}{folder} lacks {min(missing)}, which its manifest lists; {LOST_STATE}")
    for name, file in named.items():
        if name in units:
            yield SavedState(file, manifest, units[name])
        elif not (file.is_part or name == MANIFEST or UNIT_FILE.fullmatch(name)):
            yield SavedState(file)
        elif not file.is_part and name.endswith(".state"):
            warn(f"{file.name} is left out, since the run that saved it has not ended")


def _is_database(file: File) -> bool:
    return not file.filesystem and _name(file) == DATABASE


# A folder may hold thousands of states, and a Path costs more than all else that is done for one that is not read.


def _folder(file: File) -> str:
    return os.path.dirname(file.path)  # noqa: PTH120


def _name(file: File) -> str:
    return os.path.basename(file.path)  # noqa: PTH119
