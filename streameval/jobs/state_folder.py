"""The folder that `save_each` writes: a state for each unit, and a manifest that lists those which count.

A state's name says exactly which files and settings it came from, and it appears whole or not at all. So a run that
was killed finds its finished states by their names, and until the manifest is replaced, readers see the run before.
``python -m tests.jobs.killing`` checks that.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from streameval.inputs.errors import InputError, StateError, listed, quoted
from streameval.inputs.files import DRAFT, replacing
from streameval.jobs.saved_states import SavedState
from streameval.sources.files.file import File
from streameval.sources.files.paths import is_remote
from streameval.storage.folder_lock import lock
from streameval.storage.manifest import MANIFEST, UNIT_FILE, Manifest, SavedUnit

_LOCK = ".lock"


class StateFolder:
    """`settings` is the manifest of this run, without its units."""

    def __init__(self, path: Path, settings: Manifest) -> None:
        self.path, self._settings = path, settings
        manifest = path / MANIFEST
        earlier = Manifest.from_bytes(manifest.read_bytes(), str(manifest)) if manifest.exists() else settings
        # Those of the last run that ended, by name.
        self.units = {unit.name: unit for unit in earlier.units or ()}
        if earlier.units is None:
            self._write(settings)
        else:
            self._require_settings(earlier)

    @classmethod
    @contextmanager
    def locked(cls, path: Path, settings: Manifest) -> Iterator["StateFolder"]:
        path.mkdir(parents=True, exist_ok=True)
        names = {file.name for file in path.iterdir() if not file.name.startswith(".")}
        if names and MANIFEST not in names:
            raise InputError(
                f"{path} holds {quoted(min(names))} and no {MANIFEST}, so it is not a folder of save_each "
                "(--save-each); name a new or empty one"
            )
        in_use = f"{path} is in use by another run; wait for that to end, or give this one a folder of its own"
        try:
            held = lock(path / _LOCK, in_use)
        except sqlite3.Error as error:
            raise StateError(f"{path} cannot be locked for writing: {error}") from None
        with closing(held):
            yield cls(path, settings)

    def holds(self, state: str) -> bool:
        """Whether all that belongs to the state of this name is saved."""
        path = self.path / state
        return path.exists() and ("group" not in self._settings.options or groups_file(path).exists())

    def shown(self, unit: str) -> str:
        """A unit's path from the current folder."""
        return unit if is_remote(unit) else os.path.relpath(self.path / unit)

    def listed(self, units: Sequence[SavedUnit]) -> str:
        """For a message."""
        return listed((self.shown(unit.name) for unit in units), 5)

    def states(self, units: Sequence[SavedUnit]) -> list[SavedState]:
        paths = [self.path / unit.state for unit in units]
        files = [File(str(path), str(path), path.stat().st_size) for path in paths]
        return [SavedState(file, self._settings, unit) for file, unit in zip(files, units, strict=True)]

    def commit(self, units: Sequence[SavedUnit]) -> None:
        """From here on these units count, and no others."""
        self._write(self._settings._replace(units=list(units)))
        stems = {Path(unit.state).stem for unit in units}
        for file in self.path.iterdir():
            if DRAFT.fullmatch(file.name) or (UNIT_FILE.fullmatch(file.name) and file.stem not in stems):
                file.unlink()

    def _write(self, manifest: Manifest) -> None:
        with replacing(self.path / MANIFEST) as file:
            file.write(manifest.to_bytes())

    def _require_settings(self, earlier: Manifest) -> None:
        before, now = fixed_settings(earlier), fixed_settings(self._settings)
        if changed := [name for name in now | before if before.get(name) != now.get(name)]:
            name = changed[0]
            raise StateError(
                f"{self.path} was written with other settings: {name} was {quoted(before.get(name))} and is now "
                f"{quoted(now.get(name))}. Go back to the old setting, or give save_each (--save-each) a new folder, "
                "into which the files that the source still has are scored again"
            )


def groups_file(state: Path) -> Path:
    """Beside a ranking's state, it has a hash of each group."""
    return state.with_suffix(".groups")


def fixed_settings(manifest: Manifest) -> dict[str, Any]:
    """All that a unit's state depends on, by name."""
    settings: dict[str, Any] = {}
    layer = manifest.description
    while "prototype" in layer["settings"]:
        settings |= {"window" if name == "size" else name: value for name, value in layer["settings"].items()}
        layer = layer["settings"]["prototype"]
    found = {"kind": layer["kind"], **manifest.options, **settings, **layer["settings"]}
    return {name: value for name, value in found.items() if name not in ("prototype", "max_slices")}
