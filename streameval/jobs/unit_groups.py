"""Makes sure that each group of a ranking has all its rows in one unit, since a unit is scored alone.

For that, the folder of states keeps 8 bytes for each group.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streameval.inputs.errors import InputError, StateError
from streameval.inputs.files import replacing
from streameval.jobs.group_runs import Hashes, keys_of
from streameval.jobs.state_folder import StateFolder, groups_file
from streameval.sources.chunks import Chunk
from streameval.storage.manifest import SavedUnit


def group_hashes(chunk: Chunk) -> NDArray[np.uint64]:
    keys = keys_of(chunk)
    _, firsts = np.unique(keys.numbers, return_index=True)
    return keys.hashes(firsts[~keys.missing[firsts]])


def save_groups(state: Path, hashes: list[NDArray[np.uint64]]) -> None:
    with replacing(groups_file(state)) as file:
        np.save(file, np.unique(np.concatenate([np.zeros(0, np.uint64), *hashes])))


def refusing_shared_groups(folder: StateFolder, units: Iterable[SavedUnit]) -> Iterator[SavedUnit]:
    """Each unit is checked as it comes, so a long job fails early."""
    seen, earlier = Hashes(), list[SavedUnit]()
    for unit in units:
        hashes = _load(folder.path / unit.state)
        if (repeat := seen.add(hashes)) is not None:
            other = next(each for each in earlier if hashes[repeat] in _load(folder.path / each.state))
            raise InputError(
                f"a group has rows in both {folder.shown(other.name)} and {folder.shown(unit.name)}, so save_each "
                "(--save-each) cannot score them apart; leave it out, or if these are two groups, add a column that "
                "tells them apart to group (--group)"
            )
        earlier.append(unit)
        yield unit


def _load(state: Path) -> NDArray[np.uint64]:
    try:
        hashes: NDArray[np.uint64] = np.load(groups_file(state))
    except (ValueError, EOFError):
        raise StateError(f"{groups_file(state)} is damaged; delete it and run again") from None
    return hashes
