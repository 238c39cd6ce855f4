"""The manifest of a `save_each` folder, which says which of the states there count. docs/format.md describes it.

A run replaces it in one step when it ends, so a reader sees all of that run or none.
"""

import json
import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from streameval.inputs.errors import StateError
from streameval.state import layout

MANIFEST = "streameval-units.json"
VERSION = 1
# The names of the files that a run writes for its units. Each ends in a unit's fingerprint.
UNIT_FILE = re.compile(r".+\.[0-9a-f]{16}\.(state|groups)")


class SavedUnit(NamedTuple):
    # The path of its source file or folder, from the manifest's folder; or a URI.
    name: str
    # The name of its state's file.
    state: str
    # Each source file's size and time of writing, by its own name.
    files: dict[str, list[int]]
    # Used and skipped.
    rows: int
    # The times that its rows lie in, in seconds since 1970. None if the state has no panes, or has lost some.
    span: Sequence[int] | None
    # Equal states have the same digest.
    digest: str
    # Some or all of its files have gone, and a run was told to keep their rows.
    is_kept: bool = False

    def may_overlap(self, start: int, end: int) -> bool:
        return self.span is None or (self.span[0] < end and start < self.span[1])


class Manifest(NamedTuple):
    # The accumulator, as a state describes it.
    description: dict[str, Any]
    # The columns, and the options that say how they are read.
    options: dict[str, Any]
    # No budget was given, so the states' own is only there to keep them small.
    has_unit_budget: bool
    # None until a run has ended.
    units: list[SavedUnit] | None

    def to_bytes(self) -> bytes:
        content = self._asdict() | {"units": None if self.units is None else list(map(SavedUnit._asdict, self.units))}
        return json.dumps({"version": VERSION, "checksum": _checksum(content), **content}, indent=1).encode()

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "Manifest":
        damaged = StateError(f"{name} is damaged; restore it from a backup, or score the rows into a new folder")
        try:
            content = json.loads(data)
            if (version := content.pop("version")) > VERSION:
                raise layout.newer(f"{name} has version {version}, where this one reads up to {VERSION}")
            if content.pop("checksum") != _checksum(content):
                raise damaged
            return cls(**content | {"units": content["units"] and [SavedUnit(**unit) for unit in content["units"]]})
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise damaged from None


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True, separators=(",", ":")).encode())
